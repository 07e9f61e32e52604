"""A forest as plain data, for model files and pickles.

A pickle has bytes in place of each list of a tree: joblib and skops spend microseconds, and skops
hundreds of bytes, on every Python number.
"""

import json
from typing import Any

import numpy as np

from skboost.model.forest import Forest
from skboost.model.plain import expect, expect_keys, read_numbers, write_numbers
from skboost.model.schema import Schema
from skboost.model.tree import NODE, TERM, Tree
from skboost.runtime.compiling.compile import Array

_COLUMNS = ("feature", "threshold", "missing_go_to_left", "left", "right", "value", "gain", "cover")
_TERM_COLUMNS = ("leaf", "feature", "slope", "center", "low", "high")
_LAYOUT = {"round": np.int64, "output": np.int64, "weight": np.float64}


def write_forest(forest: Forest, for_pickle: bool = False) -> dict[str, Any]:
    """Return data that strict JSON, or else a pickle, keeps exactly."""
    layout = forest.tree_rounds, forest.tree_outputs, forest.tree_weights
    return {
        "schema": forest.schema.to_dict(),
        "intercept": write_numbers(forest.intercept),
        "trees": [
            dict(zip(_LAYOUT, place, strict=True)) | _write_tree(tree, for_pickle)
            for tree, *place in zip(forest.trees, *map(write_numbers, layout), strict=True)
        ],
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
    layout = [
        read_numbers([tree[name] for tree in data["trees"]], dtype, name)
        for name, dtype in _LAYOUT.items()
    ]
    intercept = read_numbers(data["intercept"], np.float64, "intercept")
    return Forest(trees, intercept, Schema.from_dict(data["schema"]), *layout)


def _write_tree(tree: Tree, for_pickle: bool) -> dict[str, Any]:
    write = _write_bytes if for_pickle else write_numbers
    data: dict[str, Any] = {name: write(tree.nodes[name]) for name in _COLUMNS}
    if tree.nodes["category_words"].any():
        slices = tree.nodes[["category_start", "category_words"]].tolist()
        words = tree.category_bits.astype("<u8")
        sets = [
            words[start : start + n_words].tobytes().rstrip(b"\0").hex() if n_words else None
            for start, n_words in slices
        ]
        data["categories"] = json.dumps(sets).encode() if for_pickle else sets
    if tree.vectors is not None:
        data["vectors"] = write(tree.vectors.ravel())
    if tree.terms is not None:
        data["terms"] = {name: write(tree.terms[name]) for name in _TERM_COLUMNS}
    return data


def _read_tree(data: Any) -> Tree:
    expect_keys(data, "it", (*_LAYOUT, *_COLUMNS), ("categories", "vectors", "terms"))
    nodes, bits, vectors, terms = _read_records(data, _COLUMNS, NODE), bytearray(), None, None
    if "categories" in data:
        sets = data["categories"]
        sets = json.loads(sets) if isinstance(sets, bytes) else expect(sets, list, "categories")
        for node, digits in enumerate(_expect_length(sets, len(nodes), "categories")):
            if digits is not None:
                words = _read_words(digits)
                nodes["category_start"][node] = len(bits) // 8
                nodes["category_words"][node] = len(words) // 8
                bits += words
    if "vectors" in data:
        vectors = _read_column(data, "vectors", np.dtype(np.float64))
        if not len(nodes) or len(vectors) % len(nodes):
            raise ValueError(f"vectors must hold as many numbers for each of {len(nodes)} nodes.")
        vectors = vectors.reshape(len(nodes), -1)
    if "terms" in data:
        columns = expect_keys(data["terms"], "terms", _TERM_COLUMNS)
        terms = _read_records(columns, _TERM_COLUMNS, TERM)
    return Tree(nodes, np.frombuffer(bits, "<u8").astype(np.uint64), vectors, terms)


def _read_records(data: Any, names: tuple[str, ...], dtype: np.dtype[Any]) -> Array:
    columns = {name: _read_column(data, name, dtype[name]) for name in names}
    records = np.zeros(len(columns["feature"]), dtype)
    for name, column in columns.items():
        records[name] = _expect_length(column, len(records), name)
    return records


def _write_bytes(numbers: Array) -> bytes:
    return numbers.astype(numbers.dtype.newbyteorder("<")).tobytes()


def _read_column(data: Any, name: str, dtype: np.dtype[Any]) -> Array:
    if isinstance(data[name], bytes):
        return np.frombuffer(data[name], dtype.newbyteorder("<")).astype(dtype)
    return read_numbers(data[name], dtype, name)


def _expect_length(column: Any, length: int, name: str) -> Any:
    if len(column) != length:
        raise ValueError(f"{name} has {len(column)} entries, but feature has {length}.")
    return column


def _read_words(digits: Any) -> bytes:
    """Return the bytes of a set of categories, padded to at least one whole word."""
    try:
        octets = bytes.fromhex(digits) or b"\0"
    except (TypeError, ValueError):
        raise ValueError("categories must hold null or pairs of hexadecimal digits.") from None
    return octets + bytes(-len(octets) % 8)
