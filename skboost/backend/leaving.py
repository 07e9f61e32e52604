"""What the GPU and Dask plugins import until they use `BatchPlanner` and `BinnedRows`."""
# ruff: noqa: ANN001, ANN201, ANN206
# mypy: ignore-errors

from typing import NamedTuple

import numpy as np
from numba import int64

from skboost.backend.binning import table as tables
from skboost.backend.growth.features import LEVEL_DRAW, NODE_DRAW, _keep_fraction
from skboost.backend.growth.frontier import GROWING_NODE
from skboost.backend.growth.frontier import next_batch as open_batch
from skboost.backend.growth.partition import tabulate_split
from skboost.backend.growth.row_index import (
    label_leaf,
    split_rows,
)
from skboost.backend.histograms.cache import clear_cache, request_histogram
from skboost.runtime.compile import Array, kernel
from skboost.runtime.random import derive_key

FULL = -1


class FeatureChoice(NamedTuple):
    colsample_bylevel: float
    colsample_bynode: float
    groups: Array

    @classmethod
    def from_params(cls, params):
        groups = params.interaction_constraints
        groups = np.array(np.zeros((0, 0)) if groups is None else groups, np.bool_, order="C")
        return cls(float(params.colsample_bylevel), float(params.colsample_bynode), groups)


@kernel
def choose_features(choice, in_tree, nodes, splits, node, out):
    for feature in range(len(out)):
        out[feature] = in_tree[feature]
    level_key = derive_key(derive_key(nodes[0].key, LEVEL_DRAW), nodes[node].depth)
    _keep_fraction(out, choice.colsample_bylevel, level_key)
    _keep_fraction(out, choice.colsample_bynode, derive_key(nodes[node].key, NODE_DRAW))
    if len(choice.groups) == 0 or node == 0:
        return
    out[splits[nodes[node].parent].feature] |= 2
    for group in range(len(choice.groups)):
        ancestor = nodes[node].parent
        while ancestor >= 0 and choice.groups[group, splits[ancestor].feature]:
            ancestor = nodes[ancestor].parent
        if ancestor < 0:
            for feature in range(len(out)):
                out[feature] |= 2 * choice.groups[group, feature]
    for feature in range(len(out)):
        out[feature] = out[feature] == 3


@kernel
def next_batch(frontier, limit):
    open_batch(frontier, limit)
    return FULL if frontier.counts.is_full else frontier.counts.n_parents


def plan_root(cache):
    clear_cache(cache)
    request_histogram(cache, np.zeros(1, GROWING_NODE), 0)


@kernel
def plan_children(cache, nodes, parents, sizes):
    cache.counts.n_builds = 0
    for parent in parents:
        nodes[nodes[parent].left + 1].n_rows = 1
        for child in range(nodes[parent].left, nodes[parent].left + 2):
            if nodes[child].searchable:
                request_histogram(cache, nodes, int64(child))


@kernel
def block_span(table, block):
    return tables.block_span(table.layout, block)


@kernel
def partition_batch(index, part, frontier, n_parents, table, goes_left, spare):
    for node in frontier.batch[:n_parents]:
        source = tabulate_split(table, frontier.features, frontier.splits, int64(node), goes_left)
        shards, codes = (0, index.spans.shape[1]), table.by_feature[source]
        split_rows(
            index, shards, frontier.nodes, int64(node), codes, goes_left, spare, frontier.batch
        )


@kernel
def label_shard(index, shard, frontier, table, goes_left, out):
    nodes, shards = frontier.nodes, (shard, shard + 1)
    for node in range(frontier.counts.n_nodes):
        if nodes[node].partitioned or (node > 0 and not nodes[nodes[node].parent].partitioned):
            continue
        if nodes[node].accepted:
            source = tabulate_split(table, frontier.features, frontier.splits, node, goes_left)
            split_rows(
                index, shards, nodes, node, table.by_feature[source], goes_left, index.order, out
            )
        else:
            label_leaf(index, shards, node, nodes[node].position, out)
