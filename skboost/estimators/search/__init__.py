"""A search that shares work among its candidates."""
