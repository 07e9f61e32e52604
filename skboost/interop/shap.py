"""Models and SHAP values in the forms that the shap package takes."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from skboost.inputs.messages import column_label
from skboost.interop.derived import refuse_derived
from skboost.interop.float32 import align_thresholds, check_outputs_fit_float32, find_float32_fault
from skboost.model.describe import name_features, sum_by_source
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF
from skboost.model.tree_edits import constant_tree
from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.optional import import_optional
from skboost.storage.state import FitState

# The losses and the units that shap knows, by its own names.
_OBJECTIVES = {"reg:squarederror": "squared_error", "binary:logistic": "binary_crossentropy"}
_TREE_OUTPUTS = {"identity": "raw_value", "logit": "log_odds"}
# With a background, shap numbers columns and nodes in 16 bits.
_MAX_INDEX = 2**15 - 1
_INSTEAD = "Use shap_explanation(X), which takes any table."


def to_tree_model(state: FitState, *, allow_rounding: bool) -> dict[str, Any]:
    """Describe a model to `shap.TreeExplainer`, which compares raw numbers with thresholds."""
    forest = state.forest
    _check_forest(forest)
    if not allow_rounding:
        _check_for_background(forest)
    forest = forest if forest.n_trees else forest.extend([constant_tree(0)], [0], [0])
    trees = []
    for tree, first, weight in zip(
        forest.trees, forest.tree_outputs, forest.tree_weights, strict=True
    ):
        nodes, values = tree.nodes, np.zeros((len(tree.nodes), forest.n_outputs))
        values[:, first : first + tree.n_outputs] = weight * tree.values
        trees.append(
            {
                "children_left": nodes["left"].copy(),
                "children_right": nodes["right"].copy(),
                "children_default": np.where(
                    nodes["missing_go_to_left"], nodes["left"], nodes["right"]
                ),
                "features": nodes["feature"].copy(),
                "thresholds": np.where(
                    nodes["feature"] == LEAF, 0, align_thresholds(nodes["threshold"])
                ),
                "values": values,
                "node_sample_weight": nodes["cover"].copy(),
            }
        )
    start = forest.intercept * (state.adds_intercept or not state.used_base_margin)
    return {
        "trees": trees,
        "base_offset": start if len(start) > 1 else start[0],
        "objective": _OBJECTIVES.get(state.objective),
        "tree_output": _TREE_OUTPUTS.get(state.link),
    }


def _check_forest(forest: Forest) -> None:
    schema = forest.schema
    refuse_derived(schema, "shap", _INSTEAD)
    if forest.has_linear_leaves:
        raise ValueError("The model has linear leaves (linear_tree), which shap's trees lack.")
    if special := schema.special_columns:
        label = column_label(schema.names, special[0])
        raise ValueError(f"{label} holds categories or times, which shap cannot read. {_INSTEAD}")
    if not math.isnan(schema.missing):
        raise ValueError(f"shap takes only NaN as missing, not {schema.missing:g}. {_INSTEAD}")


def _check_for_background(forest: Forest) -> None:
    """Refuse what shap misreads when it is given a background, for which it uses narrow types."""
    way_out = f"{_INSTEAD} If shap gets no background, pass allow_rounding=True."
    check_outputs_fit_float32(forest, "shap")
    if fault := find_float32_fault(forest, "shap", rounds_rows=False):
        raise ValueError(f"{fault.message} {way_out}")
    if any(forest.nodes[name].max(initial=0) > _MAX_INDEX for name in ("feature", "left", "right")):
        raise ValueError(f"shap counts only {_MAX_INDEX:,} columns, or nodes of a tree. {way_out}")


def to_explanation(state: FitState, X: Any, values: Array) -> Any:
    """Wrap `Forest.shap_values` of encoded rows. Plots colour by codes, and print categories."""
    shap, schema = import_optional("shap", "shap_explanation"), state.forest.schema
    values, schema = sum_by_source(values, schema), schema.inputs
    X = X[:, : schema.n_features]
    data = X.toarray() if sparse.issparse(X) else np.array(X)
    data[:, list(schema.text_columns)] = np.nan
    values = values[:, 0] if values.shape[1] == 1 else values.transpose(0, 2, 1)
    has_labels = state.classes is not None and state.link == "softmax"
    return shap.Explanation(
        values[:, :-1],
        values[:, -1],
        data=data,
        display_data=_display(data, schema) if schema.special_columns else None,
        feature_names=name_features(schema),
        output_names=list(map(str, np.asarray(state.classes))) if has_labels else None,
    )


def _display(data: Array, schema: Schema) -> Array:
    cells = data.astype(object)
    for column in schema.special_columns:
        is_known = np.isfinite(data[:, column])
        numbers = data[is_known, column].astype(np.int64)
        if column in schema.lookups:
            cells[is_known, column] = np.array(schema.lookups[column].values, object)[numbers]
        elif column not in schema.text_columns:
            cells[is_known, column] = numbers.astype(f"{schema.kinds[column]}64[s]").astype(str)
    return cells
