"""Learning the schema and the classes of a table on a cluster, and encoding its pieces."""

import contextlib
import operator
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from skboost.backend import (
    Array,
    Loss,
    Schema,
    TreeMethodError,
    check_cache_bytes,
    load_tree_method,
)
from skboost.estimators import (
    FitData,
    HostDataset,
    ReadRequest,
    TableSummary,
    check_base_margin,
    check_regression_targets,
    encode_labels,
    encode_table,
    learn_labels,
    make_metrics,
    summarize_table,
)
from skboost_dask.blocks import changed_data_error
from skboost_dask.dataset import ClusterDataset
from skboost_dask.pieces import Pieces
from skboost_dask.tables import RawPiece, locating_errors, open_tables
from skboost_dask.team import Team


class _Encoding(NamedTuple):
    schema: Schema
    classes: Array | None
    loss: Loss
    owner: str


@contextlib.contextmanager
def read_on_cluster(estimator: Any, request: ReadRequest) -> Iterator[FitData]:
    """Provide a fit's rows on the workers of the current client, and free them afterwards."""
    _require_hist(request.method, estimator.device)
    given = request.training
    others = [each for each in request.validation if not each.is_same(given)]
    with Team(estimator.n_jobs) as team:
        tables = open_tables(team, [given, *others])
        schema, classes = request.schema, request.classes
        if schema is None and is_classifier(estimator):
            classes = _learn_classes(tables[0])
        loss = request.make_loss(classes, tables[0].reduce(max, _count_targets))
        _require_row_wise(loss, estimator.eval_metric)
        schema = schema or _learn_schema(tables[0], estimator)
        encoding = _Encoding(schema, classes, loss, type(estimator).__name__)
        datasets = (_encode_table(table, encoding) for table in tables)
        training = next(datasets)
        validation = [
            training if each.is_same(given) else next(datasets) for each in request.validation
        ]
        yield FitData(
            schema=schema, classes=classes, loss=loss, training=training, validation=validation
        )


def _require_hist(method: Any, device: str) -> None:
    if device != "cpu":
        raise TreeMethodError(f"device={device!r} cannot run on a cluster. Set device to 'cpu'.")
    if type(method) is not type(load_tree_method("hist")):
        raise TreeMethodError(
            f"The tree method {type(method).__name__} cannot run on a cluster. Set tree_method to "
            "'hist'."
        )
    check_cache_bytes(method.histogram_cache_bytes)


def _require_row_wise(loss: Loss, eval_metric: Any) -> None:
    refused = [f"objective {loss.name!r}"] * (not loss.row_wise)
    metrics = make_metrics(eval_metric, loss)
    refused += [f"eval_metric {each.name!r}" for each in metrics if not each.row_wise]
    if refused:
        raise ValueError(
            f"A cluster cannot compute {' or '.join(refused)}, which needs all the rows in one "
            "place. Choose one that is a mean over rows, or fit on one machine."
        )


def _learn_classes(table: Pieces) -> Array:
    labels = np.concatenate(list(table.collect(_find_classes).values()))
    return learn_labels(labels, len(labels))[0]


def _learn_schema(table: Pieces, estimator: Any) -> Schema:
    options = (estimator.missing, estimator.categorical_features)
    summary = table.reduce(TableSummary.merge, _summarize, *options, ())
    if incomplete := summary.incomplete:
        summary = table.reduce(TableSummary.merge, _summarize, *options, incomplete)
    return summary.to_schema(estimator.enable_categorical)


def _encode_table(table: Pieces, encoding: _Encoding) -> ClusterDataset:
    parts = table.derive(_encode, encoding)
    # This step passes now. It is there for when the journal is replayed on rebuilt partitions.
    checksums = parts.derive(_compute_checksum)
    checksums.derive(_verify_checksum, checksums.collect(operator.index))
    return ClusterDataset(parts, encoding.loss)


def _find_classes(piece: RawPiece) -> Array:
    with locating_errors(piece.given.names, piece.first_row):
        return learn_labels(piece.given.y, piece.n_rows, keep=piece.keep)[0]


def _count_targets(piece: RawPiece) -> int:
    y = piece.given.y
    return 1 if y.ndim == 1 else y.shape[1]


def _summarize(
    piece: RawPiece, missing: float, categorical_features: Any, needs_values: Collection[int]
) -> TableSummary:
    return summarize_table(
        piece.given.X,
        missing=missing,
        categorical_features=categorical_features,
        keep=piece.keep,
        needs_values=needs_values,
    )


def _encode(number: int, piece: RawPiece, encoding: _Encoding) -> HostDataset:
    (given, first_row, n_rows, keep), (schema, classes, loss, owner) = piece, encoding
    with locating_errors(given.names, first_row):
        table = encode_table(given.X, schema, owner=owner, keep=keep)
        if classes is None:
            y = check_regression_targets(given.y, n_rows, name=given.name("y"), keep=keep)
        else:
            y = encode_labels(given.y, n_rows, classes, name=given.name("y"), keep=keep)
        margins = check_base_margin(
            given.base_margin, n_rows, loss.n_outputs, name=given.name("base_margin")
        )
    weights, margins = (
        array if array is None or keep is None else array[keep]
        for array in (given.sample_weight, margins)
    )
    return HostDataset(loss=loss, table=table, y=y, weights=weights, base_margin=margins)


def _compute_checksum(number: int, rows: HostDataset) -> int:
    checksum = 0
    for array in (rows.table.X, rows.y, rows.weights, rows.base_margin):
        if array is not None:
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _verify_checksum(number: int, checksum: int, expected: Mapping[int, int]) -> None:
    if checksum != expected.get(number):
        raise changed_data_error()
