"""Learning what a table's columns are, and turning them into the floats that trees test."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs.categories import Order
from skboost.inputs.columns import Column, float_dtype, mask_marker, to_category, to_floats
from skboost.inputs.containers import as_table, has_cells, open_rows, open_table
from skboost.inputs.encoding import encode_column, list_text
from skboost.inputs.few_rows import MAX_ROWS, encode_few_rows, list_few_rows
from skboost.inputs.frames import (
    as_matrix_if_uniform,
    as_plain_frame,
    column_names,
    drop_index_columns,
    iterate_series,
    list_labels,
    other_labels,
    read_orders,
)
from skboost.inputs.names import check_columns, resolve_categorical_features
from skboost.inputs.records import is_records, label_rows, read_records
from skboost.inputs.sparse import dense_columns, replace_columns, with_values
from skboost.inputs.summary import ColumnSummary, TableSummary
from skboost.inputs.wording import NO_TEXT, TextRequest
from skboost.model.derived import Derivation
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array, read_only

_BLOCK_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Table:
    """Encoded rows.

    Attributes
    ----------
    X : ndarray or scipy.sparse.csr_array of shape (n_rows, n_features)
        Read-only, C-ordered float32 or float64, with NaN for missing values and codes for
        categories. A sparse matrix has sorted indices and no duplicates.
    absent_is_missing : bool
        Whether the entries that a sparse `X` does not store are NaN rather than zero.
    texts : dict or None
        Until columns are derived from them, the cells of each column of text: strings and None.
    """

    X: Any
    absent_is_missing: bool = False
    texts: Mapping[int, Array] | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.X.shape[0]

    def take(self, rows: Array) -> "Table":
        """Select rows by a mask or by their positions."""
        X = self.X[rows]
        X = read_only(X) if isinstance(X, np.ndarray) else with_values(X, X.data)
        texts = self.texts and {position: cells[rows] for position, cells in self.texts.items()}
        return Table(X, self.absent_is_missing, texts)

    def read_columns(self, positions: Iterable[int]) -> dict[int, Array]:
        """Return some columns as dense vectors, by position."""
        if isinstance(self.X, np.ndarray):
            return {position: self.X[:, position] for position in positions}
        return dict(dense_columns(self.X, positions, self.absent_is_missing))

    def read_text(self, position: int) -> Array:
        """Return the cells of a column of text."""
        assert self.texts is not None
        return self.texts[position]

    def read_sources(self, derivation: Derivation) -> Array:
        """Return the cells that `Derivation.apply` takes."""
        if derivation.reads_text:
            return self.read_text(derivation.sources[0])
        return self._read_matrix(derivation.sources).astype(np.float64, copy=False)

    def derive(self, schema: Schema) -> "Table":
        """Return a table of the user's columns with the schema's derived ones after them."""
        blocks = [each.apply(self.read_sources(each)) for each in schema.derived]
        return self.append(blocks, schema.inputs.n_features) if blocks else self

    def append(self, blocks: list[Array], n_features: int) -> "Table":
        """Return a copy with the columns of some matrices after its own `n_features`."""
        if self._is_dense:
            return Table(read_only(np.concatenate([self.X, *blocks], axis=1)))
        columns = [column for block in blocks for column in block.T]
        return self.with_columns(dict(enumerate(columns, n_features)))

    def keep(self, values: Array) -> Array:
        """Return an array that belongs with these rows, moved to where they are kept."""
        return values

    @property
    def _is_dense(self) -> bool:
        return isinstance(self.X, np.ndarray)

    def _read_matrix(self, positions: Sequence[int]) -> Array:
        if self._is_dense:
            return self.X.take(positions, axis=1)
        return np.column_stack(list(self.read_columns(positions).values()))

    def gather(self, n_features: int) -> "Table":
        """Return the rows as a table whose `X` this process can index."""
        return self

    def predict_margins(self, forest: Forest, base_margin: Array | None, **options: Any) -> Array:
        """Do what `Forest.predict_margins` does."""
        return forest.predict_margins(
            self.X, base_margin=base_margin, absent_is_missing=self.absent_is_missing, **options
        )

    def with_columns(self, columns: Mapping[int, Array]) -> "Table":
        """Return a copy with new values in some columns. Positions past the last add columns."""
        n_rows, n_features = self.X.shape
        shape = n_rows, max(n_features, 1 + max(columns))
        if not isinstance(self.X, np.ndarray):
            wide = sparse.csr_array((self.X.data, self.X.indices, self.X.indptr), shape=shape)
            X = replace_columns(wide, columns.items(), self.absent_is_missing)
            return Table(X, self.absent_is_missing)
        X = np.empty(shape, np.result_type(self.X, *{each.dtype for each in columns.values()}))
        X[:, :n_features] = self.X
        for position, values in columns.items():
            X[:, position] = values
        return Table(read_only(X))


def learn_table(
    X: Any,
    *,
    missing: float = math.nan,
    categorical_features: Any = None,
    enable_categorical: bool = True,
    text: TextRequest = NO_TEXT,
    keep: Array | None = None,
) -> tuple[Schema, Table]:
    """Learn the schema of a training table, and encode the table with it.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
    missing : float
        A number that stands for a missing value, besides NaN.
    categorical_features : list of str, int or bool, optional
        The columns that are categorical besides those that hold strings or categories.
    enable_categorical : bool
        If false, a column of strings or categories is refused unless it is listed.
    text : TextRequest
        Which columns may be text.
    keep : ndarray of bool, shape (n_rows,), optional
        The rows to use. The others leave no trace in the schema.
    """
    X = as_table(as_plain_frame(X))
    summary, data = _summarize(X, float(missing), categorical_features, keep, ())
    schema = summary.to_schema(enable_categorical, text)
    return schema, _encode(data, schema)


def extend_table(
    X: Any,
    earlier: Schema,
    *,
    owner: str = "the model",
    enable_categorical: bool = True,
    keep: Array | None = None,
) -> tuple[Schema, Table]:
    """Add a table's new categories to an earlier schema, and encode the table with the result.

    Old codes keep their meaning. The parameters are those of `learn_table` and `encode_table`.
    """
    X, _ = _match_columns(as_table(X), earlier, owner)
    summary, data = _summarize(X, earlier.missing, None, keep, earlier.lookups)
    schema = summary.extend(earlier, enable_categorical)
    return schema, _encode(data, schema)


def summarize_table(
    X: Any,
    *,
    missing: float = math.nan,
    categorical_features: Any = None,
    keep: Array | None = None,
    needs_values: Collection[int] = (),
) -> TableSummary:
    """Take the first step of `learn_table` on one partition of a table.

    Parameters
    ----------
    X, missing, categorical_features, keep
        As for `learn_table`.
    needs_values : collection of int
        Columns whose distinct values to collect even if they are plain numbers or dates.
    """
    X = as_table(as_plain_frame(X))
    summary, _ = _summarize(X, float(missing), categorical_features, keep, needs_values)
    wanted = summary.listed.union(needs_values)
    columns = {j: c if j in wanted else c.condense_amounts() for j, c in summary.columns.items()}
    return replace(summary, columns=columns)


def encode_table(
    X: Any, schema: Schema, *, owner: str = "the model", keep: Array | None = None
) -> Table:
    """Check that a table has a schema's `Schema.inputs`, encode it, and add the derived columns.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
        Or a dict or a list of dicts, whose other keys are ignored.
    schema : Schema
    owner : str
        What messages call the estimator.
    keep : ndarray of bool, shape (n_rows,), optional
        The rows to use.
    """
    if schema.derived:
        return encode_table(X, schema.inputs, owner=owner, keep=keep).derive(schema)
    if type(X) is not np.ndarray and is_records(X := label_rows(X, schema.names)):
        table = _encode_records(X, schema)
        return table if keep is None else table.take(keep)
    X, names = _match_columns(as_table(X, needs_rows=False), schema, owner)
    if not X.shape[0]:
        texts = {position: np.empty(0, object) for position in schema.text_columns}
        return Table(read_only(np.empty((0, schema.n_features))), texts=texts)
    if schema.reads_like_lightgbm and isinstance(X, np.ndarray) and X.dtype.kind in "iu":
        X = X.astype(np.float32)
    X = as_matrix_if_uniform(X)
    rows = list_few_rows(X, schema) if keep is None and has_cells(X) else None
    if rows is not None and (encoded := encode_few_rows(rows, schema)) is not None:
        return Table(read_only(encoded[0]), False, encoded[1])
    return _encode(_open(X, names, keep, schema.missing, schema), schema)


def _match_columns(X: Any, schema: Schema, owner: str) -> tuple[Any, tuple[str, ...] | None]:
    """Return a table's features and their names; refuse other columns than the schema's."""
    labels = () if type(X) is np.ndarray else tuple(list_labels(X))
    if not labels:
        check_columns(None, X.shape[1], schema, owner)
        return X, None
    if labels == schema.names or (schema.labels and tuple(map(str, labels)) == schema.labels):
        return X, schema.names
    X = drop_index_columns(X, schema.names)
    names = column_names(X)
    check_columns(names, X.shape[1], schema, owner, None if names else other_labels(X))
    return X, names


def _encode_records(X: Any, schema: Schema) -> Table:
    rows = read_records(X, schema.names)
    if len(rows) <= MAX_ROWS and (encoded := encode_few_rows(rows, schema)) is not None:
        return Table(read_only(encoded[0]), False, encoded[1])
    columns = open_rows(rows, schema)
    return _encode([column.without(schema.missing) for column in columns], schema)


def _open(
    X: Any,
    names: tuple[str, ...] | None,
    keep: Array | None,
    missing: float,
    fitted: Schema | None = None,
) -> Any:
    data = open_table(X, names, None if keep is None or keep.all() else keep, fitted)
    return [column.without(missing) for column in data] if isinstance(data, list) else data


def _summarize(
    X: Any, missing: float, categorical_features: Any, keep: Array | None, extra: Collection[int]
) -> tuple[TableSummary, Any]:
    """Return a table's summary, and its opened rows."""
    names, n_features = column_names(X), X.shape[1]
    listed = frozenset(resolve_categorical_features(categorical_features, names, n_features))
    wanted = listed.union(extra)
    data = _open(as_matrix_if_uniform(X), names, keep, missing)
    if isinstance(data, list):
        summaries, orders = {}, _read_orders(X, data, missing)
        for j, column in enumerate(data):
            if column.kind == "number" and j not in wanted and (dates := column.as_dates()):
                data[j], summaries[j] = dates, ColumnSummary.of_dates_as_text(column.distinct())
            else:
                collected = ColumnSummary.of(column, j in wanted, orders.get(j, frozenset()))
                summaries[j] = collected if j in wanted else collected.condense_dates()
    else:
        suspects = _blank_at_first(data) if names else []
        columns = _matrix_columns(data, sorted(wanted.union(suspects)), missing, missing == 0)
        summaries = {j: ColumnSummary.of(column, j in wanted) for j, column in columns}
    summary = TableSummary(
        names=names,
        labels=None if names else other_labels(X),
        n_features=n_features,
        missing=missing,
        listed=listed,
        columns=summaries,
    )
    return summary, data


def _read_orders(X: Any, columns: list[Column], missing: float) -> dict[int, frozenset[Order]]:
    """Return the levels of each ordered dtype, lowest first, including those that no row holds."""
    if not any(column.kind == "category" for column in columns):
        return {}

    def clean(levels: list[Any]) -> Order:
        distinct = dict.fromkeys(map(to_category, levels))
        return tuple(level for level in distinct if level is not None and level != missing)

    all_orders = map(read_orders, iterate_series(X))
    return {j: frozenset(map(clean, orders)) for j, orders in enumerate(all_orders)}


def _blank_at_first(matrix: Any) -> list[int]:
    """Return the columns that may be empty, without reading the whole matrix."""
    if not isinstance(matrix, np.ndarray):
        return []
    return np.flatnonzero(np.isnan(matrix[:256]).all(axis=0)).tolist()


def _matrix_columns(
    matrix: Any, positions: Iterable[int], missing: float, absent_is_missing: bool
) -> Iterable[tuple[int, Column]]:
    if isinstance(matrix, np.ndarray):
        columns: Iterable[tuple[int, Array]] = ((j, matrix[:, j]) for j in positions)
    else:
        columns = dense_columns(matrix, positions, absent_is_missing)
    return ((j, Column("number", values).without(missing)) for j, values in columns)


def _encode(data: Any, schema: Schema) -> Table:
    table, positions = _encode_numbers(data, schema), schema.text_columns
    if schema.sparse_means_missing and not math.isnan(schema.missing):
        table = _mask_like_xgboost(table, schema.missing)
    if not positions:
        return table
    if isinstance(data, list):
        columns: Iterable[tuple[int, Column]] = ((j, data[j]) for j in positions)
    else:
        columns = _matrix_columns(data, positions, schema.missing, schema.absent_is_missing)
    return replace(table, texts={position: list_text(column) for position, column in columns})


def _mask_like_xgboost(table: Table, missing: float) -> Table:
    """Mask whatever float32 rounds to the marker, such as a marker that once was float32."""
    is_dense = isinstance(table.X, np.ndarray)
    values = table.X if is_dense else table.X.data
    with np.errstate(over="ignore"):
        marker = np.float32(missing)
        if float(marker) == missing:  # It is masked already, and a category's code may equal it.
            return table
        values = np.where(values.astype(np.float32) == marker, np.nan, values)
    return replace(table, X=read_only(values) if is_dense else with_values(table.X, values))


def _encode_numbers(data: Any, schema: Schema) -> Table:
    if isinstance(data, list):
        return Table(stack_columns([encode_column(c, j, schema) for j, c in enumerate(data)]))
    special, absent_is_missing = schema.special_columns, schema.absent_is_missing
    encoded = (
        (position, encode_column(column, position, schema))
        for position, column in _matrix_columns(data, special, schema.missing, absent_is_missing)
    )
    if isinstance(data, np.ndarray):
        floats = mask_marker(to_floats(data), schema.missing)
        for position, codes in encoded:
            # Not `is`: given an equal dtype that was unpickled, NumPy returns a new view.
            if np.may_share_memory(floats, data) or codes.itemsize > floats.itemsize:
                floats = floats.astype(np.result_type(floats, codes))
            floats[:, position] = codes
        return Table(read_only(floats))
    matrix = with_values(data, mask_marker(to_floats(data.data), schema.missing))
    if special:
        matrix = replace_columns(matrix, encoded, absent_is_missing)
    return Table(matrix, absent_is_missing)


def stack_columns(columns: list[Array]) -> Array:
    """Interleave columns into rows, in blocks so that the rows being written stay cached."""
    is_wide = any(float_dtype(column) is np.float64 for column in columns)
    stacked = np.empty((len(columns[0]), len(columns)), np.float64 if is_wide else np.float32)
    n_block_rows = max(1024, _BLOCK_CELLS // len(columns))
    for start in range(0, len(stacked), n_block_rows):
        rows = slice(start, start + n_block_rows)
        for position, column in enumerate(columns):
            stacked[rows, position] = column[rows]
    return read_only(stacked)
