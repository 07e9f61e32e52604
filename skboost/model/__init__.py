"""Trees and forests as plain arrays, and what can be computed from them."""
