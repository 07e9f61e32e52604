"""XGBoost's JSON to a model. XGBoost itself is not needed, and nothing in the JSON is trusted."""

from typing import Any, NamedTuple

import numpy as np

from skboost.inputs.messages import column_label, show
from skboost.interop.float32 import to_float32
from skboost.interop.portable import PortableModel
from skboost.interop.xgboost_categories import read_categories
from skboost.interop.xgboost_fields import get, get_array, get_count, get_numbers, malformed
from skboost.interop.xgboost_trees import MAX_CODES, read_tree
from skboost.losses import OBJECTIVES, Loss, make_loss
from skboost.model.forest import Forest
from skboost.model.schema import MAX_FEATURES, Category, Kind, Schema
from skboost.model.tree import Tree
from skboost.model.tree_edits import with_left_categories
from skboost.runtime.compile import Array

MAX_OUTPUTS = 2**16
MAX_CATEGORY_BITS = 2**30
"""Over all splits. One large code takes a few bytes in a file, but many bits in a tree."""

LOSS_OPTIONS = {
    "reg:pseudohubererror": ("pseudo_huber_param", "huber_slope"),
    "reg:quantileerror": ("quantile_loss_param", "quantile_alpha"),
    "reg:tweedie": ("tweedie_regression_param", "tweedie_variance_power"),
}
"""For an objective with a parameter, the group in which XGBoost keeps it, and its name."""

_RawTree = tuple[Array, dict[int, Array]]


class Imported(NamedTuple):
    """A model, which ends at its best round if it was stopped early."""

    model: PortableModel
    stopped_early: bool
    best_score: float | None


def read_xgboost(document: Any, *, missing: float, is_classifier: bool | None = None) -> Imported:
    """Convert parsed JSON, or raise a ValueError that names what is wrong or unsupported."""
    if isinstance(document, dict) and document.get("format") == "skboost":
        raise ValueError("This is a skboost model: use skboost.load_model.")
    learner = get(document, "learner", dict)
    version = tuple(get_array(document, "version", np.int32).tolist())
    attributes = get(learner, "attributes", dict, {})
    parameters = get(learner, "learner_model_param", dict)
    n_features = get_count(parameters, "num_feature", MAX_FEATURES)
    booster, scales = _open_booster(get(learner, "gradient_booster", dict))
    if is_classifier is None:
        is_classifier = _was_saved_by_classifier(attributes)
    loss, options = _read_loss(get(learner, "objective", dict), parameters, is_classifier)
    rounds, outputs = _place_trees(booster, loss.n_outputs)
    n_trees = int(rounds.searchsorted(_count_best_rounds(attributes, rounds)))
    trees = [read_tree(tree, n_features) for tree in booster["trees"][:n_trees]]
    schema = _read_schema(learner, booster, version, trees, n_features, missing)
    forest = Forest(
        [with_left_categories(Tree(nodes), codes) for nodes, codes in trees],
        _read_intercept(parameters, loss),
        schema,
        *(column[:n_trees] for column in (rounds, outputs, scales)),
    )
    model = PortableModel(
        forest=forest,
        objective=loss.name,
        link=loss.link.name,
        sorts_outputs=loss.sorts_outputs,
        classes=None if loss.n_classes is None else np.arange(loss.n_classes),
        loss_options=options,
    )
    return Imported(model, "best_iteration" in attributes, _read_best_score(attributes))


def _open_booster(booster: dict[str, Any]) -> tuple[dict[str, Any], list[float]]:
    """Return the object that holds the trees, and the factor that dropout left on each."""
    name = get(booster, "name", str)
    if name not in ("gbtree", "dart"):
        raise ValueError(f"The XGBoost model has booster={show(name)}, but skboost has only trees.")
    model = get(get(booster, "gbtree", dict, booster), "model", dict)
    n_trees = len(get(model, "trees", list))
    if get_count(get(model, "gbtree_model_param", dict), "num_trees", 2**31) != n_trees:
        raise malformed(f"'num_trees' is not the number of trees, {n_trees:,}")
    for tree in model["trees"]:
        if get_count(get(tree, "tree_param", dict), "size_leaf_vector", 2**31, "1") > 1:
            raise ValueError(
                "The XGBoost model has a vector in each leaf (multi_strategy='multi_output_tree'), "
                "but skboost has a tree for each output."
            )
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


def _read_loss(
    objective: dict[str, Any], parameters: dict[str, Any], is_classifier: bool | None
) -> tuple[Loss, dict[str, Any]]:
    name = get(objective, "name", str)
    if name not in OBJECTIVES:
        raise ValueError(
            f"The XGBoost model has the objective {show(name)}, which skboost lacks. It has "
            f"{', '.join(OBJECTIVES)}."
        )
    n_classes = get_count(parameters, "num_class", MAX_OUTPUTS)
    n_outputs = max(n_classes, get_count(parameters, "num_target", MAX_OUTPUTS, "1"), 1)
    options: dict[str, Any] = {}
    if name in LOSS_OPTIONS:
        group, option = LOSS_OPTIONS[name]
        values = get_numbers(get(objective, group, dict), option)
        # XGBoost prints the float32 nearest to 0.1 as 0.100000001.
        values = to_float32(np.array(values)).astype(str).astype(float).tolist()
        if len(values) > 1 and option != "quantile_alpha":
            raise malformed(f"{option!r} must be one number")
        options[option] = values if len(values) > 1 else values[0]
    if name.startswith("multi:"):
        if n_classes < 2:
            raise malformed(f"{name!r} needs at least two classes")
        loss = make_loss(name, n_classes=n_classes)
    else:
        has_classes = name == "binary:logistic" if is_classifier is None else is_classifier
        n_targets = 1 if name == "reg:quantileerror" else n_outputs
        loss = make_loss(name, n_classes=2 if has_classes else None, n_targets=n_targets, **options)
    if loss.n_outputs != n_outputs:
        raise malformed(f"it has {n_outputs} outputs, but its objective has {loss.n_outputs}")
    return loss, options


def _read_intercept(parameters: dict[str, Any], loss: Loss) -> Array:
    scores = to_float32(np.array(get_numbers(parameters, "base_score"))).astype(np.float64)
    if len(scores) not in (1, loss.n_outputs):
        raise malformed(f"'base_score' must have 1 or {loss.n_outputs} entries")
    scores = np.broadcast_to(scores, loss.n_outputs).copy()
    if loss.link.name == "softmax":
        return scores
    if loss.link.name == "logit" and ((scores >= 0) & (scores <= 1)).all():
        # As XGBoost does, so that labels of one class give a finite margin.
        scores = scores.clip(np.float32(1e-6), np.float32(1 - 1e-6))
    return loss.margin_of(scores)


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


def _count_best_rounds(attributes: dict[str, Any], rounds: Array) -> int:
    if "best_iteration" not in attributes:
        return len(rounds)
    if (best := get_count(attributes, "best_iteration", 2**31)) not in rounds:
        raise malformed("'best_iteration' is not one of its rounds")
    return best + 1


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
    for nodes, left_codes in trees:
        for node, codes in left_codes.items():
            column, count = int(nodes[node]["feature"]), int(codes.max(initial=-1)) + 1
            n_codes[column] = max(n_codes.get(column, 0), count)
            n_bits += count
    if n_bits > MAX_CATEGORY_BITS:
        raise malformed(f"its splits span more than {MAX_CATEGORY_BITS:,} category codes in all")
    return n_codes
