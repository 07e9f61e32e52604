"""A forest as plain data, for model files and pickles."""

from typing import Any

import numpy as np

from skboost.model.forest import Forest
from skboost.model.plain import expect, expect_keys, read_numbers, write_numbers
from skboost.model.schema import Schema
from skboost.model.tree import NODE, Tree

_COLUMNS = ("feature", "threshold", "missing_go_to_left", "left", "right", "value", "gain", "cover")


def write_forest(forest: Forest) -> dict[str, Any]:
    """Return data that strict JSON keeps exactly."""
    return {
        "schema": forest.schema.to_dict(),
        "intercept": write_numbers(forest.intercept),
        "trees": [_write_tree(tree) for tree in forest.trees],
    }


def read_forest(data: Any) -> Forest:
    """Check and rebuild what `write_forest` returned; raise ValueError if it is malformed."""
    expect_keys(data, "forest", ("schema", "intercept", "trees"))
    trees = []
    for index, tree in enumerate(expect(data["trees"], list, "trees")):
        try:
            trees.append(_read_tree(tree))
        except ValueError as error:
            raise ValueError(f"Tree {index}: {error}") from None
    intercept = read_numbers(data["intercept"], np.float64, "intercept")
    return Forest(trees, intercept, Schema.from_dict(data["schema"]))


def _write_tree(tree: Tree) -> dict[str, Any]:
    data: dict[str, Any] = {name: write_numbers(tree.nodes[name]) for name in _COLUMNS}
    if tree.nodes["category_words"].any():
        slices = tree.nodes[["category_start", "category_words"]].tolist()
        words = tree.category_bits.astype("<u8")
        data["categories"] = [
            words[start : start + n_words].tobytes().rstrip(b"\0").hex() if n_words else None
            for start, n_words in slices
        ]
    return data


def _read_tree(data: Any) -> Tree:
    expect_keys(data, "it", _COLUMNS, ("categories",))
    n_nodes = len(expect(data["feature"], list, "feature"))
    for name, column in data.items():
        if len(expect(column, list, name)) != n_nodes:
            raise ValueError(f"it has {n_nodes} nodes, but {name} has {len(column)} entries.")
    nodes, bits = np.zeros(n_nodes, NODE), bytearray()
    for name in _COLUMNS:
        nodes[name] = read_numbers(data[name], NODE[name], name)
    for node, digits in enumerate(data.get("categories", ())):
        if digits is not None:
            words = _read_words(digits)
            nodes["category_start"][node] = len(bits) // 8
            nodes["category_words"][node] = len(words) // 8
            bits += words
    return Tree(nodes, np.frombuffer(bits, "<u8").astype(np.uint64))


def _read_words(digits: Any) -> bytes:
    """Return the bytes of a set of categories, padded to at least one whole word."""
    try:
        octets = bytes.fromhex(digits) or b"\0"
    except (TypeError, ValueError):
        raise ValueError("categories must hold null or pairs of hexadecimal digits.") from None
    return octets + bytes(-len(octets) % 8)
