"""Rows as dicts, as a web service gets them from JSON. Keys are matched to columns by name."""

from collections.abc import Mapping, Sequence
from typing import Any

from narwhals import dependencies
from scipy import sparse

from skboost.inputs.messages import show


def is_records(X: Any) -> bool:
    """Say whether `X` is a dict, which is one row, or a list of them."""
    if isinstance(X, list | tuple):
        return not X or isinstance(X[0], Mapping)
    # SciPy's DOK format is a dict too.
    return type(X) is dict or (isinstance(X, Mapping) and not sparse.issparse(X))


def label_rows(X: Any, names: tuple[str, ...] | None) -> Any:
    """Return a list of named tuples or pandas rows as dicts, if they have a model's columns."""
    if not (isinstance(X, (list, tuple)) and X and names):
        return X
    if all(hasattr(row, "_asdict") for row in X):
        records = [row._asdict() for row in X]
    elif all(map(dependencies.is_pandas_series, X)):
        records = [row.to_dict() for row in X]
    else:
        return X
    # pandas renames the fields of its tuples that are no identifiers.
    return records if all(name in records[0] for name in names) else X


def as_records(X: Any) -> Sequence[Mapping[str, Any]]:
    """Return one record or several as a sequence."""
    return X if isinstance(X, list | tuple) else [X]


def read_records(X: Any, names: tuple[str, ...] | None) -> list[list[Any]]:
    """Return each record's values for some keys; refuse a record that lacks one."""
    if not (records := as_records(X)):
        return []
    if names is None:
        raise ValueError(
            "X holds dicts, but the model was fitted without column names. Pass the values as a "
            "list of rows, or fit on a data frame."
        )
    rows = []
    for record in records:
        try:
            rows.append([record[name] for name in names])
        except (LookupError, TypeError):
            raise _describe_fault(record, len(rows), names) from None
    return rows


def _describe_fault(record: Any, position: int, names: tuple[str, ...]) -> Exception:
    if not isinstance(record, Mapping):
        return TypeError(f"X is a list of dicts, but its item {position} is {show(record)}.")
    return ValueError(
        f"Record {position} of X lacks the keys {show([n for n in names if n not in record])}. "
        "Give every column of fit, with None for a missing value."
    )
