"""Fitted trees on the device."""

import itertools
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from skboost.backend import Array, Tree
from skboost.backend.toolkit import Forest, read_only
from skboost_gpu.arguments import pack
from skboost_gpu.device import Device
from skboost_gpu.records import write_nodes
from skboost_gpu.source import DTYPES

# Forests on the device, by their identity and the GPU. An entry is removed when its forest is
# freed.
_UPLOADED: dict[tuple[int, type[Device], int], tuple[Array, list[Any]]] = {}


class Placed(NamedTuple):
    """A tree, with its round, its first output and its weight."""

    tree: Tree
    round: int
    output: int
    weight: float = 1.0


def join_trees(trees: Iterable[Placed], n_outputs: int) -> dict[str, Array]:
    """Return the arrays of the kernels' `Forest`. A tree of vectors becomes several."""
    by_output: list[list[tuple[Placed, Array]]] = [[] for _ in range(n_outputs)]
    for placed in trees:
        for output, values in enumerate(placed.tree.values.T, placed.output):
            by_output[output].append((placed, values))
    parts = [part for own in by_output for part in own]
    n_nodes = sum(len(values) for _, values in parts)
    n_words = sum(len(placed.tree.category_bits) for placed, _ in parts)
    n_terms = sum(len(placed.tree.terms) for placed, _ in parts if placed.tree.terms is not None)
    if max(n_nodes, n_words, n_terms) >= 2**31:
        raise ValueError("This model has over 2**31 nodes, terms or words: pass a host array.")

    nodes, words = np.empty(n_nodes, DTYPES["Node"]), np.empty(n_words, np.uint64)
    terms, roots = np.zeros(n_terms, DTYPES["Term"]), np.empty(len(parts), DTYPES["Root"])
    first_node = first_word = first_term = 0
    for index, ((tree, round_index, _, weight), values) in enumerate(parts):
        roots[index] = first_node, round_index
        write_nodes(read_only(tree.nodes), values * weight, first_node, first_word, nodes)
        words[first_word : first_word + len(tree.category_bits)] = tree.category_bits
        if tree.terms is not None:
            _write_terms(tree.terms, weight, first_term, nodes[first_node:][: len(values)], terms)
            first_term += len(tree.terms)
        first_node, first_word = first_node + len(values), first_word + len(tree.category_bits)
    first_roots = np.array([0, *itertools.accumulate(map(len, by_output))], np.int32)
    arrays = {"nodes": nodes, "category_bits": words, "terms": terms}
    return arrays | {"roots": roots, "first_roots": first_roots}


def _write_terms(source: Array, weight: float, first: int, nodes: Array, terms: Array) -> None:
    own = terms[first : first + len(source)]
    for name in ("slope", "center", "low", "high", "feature"):
        own[name] = source[name]
    own["slope"] *= weight
    leaves, starts, counts = np.unique(source["leaf"], return_index=True, return_counts=True)
    nodes["left"][leaves], nodes["right"][leaves] = first + starts, first + starts + counts


def upload_forest(device: Device, forest: Forest) -> Array:
    """Describe a forest to the kernels. It stays on the GPU for as long as it lives on the host."""
    key = id(forest), type(device), device.index
    if key not in _UPLOADED:
        arrays, buffers = [], {}
        places = forest.tree_rounds, forest.tree_outputs, forest.tree_weights
        trees = map(Placed, forest.trees, *(each.tolist() for each in places))
        for name, values in join_trees(trees, forest.n_outputs).items():
            array, bytes_ = device.create_array((values.nbytes,), np.uint8)
            buffers[name] = bytes_._replace(size=values.size, dtype=values.dtype)
            device.upload(buffers[name], values)
            arrays.append(array)
        # Other threads, on other streams, may use it as soon as it is listed.
        device.wait()
        _UPLOADED.setdefault(key, (pack("Forest", **buffers, n_outputs=forest.n_outputs), arrays))
        weakref.finalize(forest, _UPLOADED.pop, key, None)
    return _UPLOADED[key][0]
