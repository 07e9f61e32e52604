"""LightGBM's text to a model. LightGBM itself is not needed, and nothing in the text is trusted."""

import os
import sys
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from skboost.inputs.messages import show
from skboost.interop.imported import MAX_OUTPUTS, Imported
from skboost.interop.lightgbm.columns import drop_lowest_levels, read_schema
from skboost.interop.lightgbm.text import Section, malformed, parse_model
from skboost.interop.lightgbm.trees import read_tree
from skboost.model.forest import Forest
from skboost.model.json_file import read_bytes
from skboost.storage.state import FitState

# For each of LightGBM's objectives: ours with the same loss, or else "custom", and the link.
_OBJECTIVES = {
    "regression": ("reg:squarederror", "identity"),
    "regression_l1": ("reg:absoluteerror", "identity"),
    "quantile": ("reg:quantileerror", "identity"),
    "mape": ("reg:mape", "identity"),
    "poisson": ("count:poisson", "log"),
    "gamma": ("reg:gamma", "log"),
    "tweedie": ("reg:tweedie", "log"),
    "binary": ("binary:logistic", "logit"),
    "cross_entropy": ("reg:logistic", "logit"),
    "multiclass": ("multi:softprob", "softmax"),
    **dict.fromkeys(["lambdarank", "rank_xendcg"], ("rank:ndcg", "identity")),
    **dict.fromkeys(["huber", "fair", "custom"], ("custom", "identity")),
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
    n_outputs = model.header.count("num_tree_per_iteration", 1, MAX_OUTPUTS)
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
    schema = read_schema(model, trees, X)
    if schema.missing == 0:
        schema, trees = drop_lowest_levels(schema, trees)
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
    # If the source is one of LightGBM's objects, the caller has already imported LightGBM.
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
