"""Choosing parameters: the "auto" plan, and distributions for a search."""
