"""Models from LightGBM."""
