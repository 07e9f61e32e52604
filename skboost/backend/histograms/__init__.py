"""Summing the rows of nodes into histograms, keeping those, and searching them."""
