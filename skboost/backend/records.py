"""Records of counters, which kernels share by reference."""

import numpy as np


def integer_record(names: str) -> np.dtype:
    """Return a dtype with an int64 field for each of some names, separated by spaces."""
    return np.dtype([(name, np.int64) for name in names.split()], align=True)
