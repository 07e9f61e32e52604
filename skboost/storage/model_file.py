"""A fitted estimator as a JSON file that holds no code."""

import importlib.metadata
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from skboost.model.json_file import PathLike, read_json, write_json
from skboost.model.plain import expect, expect_keys
from skboost.parameters.checks import check_parameters
from skboost.parameters.declaration import Parameters
from skboost.storage.migrations import FORMAT_VERSION, check_version, migrate_state
from skboost.storage.state import FitState
from skboost.storage.stored_parameters import read_parameter, write_parameter
from skboost.storage.stored_state import read_state, write_state

FORMAT = "skboost"

_KEYS = ("format", "format_version", "skboost_version", "estimator", "parameters", "state")


def write_model(path: PathLike, kind: str, parameters: Mapping[str, Any], state: FitState) -> None:
    """Replace a file by one that holds a model."""
    if isinstance(parameters["random_state"], np.random.RandomState | np.random.Generator):
        parameters = {**parameters, "random_state": state.seed}
    document = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "skboost_version": importlib.metadata.version("scikit-boost"),
        "estimator": kind,
        "parameters": {
            name: write_parameter(item, name, path) for name, item in parameters.items()
        },
        "state": write_state(state),
    }
    write_json(path, document)


def read_model(path: PathLike, classes: Mapping[str, type[Parameters]]) -> tuple[Any, FitState]:
    """Return a file's estimator, of one of these kinds, and its fit. All of the file is checked."""
    try:
        return _read_document(read_json(path), path, classes)
    except ValueError as error:
        raise ValueError(f"Cannot load {os.fspath(path)}. {error}") from None
    except RecursionError:
        raise ValueError(f"Cannot load {os.fspath(path)}. It is nested too deeply.") from None


def is_model_file(document: Any) -> bool:
    """Say whether parsed JSON claims to be a model of skboost."""
    return isinstance(document, dict) and document.get("format") == FORMAT


def _read_document(
    document: Any, path: PathLike, classes: Mapping[str, type[Parameters]]
) -> tuple[Parameters, FitState]:
    if isinstance(document, dict) and "learner" in document:
        raise ValueError("It is an XGBoost model: use skboost.from_xgboost.")
    if not is_model_file(document):
        raise ValueError(f'It is not a model file: those have "format": "{FORMAT}".')
    check_version(document.get("format_version"))
    expect_keys(document, "The file", _KEYS)
    kind = expect(document["estimator"], str, "estimator")
    if kind not in classes:
        raise ValueError(f"It holds a {kind[:50]}, not a {' or a '.join(classes)}.")
    names = classes[kind]().get_params(deep=False)
    parameters = expect_keys(document["parameters"], "parameters", (), names)
    estimator = classes[kind](
        **{name: read_parameter(data, name, path) for name, data in parameters.items()}
    )
    check_parameters(estimator)
    state = read_state(migrate_state(document["state"], document["format_version"]))
    if (state.classes is None) == (kind == "classifier"):
        raise ValueError("A classifier must have classes, and no other estimator may.")
    return estimator, state
