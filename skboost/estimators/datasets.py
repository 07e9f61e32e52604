"""From the arguments of `fit` to checked arrays."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from skboost import boosting, inputs
from skboost.backend import DeviceArrays, Targets, TreeMethod, TreeMethodError
from skboost.backend.device import is_on_device
from skboost.estimators import traps
from skboost.estimators.arguments import Arguments
from skboost.estimators.device import DeviceTable, encode_device_table, learn_device_schema
from skboost.estimators.state import FitState
from skboost.inputs.containers import as_table, check_shape
from skboost.losses import Loss
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compile import Array

if TYPE_CHECKING:
    from skboost.estimators.base import BaseBooster


class Dataset(NamedTuple):
    """Checked and encoded rows, none of zero weight."""

    table: inputs.Table
    y: Array
    weights: Array | None
    base_margin: Array | None
    queries: Array | None

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y)

    def take(self, rows: Array) -> "Dataset":
        """Select rows by a mask."""
        y, weights, base_margin, queries = self[1:]
        others = (_select(array, rows) for array in (weights, base_margin, queries))
        return Dataset(self.table.take(rows), y[rows], *others)

    def split(self, fraction: float, seed: int, by_class: bool) -> "tuple[Dataset, Dataset] | None":
        """Hold out whole queries, or the same share of each class, or else any rows.

        Return the rest and the held rows, or None if the fraction comes to nothing.
        """
        units, strata = None, np.zeros(self.n_rows, np.int32)
        if self.queries is not None:
            queries, units = np.unique(self.queries, return_inverse=True)
            strata = strata[: len(queries)]
        elif by_class and self.y.ndim == 1:
            strata = self.y
        held = boosting.hold_out(strata, fraction, seed)
        held = held if units is None else held[units]
        return (self.take(~held), self.take(held)) if held.any() else None

    def tally(
        self, columns: tuple[int, ...], schema: Schema, seed: int, targets: Targets
    ) -> boosting.TargetStatistics:
        """Compute the target statistics of some categorical columns."""
        y = targets.rows.y
        tally = boosting.CategoryTally(
            columns=columns,
            n_categories=schema.n_categories,
            seed=seed,
            y_range=(y.min(axis=1), y.max(axis=1)),
        )
        sums = tally.sum_rows(self.table.read_columns(columns), targets)
        return boosting.TargetStatistics(tally, sums)

    def targets(self, loss: Loss, class_weights: Array | None = None) -> Targets:
        """Return all but the features, for a loss."""
        return Targets(
            loss=loss,
            y=self.y,
            weights=self.weights,
            class_weights=class_weights,
            groups=self.queries,
        )

    def margins(self, forest: Forest, n_threads: int) -> Array:
        """Return the rows' margins under a model: a single row of them, if all are alike."""
        table, base_margin = self.table, self.base_margin
        if forest.n_rounds == 0:
            return forest.intercept if base_margin is None else base_margin
        if isinstance(table, DeviceTable):
            return table.predict_margins(forest, base_margin)
        return forest.predict_margins(
            table.X,
            base_margin=base_margin,
            absent_is_missing=table.absent_is_missing,
            n_jobs=n_threads,
        )


class Reader:
    """Reads the training rows, and then validation rows in the same terms.

    Attributes
    ----------
    training : Dataset
    schema : Schema
    classes : ndarray or None
    loss : Loss
    """

    def __init__(
        self,
        estimator: "BaseBooster",
        method: TreeMethod,
        given: Arguments,
        earlier: FitState | None,
    ) -> None:
        self._estimator, self._method = estimator, method
        given, n_rows, keep = self._open(given)
        if earlier is None:
            self.classes, y = estimator._learn_targets(given.y, n_rows, keep)
            self.schema, table = self._learn_table(given.X, keep)
        else:
            self.classes, self.schema = earlier.classes, earlier.forest.schema
            y = estimator._encode_targets(given.y, n_rows, keep, self.classes, "y")
            table = self._encode_table(given.X, self.schema, keep)
        self.loss = estimator._make_loss(self.classes, 1 if y.ndim == 1 else y.shape[1])
        self.training = self._complete(given, table, y, n_rows, keep)

    def read_validation(self, given: Arguments) -> Dataset:
        """Read a validation set, and warn of the usual mistakes with one."""
        name, schema = given.name("X"), self.schema
        try:
            given, n_rows, keep = self._open(given)
            names = inputs.column_names(given.X)
            if names is not None and schema.names is None:
                traps.warn_of_stray_names(name)
                schema = dataclasses.replace(schema, names=names)
            table = self._encode_table(given.X, schema, keep)
            y = self._estimator._encode_targets(
                given.y, n_rows, keep, self.classes, given.name("y")
            )
            dataset = self._complete(given, table, y, n_rows, keep)
        except ValueError as error:
            raise type(error)(f"In {name}: {error}") from None
        if schema is self.schema:
            traps.warn_if_out_of_range(self.training.table, table, schema, name)
        if self.training.base_margin is not None and dataset.base_margin is None:
            traps.warn_of_absent_base_margin(given.name("base_margin"))
        return dataset

    def _open(self, given: Arguments) -> tuple[Arguments, int, Array | None]:
        """Bring all but X to the host, and find the rows of positive weight."""
        X = given.X if is_on_device(given.X) else as_table(given.X)
        n_rows = check_shape(X)[0]
        on_host: dict[str, Any] = {
            field: self._device_arrays().to_host(value)
            for field, value in given._asdict().items()
            if field != "X" and is_on_device(value)
        }
        given = given._replace(X=X, **on_host)
        weights = inputs.check_weights(
            given.sample_weight, n_rows, name=given.name("sample_weight")
        )
        keep = None if weights is None or weights.all() else weights > 0
        return given._replace(sample_weight=weights), n_rows, keep

    def _learn_table(self, X: Any, keep: Array | None) -> tuple[Schema, inputs.Table]:
        missing, listed = self._estimator.missing, self._estimator.categorical_features
        if is_on_device(X):
            schema = learn_device_schema(X, self._device_arrays(), missing, listed, keep)
            return schema, self._encode_table(X, schema, keep)
        return inputs.learn_table(
            X,
            missing=missing,
            categorical_features=listed,
            enable_categorical=self._estimator.enable_categorical,
            keep=keep,
        )

    def _encode_table(self, X: Any, schema: Schema, keep: Array | None) -> inputs.Table:
        owner = type(self._estimator).__name__
        if is_on_device(X):
            return encode_device_table(X, self._device_arrays(), schema, owner, keep)
        return inputs.encode_table(X, schema, owner=owner, keep=keep)

    def _complete(
        self, given: Arguments, table: inputs.Table, y: Array, n_rows: int, keep: Array | None
    ) -> Dataset:
        base_margin = inputs.check_base_margin(
            given.base_margin, n_rows, self.loss.n_outputs, name=given.name("base_margin")
        )
        queries = inputs.check_queries(given.qid, given.group, n_rows, name=given.name("qid"))
        others = (_select(array, keep) for array in (given.sample_weight, base_margin, queries))
        return Dataset(table, y, *others)

    def _device_arrays(self) -> DeviceArrays:
        arrays = self._method.device_arrays()
        if arrays is None:
            raise TreeMethodError(
                f"The tree method {type(self._method).__name__} does not take arrays that are on a "
                "GPU. Set device='cuda', or copy them to the host."
            )
        return arrays


def _select(array: Array | None, rows: Array | None) -> Array | None:
    return array if array is None or rows is None else np.compress(rows, array, axis=0)
