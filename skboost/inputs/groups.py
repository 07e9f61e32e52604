"""The `groups` of `fit`: which rows must be held out together."""

import zlib
from typing import Any

import numpy as np

from skboost.inputs.columns import is_null
from skboost.inputs.frames import as_plain_frame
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
    labels = _as_labels(groups, n_rows, name)
    return labels.astype(np.float64) if labels.dtype.kind in "biufMm" else _checksums(labels)


def read_groups(groups: Any, n_rows: int) -> Array:
    """Return the labels for a splitter. Its sort fails on gaps, so those become one more group."""
    labels = _as_labels(groups, n_rows, "groups")
    has_gaps = labels.dtype.kind in "fO" and any(map(is_null, set(labels.tolist())))
    return _checksums(labels) if has_gaps else labels


def _as_labels(groups: Any, n_rows: int, name: str) -> Array:
    labels = np.asarray(as_plain_frame(groups))
    if labels.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(
            f"{name} must have one label for each of the {n_rows} rows, not shape {labels.shape}."
        )
    return labels.ravel()


def _checksums(labels: Array) -> Array:
    # Two groups with one checksum are merely held out together.
    checksums = (zlib.crc32(ascii(label).encode()) for label in labels.tolist())
    return np.fromiter(checksums, np.float64, len(labels))
