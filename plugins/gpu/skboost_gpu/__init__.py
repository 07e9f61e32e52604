"""The ``gpu_hist`` tree method of skboost. Importing it touches neither CuPy nor CUDA."""

from skboost_gpu.method import GPUHist

__all__ = ["GPUHist"]
