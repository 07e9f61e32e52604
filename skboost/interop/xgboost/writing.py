"""A model to an XGBoost Booster."""

import dataclasses
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.inputs.messages import column_label, show, warn
from skboost.interop.derived import refuse_derived
from skboost.interop.float32 import check_outputs_fit_float32, find_float32_fault
from skboost.interop.xgboost import ubjson
from skboost.interop.xgboost.categories import choose_codes, lists_categories, write_categories
from skboost.interop.xgboost.objectives import write_intercept, write_objective
from skboost.interop.xgboost.trees import write_tree
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree_edits import constant_tree, recode_categories
from skboost.model.trimming import keep_categories
from skboost.runtime.compiling.compile import Array
from skboost.runtime.packages.optional import import_optional
from skboost.storage.state import FitState

_OLDEST = (3, 2)
_SORTS_QUANTILES = (3, 4)
# The document is in this version's format, which later ones read.
_NEWEST = (3, 4, 0)
# A column that no tree splits may list this many categories, so that the Booster takes its cells.
_MAX_UNUSED_CATEGORIES = 64


def to_booster(
    state: FitState, parameters: Mapping[str, Any], *, sparse: bool, allow_rounding: bool = False
) -> Any:
    """Convert a model, or raise a ValueError that names what XGBoost cannot represent."""
    xgboost = import_optional("xgboost", "to_xgboost")
    version = tuple(map(int, re.findall(r"\d+", xgboost.__version__)[:3]))
    if version < _OLDEST:
        raise ImportError(
            f"to_xgboost needs XGBoost 3.2 or later, not {xgboost.__version__}. Upgrade it with "
            "`pip install --upgrade xgboost`."
        )
    if state.sorts_outputs and version < _SORTS_QUANTILES:
        raise ValueError(
            "The model has several values of quantile_alpha, whose predictions XGBoost before 3.4 "
            "lets cross. Upgrade XGBoost, or fit a model for each quantile."
        )
    state = dataclasses.replace(state, forest=_drop_unused_columns(state))
    _check_forest(state.forest, allow_rounding)
    content = bytearray()
    for piece in ubjson.encode(_write_document(state, parameters, version, sparse)):
        content += piece
    if not math.isnan(missing := state.forest.schema.missing):
        warn(
            f"A Booster does not record {missing=}. Pass it to each DMatrix, or to inplace_predict."
        )
    if _needs_categories(state.forest):
        _warn_of_dropped_categories(state.forest.schema)
    return xgboost.Booster(model_file=content)


def _drop_unused_columns(state: FitState) -> Forest:
    """Empty the categorical columns that no tree splits, where XGBoost can do without them.

    A Booster lists the categories of all columns or of none, and refuses any that it does not list.
    """
    forest = _forget_ignored_text(state.forest)
    schema = forest.schema
    unused = schema.lookups.keys() - set(forest.nodes["feature"].tolist())
    drops_all = not _needs_categories(forest)
    emptied = [
        column
        for column in unused
        if schema.kinds[column] != "code"
        and (
            drops_all
            or column in state.noise_columns
            or len(schema.lookups[column].values) > _MAX_UNUSED_CATEGORIES
        )
    ]
    return forest.with_schema(keep_categories(schema, dict.fromkeys(emptied, ())))


def _forget_ignored_text(forest: Forest) -> Forest:
    """Turn text from which nothing was derived into a categorical column without categories."""
    schema, texts = forest.schema, forest.schema.text_columns
    if schema.derived or not texts:
        return forest
    emptied = schema.with_columns(
        dict.fromkeys(texts, "category"), dict.fromkeys(texts, ()), dict.fromkeys(texts, ("word",))
    )
    return forest.replace(schema=emptied)


def _needs_categories(forest: Forest) -> bool:
    is_split = np.isin(list(forest.schema.lookups), forest.nodes["feature"])
    return bool(is_split.any()) and lists_categories(forest.schema)


def _warn_of_dropped_categories(schema: Schema) -> None:
    for column, lookup in schema.lookups.items():
        if lookup.dropped:
            which = f"all but {show(lookup.values)}" if lookup.values else "the whole column"
            warn(
                f"{column_label(schema.names, column)} had categories on which no prediction "
                f"depends. The Booster does not hold them, and XGBoost refuses them: give it NaN "
                f"for {which}."
            )


def _check_forest(forest: Forest, allow_rounding: bool) -> None:
    refuse_derived(forest.schema, "XGBoost")
    if forest.has_linear_leaves:
        raise ValueError(
            "The model has linear leaves (linear_tree), which XGBoost lacks. Fit it without them, "
            "or use to_onnx."
        )
    for column in forest.schema.special_columns:
        if forest.schema.kinds[column] in ("datetime", "timedelta"):
            raise ValueError(
                f"{column_label(forest.schema.names, column)} holds times, which XGBoost cannot "
                "read. Convert it to numbers, such as days since a start, and fit again."
            )
    check_outputs_fit_float32(forest, "XGBoost")
    fault = find_float32_fault(forest, "XGBoost")
    if fault and (fault.is_out_of_range or not allow_rounding):
        accept = "" if fault.is_out_of_range else ", or accept that with allow_rounding=True"
        raise ValueError(f"{fault.message} Shift or rescale the column and fit again{accept}.")


def _write_document(
    state: FitState, parameters: Mapping[str, Any], version: tuple[int, ...], sparse: bool
) -> dict[str, Any]:
    objective = write_objective(state, parameters)
    base_score, shifts = write_intercept(state, objective["name"])
    forest = _shift_first_round(_list_levels(state.forest).flatten(), shifts)
    schema, n_outputs, is_multiclass = forest.schema, forest.n_outputs, state.link == "softmax"
    codes = {column: choose_codes(schema, column, version) for column in schema.codes}
    absent_is_zero = sparse and not schema.absent_is_missing
    booster = {
        "cats": write_categories(schema, codes if _needs_categories(state.forest) else {}),
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(forest.n_trees)},
        "iteration_indptr": forest.tree_rounds.searchsorted(range(forest.n_rounds + 1)).tolist(),
        "tree_info": forest.tree_outputs.tolist(),
        # One at a time, since lists of categories are far larger than their bits.
        "trees": (
            write_tree(tree, schema, codes, absent_is_zero=absent_is_zero) | {"id": index}
            for index, tree in enumerate(forest.trees)
        ),
    }
    types = ["c" if column in codes else "float" for column in range(schema.n_features)]
    learner = {
        "attributes": {},
        "feature_names": schema.names or [],
        "feature_types": types if codes or schema.names else [],
        "gradient_booster": {"model": booster, "name": "gbtree"},
        "learner_model_param": {
            "base_score": base_score,
            "boost_from_average": "0",
            "num_class": str(n_outputs if is_multiclass else 0),
            "num_feature": str(schema.n_features),
            "num_target": str(1 if is_multiclass else n_outputs),
        },
        "objective": objective,
    }
    return {"learner": learner, "version": min(version, _NEWEST)}


def _list_levels(forest: Forest) -> Forest:
    """Turn splits of ordered columns into sets of their levels, as XGBoost has no order."""
    levels = forest.schema.levels
    counts = {column: len(values) for column, values in levels.items()}
    codes = {column: np.arange(count) for column, count in counts.items()}
    trees = [recode_categories(tree, codes, counts) for tree in forest.trees]
    schema = forest.schema.with_columns(dict.fromkeys(levels, "category"), levels)
    return forest.replace(trees=trees, schema=schema)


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
