"""XGBoost's JSON to a model. XGBoost itself is not needed, and nothing in the JSON is trusted."""

from typing import Any

import numpy as np

from skboost.inputs.messages import column_label, show
from skboost.interop.imported import MAX_CODES, Imported
from skboost.interop.xgboost.categories import is_code, read_categories
from skboost.interop.xgboost.fields import get, get_array, get_count, malformed
from skboost.interop.xgboost.objectives import read_intercept, read_loss
from skboost.interop.xgboost.trees import read_tree
from skboost.model.forest import Forest
from skboost.model.schema import MAX_FEATURES, Category, Kind, Schema
from skboost.model.tree import Tree
from skboost.model.tree_edits import with_left_categories
from skboost.runtime.compiling.compile import Array
from skboost.storage.model_file import is_model_file
from skboost.storage.state import FitState

MAX_CATEGORY_BITS = 2**30
"""Over all splits. One large code takes a few bytes in a file, but many bits in a tree."""

_RawTree = tuple[Tree, dict[int, Array]]


def read_xgboost(document: Any, *, missing: float, is_classifier: bool | None = None) -> Imported:
    """Convert parsed JSON, or raise a ValueError that names what is wrong or unsupported.

    `is_classifier` is None unless the JSON is that of an estimator in memory.
    """
    if is_model_file(document):
        raise ValueError("This is a skboost model: use skboost.load_model.")
    learner = get(document, "learner", dict)
    version = tuple(get_array(document, "version", np.int32).tolist())
    attributes = get(learner, "attributes", dict, {})
    parameters = get(learner, "learner_model_param", dict)
    n_features = get_count(parameters, "num_feature", MAX_FEATURES)
    booster, weights = _open_booster(get(learner, "gradient_booster", dict))
    # Only estimators stop at the best round. A Booster may have been trained further since.
    is_estimator = is_classifier is not None or "scikit_learn" in attributes
    stops_early = is_estimator and "best_iteration" in attributes
    if is_classifier is None:
        is_classifier = _was_saved_by_classifier(attributes)
    loss, options = read_loss(get(learner, "objective", dict), parameters, is_classifier)
    rounds, outputs = _place_trees(booster, loss.n_outputs)
    n_trees = _count_best_trees(attributes, rounds) if stops_early else len(rounds)
    trees = [read_tree(tree, n_features) for tree in booster["trees"][:n_trees]]
    schema = _read_schema(learner, booster, version, trees, n_features, missing)
    forest = Forest(
        [_attach_sets(*tree, schema) for tree in trees],
        read_intercept(parameters, loss),
        schema,
        *(column[:n_trees] for column in (rounds, outputs, weights)),
    )
    state = FitState(
        forest=forest,
        objective=loss.name,
        link=loss.link.name,
        objective_options=dict(loss.options),
        sorts_outputs=loss.sorts_outputs,
        classes=None if loss.n_classes is None else np.arange(loss.n_classes),
        best_iteration=forest.n_rounds - 1 if stops_early else None,
        best_score=_read_best_score(attributes) if stops_early else None,
    )
    return Imported(state, options | {"missing": missing})


def _attach_sets(tree: Tree, left_codes: dict[int, Array], schema: Schema) -> Tree:
    for node, codes in left_codes.items():
        split = tree.nodes[node]
        # In a frame, XGBoost compares `missing` with the codes, so that code counts as missing.
        is_framed = schema.kinds[split["feature"]] == "category"
        if is_framed and is_code(schema.missing, schema.n_categories[split["feature"]]):
            move = np.union1d if split["missing_go_to_left"] else np.setdiff1d
            left_codes[node] = move(codes, [int(schema.missing)])
    return with_left_categories(tree, left_codes)


def _open_booster(booster: dict[str, Any]) -> tuple[dict[str, Any], list[float]]:
    """Return the object that holds the trees, and the factor that dropout left on each."""
    name = get(booster, "name", str)
    if name not in ("gbtree", "dart"):
        raise ValueError(f"The XGBoost model has booster={show(name)}, but skboost has only trees.")
    model = get(get(booster, "gbtree", dict, booster), "model", dict)
    n_trees = len(get(model, "trees", list))
    if get_count(get(model, "gbtree_model_param", dict), "num_trees", 2**31) != n_trees:
        raise malformed(f"'num_trees' is not the number of trees, {n_trees:,}")
    for holder in (booster, model):
        if holder.get("weight_drop"):
            return model, get_array(holder, "weight_drop", np.float32, n_trees).tolist()
    return model, [1.0] * n_trees


def _was_saved_by_classifier(attributes: dict[str, Any]) -> bool | None:
    if "scikit_learn" not in attributes:
        return None
    text = get(attributes, "scikit_learn", str)
    kinds = {"classifier": True, "regressor": False}
    return next((answer for kind, answer in kinds.items() if f'"{kind}"' in text), None)


def _place_trees(booster: dict[str, Any], n_outputs: int) -> tuple[Array, Array]:
    """Return each tree's round and output."""
    trees = np.arange(len(booster["trees"]))
    outputs = get_array(booster, "tree_info", np.int32, len(trees))
    if ((outputs < 0) | (outputs >= n_outputs)).any():
        raise malformed(f"'tree_info' must name one of {n_outputs} outputs for each tree")
    if "iteration_indptr" not in booster:  # Before XGBoost 2.0.
        n_parallel = get_count(booster["gbtree_model_param"], "num_parallel_tree", 2**31, "1")
        return trees // (n_outputs * max(n_parallel, 1)), outputs
    starts = get_array(booster, "iteration_indptr", np.int64)
    if not len(starts) or starts[0] or starts[-1] != len(trees) or (np.diff(starts) <= 0).any():
        raise malformed("'iteration_indptr' must divide the trees into rounds")
    return starts.searchsorted(trees, "right") - 1, outputs


def _count_best_trees(attributes: dict[str, Any], rounds: Array) -> int:
    if (best := get_count(attributes, "best_iteration", 2**31)) not in rounds:
        raise malformed("'best_iteration' is not one of its rounds")
    return int(rounds.searchsorted(best, "right"))


def _read_best_score(attributes: dict[str, Any]) -> float | None:
    text = get(attributes, "best_score", str, None)
    try:
        return None if text is None else float(text)
    except ValueError:
        raise malformed(f"'best_score' must be a number, not {show(text)}") from None


def _read_schema(
    learner: dict[str, Any],
    booster: dict[str, Any],
    version: tuple[int, ...],
    trees: list[_RawTree],
    n_features: int,
    missing: float,
) -> Schema:
    names, types = get(learner, "feature_names", list, []), get(learner, "feature_types", list, [])
    entries = get(get(booster, "cats", dict, {}), "enc", list, [])
    if {len(names), len(types), len(entries)} - {0, n_features}:
        raise malformed(f"its names, types and categories must describe {n_features:,} columns")
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise malformed("'feature_names' must be distinct strings")
    n_codes = {j: 0 for j, kind in enumerate(types) if kind == "c"} | _count_codes(trees)
    if sum(n_codes.values()) > MAX_CODES:
        raise malformed(f"its splits use more than {MAX_CODES:,} category codes")
    # XGBoost makes "0", "1" and so on of a frame's default labels, which are not names here.
    known_names = None if names == list(map(str, range(len(names)))) else tuple(names)
    kinds: dict[int, Kind] = {}
    categories: dict[int, tuple[Category, ...]] = {}
    for column, count in n_codes.items():
        label = column_label(known_names, column)
        if entries and (values := read_categories(entries[column], version, label)):
            categories[column] = values
            if missing in values and values.index(missing) != missing:
                raise ValueError(
                    f"{label} has a category equal to missing={missing:g}, which XGBoost took for "
                    "a category there. Pass missing=numpy.nan, and NaN for missing numbers."
                )
        else:
            kinds[column], categories[column] = "code", tuple(range(count + 1))
    return Schema.from_columns(
        n_features,
        categories=categories,
        kinds=kinds,
        names=known_names,
        missing=missing,
        sparse_means_missing=True,
    )


def _count_codes(trees: list[_RawTree]) -> dict[int, int]:
    """Return one more than the largest code that is tested, for each column that has any."""
    n_codes: dict[int, int] = {}
    n_bits = 0
    for tree, left_codes in trees:
        for node, codes in left_codes.items():
            column, count = int(tree.nodes[node]["feature"]), int(codes.max(initial=-1)) + 1
            n_codes[column] = max(n_codes.get(column, 0), count)
            n_bits += count
    if n_bits > MAX_CATEGORY_BITS:
        raise malformed(f"its splits span more than {MAX_CATEGORY_BITS:,} category codes in all")
    return n_codes
