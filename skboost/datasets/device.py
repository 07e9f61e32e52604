"""Tables that live on a device, read through a tree method's `DeviceArrays`."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from skboost.backend import DeviceArrays, Targets, Tree, TreeMethodError, load_tree_method
from skboost.boosting import HostValidation, ValidationSet
from skboost.inputs import Table, encode_table, learn_table
from skboost.inputs.containers import check_shape
from skboost.inputs.names import check_columns, resolve_categorical_features
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.parameters.methods import choose_tree_method, require_available
from skboost.runtime.compiling.compile import Array, read_only


@dataclass(frozen=True, eq=False)
class DeviceTable(Table):
    """Encoded rows on a device."""

    arrays: DeviceArrays = field(kw_only=True)

    def take(self, rows: Array) -> "DeviceTable":
        positions = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return DeviceTable(self.arrays.take_rows(self.X, positions), arrays=self.arrays)

    def read_columns(self, positions: Iterable[int]) -> dict[int, Array]:
        return {position: self.arrays.read_column(self.X, position) for position in positions}

    def with_columns(self, columns: Mapping[int, Array]) -> "DeviceTable":
        return DeviceTable(self.arrays.encode(self.X, math.nan, columns), arrays=self.arrays)

    def gather(self, n_features: int) -> Table:
        return Table(read_only(np.column_stack([*self.read_columns(range(n_features)).values()])))

    def predict_margins(self, forest: Forest, base_margin: Array | None, **options: Any) -> Array:
        """Compute margins on the device and bring them to the host."""
        return self.arrays.to_host(self.arrays.predict_margins(forest, self.X, base_margin))


class DeviceValidation(HostValidation):
    """Validation rows on a device, whose margins are kept and scored on the host."""

    _table: DeviceTable

    def __init__(self, table: DeviceTable, targets: Targets, schema: Schema) -> None:
        super().__init__(table, targets)
        self._schema = schema

    def add_round(self, trees: Sequence[Tree]) -> None:
        forest = Forest(trees, np.zeros(self.margins.shape[1]), self._schema)
        self.margins += self._table.predict_margins(forest, None)


@contextlib.contextmanager
def watch_rows(
    table: Table,
    targets: Targets,
    schema: Schema,
    n_threads: int,
    arrays: DeviceArrays | None = None,
    device: str = "cuda",
) -> Iterator[ValidationSet]:
    """Provide a validation set: on the device, if the tree method's `arrays` will keep it there."""
    arrays = table.arrays if isinstance(table, DeviceTable) else arrays
    offer: contextlib.AbstractContextManager[ValidationSet | None] = contextlib.nullcontext()
    if arrays is not None:
        offer = arrays.watch(table.X, targets, device, n_threads)
    with offer as rows:
        if rows is not None:
            yield rows
        elif isinstance(table, DeviceTable):
            yield DeviceValidation(table, targets, schema)
        else:
            yield HostValidation(table, targets, n_threads)


def find_device_arrays(tree_method: object, device: object) -> DeviceArrays:
    """Return the hooks to predict with: the estimator's method's if it has any, or gpu_hist's."""
    # A model predicts without the method that grew it.
    with contextlib.suppress(TreeMethodError):
        method = choose_tree_method(tree_method, device)
        if method.why_unavailable() is None and (arrays := method.device_arrays()) is not None:
            return arrays
    try:
        method = load_tree_method("gpu_hist")
        require_available(method)
    except TreeMethodError as error:
        raise TreeMethodError(
            f"X is on a GPU. Copy it to the host, or provide gpu_hist to predict there. {error}"
        ) from error
    arrays = method.device_arrays()
    assert arrays is not None
    return arrays


def learn_device_schema(
    X: Any, arrays: DeviceArrays, missing: float, categorical_features: Any, keep: Array | None
) -> Schema:
    """Learn what `learn_table` would. Only the categorical columns visit the host."""
    n_features = check_shape(X)[1]
    categories = {}
    for position in resolve_categorical_features(categorical_features, None, n_features):
        column = arrays.read_column(X, position)[:, np.newaxis]
        alone, _ = learn_table(column, missing=missing, categorical_features=[0], keep=keep)
        categories[position] = alone.categories[0] or ()
    return Schema.from_columns(n_features, categories=categories, missing=float(missing))


def encode_device_table(
    X: Any, arrays: DeviceArrays, schema: Schema, owner: str, keep: Array | None = None
) -> Table:
    """Do what `encode_table` would."""
    if schema.derived:
        return encode_device_table(X, arrays, schema.inputs, owner, keep).derive(schema)
    check_columns(None, check_shape(X)[1], schema, owner)
    columns = {}
    for position in schema.special_columns:
        column = arrays.read_column(X, position)[:, np.newaxis]
        columns[position] = encode_table(column, schema.select([position])).X[:, 0]
    table = DeviceTable(arrays.encode(X, schema.missing, columns), arrays=arrays)
    return table if keep is None else table.take(keep)
