"""Settling each kind of derived column from the training rows."""
