"""Reading and searching histograms. `HistogramLayout` describes them."""

from numba import int64, uint64

from skboost.backend.binning.table import HistogramLayout, block_columns
from skboost.backend.growth.frontier import Frontier
from skboost.backend.splits.rule import SplitRule, Splits
from skboost.backend.splits.search import Scan, search_feature
from skboost.runtime.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.intrinsics import float_bits


@inline_kernel
def search_histogram(
    frontier: Frontier,
    node: int,
    allowed: Array,
    layout: HistogramLayout,
    block: int,
    histogram: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    """Write to ``best[index]`` the best split of a block's `allowed` features, if it beats it.

    The default bins of bundled features are completed in the node's `histogram`.
    """
    rule, record, features = frontier.rule, frontier.nodes[node], frontier.features
    columns = block_columns(layout, block)
    search_block(rule, record, features, allowed, layout, columns, histogram, scan, best, index)


@kernel
def search_block(
    rule: SplitRule,
    node: Record,
    features: Array,
    chosen: Array,
    layout: HistogramLayout,
    columns: tuple[int, int],
    histogram: Array,
    scan: Scan,
    best: Splits,
    index: int,
) -> None:
    for position in range(layout.first_members[columns[0]], layout.first_members[columns[1]]):
        member = layout.members[position]
        if chosen[member.feature]:
            feature, start = features[member.feature], layout.starts[member.column]
            column = histogram[start : start + 2 * layout.n_codes[member.column]]
            if member.first_code > 0:
                stop = member.first_code + feature.n_bins + feature.has_missing
                column = column[2 * member.first_code : 2 * stop]
                _complete_default_bin(node, int64(member.default_bin), column)
            count = read_feature(column, member.step, feature, scan)
            search_feature(rule, node, feature, scan, count, best, index)


@inline_kernel
def _complete_default_bin(node: Record, default_bin: int, sums: Array) -> None:
    """Add to a bundled feature's default bin all that its bins lack of the node's sums."""
    gradient, hessian = node.sum_gradient, node.sum_hessian
    for bin_ in range(len(sums) // 2):
        gradient -= sums[uint64(2 * bin_)]
        hessian -= sums[uint64(2 * bin_ + 1)]
    sums[uint64(2 * default_bin)] += gradient
    sums[uint64(2 * default_bin + 1)] += hessian


@inline_kernel
def read_feature(sums: Array, step: int, feature: Record, scan: Scan) -> int:
    """Fill a scan from the sums of all codes of a feature's column; return its number of bins.

    This and `read_bin` take the columns of `bin_table`. Only `search_histogram` reads bundles.
    """
    count, gradient, hessian = uint64(0), 0.0, 0.0
    is_shared = len(sums) != 2 * (feature.n_bins + feature.has_missing)
    for bin_ in range(int64(feature.n_bins)):
        if is_shared:
            pair = read_bin(sums, step, feature, bin_)
        else:
            pair = sums[uint64(2 * bin_)], sums[uint64(2 * bin_ + 1)]
        gradient += pair[0]
        hessian += pair[1]
        # An empty bin is overwritten by the next, so small nodes have few cuts to score.
        scan.bins[count], scan.gradient[count], scan.hessian[count] = bin_, gradient, hessian
        count += uint64(float_bits(pair[1]) > 0)
    return int64(count)


@inline_kernel
def read_bin(sums: Array, step: int, feature: Record, bin_: int) -> tuple[float, float]:
    """Return the sums of one bin of a feature, from those of all codes of its column."""
    n_codes, n_states = len(sums) // 2, feature.n_bins + feature.has_missing
    if n_codes == n_states:
        return sums[uint64(2 * bin_)], sums[uint64(2 * bin_ + 1)]
    gradient, hessian, first = 0.0, 0.0, bin_ * step
    while first < n_codes:
        for code in range(first, first + step):
            gradient += sums[uint64(2 * code)]
            hessian += sums[uint64(2 * code + 1)]
        first += n_states * step
    return gradient, hessian
