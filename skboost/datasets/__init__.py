"""The rows of a fit, wherever they live."""
