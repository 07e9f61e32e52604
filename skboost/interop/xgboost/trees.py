"""One tree to and from XGBoost's JSON.

XGBoost sends a row left if ``float32(x) < condition``, or if its category is *not* listed. It also
assumes that a right child directly follows its sibling.
"""

from typing import Any

import numpy as np

from skboost.interop.category_sets import list_categories
from skboost.interop.float32 import narrow_thresholds, next_float32, widen_conditions
from skboost.interop.imported import MAX_CODES
from skboost.interop.xgboost.fields import get, get_array, get_count, malformed
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, NODE, Tree
from skboost.runtime.compiling.compile import Array

_NO_PARENT = 2**31 - 1
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def read_tree(data: Any, n_features: int) -> tuple[Tree, dict[int, Array]]:
    """Return a tree without its sets, and the codes that go left at each node that has one."""
    size = get_count(get(data, "tree_param", dict), "num_nodes", 2**31 - 1)
    left, right = (
        get_array(data, f"{side}_children", np.int32, size) for side in ("left", "right")
    )
    conditions = get_array(data, "split_conditions", np.float32, size)
    nodes = np.zeros(size, NODE)
    vectors = _read_vectors(data, left, right)
    nodes["left"], nodes["right"] = (
        left,
        right if vectors is None else np.where(left == LEAF, LEAF, right),
    )
    nodes["feature"] = get_array(data, "split_indices", np.int64, size).clip(-2, n_features)
    nodes["missing_go_to_left"] = get_array(data, "default_left", np.bool_, size)
    if vectors is None or "sum_hessian" in data:  # Before 3.2, trees of vectors had none.
        nodes["cover"] = get_array(data, "sum_hessian", np.float32, size)
        nodes["gain"] = get_array(data, "loss_changes", np.float32, size)
    nodes["threshold"], nodes["value"] = widen_conditions(conditions), conditions
    listed = _read_listed(data, size)
    for node in listed:
        _swap_children(nodes[node])
        nodes[node]["threshold"] = 0
    nodes, positions = _renumber(nodes)
    is_leaf = nodes["left"] == LEAF
    if not np.all(is_leaf | ((nodes["feature"] >= 0) & (nodes["feature"] < n_features))):
        raise malformed("a split's feature is out of range")
    nodes["feature"][is_leaf] = LEAF
    for name in ("threshold", "gain", "missing_go_to_left"):
        nodes[name][is_leaf] = 0
    if vectors is None:
        nodes["value"] = _average_leaves(nodes, nodes["value"].tolist())
    else:
        vectors = vectors[np.argsort(positions[:-1])[size - len(nodes) :]]
        with np.errstate(invalid="ignore"):
            nodes["value"], vectors = 0, np.array(_average_leaves(nodes, list(vectors)))
    # Pruning leaves the categories of former splits behind.
    places = ((int(positions[node]), codes) for node, codes in listed.items())
    sets = {place: codes for place, codes in places if place >= 0 and not is_leaf[place]}
    return Tree(nodes, vectors=vectors), sets


def write_tree(
    tree: Tree, schema: Schema, codes: dict[int, Array], *, absent_is_zero: bool
) -> dict[str, Any]:
    """Return a tree's JSON, with XGBoost's `codes` for its categories."""
    nodes, listed = tree.nodes.copy(), {}
    if absent_is_zero:
        nodes["missing_go_to_left"] = _sends_zero_left(tree, schema)
    for node in np.flatnonzero(nodes["category_words"]).tolist():
        ours, are_left = list_categories(tree, node, schema)
        theirs = codes[int(nodes[node]["feature"])]
        # XGBoost needs a list of at least one code, so an empty one gets a code that is unused.
        listed[node] = (
            np.sort(theirs[ours]) if len(ours) else theirs.max(keepdims=True, initial=0) + 1
        )
        if are_left:
            _swap_children(nodes[node])
    nodes, positions = _renumber(nodes)
    listed = dict(sorted((int(positions[node]), each) for node, each in listed.items()))
    is_split, values = nodes["feature"] != LEAF, nodes["value"]
    conditions = values.astype(np.float32)
    conditions[is_split] = next_float32(narrow_thresholds(nodes["threshold"][is_split]), np.inf)
    parents = np.r_[_NO_PARENT, np.flatnonzero(is_split).repeat(2)]
    sizes = np.array(list(map(len, listed.values())), np.int64)
    return {
        "base_weights": values.astype(np.float32),
        "categories": np.concatenate([np.zeros(0, np.int32), *listed.values()], dtype=np.int32),
        "categories_nodes": np.array(list(listed), np.int32),
        "categories_segments": sizes.cumsum() - sizes,
        "categories_sizes": sizes,
        "default_left": nodes["missing_go_to_left"].astype(np.uint8),
        "left_children": nodes["left"],
        "loss_changes": _to_statistics(nodes["gain"]),
        "parents": parents.astype(np.int32),
        "right_children": nodes["right"],
        "split_conditions": conditions,
        "split_indices": nodes["feature"].clip(0),
        "split_type": (nodes["category_words"] > 0).astype(np.uint8),
        "sum_hessian": _to_statistics(nodes["cover"]),
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(schema.n_features),
            "num_nodes": str(len(nodes)),
            "size_leaf_vector": "1",
        },
    }


def _read_vectors(data: Any, left: Array, right: Array) -> Array | None:
    """Return a row for each node of a tree of several outputs. Only the leaves' are valid."""
    width = get_count(data["tree_param"], "size_leaf_vector", 2**31, "1")
    if width <= 1:
        return None
    if "leaf_weights" not in data:  # Before XGBoost 3.2.
        rows, weights = np.arange(len(left)), get_array(data, "base_weights", np.float32)
    else:
        # In a leaf, the field of the right child holds the position of its vector.
        rows, weights = right * (left == LEAF), get_array(data, "leaf_weights", np.float32)
    n_rows, rest = divmod(len(weights), width)
    if rest or 2 * n_rows < len(rows) or ((rows < 0) | (rows >= n_rows)).any():
        raise malformed("a tree's vectors do not match its leaves")
    return weights.reshape(-1, width)[rows].astype(np.float64)


def _read_listed(data: Any, n_nodes: int) -> dict[int, Array]:
    is_categorical = get_array(data, "split_type", np.bool_, n_nodes if "split_type" in data else 0)
    nodes = np.flatnonzero(is_categorical)
    if not len(nodes):
        return {}
    owners = get_array(data, "categories_nodes", np.int32, len(nodes))
    starts = get_array(data, "categories_segments", np.int32, len(nodes))
    sizes = get_array(data, "categories_sizes", np.int32, len(nodes))
    codes = get_array(data, "categories", np.int32, int(sizes.sum(dtype=np.int64)))
    if sizes.min() < 0 or (owners != nodes).any() or (starts != sizes.cumsum() - sizes).any():
        raise malformed("a tree's lists of categories do not match its splits")
    if len(codes) and not 0 <= codes.min() <= codes.max() < MAX_CODES:
        raise malformed(f"category codes must lie between 0 and {MAX_CODES - 1:,}")
    return dict(zip(nodes.tolist(), np.split(codes, starts[1:]), strict=True))


def _swap_children(node: Any) -> None:
    node["left"], node["right"] = node["right"], node["left"]
    node["missing_go_to_left"] ^= 1


def _renumber(nodes: Array) -> tuple[Array, Array]:
    """Put the nodes that the root reaches in breadth-first order; also say where each went."""
    children = list(zip(nodes["left"].tolist(), nodes["right"].tolist(), strict=True))
    if not children:
        raise malformed("a tree has no nodes")
    order, positions = [0], [0] + [LEAF] * len(nodes)
    for node in order:
        for child in children[node] if children[node] != (LEAF, LEAF) else ():
            if not 0 <= child < len(children):
                raise malformed("a child's index is out of range")
            if positions[child] != LEAF:
                raise malformed("a node has two parents, or a tree has a cycle")
            positions[child] = len(order)
            order.append(child)
    # The extra position at the end keeps LEAF, which is -1, as it is.
    nodes, new = nodes[order], np.array(positions)
    nodes["left"], nodes["right"] = new[nodes["left"]], new[nodes["right"]]
    return nodes, new


def _average_leaves(nodes: Array, values: list[Any]) -> list[Any]:
    """Give each split the mean of its leaves. XGBoost's own value there lacks the learning rate."""
    covers, lefts = nodes["cover"].tolist(), nodes["left"].tolist()
    for node in reversed(np.flatnonzero(nodes["left"] != LEAF).tolist()):
        left = lefts[node]
        total = covers[left] + covers[left + 1]
        share = covers[left] / total if total > 0 else 0.5
        values[node] = share * values[left] + (1 - share) * values[left + 1]
    return values


def _sends_zero_left(tree: Tree, schema: Schema) -> Array:
    nodes = tree.nodes
    goes_left = (nodes["feature"] != LEAF) & (nodes["threshold"] >= 0)
    for node in np.flatnonzero(nodes["category_words"]).tolist():
        code = schema.codes[int(nodes[node]["feature"])].get(0)
        is_unseen_left = nodes[node]["missing_go_to_left"]
        goes_left[node] = is_unseen_left if code is None else code in tree.left_categories(node)
    return goes_left


def _to_statistics(values: Array) -> Array:
    return values.clip(-_FLOAT32_MAX, _FLOAT32_MAX).astype(np.float32)
