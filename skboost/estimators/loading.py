"""Functions that make an estimator of whichever class a stored or foreign model calls for."""

from typing import Any

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.estimators.survival import SKBoostSurvival
from skboost.inputs.messages import warn
from skboost.interop.imported import Imported
from skboost.interop.lightgbm.estimators import convert_estimator, find_unfitted_kind
from skboost.interop.lightgbm.reading import import_lightgbm
from skboost.interop.xgboost.sources import copy_parameters, find_estimator_kind, import_model
from skboost.model.json_file import PathLike
from skboost.runtime.packages.optional import import_optional
from skboost.storage.model_file import read_model

ESTIMATORS = {
    cls._kind: cls for cls in (SKBoostClassifier, SKBoostRegressor, SKBoostRanker, SKBoostSurvival)
}


def load_model(path: PathLike) -> Any:
    """Read a file that ``save_model`` wrote. No code in the file is run, and all of it is checked.

    Parameters
    ----------
    path : str or path-like
        The file. If its name ends in ".gz", it is taken to be compressed.

    Returns
    -------
    SKBoostClassifier, SKBoostRegressor or SKBoostRanker
        Fitted, with the saved parameters. Its predictions have the same bits as the original's.

    Raises
    ------
    ValueError
        If the file is damaged, past a limit, or in a newer format. The message names the cause.
    """
    estimator, state = read_model(path, ESTIMATORS)
    estimator._state = state
    return estimator


def from_xgboost(source: Any, *, missing: float | None = None) -> Any:
    """Make an estimator that predicts as an XGBoost model does, or that fits as it would.

    It keeps XGBoost's rules: rows take the paths that their float32 values would, a sparse matrix's
    absent entries are missing, and an estimator that was stopped early ends at its best round.

    Parameters
    ----------
    source : XGBoost estimator, xgboost.Booster, str or path-like
        The model, or its JSON file. A file is read without XGBoost. An unfitted estimator gives an
        unfitted one, with its settings and XGBoost's defaults.
    missing : float, optional
        The number that stood for a missing value in training, which only an estimator records.

    Returns
    -------
    estimator
        Of the class that suits the objective.

    Raises
    ------
    ValueError
        If the file is damaged, or skboost lacks the booster, the objective or a setting.
    """
    kind = find_estimator_kind(source)
    if kind and not source.__sklearn_is_fitted__():
        estimator = ESTIMATORS[kind]()
        if dropped := copy_parameters(source, estimator, is_fitted=False):
            heading = f"skboost has no counterpart to the XGBoost estimator's {', '.join(dropped)}."
            raise ValueError("\n".join([heading, *dropped.values()]))
        return estimator if missing is None else estimator.set_params(missing=missing)
    imported = import_model(source, missing)
    estimator = _make_estimator(imported)
    if kind and (dropped := copy_parameters(source, estimator, is_fitted=True)):
        warn(
            f"skboost has no counterpart to the XGBoost estimator's {', '.join(dropped)}. The "
            "imported model predicts the same, but a new fit would go without."
        )
    return estimator.set_params(**imported.parameters)


def from_lightgbm(source: Any, X: Any = None) -> Any:
    """Make an estimator that predicts as a LightGBM model does, or that fits as it would.

    Parameters
    ----------
    source : LightGBM estimator, lightgbm.Booster, str or path-like
        The model, or its text file. A file is read without LightGBM. An unfitted estimator gives
        an unfitted one, with its settings and LightGBM's defaults and meanings.
    X : pandas.DataFrame, optional
        A frame with the columns of training, and any rows. LightGBM records neither the spaces in
        their names, nor which have a category dtype if it splits some of those as numbers.

    Returns
    -------
    SKBoostClassifier, SKBoostRegressor or SKBoostRanker

    Raises
    ------
    ValueError
        If the file is damaged, or skboost lacks the link of the objective or a setting.
    """
    if kind := find_unfitted_kind(source):
        return convert_estimator(source, ESTIMATORS[kind])
    return _make_estimator(import_lightgbm(source, X))


def register_skl2onnx() -> None:
    """Let skl2onnx convert skboost's estimators, alone or as steps of a Pipeline.

    Call it once, before `skl2onnx.to_onnx` or `skl2onnx.convert_sklearn`.
    """
    import_optional("skl2onnx", "register_skl2onnx")
    from skboost.interop.onnx.pipeline import register

    for estimator_type in ESTIMATORS.values():
        register(estimator_type)


def _make_estimator(imported: Imported) -> Any:
    state = imported.state
    objective = None if state.objective == "custom" else state.objective
    parameters: dict[str, Any] = {"objective": objective, "n_estimators": state.forest.n_rounds}
    estimator = ESTIMATORS[imported.kind](**parameters | imported.parameters)
    estimator._state = state
    return estimator
