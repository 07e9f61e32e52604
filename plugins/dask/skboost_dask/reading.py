"""Learning the schema and the classes of a table on a cluster, and encoding its parts."""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from numba import uint64
from scipy import sparse

from skboost.backend import Array
from skboost.backend.toolkit import Loss, Schema, kernel, read_only
from skboost.estimators import (
    FitData,
    Part,
    ReadRequest,
    TableSummary,
    check_base_margin,
    check_class_count,
    check_groups,
    check_regression_targets,
    encode_labels,
    encode_table,
    learn_labels,
    summarize_table,
)
from skboost_dask.blocks import changed_data_error
from skboost_dask.coordinator import Coordinator
from skboost_dask.dataset import ClusterDataset
from skboost_dask.parts import ClusterParts
from skboost_dask.refusals import check_loss, check_method, check_parameters
from skboost_dask.tables import RawPart, locating_errors, open_tables, select_weighing


class _Encoding(NamedTuple):
    schema: Schema
    classes: Array | None
    loss: Loss
    owner: str


@contextlib.contextmanager
def read_on_cluster(estimator: Any, request: ReadRequest) -> Iterator[FitData]:
    """Provide a fit's rows on the workers of the current client, and free them afterwards."""
    check_parameters(estimator)
    check_method(request.method, estimator.device)
    given, classes = request.training, request.classes
    others = [each for each in request.validation if not each.is_same(given)]
    with Coordinator(estimator.n_jobs) as coordinator:
        opened = open_tables(coordinator, [given, *others], needs_whole_queries=True)
        tables = list(map(select_weighing, opened, [given, *others]))
        n_rows, n_targets = zip(*tables[0].collect(_measure_targets), strict=True)
        if learns_classes := request.has_classes and request.schema is None:
            labels = np.concatenate(
                [each for each in opened[0].collect(_find_classes) if len(each)]
            )
            classes = learn_labels(labels, len(labels))[0]
        loss = request.make_loss(classes, max(n_targets))
        check_loss(loss)
        if learns_classes and classes is not None:
            check_class_count(len(classes), sum(n_rows))
        schema = _learn_schema(tables[0], request)
        encoding = _Encoding(schema, classes, loss, request.owner)
        datasets = (_encode_table(table, encoding) for table in tables)
        training = next(datasets)
        validation = [
            training if each.is_same(given) else next(datasets) for each in request.validation
        ]
        yield FitData(
            schema=schema, classes=classes, loss=loss, training=training, validation=validation
        )


def _learn_schema(table: ClusterParts, request: ReadRequest) -> Schema:
    """Learn a new schema, or add the table's new categories to that of a warm start."""
    earlier = request.schema
    options, needed = (request.missing, request.categorical_features), set[int]()
    if earlier is not None:
        options, needed = (earlier.missing, None), set(earlier.lookups)
    summary = table.reduce(TableSummary.merge, _summarize, *options, needed)
    if incomplete := summary.incomplete:
        summary = table.reduce(TableSummary.merge, _summarize, *options, needed | incomplete)
    if earlier is None:
        return summary.to_schema(request.enable_categorical, request.text)
    return summary.extend(earlier, request.enable_categorical)


def _encode_table(table: ClusterParts, encoding: _Encoding) -> ClusterDataset:
    parts = table.derive(_encode, encoding)
    # The check matters when a part is read again, from blocks that Dask has rebuilt.
    verified = parts.pair(parts.collect(_compute_checksum)).derive(_verify_checksum)
    return ClusterDataset(verified, encoding.loss)


def _measure_targets(part: RawPart) -> tuple[int, int]:
    y = part.given.y
    return part.n_rows if part.keep is None else part.keep.sum(), 1 if y.ndim == 1 else y.shape[1]


def _find_classes(part: RawPart) -> Array:
    with locating_errors(part.given, part.first_row):
        return learn_labels(part.given.y, part.n_rows, keep=part.keep)[0]


def _summarize(
    part: RawPart, missing: float, categorical_features: Any, needs_values: Collection[int]
) -> TableSummary:
    return summarize_table(
        part.given.X,
        missing=missing,
        categorical_features=categorical_features,
        keep=part.keep,
        needs_values=needs_values,
    )


def _encode(part: RawPart, encoding: _Encoding) -> Part:
    (given, first_row, n_rows, keep), (schema, classes, loss, owner) = part, encoding
    with locating_errors(given, first_row):
        table = encode_table(given.X, schema, owner=owner, keep=keep)
        if classes is None:
            y = check_regression_targets(given.y, n_rows, name=given.name("y"), keep=keep)
        else:
            y = encode_labels(given.y, n_rows, classes, name=given.name("y"), keep=keep)
        by_row = {
            "weights": given.sample_weight,
            "base_margin": check_base_margin(
                given.base_margin, n_rows, loss.n_outputs, name=given.name("base_margin")
            ),
            "queries": given.qid,
            "groups": check_groups(given.groups, n_rows),
        }
    kept = {k: v if v is None or keep is None else v[keep] for k, v in by_row.items()}
    return Part(loss=loss, table=table, y=y, **kept)


def _compute_checksum(part: Part) -> tuple[int, ...]:
    X = part.table.X
    arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
    arrays += [part.y, part.weights, part.base_margin, part.queries, part.groups]
    flat = (np.ravel(array, "K") for array in arrays if array is not None)
    return tuple(_add_by_position(read_only(array.view(np.uint32))) for array in flat)


def _verify_checksum(pair: tuple[Part, tuple[int, ...]]) -> Part:
    if _compute_checksum(pair[0]) != pair[1]:
        raise changed_data_error()
    return pair[0]


@kernel
def _add_by_position(words: Array) -> int:
    """Each position has its own factor, so that order matters. A CRC takes five times as long."""
    total = uint64(0)
    for position in range(len(words)):
        factor = np.uint32(uint64(position) * uint64(0x9E3779B2) + uint64(1))
        total += uint64(words[uint64(position)]) * uint64(factor)
    return total
