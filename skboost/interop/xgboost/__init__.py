"""Models to and from XGBoost."""
