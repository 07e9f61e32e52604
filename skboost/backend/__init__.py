"""Everything that a tree method imports."""

from skboost.backend.accumulate import Tile, accumulate_block
from skboost.backend.array_rule import leaf_values, split_gains
from skboost.backend.bin_guide import assign_bins
from skboost.backend.binned_table import BinnedTable, HistogramLayout, bin_table, lay_out_histogram
from skboost.backend.binning import (
    Bins,
    choose_binning_rows,
    find_bins,
    find_bins_in_sample,
    find_exact_bins,
    find_missing,
)
from skboost.backend.bundles import bundle_table
from skboost.backend.compiled_grower import CompiledGrower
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
from skboost.backend.edges import midpoint
from skboost.backend.feature_choice import FeatureChoice, choose_features
from skboost.backend.finish import finish_tree, split_threshold
from skboost.backend.frontier import (
    FULL,
    NO_NODE,
    Frontier,
    holds_rows,
    next_batch,
    split_leaf,
    start_tree,
)
from skboost.backend.histogram import (
    add_scaled,
    block_columns,
    block_span,
    read_bin,
    read_feature,
    search_block,
)
from skboost.backend.histogram_cache import (
    HistogramCache,
    check_cache_bytes,
    plan_children,
    plan_root,
    retire_builds,
)
from skboost.backend.job import Job
from skboost.backend.leaf_map import find_leaves
from skboost.backend.margins import Targets
from skboost.backend.partition import partition_rows
from skboost.backend.registry import (
    TreeMethodError,
    TreeMethodInfo,
    available_tree_methods,
    describe_tree_methods,
    load_tree_method,
)
from skboost.backend.row_index import (
    TASKS_PER_THREAD,
    RowIndex,
    count_sampled_rows,
    count_shards,
    label_shard,
    partition_batch,
    shard_span,
    start_shard,
)
from skboost.backend.search import Scan, arrange_categories, score_cuts, search_feature
from skboost.backend.split import (
    RELATIVE_NOISE,
    SplitRule,
    Splits,
    bin_goes_left,
    clear_split,
    keep_better_split,
)
from skboost.inputs.containers import check_row_count
from skboost.losses import Link, Loss
from skboost.metrics import MeanMetric, Metric
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, NODE, Tree, TreeBuilder
from skboost.runtime.board import (
    claim_task,
    finish_task,
    pass_turn,
    post_tasks,
    take_turn,
)
from skboost.runtime.compile import Array, Record, inline_kernel, kernel, kernel_part, read_only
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
    "TASKS_PER_THREAD",
    "Array",
    "BinnedTable",
    "Bins",
    "Capability",
    "CompiledGrower",
    "DeviceArrays",
    "FeatureChoice",
    "Forest",
    "Frontier",
    "Gradients",
    "Grower",
    "GrownTree",
    "HistogramCache",
    "HistogramLayout",
    "Job",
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
    "bin_table",
    "block_columns",
    "block_span",
    "bundle_table",
    "check_cache_bytes",
    "check_row_count",
    "choose_binning_rows",
    "choose_features",
    "claim_task",
    "clear_split",
    "count_sampled_rows",
    "count_shards",
    "derive_key",
    "describe_tree_methods",
    "find_bins",
    "find_bins_in_sample",
    "find_exact_bins",
    "find_leaves",
    "find_missing",
    "finish_task",
    "finish_tree",
    "holds_rows",
    "inline_kernel",
    "keep_better_split",
    "kernel",
    "kernel_part",
    "label_shard",
    "lay_out_histogram",
    "leaf_values",
    "load_tree_method",
    "map_ranges",
    "map_tasks",
    "midpoint",
    "next_batch",
    "partition_batch",
    "partition_rows",
    "pass_turn",
    "plan_children",
    "plan_root",
    "post_tasks",
    "prefetch",
    "read_bin",
    "read_feature",
    "read_only",
    "retire_builds",
    "score_cuts",
    "search_block",
    "search_feature",
    "shard_span",
    "split_gains",
    "split_leaf",
    "split_threshold",
    "start_shard",
    "start_tree",
    "take_turn",
    "uniform",
]
