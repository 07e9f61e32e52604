"""The checks. Each takes a tree method and raises a `ConformanceError` if it breaks a rule."""
