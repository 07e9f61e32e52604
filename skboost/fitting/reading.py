"""From the arguments of `fit` to checked arrays."""

import dataclasses
from typing import Any

import numpy as np

from skboost import inputs
from skboost.backend import DeviceArrays, TreeMethodError
from skboost.backend.device import is_on_device
from skboost.datasets.contract import Dataset, FitData, ReadRequest
from skboost.datasets.device import encode_device_table, learn_device_schema
from skboost.datasets.disk.dataset import DiskDataset, require_batches
from skboost.datasets.disk.source import Source
from skboost.datasets.disk.table import (
    DiskTable,
    encode_disk_table,
    select_features,
    summarize_source,
)
from skboost.datasets.host import HostDataset
from skboost.datasets.part import Part
from skboost.fitting import validation_checks
from skboost.inputs.arguments import Arguments
from skboost.inputs.containers import as_table, check_shape
from skboost.inputs.groups import check_groups
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array, read_only


def read_on_host(request: ReadRequest) -> FitData:
    """Read a fit's rows in this process."""
    reader, given = _Reader(request), request.training
    return FitData(
        schema=reader.schema,
        classes=reader.classes,
        loss=reader.loss,
        training=reader.training,
        validation=[
            reader.training if each.is_same(given) else reader.read_validation(each)
            for each in request.validation
        ],
    )


class _Reader:
    """Reads the training rows, and then validation rows in the same terms."""

    def __init__(self, request: ReadRequest) -> None:
        self._request, self._method = request, request.method
        if isinstance(request.training.X, Source):
            require_batches(self._method)
        given, n_rows, keep = self._open(request.training)
        self.classes = request.classes
        if request.has_classes and request.schema is None:
            self.classes, y = inputs.learn_labels(given.y, n_rows, keep=keep)
        else:
            y = self._encode_targets(given, n_rows, keep)
        self.loss = request.make_loss(self.classes, 1 if y.ndim == 1 else y.shape[1])
        if request.schema is not None:
            self.schema, table = self._extend_table(given.X, request.schema, keep)
        else:
            inputs.check_class_count(0 if self.classes is None else len(self.classes), len(y))
            self.schema, table = self._learn_table(given.X, keep)
        self.training = self._complete(given, table, y, n_rows, keep)

    def read_validation(self, given: Arguments) -> Dataset:
        """Read a validation set."""
        name, schema = given.name("X"), self.schema
        try:
            given, n_rows, keep = self._open(given)
            names = inputs.column_names(given.X)
            if names is not None and schema.names is None:
                validation_checks.warn_of_stray_names(name)
                schema = dataclasses.replace(schema, names=names)
            table = self._encode_table(given.X, schema, keep)
            if isinstance(table, DiskTable):
                table = table.gather(schema.n_features)  # It is scored after every round.
            y = self._encode_targets(given, n_rows, keep)
            dataset = self._complete(given, table, y, n_rows, keep)
        except ValueError as error:
            raise type(error)(f"In {name}: {error}") from None
        return dataset

    def _open(self, given: Arguments) -> tuple[Arguments, int, Array | None]:
        """Bring all but X to the host, and find the rows of positive weight."""
        X = given.X if is_on_device(given.X) or isinstance(given.X, Source) else as_table(given.X)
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

    def _encode_targets(self, given: Arguments, n_rows: int, keep: Array | None) -> Array:
        name = given.name("y")
        if self.classes is None:
            return inputs.check_regression_targets(given.y, n_rows, name=name, keep=keep)
        return inputs.encode_labels(given.y, n_rows, self.classes, name=name, keep=keep)

    def _learn_table(self, X: Any, keep: Array | None) -> tuple[Schema, inputs.Table]:
        missing, listed = self._request.missing, self._request.categorical_features
        if is_on_device(X):
            schema = learn_device_schema(X, self._device_arrays(), missing, listed, keep)
            return schema, self._encode_table(X, schema, keep)
        if isinstance(X, Source):
            summary = summarize_source(X, keep, missing=missing, categorical_features=listed)
            schema = summary.to_schema(self._request.enable_categorical, self._request.text)
            return schema, self._encode_table(X, schema, keep)
        return inputs.learn_table(
            X,
            missing=missing,
            categorical_features=listed,
            enable_categorical=self._request.enable_categorical,
            text=self._request.text,
            keep=keep,
        )

    def _extend_table(
        self, X: Any, earlier: Schema, keep: Array | None
    ) -> tuple[Schema, inputs.Table]:
        owner, enable_categorical = self._request.owner, self._request.enable_categorical
        if is_on_device(X):
            schema = self._extend_device_schema(X, earlier, keep)
        elif isinstance(X, Source):
            X = select_features(X, earlier, owner)
            summary = summarize_source(X, keep, earlier.lookups, missing=earlier.missing)
            schema = summary.extend(earlier, enable_categorical)
        else:
            return inputs.extend_table(
                X, earlier, owner=owner, enable_categorical=enable_categorical, keep=keep
            )
        return schema, self._encode_table(X, schema, keep)

    def _extend_device_schema(self, X: Any, schema: Schema, keep: Array | None) -> Schema:
        """Only the categorical columns visit the host."""
        for position in schema.codes if X.shape[1] == schema.n_features else ():
            column = self._device_arrays().read_column(X, position)[:, None]
            earlier = schema.select([position])
            alone, _ = inputs.extend_table(column, earlier, keep=keep)
            if alone is not earlier:
                categories = {position: alone.lookups[0].values}
                schema = schema.with_columns({position: "category"}, categories)
        return schema

    def _encode_table(self, X: Any, schema: Schema, keep: Array | None) -> inputs.Table:
        owner = self._request.owner
        if is_on_device(X):
            return encode_device_table(X, self._device_arrays(), schema, owner, keep)
        if isinstance(X, Source):
            return encode_disk_table(X, schema, owner, keep)
        return inputs.encode_table(X, schema, owner=owner, keep=keep)

    def _complete(
        self, given: Arguments, table: inputs.Table, y: Array, n_rows: int, keep: Array | None
    ) -> Dataset:
        base_margin = inputs.check_base_margin(
            given.base_margin, n_rows, self.loss.n_outputs, name=given.name("base_margin")
        )
        queries = inputs.check_queries(given.qid, given.group, n_rows, name=given.name("qid"))
        by_row = {
            "weights": given.sample_weight,
            "base_margin": base_margin,
            "queries": queries,
            "groups": check_groups(given.groups, n_rows),
        }
        kept: dict[str, Any] = {
            name: array if keep is None else array[keep]
            for name, array in by_row.items()
            if array is not None
        }
        if self.classes is not None:
            # Losses take this type, and so need no copy of their own.
            y = read_only(y.astype(np.float32))
        part = Part(loss=self.loss, table=table, y=y, **kept)
        if isinstance(table, DiskTable):
            return DiskDataset(part)
        return HostDataset(part, self._method.device_arrays())

    def _device_arrays(self) -> DeviceArrays:
        arrays = self._method.device_arrays()
        if arrays is None:
            raise TreeMethodError(
                f"The tree method {type(self._method).__name__} does not take arrays that are on a "
                "GPU. Set device='cuda', or copy them to the host."
            )
        return arrays
