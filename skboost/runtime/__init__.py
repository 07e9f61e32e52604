"""Compilation, threads, random numbers and exact sums. Private: plugins use `skboost.backend`."""
