"""Fitted trees on the device."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from skboost.backend import Array, Forest, Tree
from skboost_gpu.arguments import pack
from skboost_gpu.device import Device
from skboost_gpu.records import write_nodes
from skboost_gpu.source import DTYPES

# By the forest's identity and the GPU. An entry goes when its forest does.
_UPLOADED: dict[tuple[int, type[Device], int], tuple[Array, list[Any]]] = {}


def join_trees(trees: Sequence[Tree]) -> dict[str, Array]:
    """Return the arrays of the kernels' `Forest`."""
    roots = np.cumsum([0, *(len(tree.nodes) for tree in trees)])
    words = np.concatenate([np.zeros(0, np.uint64), *(tree.category_bits for tree in trees)])
    if max(roots[-1], len(words)) > np.iinfo(np.int32).max:
        raise ValueError(
            "This model has over 2**31 nodes or words of categories: pass a host array."
        )
    nodes, first_word = np.empty(roots[-1], DTYPES["Node"]), 0
    for tree, root in zip(trees, roots.tolist(), strict=False):
        write_nodes(tree.nodes, root, first_word, nodes)
        first_word += len(tree.category_bits)
    return {"nodes": nodes, "roots": roots.astype(np.int32), "category_bits": words}


def upload_forest(device: Device, forest: Forest) -> Array:
    """Describe a forest to the kernels. It stays on the GPU for as long as it lives on the host."""
    key = id(forest), type(device), device.index
    if key not in _UPLOADED:
        arrays, buffers = [], {}
        for name, values in join_trees(forest.trees).items():
            array, bytes_ = device.create_array((values.nbytes,), np.uint8)
            buffers[name] = bytes_._replace(size=values.size, dtype=values.dtype)
            device.upload(buffers[name], values)
            arrays.append(array)
        # Other threads, on other streams, may use it as soon as it is listed.
        device.wait()
        _UPLOADED.setdefault(key, (pack("Forest", **buffers, n_outputs=forest.n_outputs), arrays))
        weakref.finalize(forest, _UPLOADED.pop, key, None)
    return _UPLOADED[key][0]
