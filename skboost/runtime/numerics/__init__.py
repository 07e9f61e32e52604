"""Sums, exponentials, quantiles and random numbers that have the same bits on every machine."""
