"""Reading a feature's sums from a histogram. `HistogramLayout` says where they are."""

from numba import int32, int64, uint64

from skboost.backend.growth.partition import SET_ORDERS, SET_SIZES
from skboost.backend.splits.search import Scan, draw_cut
from skboost.runtime.compiling.compile import Array, Record, inline_kernel, kernel
from skboost.runtime.compiling.intrinsics import add_on_grid, float_bits, mask_of_pairs, store_bytes
from skboost.runtime.compiling.vectors import load_pair, make_pair, store_pair


@inline_kernel
def read_random_cut(sums: Array, node: Record, feature: Record, scan: Scan) -> int:
    """Fill a scan with the two sides of the cut of `extra_trees`, which needs no running sums."""
    n_bins = int64(feature.n_bins)
    first = _find_filled_bin(sums, 0, n_bins, 1)
    if first == n_bins:
        return 0
    last = _find_filled_bin(sums, n_bins - 1, first, -1)
    drawn, gradient, hessian = first + int(draw_cut(node, feature) * (last - first)), 0.0, 0.0
    for bin_ in range(first, drawn + 1):
        gradient = add_on_grid(gradient, sums[uint64(2 * bin_)])
        hessian = add_on_grid(hessian, sums[uint64(2 * bin_ + 1)])
    scan.gradient[0], scan.gradient[1] = gradient, node.sum_gradient
    scan.hessian[0], scan.hessian[1] = hessian, node.sum_hessian
    if feature.has_missing:
        scan.gradient[1] -= sums[2 * n_bins]
        scan.hessian[1] -= sums[2 * n_bins + 1]
    scan.bins[0] = _find_filled_bin(sums, drawn, first, -1)
    if first == last:
        return 1
    scan.bins[1] = _find_filled_bin(sums, drawn + 1, last, 1)
    return 2


@inline_kernel
def _find_filled_bin(sums: Array, bin_: int, stop: int, step: int) -> int:
    """Step from a bin to the first that holds rows, or to `stop`."""
    while bin_ != stop and float_bits(sums[uint64(2 * bin_ + 1)]) <= 0:
        bin_ += step
    return bin_


@kernel
def read_counts(counts: Array, member: Record, feature: Record, out: Array) -> None:
    """Add up a feature's rows by bin, from the counts of all codes of its column."""
    n_states = feature.n_bins + feature.has_missing
    for bin_ in range(feature.n_bins + 1):
        out[bin_] = 0
    for code in range(len(counts) // 2):
        bin_ = code - member.first_code
        if not 0 <= bin_ < n_states or member.step > 1:
            bin_ = member.default_bin if member.first_code > 0 else code // member.step % n_states
        out[bin_] += int64(counts[2 * code])


@inline_kernel
def complete_default_bin(node: Record, default_bin: int, sums: Array) -> None:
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
    n_bins, count, gradient, hessian = int64(feature.n_bins), 0, 0.0, 0.0
    is_shared = len(sums) != 2 * (n_bins + feature.has_missing)
    # Most bins of a small node are empty, and are passed over eight at a time.
    n_whole = 0 if is_shared else n_bins & -8
    for first in range(0, n_whole, 8):
        filled = mask_of_pairs(sums, 2 * first)
        store_bytes(scan.bins, count, SET_ORDERS[filled], int32(first))
        count += int64(SET_SIZES[filled])
    # Take two bins a step, which halves the chain of dependent additions. The sums are exact, so
    # their order does not matter.
    for position in range(0, count - 1, 2):
        at, one = uint64(position), uint64(1)
        cell, next_cell = uint64(2 * int64(scan.bins[at])), uint64(2 * int64(scan.bins[at + one]))
        own_gradient, own_hessian = sums[cell], sums[cell + one]
        both = own_gradient + sums[next_cell], own_hessian + sums[next_cell + one]
        scan.gradient[at], scan.hessian[at] = gradient + own_gradient, hessian + own_hessian
        gradient, hessian = gradient + both[0], hessian + both[1]
        scan.gradient[at + one], scan.hessian[at + one] = gradient, hessian
    if count & 1:
        last = 2 * int64(scan.bins[count - 1])
        gradient, hessian = gradient + sums[last], hessian + sums[last + 1]
        scan.gradient[count - 1], scan.hessian[count - 1] = gradient, hessian
    for bin_ in range(n_whole, n_bins):
        pair, at = read_bin(sums, step, feature, bin_), uint64(count)
        gradient += pair[0]
        hessian += pair[1]
        # An empty bin is overwritten by the next.
        scan.bins[at], scan.gradient[at], scan.hessian[at] = bin_, gradient, hessian
        count += float_bits(pair[1]) > 0
    return count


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


@inline_kernel
def unpack_last_member(sums: Array, step: int, n_states: int, own: Array, rest: Array) -> None:
    """Divide the sums of a shared column into its last member's `own`, and those of the `rest`.

    The rest are then a column of `step` codes. They may take the place of `sums`.
    """
    for state in range(n_states):
        total = make_pair(0.0, 0.0)
        for code in range(step):
            pair = load_pair(sums, 2 * (state * step + code))
            total = total + pair
            store_pair(rest, 2 * code, pair + load_pair(rest, 2 * code) if state > 0 else pair)
        store_pair(own, 2 * state, total)
