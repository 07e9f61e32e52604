"""The built-in tree methods."""
