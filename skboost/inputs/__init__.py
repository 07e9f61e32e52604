"""User data to arrays."""
