"""Host kernels that translate between the core's records and those of the CUDA kernels."""

from skboost.backend import LEAF, Array
from skboost.backend.toolkit import Splits, inline_kernel, kernel
from skboost_gpu.source import NONE


@inline_kernel
def read_split(grown: Array, left_bins: Array, index: int, splits: Splits, node: int) -> None:
    """Copy the split of one of the device's nodes to a frontier's."""
    found, split, n_words = grown[index].split, splits.records[node], splits.left_bins.shape[1]
    split.gain, split.feature = found.gain, found.feature
    split.left_gradient, split.left_hessian = found.left_gradient, found.left_hessian
    split.missing_go_to_left = found.missing_go_to_left
    split.bin, split.next_bin = found.bin, found.next_bin
    for word in range(n_words):
        splits.left_bins[node, word] = left_bins[index * n_words + word]


@kernel
def write_routes(features: Array, nodes: Array, splits: Array, n_words: int, routes: Array) -> None:
    """Describe a finished frontier as a tree that binned rows can walk."""
    for index in range(len(routes)):
        node, split, route = nodes[index], splits[index], routes[index]
        route.left, route.position = node.left if node.accepted else NONE, node.position
        if node.accepted:
            cut, feature = route.cut, features[split.feature]
            cut.feature, cut.last_left_bin = split.feature, split.bin
            cut.missing_bin, cut.missing_go_to_left = feature.n_bins, split.missing_go_to_left
            cut.first_word = index * n_words if feature.n_categories > 0 else NONE


@kernel
def write_nodes(tree: Array, values: Array, first_node: int, first_word: int, out: Array) -> None:
    """Copy a tree's nodes, with these values and no terms, to their place among a forest's."""
    for index in range(len(tree)):
        source, node = tree[index], out[first_node + index]
        node.feature, node.missing_go_to_left = source.feature, source.missing_go_to_left
        node.category_start = first_word + source.category_start
        node.category_words = source.category_words
        if source.feature == LEAF:
            node.number, node.left, node.right = values[index], 0, 0
        else:
            node.number = source.threshold
            node.left, node.right = first_node + source.left, first_node + source.right
