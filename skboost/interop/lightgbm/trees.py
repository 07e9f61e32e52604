"""One tree from LightGBM's text, which lists its splits and then, as negative children, leaves."""

import math
from dataclasses import replace

import numpy as np

from skboost.interop.lightgbm.text import Section, malformed
from skboost.model.tree import TERM, Tree, TreeBuilder
from skboost.runtime.compiling.compile import Array

# The bits of a decision type. Without either of the last two, a split reads NaN as zero.
IS_CATEGORICAL, _DEFAULT_LEFT, ZERO_IS_MISSING, NAN_IS_MISSING = 1, 2, 4, 8


def read_tree(section: Section) -> Tree:
    """Return an unchecked tree. Covers count rows, as LightGBM's own SHAP values do."""
    n_splits = section.count("num_leaves", 1) - 1
    builder = TreeBuilder()
    for kind, length in (("internal", n_splits), ("leaf", n_splits + 1)):
        values = section.numbers(f"{kind}_value", np.float64, length)
        counts = section.numbers(f"{kind}_count", np.float64, length) if n_splits else [1] * length
        for value, count in zip(values, counts, strict=True):
            builder.add_leaf(value, count)
    thresholds, gains = (
        section.numbers(k, np.float64, n_splits) for k in ("threshold", "split_gain")
    )
    features, kinds, *sides = (
        section.numbers(key, np.int32, n_splits)
        for key in ("split_feature", "decision_type", "left_child", "right_child")
    )
    if any(((side < -n_splits - 1) | (side >= n_splits)).any() for side in sides):
        raise malformed("a child's index is out of range")
    left, right = (np.where(side < 0, n_splits + ~side, side) for side in sides)
    sets = _read_sets(section, thresholds[kinds & IS_CATEGORICAL > 0])
    has_default = kinds & (ZERO_IS_MISSING | NAN_IS_MISSING) > 0
    missing_left = np.where(has_default, kinds & _DEFAULT_LEFT > 0, thresholds >= 0)
    for node in range(n_splits):
        is_set = kinds[node] & IS_CATEGORICAL
        builder.split(
            node,
            feature=features[node],
            left=left[node],
            right=right[node],
            gain=gains[node],
            threshold=0.0 if is_set else thresholds[node],
            categories=sets[int(thresholds[node])] if is_set else None,
            missing_go_to_left=missing_left[node] and not is_set,
        )
    return _add_terms(builder, section) if section.get("is_linear") == "1" else builder.build()


def _read_sets(section: Section, positions: Array) -> list[Array]:
    """Return the codes in each set of categories, given the position that each split names."""
    if not len(positions):
        return []
    bounds = section.numbers("cat_boundaries", np.int32, len(positions) + 1)
    words = section.numbers("cat_threshold", np.uint32).astype("<u4")
    if sorted(positions) != list(range(len(positions))) or (np.diff(np.r_[0, bounds]) < 0).any():
        raise malformed("a tree's sets of categories do not match its splits")
    parts = np.split(words, bounds)[1:-1]
    return [np.flatnonzero(np.unpackbits(part.view(np.uint8), bitorder="little")) for part in parts]


def _add_terms(builder: TreeBuilder, section: Section) -> Tree:
    """Make the leaves linear.

    Where any of its columns is missing, a leaf of LightGBM predicts its constant instead. So a
    split first sends such rows to a leaf of that constant, for each column in which they can occur.
    """
    nodes = builder.build().nodes
    n_splits = len(nodes) // 2
    # For each node, the columns whose missing values a split above it has sent elsewhere.
    never_missing: dict[int, set[int]] = {}
    for node, split in enumerate(nodes[:n_splits]):
        left, right = split[["left", "right"]].item()
        with_missing, without = (left, right) if split["missing_go_to_left"] else (right, left)
        never_missing[with_missing] = never_missing.get(node, set())
        never_missing[without] = never_missing[with_missing] | {split["feature"]}
    constants = section.numbers("leaf_const", np.float64, n_splits + 1)
    sizes = section.numbers("num_features", np.uint32, n_splits + 1)
    features = section.numbers("leaf_features", np.int32, int(sizes.sum()))
    terms, leaves = np.zeros(len(features), TERM), []
    for leaf, own in enumerate(np.split(features, sizes.cumsum()[:-1]), n_splits):
        value, cover = nodes[["value", "cover"]][leaf].item()
        for feature in sorted(set(own) - never_missing.get(leaf, set())):
            present, missing = builder.add_leaf(value, cover), builder.add_leaf(value, 0)
            rule = {"feature": feature, "threshold": math.inf, "missing_go_to_left": False}
            builder.split(leaf, left=present, right=missing, gain=0, **rule)
            leaf = present
        leaves.append(leaf)
    tree = builder.build()
    tree.nodes["value"][leaves] = constants
    terms["leaf"], terms["feature"] = np.repeat(leaves, sizes), features
    terms["slope"] = section.numbers("leaf_coeff", np.float64, len(terms))
    terms["low"], terms["high"] = -math.inf, math.inf
    return replace(tree, terms=terms[np.argsort(terms["leaf"], kind="stable")])
