"""The split rule, and the search of one feature in one node."""
