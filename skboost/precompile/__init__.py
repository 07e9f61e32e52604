"""Compiling the kernels of ordinary jobs while a wheel is built, so that users need not."""
