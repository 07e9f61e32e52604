"""A model to an XGBoost Booster."""

import dataclasses
import json
import math
import re
from typing import Any

import numpy as np

from skboost.inputs.messages import column_label, warn
from skboost.interop.float32 import check_fits_float32, to_float32
from skboost.interop.portable import PortableModel, import_optional
from skboost.interop.xgboost_categories import choose_codes, write_categories
from skboost.interop.xgboost_import import LOSS_OPTIONS
from skboost.interop.xgboost_trees import write_tree
from skboost.losses import LINKS
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree_edits import constant_tree
from skboost.runtime.compile import Array

_OLDEST = (3, 2)
_SORTS_QUANTILES = (3, 4)
_OBJECTIVE_OF_LINK = {
    "identity": "reg:squarederror",
    "logit": "binary:logistic",
    "softmax": "multi:softprob",
}
# XGBoost expects its objective's group of parameters, even an empty one, and ignores the others.
_GROUPS = ("reg_loss_param", "poisson_regression_param", "lambdarank_param")
_MOST_LOGIT = 13.0


def to_booster(model: PortableModel, *, sparse: bool) -> Any:
    """Convert a model, or raise a ValueError that names what XGBoost cannot represent."""
    xgboost = import_optional("xgboost", "to_xgboost")
    version = tuple(map(int, re.findall(r"\d+", xgboost.__version__)[:3]))
    if version < _OLDEST:
        raise ImportError(
            f"to_xgboost needs XGBoost 3.2 or later, not {xgboost.__version__}. Upgrade it with "
            "`pip install --upgrade xgboost`."
        )
    if model.sorts_outputs and version < _SORTS_QUANTILES:
        raise ValueError(
            "The model has several values of quantile_alpha, whose predictions XGBoost before 3.4 "
            "lets cross. Upgrade XGBoost, or fit a model for each quantile."
        )
    if model.forest.has_linear_leaves:
        raise ValueError(
            "The model has linear leaves (linear_tree), which XGBoost lacks. Fit it without them, "
            "or use to_onnx."
        )
    model = dataclasses.replace(model, forest=model.forest.flatten())
    _check_columns(model.forest.schema)
    check_fits_float32(model.forest, "XGBoost", "Shift or rescale the column and fit again.")
    # XGBoost's parser leaves \u escapes in the text.
    text = json.dumps(_write_document(model, version, sparse), ensure_ascii=False)
    return xgboost.Booster(model_file=bytearray(text.encode()))


def _check_columns(schema: Schema) -> None:
    for column in schema.special_columns:
        if schema.kinds[column] in ("datetime", "timedelta"):
            raise ValueError(
                f"{column_label(schema.names, column)} holds times, which XGBoost cannot read. "
                "Convert it to numbers, such as days since a start, and fit again."
            )
    if not math.isnan(schema.missing):
        warn(
            f"A Booster does not record missing={schema.missing!r}. Pass it to each DMatrix, or to "
            "inplace_predict."
        )


def _write_document(model: PortableModel, version: tuple[int, ...], sparse: bool) -> dict[str, Any]:
    forest, schema = model.forest, model.forest.schema
    n_outputs, is_multiclass = forest.n_outputs, model.link == "softmax"
    codes = {column: choose_codes(schema, column, version) for column in schema.codes}
    scores, shifts = _write_intercept(model)
    forest = _shift_first_round(forest, shifts)
    absent_is_zero = sparse and not schema.absent_is_missing
    trees = [
        write_tree(tree, schema, codes, absent_is_zero=absent_is_zero) | {"id": index}
        for index, tree in enumerate(forest.trees)
    ]
    booster = {
        "cats": write_categories(schema, codes),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": forest.tree_rounds.searchsorted(range(forest.n_rounds + 1)).tolist(),
        "tree_info": forest.tree_outputs.tolist(),
        "trees": trees,
    }
    types = ["c" if column in codes else "float" for column in range(schema.n_features)]
    learner = {
        "attributes": {},
        "feature_names": schema.names or [],
        "feature_types": types if codes or schema.names else [],
        "gradient_booster": {"model": booster, "name": "gbtree"},
        "learner_model_param": {
            "base_score": json.dumps(scores.tolist()),
            "boost_from_average": "0",
            "num_class": str(n_outputs if is_multiclass else 0),
            "num_feature": str(schema.n_features),
            "num_target": str(1 if is_multiclass else n_outputs),
        },
        "objective": _write_objective(model),
    }
    return {"learner": learner, "version": version}


def _write_intercept(model: PortableModel) -> tuple[Array, Array]:
    """Return the `base_score`, and what it leaves for the first round to add to each output."""
    intercept, link = model.forest.intercept, LINKS[model.link]
    # XGBoost's base_margin replaces its base_score.
    kept = np.zeros(len(intercept)) if model.adds_intercept else intercept
    if model.link == "softmax":
        return to_float32(kept), intercept - kept
    if model.link == "logit":
        # A float32 probability near 1 keeps few digits of its margin.
        scores = to_float32(link.inverse(kept.clip(-_MOST_LOGIT, _MOST_LOGIT)[None])[0])
        return scores, intercept - link.forward(scores.astype(np.float64))
    scores = to_float32(link.inverse(kept[None])[0])
    if not np.all((scores > link.lower) & (scores < link.upper)):
        raise ValueError("The model's intercept is outside the float32 of XGBoost. Rescale y.")
    return scores, intercept - kept


def _shift_first_round(forest: Forest, shifts: Array) -> Forest:
    """Add to each output's margin, through a new tree if the first round has none for it."""
    trees, rounds, outputs = forest.trees, forest.tree_rounds.tolist(), forest.tree_outputs.tolist()
    for output in np.flatnonzero(shifts).tolist():
        if output not in outputs[: (end := rounds.count(0))]:
            trees.insert(end, constant_tree(0))
            rounds.insert(end, 0)
            outputs.insert(end, output)
        first = outputs.index(output)
        trees[first] = trees[first].copy()
        trees[first].nodes["value"] += shifts[output]
    return Forest(trees, forest.intercept - shifts, forest.schema, rounds, outputs)


def _write_objective(model: PortableModel) -> dict[str, Any]:
    name = _OBJECTIVE_OF_LINK[model.link] if model.objective == "custom" else model.objective
    objective: dict[str, Any] = {"name": name} | {group: {} for group in _GROUPS}
    objective["softmax_multiclass_param"] = {"num_class": str(model.forest.n_outputs)}
    if name in LOSS_OPTIONS:
        group, option = LOSS_OPTIONS[name]
        value = np.asarray(model.loss_options[option], np.float64)
        objective[group] = {option: json.dumps(value.tolist())}
    return objective
