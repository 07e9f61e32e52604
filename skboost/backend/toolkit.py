"""The provisional tier: the parts that `hist` is made of, for methods that need its speed.

Any minor release may change them, so a plugin that uses them pins skboost's minor version.
"""

from skboost.backend.binning.batches import bin_batches
from skboost.backend.binning.bins import (
    Bins,
    choose_binning_rows,
    find_bins,
    find_bins_in_sample,
    find_exact_bins,
    find_missing,
)
from skboost.backend.binning.bundles import bin_sparse_table, find_overlaps, lay_out_bundles
from skboost.backend.binning.guide import assign_bins
from skboost.backend.binning.table import BinnedTable, HistogramLayout, bin_table, lay_out_histogram
from skboost.backend.growth.candidates import Candidates, close_searches, open_searches
from skboost.backend.growth.driver import Growth, grow_tree, route_bins
from skboost.backend.growth.features import mark_allowed_features
from skboost.backend.growth.finish import grow_with_room, split_threshold
from skboost.backend.growth.frontier import Frontier, next_batch, split_leaf
from skboost.backend.growth.grower import CompiledGrower
from skboost.backend.growth.row_index import RowIndex, shard_span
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
from skboost.backend.histograms.reading import read_bin, read_feature
from skboost.backend.histograms.search import search_histogram
from skboost.backend.histograms.small_nodes import allocate_sums, count_few_rows, search_rows
from skboost.backend.remote import BatchPlanner, BinnedRows
from skboost.backend.splits.bar import any_may_pass, find_bar, may_pass
from skboost.backend.splits.rule import RELATIVE_NOISE, SplitRule, Splits, bin_goes_left
from skboost.backend.splits.search import Scan, arrange_categories, score_cuts, search_feature
from skboost.inputs.containers import check_row_count
from skboost.losses import Link, Loss
from skboost.metrics import MeanMetric, Metric
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import (
    Record,
    inline_kernel,
    kernel,
    kernel_part,
    pin_types,
    read_only,
)
from skboost.runtime.compiling.intrinsics import add_pair, prefetch
from skboost.runtime.numerics.grid import Weighting
from skboost.runtime.numerics.random import derive_key, uniform
from skboost.runtime.numerics.sort import Sorter
from skboost.runtime.threads.pool import map_ranges, map_tasks

__all__ = [
    "RELATIVE_NOISE",
    "BatchPlanner",
    "BinnedRows",
    "BinnedTable",
    "Bins",
    "Candidates",
    "CompiledGrower",
    "Forest",
    "Frontier",
    "Growth",
    "HistogramCache",
    "HistogramLayout",
    "Histograms",
    "Link",
    "Loss",
    "MeanMetric",
    "Metric",
    "Record",
    "RowIndex",
    "Scan",
    "Schema",
    "Sorter",
    "SplitRule",
    "Splits",
    "Weighting",
    "add_pair",
    "add_scaled",
    "allocate_sums",
    "any_may_pass",
    "arrange_categories",
    "assign_bins",
    "bin_batches",
    "bin_goes_left",
    "bin_sparse_table",
    "bin_table",
    "build_piece",
    "check_cache_bytes",
    "check_row_count",
    "choose_binning_rows",
    "clear_cache",
    "close_searches",
    "count_few_rows",
    "derive_key",
    "find_bar",
    "find_bins",
    "find_bins_in_sample",
    "find_exact_bins",
    "find_missing",
    "find_overlaps",
    "find_slot",
    "grow_tree",
    "grow_with_room",
    "inline_kernel",
    "kernel",
    "kernel_part",
    "lay_out_bundles",
    "lay_out_histogram",
    "map_ranges",
    "map_tasks",
    "mark_allowed_features",
    "may_pass",
    "next_batch",
    "open_searches",
    "pin_types",
    "plan_pieces",
    "prefetch",
    "read_bin",
    "read_feature",
    "read_only",
    "request_histogram",
    "request_new_nodes",
    "retire_builds",
    "route_bins",
    "score_cuts",
    "search_feature",
    "search_histogram",
    "search_rows",
    "shard_span",
    "split_leaf",
    "split_threshold",
    "uniform",
]
