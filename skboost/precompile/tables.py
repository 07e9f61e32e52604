"""Small tables and targets, in each form that reaches the kernels as other types."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from skboost.runtime.compiling.compile import Array

N_ROWS = 600

_random = np.random.default_rng(0)
_NUMBERS = _random.normal(size=(N_ROWS, 5))
_SIGNAL = _NUMBERS.sum(axis=1)
_NUMBERS[::50, 0] = np.nan
# Columns of few values share a column of bins, and so do the columns of a one-hot encoding.
_NUMBERS[:, 3:] = _NUMBERS[:, 3:] > 0
_ONE_HOT = np.eye(4)[_random.integers(4, size=(N_ROWS, 12))].reshape(N_ROWS, -1)
_SCATTERED = _random.random((N_ROWS, 400)) * (_random.random((N_ROWS, 400)) < 0.02)

WEIGHTS = 0.5 + _random.random(N_ROWS)
QUERIES = np.arange(N_ROWS) // 10


def _with_categories(dtype: type, n_categories: int) -> Array:
    codes = np.argsort(np.argsort(_SIGNAL)) * n_categories // N_ROWS
    return np.column_stack([codes, _NUMBERS]).astype(dtype)


def _make_sparse(dtype: type, values: Array) -> Any:
    return sparse.csr_array(np.column_stack([_NUMBERS[:, 0], values]).astype(dtype))


def _with_text(dtype: type) -> Array:
    grades = np.digitize(_SIGNAL, [-1, 1]).tolist()
    texts = [f"row {row} has the grade {grade} now" for row, grade in enumerate(grades)]
    days = np.datetime64("2024-01-01") + 7 * np.arange(N_ROWS) + grades
    return np.column_stack([_NUMBERS.astype(dtype).astype(object), texts, days.astype(object)])


TABLES: dict[str, Callable[[Any], Any]] = {
    "rows": lambda dtype: _NUMBERS.astype(dtype),
    "columns": lambda dtype: _NUMBERS.astype(dtype, order="F"),
    "strided": lambda dtype: _NUMBERS.astype(dtype)[:, :-1],
    "few categories": lambda dtype: _with_categories(dtype, 6),
    "many categories": lambda dtype: _with_categories(dtype, 300),
    "categories in columns": lambda dtype: np.asfortranarray(_with_categories(dtype, 300)),
    "one-hot": lambda dtype: _make_sparse(dtype, _ONE_HOT),
    "text": _with_text,
    "scattered": lambda dtype: _make_sparse(dtype, _SCATTERED),
    "words": lambda dtype: sparse.csr_array(np.ceil(2 * _SCATTERED).astype(dtype)),
}
"""Each makes a table of a dtype. One with "categories" in its name has them in its first column."""

TARGETS: dict[str, Array] = {
    "number": _SIGNAL,
    "numbers": np.column_stack([_SIGNAL, _SIGNAL**2]),
    "share": np.argsort(np.argsort(_SIGNAL)) / N_ROWS + 0.5 / N_ROWS,
    "times": np.column_stack([np.exp(_SIGNAL), np.where(_SIGNAL < 1, np.exp(_SIGNAL), np.inf)]),
    "label": (_SIGNAL > 0).astype(int),
    "labels": np.column_stack([_SIGNAL > 0, _SIGNAL > 1]).astype(int),
    "grade": np.digitize(_SIGNAL, [-1, 1]),
}
