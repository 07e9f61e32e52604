"""LightGBM's text to a model. LightGBM itself is not needed, and nothing in the text is trusted."""

import math
import os
import re
import sys
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skboost.inputs.columns import to_category
from skboost.inputs.messages import show
from skboost.interop.imported import MAX_CODES, Imported
from skboost.interop.lightgbm.text import ModelText, Section, malformed, parse_model
from skboost.interop.lightgbm.trees import NAN_IS_MISSING, ZERO_IS_MISSING, read_tree
from skboost.model.forest import Forest
from skboost.model.json_file import read_bytes
from skboost.model.schema import Kind, Schema
from skboost.model.tree import Tree
from skboost.storage.state import FitState

_MAX_OUTPUTS = 2**16
# The objective with the same loss, if there is one, and the link.
_OBJECTIVES = {
    "regression": ("reg:squarederror", "identity"),
    "regression_l1": ("reg:absoluteerror", "identity"),
    "quantile": ("reg:quantileerror", "identity"),
    "poisson": ("count:poisson", "log"),
    "gamma": ("reg:gamma", "log"),
    "tweedie": ("reg:tweedie", "log"),
    "binary": ("binary:logistic", "logit"),
    "cross_entropy": ("reg:logistic", "logit"),
    "multiclass": ("multi:softprob", "softmax"),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], ("rank:ndcg", "identity")),
    **dict.fromkeys(["huber", "fair", "mape", "custom"], ("custom", "identity")),
}
_OPTIONS = {
    "reg:quantileerror": {"quantile_alpha": "alpha"},
    "reg:tweedie": {"tweedie_variance_power": "tweedie_variance_power"},
}


def import_lightgbm(source: Any, X: Any) -> Imported:
    """Read an estimator, a Booster or a file. `X` is None, or a frame like that of training."""
    text, estimator = _open_source(source)
    model = parse_model(text)
    objective, link, scale = _read_objective(model.header)
    n_outputs = model.header.count("num_tree_per_iteration", 1, _MAX_OUTPUTS)
    if n_outputs > 1 and link != "softmax" and objective != "custom":
        raise malformed(f"its objective has one output, not {n_outputs}")
    classes = np.arange(max(n_outputs, 2)) if objective.startswith(("binary", "multi")) else None
    if estimator is not None and link != "softmax" and not is_classifier(estimator):
        objective, classes = objective.replace("binary:", "reg:"), None
    elif hasattr(estimator, "classes_") and link in ("logit", "softmax"):
        objective, classes = objective.replace("reg:", "binary:"), estimator.classes_
    trees = list(map(read_tree, model.trees))
    if "average_output" in model.header and trees:
        scale *= n_outputs / len(trees)
    schema = _read_schema(model, trees, X)
    forest = Forest(trees, np.zeros(n_outputs), schema, weights=np.full(len(trees), scale))
    options = {
        ours: model.parameters.numbers(theirs, np.float64, 1).item()
        for ours, theirs in _OPTIONS.get(objective, {}).items()
    }
    state = FitState(
        forest=forest, objective=objective, link=link, objective_options=options, classes=classes
    )
    return Imported(state, options | {"missing": schema.missing})


def _open_source(source: Any) -> tuple[str, Any]:
    """Return a model's text, which ends at its best round, and its estimator if it came as one."""
    if isinstance(source, str | os.PathLike):
        return read_bytes(source).decode("utf-8-sig", "replace"), None
    # Whoever holds one of its objects has imported it.
    lightgbm = sys.modules.get("lightgbm")
    if lightgbm is not None and isinstance(source, lightgbm.LGBMModel):
        return source.booster_.model_to_string(), source
    if lightgbm is not None and isinstance(source, lightgbm.Booster):
        return source.model_to_string(), None
    raise TypeError(
        "from_lightgbm takes a LightGBM estimator, a Booster or the path of a text file, not a "
        f"{type(source).__name__}."
    )


def _read_objective(header: Section) -> tuple[str, str, float]:
    """Return the objective, its link, and the factor between LightGBM's scores and margins."""
    name, *words = header.get("objective", "").split() or ["custom"]
    options = Section(word.partition(":")[::2] for word in words)
    if name not in _OBJECTIVES or "sqrt" in options:
        raise ValueError(
            f"The LightGBM model has the objective {show(header['objective'])}, whose link skboost "
            f"lacks. It reads {', '.join(_OBJECTIVES)}, without reg_sqrt."
        )
    scale = options.numbers("sigmoid", np.float64, 1).item() if "sigmoid" in options else 1.0
    return *_OBJECTIVES[name], scale


def _read_schema(model: ModelText, trees: list[Tree], X: Any) -> Schema:
    names, ranges = (model.header[key].split(" ") for key in ("feature_names", "feature_infos"))
    if not len(set(names)) == len(names) == len(ranges):
        raise malformed("it must have a distinct name and a range for each column")
    if X is not None:
        if [str(name).replace(" ", "_") for name in getattr(X, "columns", ())] != names:
            raise ValueError(f"X must be a data frame with the model's columns, {show(names)}.")
        names = list(map(str, X.columns))
    n_codes = _count_codes(model, ranges, trees)
    kinds: dict[int, Kind] = dict.fromkeys(n_codes, "code")
    categories: dict[int, Any] = {column: range(count + 1) for column, count in n_codes.items()}
    for column, values in zip(
        _locate_frames_categories(model, n_codes, X), model.categories, strict=True
    ):
        kinds[column] = "category" if column in n_codes else "ordered"
        categories[column] = list(map(to_category, values))
    # These are what LightGBM makes up for an array, and makes of a frame's default labels.
    is_made_up = all(name.removeprefix("Column_") == str(j) for j, name in enumerate(names))
    return Schema.from_columns(
        len(names),
        categories=categories,
        kinds=kinds,
        names=None if is_made_up else tuple(names),
        missing=_read_marker(model, trees, categories),
    )


def _count_codes(model: ModelText, ranges: list[str], trees: list[Tree]) -> dict[int, int]:
    """Return one more than the largest code that is tested, for each categorical column."""
    declared = re.findall(r"\d{1,9}", model.parameters.get("categorical_feature", ""))
    n_codes = {
        column: 0
        for column, text in enumerate(ranges)
        if (str(column) in declared if text == "none" else not text.startswith("["))
    }
    for tree in trees:
        for node in np.flatnonzero(tree.nodes["category_words"]).tolist():
            column, codes = int(tree.nodes["feature"][node]), tree.left_categories(node)
            n_codes[column] = max(n_codes.get(column, 0), int(codes.max(initial=-1)) + 1)
    if sum(n_codes.values()) > MAX_CODES:
        raise ValueError(f"The LightGBM model's splits use more than {MAX_CODES:,} category codes.")
    return n_codes


def _locate_frames_categories(model: ModelText, n_codes: dict[int, int], X: Any) -> list[int]:
    """Return the positions of the columns that had a category dtype."""
    columns = sorted(n_codes) if model.categories else []
    if X is not None:
        columns = [column for column, dtype in enumerate(X.dtypes) if dtype.name == "category"]
    pairs = zip(columns, model.categories, strict=False)
    if len(columns) != len(model.categories) or any(n_codes.get(j, 0) > len(v) for j, v in pairs):
        raise ValueError(
            f"The LightGBM model lists the categories of {len(model.categories)} column(s), but "
            "not which those are. Pass X, a data frame with the dtypes of training."
        )
    return columns


def _read_marker(model: ModelText, trees: list[Tree], categories: dict[int, Any]) -> float:
    kinds = {
        kind for tree in model.trees for kind in tree.numbers("decision_type", np.int32).tolist()
    }
    if not any(kind & ZERO_IS_MISSING for kind in kinds):
        return math.nan
    if (
        any(kind & NAN_IS_MISSING and kind % 2 == 0 for kind in kinds)
        or any(tree.terms is not None for tree in trees)
        or any(0 in values for values in categories.values())
    ):
        raise ValueError(
            "The LightGBM model has zero_as_missing=True, yet takes 0 for a value in a category, a "
            "linear leaf or some of its trees. In skboost, a marker holds for the whole model."
        )
    return 0.0
