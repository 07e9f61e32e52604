"""Dask collections as blocks on workers, and the blocks of X and y cut into matching parts."""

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
RUNNER_PREFIX = "skboost-runner"


class DataLostError(RuntimeError):
    """The cluster lost some of a fit's rows, and cannot get the same ones back."""


class Span(NamedTuple):
    """Some consecutive rows of a block."""

    block: Any
    start: int
    stop: int
    block_length: int


class BlockedTable:
    """The blocks of each argument of `fit`, whose rows are matched by position.

    Attributes
    ----------
    blocks : dict
        Each field's futures, in order.
    offsets : dict
        The row at which each of those starts, and then the field's length.
    bounds : list of int
        The same for the parts. At first these are the blocks of X that have rows.
    """

    def __init__(self, blocks: dict[str, list[Future]], lengths: Mapping[Future, int]) -> None:
        self.blocks = blocks
        self.offsets = {
            field: list(itertools.accumulate(map(lengths.__getitem__, each), initial=0))
            for field, each in blocks.items()
        }
        self.bounds = sorted(set(self.offsets["X"]))

    def subdivide(self, most_rows: int) -> None:
        """Cut the parts that are longer than this."""
        for first, last in itertools.pairwise(self.bounds):
            n_parts = -(-(last - first) // most_rows)
            cuts = [first + (last - first) * index // n_parts for index in range(1, n_parts)]
            self.bounds = sorted(self.bounds + cuts)

    def find_spans(self, field: str, start: int, stop: int) -> Iterator[Span]:
        """Say where some rows of a field are."""
        offsets = self.offsets[field]
        while start < stop:
            index = bisect.bisect_right(offsets, start) - 1
            first, last = offsets[index : index + 2]
            block = self.blocks[field][index]
            yield Span(block, start - first, min(stop, last) - first, last - first)
            start = last


def is_collection(value: object) -> bool:
    """Say whether something is a Dask array, DataFrame or Series."""
    return isinstance(value, da.Array | dd.DataFrame | dd.Series)


def persist_blocks(client: Client, collections: Sequence[Any]) -> list[list[Future]]:
    """Start computing collections together, and list each one's blocks of whole rows in order."""
    persisted = [_join_columns(each) for each in collections]
    # Dask optimises arrays together, and frames together, but warns of a mixture.
    for kind in (da.Array, dd.DataFrame | dd.Series):
        if indexes := [index for index, each in enumerate(persisted) if isinstance(each, kind)]:
            group = client.persist([persisted[index] for index in indexes])
            for index, each in zip(indexes, group, strict=True):
                persisted[index] = each
    return [sorted(futures_of(each), key=_block_index) for each in persisted]


def _join_columns(collection: Any) -> Any:
    if isinstance(collection, da.Array) and any(n > 1 for n in collection.numblocks[1:]):
        return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return collection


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
            running = itertools.chain(*client.processing().values())
            if not all(str(key).startswith(RUNNER_PREFIX) for key in running):
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > patience:
                raise DataLostError(
                    f"For {patience:g} s no worker has been able to compute the block "
                    f"{waiting[0].key}. Add workers, or raise the Dask setting "
                    "skboost.worker-timeout."
                ) from None
        except CancelledError:
            continue


def count_rows(block: Any) -> int:
    """Return a block's length."""
    return block.shape[0]


def slice_block(block: Any, start: int, stop: int, block_length: int) -> Any:
    """Return the rows of a `Span` that holds its block's value."""
    if count_rows(block) != block_length:
        raise changed_data_error()
    if stop - start == block_length:
        return block
    return (block.tocsr() if sparse.issparse(block) else getattr(block, "iloc", block))[start:stop]


def join_spans(fields: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """Return each field's rows as a copy, since a view would keep a whole frame in memory."""
    joined = {}
    for field, spans in fields.items():
        rows = [slice_block(*span) for span in spans]
        if isinstance(rows[0], pd.Series | pd.DataFrame):
            joined[field] = pd.concat(rows, ignore_index=True).copy()
        else:
            joined[field] = (sparse.vstack if sparse.issparse(rows[0]) else np.concatenate)(rows)
    return joined


def changed_data_error() -> DataLostError:
    """Return the error for a block that came back different."""
    return DataLostError(
        "A worker was lost, and the partitions that Dask rebuilt differ from the first ones. Seed "
        "any randomness in the graph, and do not change its files during a fit."
    )
