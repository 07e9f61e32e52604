"""Class labels and query identifiers of any type, as codes in the order of their values."""

from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from skboost.inputs.columns import factorize_cells, is_null
from skboost.inputs.frames import factorize_series, is_text_series
from skboost.inputs.messages import show, warn
from skboost.inputs.vectors import as_array, as_targets, check_finite, check_length
from skboost.runtime.compiling.compile import Array, read_only

_CHUNK = 2**16
_MANY_CLASSES = 1000
_LEAST_ROWS_PER_CLASS = 20
_MOST_MARGINS = 2**30


def learn_labels(y: Any, n_rows: int, *, keep: Array | None = None) -> tuple[Array, Array]:
    """Return the sorted classes of all rows, and each kept row's position in them.

    The codes are int32. Multilabel targets give the classes [0, 1] and a column per label. A row
    that is not kept may lack a label.
    """
    if keep is None:
        classes, codes = _factorize(y, n_rows, "y", None)
    else:
        # Ensembles that sample by weight expect every member to know every class.
        labelled = keep | _mark_labelled(as_targets(y, n_rows, "y"))
        if not labelled.any():
            return np.empty(0), np.empty(0, np.int32)
        classes, codes = _factorize(y, n_rows, "y", labelled)
        codes = codes[keep[labelled]]
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise ValueError(
            f"Unknown label type: continuous. y holds {classes[classes % 1 != 0][0]}, but a "
            "classifier needs discrete labels. Use a regressor, or convert the labels to strings."
        )
    if codes.ndim == 1:
        return classes, read_only(codes)
    if not set(classes.tolist()) <= {0, 1}:
        raise ValueError(
            f"Unknown label type: y has several columns and the values {show(classes.tolist())}. "
            "Multilabel targets must be 0 or 1; for others, use MultiOutputClassifier."
        )
    return np.array([0, 1], classes.dtype), read_only(classes.astype(np.int32)[codes])


def check_class_count(n_classes: int, n_rows: int) -> None:
    """Refuse labels that are likelier amounts or identifiers: each costs a tree in every round."""
    is_thin = n_rows < _LEAST_ROWS_PER_CLASS * n_classes
    if n_classes > _MANY_CLASSES and (is_thin or n_rows * n_classes > _MOST_MARGINS):
        raise ValueError(
            f"y has {n_classes:,} distinct labels in {n_rows:,} rows. If they are amounts, use "
            "SKBoostRegressor. If they are classes, merge the rare ones: more than "
            f"{_MANY_CLASSES:,} need {_LEAST_ROWS_PER_CLASS} rows each on average, and rows times "
            f"classes may not pass {_MOST_MARGINS:,}."
        )


def encode_labels(
    y: Any, n_rows: int, classes: Array, *, name: str = "y_val", keep: Array | None = None
) -> Array:
    """Return each kept row's position in `classes`, as int32; refuse a label that is not there."""
    labels, codes = _factorize(y, n_rows, name, keep)
    code_of = {label: code for code, label in enumerate(classes.tolist())}
    if unseen := [label for label in labels.tolist() if label not in code_of]:
        raise ValueError(
            f"{name} holds labels that were not seen in training: {show(unseen)}. The classes are "
            f"{show(classes.tolist())}. Drop those rows, or split the data with stratification."
        )
    return read_only(np.array([code_of[label] for label in labels.tolist()], np.int32)[codes])


def check_queries(qid: Any, group: Any, n_rows: int, *, name: str = "qid") -> Array | None:
    """Return each row's query as an int64 code, or None if neither argument is given.

    `qid` identifies each row's query, in any order. `group` gives the sizes of runs of rows.
    """
    if qid is not None and group is not None:
        raise ValueError(f"Pass either {name} or the sizes of the groups, not both.")
    if qid is not None:
        if not is_text_series(qid):
            qid = as_array(qid, name)
            if qid.shape[1:] not in ((), (1,)):
                raise ValueError(f"{name} must have one value for each row, not shape {qid.shape}.")
            qid = qid.ravel()
        return read_only(_factorize(qid, n_rows, name, None)[1].astype(np.int64))
    if group is None:
        return None
    sizes = as_array(group, "group")
    is_numeric = sizes.ndim == 1 and sizes.dtype.kind in "iuf"
    if not (is_numeric and ((sizes >= 0) & (sizes <= n_rows) & (sizes == sizes.round())).all()):
        raise ValueError(f"group must list the number of rows in each query, from 0 to {n_rows}.")
    sizes = sizes[sizes > 0].astype(np.int64)
    if sizes.sum() != n_rows:
        raise ValueError(
            f"The sizes in group add up to {sizes.sum()}, but X has {n_rows} rows. To give each "
            f"row's query instead, use {name}."
        )
    return read_only(np.repeat(np.arange(len(sizes), dtype=np.int64), sizes))


def _mark_labelled(y: Array) -> Array:
    """Mark the rows that hold one class label."""
    if y.size != len(y):
        return np.zeros(len(y), np.bool_)
    y = y.ravel()
    if y.dtype.kind == "f":
        return np.isfinite(y) & (y == y.round())
    return ~np.fromiter(map(is_null, y), np.bool_) if y.dtype.kind in "OT" else y == y


def _factorize(y: Any, n_rows: int, name: str, keep: Array | None) -> tuple[Array, Array]:
    """Return the sorted distinct values of the kept rows, and C-ordered int32 positions in them."""
    rows = slice(None) if keep is None else keep
    if is_text_series(y):
        check_length(len(y), n_rows, name)
        try:
            positions, levels = factorize_series(y)
        except TypeError as error:
            raise ValueError(f"Unknown label type in {name}: {error}.") from None
        return _sort_levels(positions[rows], [*levels, None], name)
    y = as_targets(y, n_rows, name)[rows]
    if y.shape[1:] == (1,):
        warn(
            f"A column-vector y was passed when a 1d array was expected. Use {name}.ravel().",
            DataConversionWarning,
        )
        y = y[:, 0]
    if y.dtype.kind == "f":
        check_finite(y, name, keep)
    elif y.dtype.kind in "Mm" and np.isnat(y).any():
        raise _missing_label(name)
    if y.dtype.kind in "OT":
        try:
            positions, levels = factorize_cells(y.ravel().tolist())
        except TypeError as error:
            raise ValueError(f"Unknown label type in {name}: {error}.") from None
        classes, codes = _sort_levels(positions, levels, name)
    else:
        classes, codes = _factorize_array(y.ravel())
    return classes, codes.reshape(y.shape)


def _factorize_array(values: Array) -> tuple[Array, Array]:
    """Avoid `np.unique`'s inverse, which sorts all rows and takes 25 bytes for each."""
    if values.dtype.kind in "biuf":
        low, high = values.min(), values.max()
        is_high = values == high
        if np.count_nonzero(is_high) + np.count_nonzero(values == low) == len(values):
            return np.array([low, high], values.dtype), is_high.astype(np.int32)
    chunks = [slice(start, start + _CHUNK) for start in range(0, len(values), _CHUNK)]
    classes = np.unique(np.concatenate([np.unique(values[chunk]) for chunk in chunks]))
    codes = np.empty(len(values), np.int32)
    is_identity = values.dtype.kind in "iuf" and np.array_equal(classes, np.arange(len(classes)))
    for chunk in chunks:
        codes[chunk] = values[chunk] if is_identity else classes.searchsorted(values[chunk])
    return classes, codes


def _sort_levels(positions: Array, levels: list[Any], name: str) -> tuple[Array, Array]:
    is_used = np.zeros(len(levels), np.bool_)
    is_used[positions] = True
    used = np.flatnonzero(is_used).tolist()
    if any(is_null(levels[position]) for position in used):
        raise _missing_label(name)
    try:
        used.sort(key=levels.__getitem__)
    except TypeError as error:
        raise ValueError(
            f"Unknown label type: {name} holds values that cannot be sorted ({error}). Convert "
            "them all to strings."
        ) from None
    labels = [levels[position] for position in used]
    if all(isinstance(label, int | float | np.number | np.bool_) for label in labels):
        classes = np.array(labels)
        if classes.dtype.kind == "f" and np.isinf(classes).any():
            raise ValueError(f"Input {name} contains infinity. Drop or mend such rows.")
    else:
        classes = np.fromiter(labels, object, len(labels))
    code_of = np.zeros(len(levels), np.int32)
    code_of[used] = np.arange(len(used))
    return classes, code_of[positions]


def _missing_label(name: str) -> ValueError:
    return ValueError(f"Input {name} contains NaN or another missing value. Drop those rows.")
