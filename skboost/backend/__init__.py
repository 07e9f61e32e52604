"""Everything that a tree method imports."""

from skboost.backend.array_rule import leaf_values, split_gains
from skboost.backend.binning.bins import (
    Bins,
    choose_binning_rows,
    find_bins,
    find_bins_in_sample,
    find_exact_bins,
    find_missing,
)
from skboost.backend.binning.bundles import bin_sparse_table, find_overlaps, lay_out_bundles
from skboost.backend.binning.edges import midpoint
from skboost.backend.binning.guide import assign_bins
from skboost.backend.binning.table import BinnedTable, HistogramLayout, bin_table, lay_out_histogram
from skboost.backend.contract import (
    CONTRACT_VERSION,
    Capability,
    Gradients,
    Grower,
    GrownTree,
    Margins,
    Sample,
    TrainingData,
    TreeMethod,
    TreeParams,
)
from skboost.backend.device import DeviceArrays
from skboost.backend.growth.candidates import Candidates, close_searches, open_searches
from skboost.backend.growth.driver import Growth, grow_tree, route_bins
from skboost.backend.growth.features import mark_allowed_features
from skboost.backend.growth.finish import finish_tree, grow_with_room, split_threshold
from skboost.backend.growth.frontier import NO_NODE, Frontier, split_leaf, start_tree
from skboost.backend.growth.grower import CompiledGrower
from skboost.backend.growth.row_index import (
    RowIndex,
    count_sampled_rows,
    count_shards,
    shard_span,
    start_shard,
)
from skboost.backend.histograms.accumulate import Tile, accumulate_block
from skboost.backend.histograms.build import Histograms, add_scaled, build_piece, plan_pieces
from skboost.backend.histograms.cache import (
    HistogramCache,
    check_cache_bytes,
    clear_cache,
    find_slot,
    request_histogram,
    request_new_nodes,
    retire_builds,
)
from skboost.backend.histograms.search import read_bin, read_feature, search_block, search_histogram
from skboost.backend.leaf_map import find_leaves
from skboost.backend.leaving import (
    FULL,
    FeatureChoice,
    block_span,
    choose_features,
    label_shard,
    next_batch,
    partition_batch,
    plan_children,
    plan_root,
)
from skboost.backend.margins import Targets
from skboost.backend.registry import (
    TreeMethodError,
    TreeMethodInfo,
    available_tree_methods,
    describe_tree_methods,
    load_tree_method,
)
from skboost.backend.remote import BatchPlanner, BinnedRows
from skboost.backend.splits.rule import RELATIVE_NOISE, SplitRule, Splits, bin_goes_left
from skboost.backend.splits.search import Scan, arrange_categories, score_cuts, search_feature
from skboost.inputs.containers import check_row_count
from skboost.losses import Link, Loss
from skboost.metrics import MeanMetric, Metric
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder
from skboost.runtime.compile import (
    Array,
    Record,
    inline_kernel,
    kernel,
    kernel_part,
    pin_types,
    read_only,
)
from skboost.runtime.grid import Weighting
from skboost.runtime.intrinsics import prefetch
from skboost.runtime.random import derive_key, uniform
from skboost.runtime.sort import Sorter
from skboost.runtime.threads import map_ranges, map_tasks

__all__ = [
    "CONTRACT_VERSION",
    "FULL",
    "LEAF",
    "NODE",
    "NO_NODE",
    "RELATIVE_NOISE",
    "Array",
    "BatchPlanner",
    "BinnedRows",
    "BinnedTable",
    "Bins",
    "Candidates",
    "Capability",
    "CompiledGrower",
    "DeviceArrays",
    "FeatureChoice",
    "Forest",
    "Frontier",
    "Gradients",
    "Grower",
    "GrownTree",
    "Growth",
    "HistogramCache",
    "HistogramLayout",
    "Histograms",
    "Link",
    "Loss",
    "Margins",
    "MeanMetric",
    "Metric",
    "Record",
    "RowIndex",
    "Sample",
    "Scan",
    "Schema",
    "Sorter",
    "SplitRule",
    "Splits",
    "Targets",
    "Tile",
    "TrainingData",
    "Tree",
    "TreeBuilder",
    "TreeMethod",
    "TreeMethodError",
    "TreeMethodInfo",
    "TreeParams",
    "Weighting",
    "accumulate_block",
    "add_scaled",
    "arrange_categories",
    "assign_bins",
    "available_tree_methods",
    "bin_goes_left",
    "bin_sparse_table",
    "bin_table",
    "block_span",
    "build_piece",
    "check_cache_bytes",
    "check_row_count",
    "choose_binning_rows",
    "choose_features",
    "clear_cache",
    "close_searches",
    "count_sampled_rows",
    "count_shards",
    "derive_key",
    "describe_tree_methods",
    "find_bins",
    "find_bins_in_sample",
    "find_exact_bins",
    "find_leaves",
    "find_missing",
    "find_overlaps",
    "find_slot",
    "finish_tree",
    "grow_tree",
    "grow_with_room",
    "inline_kernel",
    "kernel",
    "kernel_part",
    "label_shard",
    "lay_out_bundles",
    "lay_out_histogram",
    "leaf_values",
    "load_tree_method",
    "map_ranges",
    "map_tasks",
    "mark_allowed_features",
    "midpoint",
    "next_batch",
    "open_searches",
    "partition_batch",
    "pin_types",
    "plan_children",
    "plan_pieces",
    "plan_root",
    "prefetch",
    "read_bin",
    "read_feature",
    "read_only",
    "request_histogram",
    "request_new_nodes",
    "retire_builds",
    "route_bins",
    "score_cuts",
    "search_block",
    "search_feature",
    "search_histogram",
    "shard_span",
    "split_gains",
    "split_leaf",
    "split_threshold",
    "start_shard",
    "start_tree",
    "uniform",
]
