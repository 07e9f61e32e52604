"""Where an XGBoost model comes from, and the parameters that come with an estimator."""

import json
import math
import os
import sys
from typing import Any

from sklearn.base import is_classifier

from skboost.interop.imported import Imported
from skboost.interop.xgboost.reading import read_xgboost
from skboost.model.json_file import PathLike, read_bytes, read_json
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method

# They only choose how XGBoost runs or reads, and change no tree.
_OF_NO_EFFECT = {"enable_categorical", "num_class", "use_label_encoder", "validate_parameters"}
# The model itself says what these were, or they chose the machine.
_SETTLED_BY_A_FIT = {
    "base_score",
    "feature_types",
    "missing",
    "n_estimators",
    "device",
    "tree_method",
}
# What XGBoost does where skboost would choose by the data.
_DEFAULTS = {
    "learning_rate": 0.3,
    "max_depth": 6,
    "min_child_weight": 1.0,
    "reg_lambda": 1.0,
    "colsample_bynode": 1.0,
    "target_statistics": False,
}
_UBJSON_START = b"{L\0"


def find_estimator_kind(source: Any) -> str | None:
    """Return what a model file would call an XGBoost estimator; None for anything else."""
    # If the source is one of XGBoost's objects, the caller has already imported XGBoost.
    xgboost = sys.modules.get("xgboost")
    if xgboost is None or not isinstance(source, xgboost.XGBModel):
        return None
    if isinstance(source, xgboost.XGBRanker):
        return "ranker"
    return "classifier" if is_classifier(source) else "regressor"


def import_model(source: Any, missing: float | None) -> Imported:
    """Read a fitted estimator, a Booster or a JSON file."""
    if missing is None:
        missing = getattr(source, "missing", None)
    missing = math.nan if missing is None else float(missing)
    if isinstance(source, str | os.PathLike):
        return read_xgboost(read_file(source), missing=missing)
    if kind := find_estimator_kind(source):
        document = json.loads(source.get_booster().save_raw("json"))
        return read_xgboost(document, missing=missing, is_classifier=kind == "classifier")
    if "xgboost" in sys.modules and isinstance(source, sys.modules["xgboost"].Booster):
        return read_xgboost(json.loads(source.save_raw("json")), missing=missing)
    raise TypeError(
        "Expected an XGBoost estimator, a Booster or the path of a JSON file, not a "
        f"{type(source).__name__}."
    )


def read_file(path: PathLike) -> Any:
    """Parse XGBoost's JSON, which may hold NaN."""
    try:
        return read_json(path, allow_nan=True)
    except ValueError:
        if read_bytes(path).startswith(_UBJSON_START):
            raise ValueError(
                "The file is in XGBoost's binary format. Pass `xgboost.Booster(model_file=path)`, "
                "or save it with the suffix .json."
            ) from None
        raise


def copy_parameters(original: Any, estimator: Parameters, *, is_fitted: bool) -> dict[str, str]:
    """Set an XGBoost estimator's parameters on ours; return the advice on each that is refused."""
    # XGBoost's random forests count trees in n_estimators. These two methods give rounds instead.
    given = original.get_params() | original.get_xgb_params()
    given["n_estimators"] = original.get_num_boosting_rounds()
    given = {name: value for name, value in given.items() if value is not None}
    objective, skipped = given.get("objective"), set(_OF_NO_EFFECT)
    # XGBoost's classifier keeps "binary:logistic" until a fit finds more classes.
    if objective == "binary:logistic" and is_classifier(original):
        skipped.add("objective")
    if is_fitted:
        skipped |= _SETTLED_BY_A_FIT | {"objective"}
    ours, dropped = estimator.get_params(deep=False), {}
    for name, value in (given if is_fitted else _DEFAULTS | given).items():
        if name in skipped:
            continue
        try:
            if name == "tree_method":
                choose_tree_method(value, "cpu")
            check_parameters(estimator.set_params(**{name: value}))
        except ValueError as error:
            dropped[name] = str(error) if name in ours else f"Leave {name} out."
            if name in ours:
                setattr(estimator, name, ours[name])
    if is_fitted and callable(objective):
        dropped["objective"] = "Set objective again."
    return dropped
