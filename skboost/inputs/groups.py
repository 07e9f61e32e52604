"""The `groups` of `fit`: which rows must be held out together."""

import zlib
from typing import Any

import numpy as np

from skboost.runtime.compiling.compile import Array


def check_groups(groups: Any, n_rows: int, *, name: str = "groups") -> Array | None:
    """Return a number for each row that depends on its group alone, so that parts agree.

    Parameters
    ----------
    groups : array-like of shape (n_rows,), or None
        Labels of any type.
    n_rows : int
    name : str
        What messages call them.
    """
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one label for each of the {n_rows} rows, not shape {labels.shape}."
        )
    if labels.dtype.kind in "biufMm":
        return labels.ravel().astype(np.float64)
    # Two groups with one checksum are merely held out together.
    checksums = (zlib.crc32(ascii(label).encode()) for label in labels.ravel().tolist())
    return np.fromiter(checksums, np.float64, n_rows)
