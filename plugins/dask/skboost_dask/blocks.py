"""Dask collections as blocks on workers, and the blocks of X and y cut into matching pieces."""

import bisect
import itertools
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.utils import parse_timedelta
from distributed import Client, Future, futures_of, wait
from scipy import sparse

POLL_SECONDS = 0.25


class DataLostError(RuntimeError):
    """The cluster lost some of a fit's rows, and cannot get the same ones back."""


class Span(NamedTuple):
    """Some consecutive rows of a block."""

    block: Future
    start: int
    stop: int
    block_length: int


class Piece(NamedTuple):
    """The same rows of each argument of `fit`. Those of X lie in a single block."""

    first_row: int
    spans: dict[str, list[Span]]


def is_collection(value: object) -> bool:
    """Say whether something is a Dask array, DataFrame or Series."""
    return isinstance(value, da.Array | dd.DataFrame | dd.Series)


def join_columns(collection: Any) -> Any:
    """Return a collection whose blocks hold whole rows."""
    if isinstance(collection, da.Array) and any(n > 1 for n in collection.numblocks[1:]):
        return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return collection


def persist_blocks(client: Client, collections: Sequence[Any]) -> list[list[Future]]:
    """Start computing collections together, and list each one's blocks in order."""
    persisted = [join_columns(each) for each in collections]
    # Dask optimises arrays together, and frames together, but warns of a mixture.
    for kind in (da.Array, dd.DataFrame | dd.Series):
        if indexes := [index for index, each in enumerate(persisted) if isinstance(each, kind)]:
            group = client.persist([persisted[index] for index in indexes])
            for index, each in zip(indexes, group, strict=True):
                persisted[index] = each
    return [sorted(futures_of(each), key=_block_index) for each in persisted]


def _block_index(block: Any) -> tuple[int, ...]:
    return block.key[1:]


def wait_for(
    client: Client, futures: Sequence[Future], check: Callable[[], None] = lambda: None
) -> None:
    """Wait until futures are done. Raise if one fails, or if nothing is working towards them."""
    patience = parse_timedelta(dask.config.get("skboost.worker-timeout", "60s"))
    last_busy = time.monotonic()
    while waiting := [future for future in futures if future.status != "finished"]:
        check()
        for future in waiting:
            if future.status == "error":
                future.result()
            if future.status == "cancelled":
                raise DataLostError(
                    f"The block {future.key} is gone, and Dask has no graph to rebuild it from. "
                    "Build the collection from files rather than with Client.scatter."
                )
        try:
            wait(waiting, POLL_SECONDS)
        except TimeoutError:
            if any(client.processing().values()):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > patience:
                raise DataLostError(
                    f"For {patience:g} s no worker has been able to compute the block "
                    f"{waiting[0].key}. Add workers, or raise the Dask setting "
                    "skboost.worker-timeout."
                ) from None
        except CancelledError:
            continue


def count_block_rows(block: Any) -> int:
    """Return a block's length."""
    if sparse.issparse(block):
        raise TypeError(
            "Sparse blocks cannot be fitted on a cluster. Make them dense with map_blocks."
        )
    return len(block)


def cut_pieces(
    blocks: Mapping[str, Sequence[Future]], lengths: Mapping[str, Sequence[int]], most_rows: int
) -> list[Piece]:
    """Match rows by position, following the blocks of X. Empty blocks leave no piece."""
    offsets = {field: np.cumsum([0, *counts]).tolist() for field, counts in lengths.items()}
    pieces = []
    for first, last in itertools.pairwise(offsets["X"]):
        n_pieces = -(-(last - first) // most_rows)
        bounds = [first + (last - first) * index // n_pieces for index in range(n_pieces)]
        pieces += [
            Piece(rows[0], {k: list(_find_spans(blocks[k], offsets[k], *rows)) for k in blocks})
            for rows in itertools.pairwise([*bounds, last])
        ]
    return pieces


def _find_spans(
    blocks: Sequence[Future], offsets: list[int], start: int, stop: int
) -> Iterator[Span]:
    while start < stop:
        index = bisect.bisect_right(offsets, start) - 1
        first, last = offsets[index : index + 2]
        yield Span(blocks[index], start - first, min(stop, last) - first, last - first)
        start = last


def join_spans(spans: Sequence[tuple[Any, int, int, int]]) -> Any:
    """On a worker, where each `Span` holds its block's value: return their rows."""
    parts = []
    for block, start, stop, block_length in spans:
        if len(block) != block_length:
            raise changed_data_error()
        parts.append(getattr(block, "iloc", block)[start:stop])
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else pd.concat(parts)


def changed_data_error() -> DataLostError:
    """Return the error for a block that came back different."""
    return DataLostError(
        "A worker was lost, and the partitions that Dask rebuilt differ from the first ones. Seed "
        "any randomness in the graph, and do not change its files during a fit."
    )
