"""Gradient-boosted trees for scikit-learn, with pluggable tree methods."""
