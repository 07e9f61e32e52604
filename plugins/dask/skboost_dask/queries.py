"""A ranker's queries: one code for each in the whole table, and each in one part."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array
from skboost.estimators import check_queries
from skboost_dask.blocks import BlockedTable
from skboost_dask.parts import ClusterParts

_Rows = tuple[int, dict[str, Any]]


class _Ends(NamedTuple):
    """The queries of a part's first and last rows, and for how many rows those go on."""

    first: Any
    n_first: int
    last: Any
    n_last: int


def join_queries(parts: ClusterParts, table: BlockedTable, name: str) -> None:
    """Make a part of its own of each query that goes on from one block into the next."""
    added, removed = set(), set()
    neighbours = itertools.pairwise(parts.collect(_find_ends, name))
    for bound, (before, after) in zip(table.bounds[1:-1], neighbours, strict=True):
        if before.last == after.first:
            added |= {bound - before.n_last, bound + after.n_first}
            removed.add(bound)
    if removed:
        table.bounds = sorted((added | set(table.bounds)) - removed)
        parts.caller.stop_runners()


def number_queries(parts: ClusterParts, name: str, must_be_whole: bool) -> ClusterParts:
    """Replace each row's query by the code that it would have in the whole table."""
    listed = parts.collect(_list_queries, name)
    queries = np.concatenate(listed)
    codes = _encode(queries, name)
    if must_be_whole and (counts := np.bincount(codes)).max() > 1:
        query = queries[codes == counts.argmax()].tolist()[0]
        raise ValueError(
            f"The rows of the query {query!r} are in several partitions and do not follow each "
            f"other. Sort or shuffle the table by {name}, as in table.shuffle('qid')."
        )
    ends = np.cumsum(list(map(len, listed)))
    return parts.pair(np.split(codes, ends[:-1])).derive(_replace_queries, name)


def _encode(qid: Any, name: str) -> Any:
    return check_queries(qid, None, len(qid), name=name)


def _find_ends(rows: _Rows, name: str) -> _Ends:
    qid = rows[1]["qid"]
    starts = np.flatnonzero(np.diff(_encode(qid, name), prepend=-1, append=-1))
    first, last = np.asarray(qid).ravel()[[0, -1]]
    return _Ends(first, int(starts[1]), last, int(starts[-1] - starts[-2]))


def _list_queries(rows: _Rows, name: str) -> Array:
    qid = rows[1]["qid"]
    return np.asarray(qid).ravel()[np.unique(_encode(qid, name), return_index=True)[1]]


def _replace_queries(pair: tuple[_Rows, Array], name: str) -> _Rows:
    (first_row, fields), codes = pair
    return first_row, fields | {"qid": codes[_encode(fields["qid"], name)]}
