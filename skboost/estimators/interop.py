"""Estimators to and from XGBoost and ONNX."""

import json
import math
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from skboost.inputs.messages import warn
from skboost.interop.portable import PortableModel, import_optional
from skboost.interop.xgboost_export import to_booster
from skboost.interop.xgboost_import import LOSS_OPTIONS, read_xgboost
from skboost.model.json_file import PathLike, read_json
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.storage.state import FitState

if TYPE_CHECKING:
    from skboost.estimators.base import BaseBooster

# The model itself says what these were, or they only chose how XGBoost ran.
_NOT_COPIED = frozenset(
    {"base_score", "enable_categorical", "feature_types", "missing", "n_estimators", "num_class"}
    | {"device", "tree_method", "use_label_encoder", "validate_parameters"}
)
_UBJSON_START = b"{L\0"


class InteropMixin(Parameters):
    """Exports a fitted estimator."""

    _state: FitState

    def to_xgboost(self, *, sparse: bool = False) -> Any:
        """Convert the fitted model to an XGBoost Booster, which computes in float32.

        A classifier's Booster predicts the probabilities, or positions, of `classes_`.

        Parameters
        ----------
        sparse : bool, default=False
            Make a Booster for sparse matrices. XGBoost reads an absent entry as missing, so this
            Booster sends missing values, NaN included, where the model sends zeros.

        Returns
        -------
        xgboost.Booster

        Raises
        ------
        ValueError
            It names the column or parameter that XGBoost cannot represent.
        """
        return to_booster(_describe(self), sparse=sparse)

    def to_onnx(self, *, dtype: DTypeLike = np.float32) -> Any:
        """Convert the fitted model to ONNX.

        The input is one matrix, "X", or a column for each feature if some hold strings. A model
        fitted with a `base_margin` has an input for that too. The outputs are "label" and
        "probabilities" for a classifier, and otherwise "prediction".

        Parameters
        ----------
        dtype : {numpy.float32, numpy.float64}, default=numpy.float32
            The type of the numbers in and out. Only float64 keeps every threshold exactly.

        Returns
        -------
        onnx.ModelProto

        Raises
        ------
        ValueError
            It names the column or labels that ONNX cannot represent.
        """
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}.")
        import_optional("onnx", "to_onnx")
        from skboost.interop.onnx_export import to_model_proto

        return to_model_proto(_describe(self), np.dtype(dtype))


def register_skl2onnx() -> None:
    """Let skl2onnx convert skboost's estimators, alone or as steps of a Pipeline.

    Call it once, before `skl2onnx.to_onnx` or `skl2onnx.convert_sklearn`.
    """
    import_optional("skl2onnx", "register_skl2onnx")
    from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
    from skboost.interop.onnx_pipeline import register

    for estimator_type in (SKBoostClassifier, SKBoostRanker, SKBoostRegressor):
        register(estimator_type, _describe)


def from_xgboost(source: Any, *, missing: float | None = None) -> "BaseBooster":
    """Make a fitted estimator that predicts as an XGBoost model does.

    It keeps XGBoost's rules: rows take the paths that their float32 values would, a sparse matrix's
    absent entries are missing, and a model that was stopped early ends at its best round.

    Parameters
    ----------
    source : XGBoost estimator, xgboost.Booster, str or path-like
        The model, or its JSON file. A file is read without XGBoost.
    missing : float, optional
        The number that stood for a missing value in training, which only an estimator records.

    Returns
    -------
    SKBoostClassifier, SKBoostRegressor or SKBoostRanker

    Raises
    ------
    ValueError
        If the file is damaged, or the model has a booster or an objective that skboost lacks.
    """
    document, original = _open_source(source)
    if missing is None:
        missing = getattr(original, "missing", None)
    missing = math.nan if missing is None else float(missing)
    has_classes = None if original is None else is_classifier(original)
    model, stopped_early, best_score = read_xgboost(
        document, missing=missing, is_classifier=has_classes
    )
    estimator = _choose_type(model)(
        objective=model.objective, n_estimators=model.forest.n_rounds, missing=missing
    )
    if original is not None:
        _copy_parameters(original, estimator)
    estimator.set_params(**model.loss_options)
    estimator._state = FitState(
        forest=model.forest,
        objective=model.objective,
        link=model.link,
        sorts_outputs=model.sorts_outputs,
        classes=model.classes,
        best_iteration=model.forest.n_rounds - 1 if stopped_early else None,
        best_score=best_score,
    )
    return estimator


def _describe(estimator: InteropMixin) -> PortableModel:
    check_is_fitted(estimator)
    state = estimator._state
    return PortableModel(
        forest=state.forest,
        objective=state.objective,
        link=state.link,
        sorts_outputs=state.sorts_outputs,
        classes=state.classes,
        used_base_margin=state.used_base_margin,
        adds_intercept=state.adds_intercept,
        loss_options={
            name: getattr(estimator, name)
            for _, name in LOSS_OPTIONS.values()
            if hasattr(estimator, name)
        },
    )


def _open_source(source: Any) -> tuple[Any, Any]:
    """Return a model's parsed JSON, and its XGBoost estimator if it came as one."""
    if isinstance(source, str | os.PathLike):
        return _read_file(source), None
    # Whoever holds one of its objects has imported it.
    xgboost = sys.modules.get("xgboost")
    if xgboost is not None and isinstance(source, xgboost.XGBModel):
        return json.loads(source.get_booster().save_raw("json")), source
    if xgboost is not None and isinstance(source, xgboost.Booster):
        return json.loads(source.save_raw("json")), None
    raise TypeError(
        "from_xgboost takes an XGBoost estimator, a Booster or the path of a JSON file, not a "
        f"{type(source).__name__}."
    )


def _read_file(path: PathLike) -> Any:
    try:
        return read_json(path, allow_nan=True)
    except ValueError:
        if Path(path).is_file():
            with Path(path).open("rb") as file:
                if file.read(len(_UBJSON_START)) == _UBJSON_START:
                    raise ValueError(
                        "The file is in XGBoost's binary format. Pass "
                        "`xgboost.Booster(model_file=path)`, or save it with the suffix .json."
                    ) from None
        raise


def _choose_type(model: PortableModel) -> "type[BaseBooster]":
    from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor

    if model.classes is not None:
        return SKBoostClassifier
    return SKBoostRanker if model.objective.startswith("rank:") else SKBoostRegressor


def _copy_parameters(original: Any, estimator: "BaseBooster") -> None:
    """Carry over what a later fit would use, and warn of what has no counterpart."""
    ours, dropped = estimator.get_params(deep=False), []
    for name, value in original.get_params().items():
        is_known = isinstance(value, str) and (name == "objective" or value == "gbtree")
        if value is None or is_known or name in _NOT_COPIED:
            continue
        if name not in ours or name == "objective":
            dropped.append(name)
            continue
        try:
            check_parameters(estimator.set_params(**{name: value}))
        except ValueError:
            estimator.set_params(**{name: ours[name]})
            dropped.append(name)
    if dropped:
        warn(
            f"skboost has no counterpart to the XGBoost estimator's {', '.join(dropped)}. The "
            "imported model predicts the same, but a new fit would go without."
        )
