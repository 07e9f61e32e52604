"""Model files and pickles. Both hold the fitted state as the same versioned plain data."""

import os
import reprlib
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skboost.model.json_file import PathLike, read_json, write_json
from skboost.model.plain import expect, expect_keys
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.storage.state import FitState
from skboost.storage.stored_parameters import read_parameter, write_parameter
from skboost.storage.stored_state import read_state, write_state

if TYPE_CHECKING:
    from skboost.estimators.base import BaseBooster

FORMAT = "skboost"
FORMAT_VERSION = 1

_KEYS = ("format", "format_version", "skboost_version", "estimator", "parameters", "state")


class PersistenceMixin(Parameters):
    """Saves, loads and pickles an estimator."""

    _state: FitState

    def save_model(self, path: PathLike) -> None:
        """Write the fitted model to a JSON file, which `skboost.load_model` reads back exactly.

        The file holds no code: of a callable parameter it keeps only the name. If writing fails,
        an earlier file at the same path is left as it was.

        Parameters
        ----------
        path : str or path-like
            The file. If its name ends in ".gz", it is compressed.
        """
        from skboost import __version__

        check_is_fitted(self)
        check_parameters(self)
        kind = _kind_of(self)
        parameters = {name: getattr(self, name) for name in _parameter_names(kind)}
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            parameters["random_state"] = self._state.seed
        document = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "skboost_version": __version__,
            "estimator": kind,
            "parameters": {name: write_parameter(item, name) for name, item in parameters.items()},
            "state": write_state(self._state),
        }
        write_json(path, document)

    def load_model(self, path: PathLike) -> Self:
        """Take the parameters and the fit of a model file, as XGBoost's method of this name does.

        Parameters
        ----------
        path : str or path-like
            A file that `save_model` wrote for the same kind of estimator.

        Returns
        -------
        self
        """
        loaded = load_model(path)
        if not isinstance(self, type(loaded)):
            raise ValueError(
                f"{os.fspath(path)} holds a {_kind_of(loaded)}, not a {_kind_of(self)}. "
                "skboost.load_model reads either."
            )
        vars(self).update(vars(loaded))
        return self

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(super().__getstate__())
        if "_state" in attributes:
            state = write_state(self._state, for_pickle=True)
            attributes["_state"] = {"format_version": FORMAT_VERSION, "state": state}
        return attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if stored := attributes.get("_state"):
            _check_version(stored["format_version"])
            attributes = attributes | {"_state": read_state(stored["state"], for_pickle=True)}
        super().__setstate__(attributes)

    def __copy__(self) -> Self:
        # The default would take the trees apart and put them together again.
        copy = type(self).__new__(type(self))
        copy.__dict__.update(vars(self))
        return copy


def load_model(path: PathLike) -> Any:
    """Read a file that ``save_model`` wrote. No code in the file is run, and all of it is checked.

    Parameters
    ----------
    path : str or path-like
        The file, compressed or not.

    Returns
    -------
    SKBoostClassifier, SKBoostRegressor or SKBoostRanker
        Fitted, with the saved parameters. Its predictions have the same bits as the original's.

    Raises
    ------
    ValueError
        If the file is damaged, past a limit, or in a newer format. The message names the cause.
    """
    try:
        return _read_estimator(read_json(path))
    except ValueError as error:
        raise ValueError(f"Cannot load {os.fspath(path)}. {error}") from None


def _read_estimator(document: Any) -> "BaseBooster":
    if isinstance(document, dict) and "learner" in document:
        raise ValueError("It is an XGBoost model: use skboost.from_xgboost.")
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'It is not a model file: those have "format": "{FORMAT}".')
    _check_version(document.get("format_version"))
    expect_keys(document, "The file", _KEYS)
    kind = expect(document["estimator"], str, "estimator")
    if kind not in _estimator_classes():
        raise ValueError(f"There is no estimator of the kind {reprlib.repr(kind)}.")
    parameters = expect_keys(document["parameters"], "parameters", (), _parameter_names(kind))
    estimator = _estimator_classes()[kind](
        **{name: read_parameter(data, name) for name, data in parameters.items()}
    )
    check_parameters(estimator)
    estimator._state = read_state(document["state"])
    if (estimator._state.classes is None) == (kind == "classifier"):
        raise ValueError("A classifier must have classes, and no other estimator may.")
    return estimator


def _check_version(version: Any) -> None:
    if expect(version, int, "format_version") > FORMAT_VERSION:
        raise ValueError(
            f"The model was saved in format {reprlib.repr(version)}, which is newer than this "
            f"skboost's format {FORMAT_VERSION}. Upgrade skboost."
        )
    if version < 1:
        raise ValueError(f"There is no format {reprlib.repr(version)}.")


def _estimator_classes() -> dict[str, type["BaseBooster"]]:
    # They inherit from this module's mixin, so they cannot be imported before it.
    from skboost.estimators.classifier import SKBoostClassifier
    from skboost.estimators.ranker import SKBoostRanker
    from skboost.estimators.regressor import SKBoostRegressor

    return {"classifier": SKBoostClassifier, "regressor": SKBoostRegressor, "ranker": SKBoostRanker}


def _kind_of(estimator: object) -> str:
    return next(kind for kind, cls in _estimator_classes().items() if isinstance(estimator, cls))


def _parameter_names(kind: str) -> list[str]:
    return list(_estimator_classes()[kind]().get_params(deep=False))
