"""Compiling kernels and keeping their machine code. Only this folder uses Numba's internals."""
