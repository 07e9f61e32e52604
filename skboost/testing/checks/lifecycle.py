"""A method as an object: what it declares and keeps, and how scikit-learn handles it."""

import pickle

import numpy as np
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from skboost.backend import Capability, TreeMethod, TreeMethodError
from skboost.parameters.methods import require_available
from skboost.testing.cases import numeric_case, numeric_table
from skboost.testing.failure import ConformanceError
from skboost.testing.trials import blaming, grow, make_classifier, make_regressor, require_same


def check_declarations(method: TreeMethod) -> None:
    """The method states its contract version and capabilities, and can run here."""
    try:
        require_available(method)
    except TreeMethodError as error:
        rule = "A method must be written for this contract, and able to run here."
        raise ConformanceError(rule, str(error), repr(method)) from None


def check_unmodified_inputs(method: TreeMethod) -> None:
    """A fit changes neither its arguments nor the method."""
    case = numeric_case().but("weighted", weights=np.full(400, 2.0))
    if Capability.MONOTONE_CONSTRAINTS in method.capabilities:
        case = case.using(monotone_constraints=np.array([1, 0, 0, 0, 0, 0], np.int8))
    before = dict(vars(method))
    grow(method, case)
    if changed := [name for name, value in vars(method).items() if before.get(name) is not value]:
        rule = "A method must keep no state of a fit: that belongs in its Grower."
        raise ConformanceError(rule, f"A fit set the attributes {changed}.", str(case))


def check_cloning(method: TreeMethod) -> None:
    """A clone has the same options, and grows the same tree."""
    rule = "A method must survive clone: __init__ stores each option unchanged, under its name."
    try:
        twin = clone(method)
        twin.set_params(**twin.get_params(deep=False))
    except Exception as error:
        raise ConformanceError(rule, f"{type(error).__name__}: {error}", _name(method)) from error
    case = numeric_case()
    require_same(rule, grow(method, case), grow(twin, case), case)


def check_pickling(method: TreeMethod) -> None:
    """The method and a fitted model survive pickle, as parallel searches need."""
    rule = "A method must survive pickle, also inside a fitted estimator."
    X, y = numeric_table(200)
    input = f"SKBoostRegressor(tree_method={_name(method)}) on 200 x 6 numbers"
    with blaming(input):
        model = make_regressor(method).fit(X, y)
    try:
        loaded = pickle.loads(pickle.dumps(model))
    except Exception as error:
        raise ConformanceError(rule, f"{type(error).__name__}: {error}", input) from error
    with blaming(input):
        if not loaded.model_ == model.model_ == loaded.fit(X, y).model_:
            raise ConformanceError(rule, "The loaded estimator has or fits other trees.", input)


def check_sklearn_regressor(method: TreeMethod) -> None:
    """SKBoostRegressor passes scikit-learn's check_estimator."""
    _run_sklearn_checks(make_regressor(method, n_estimators=6), "SKBoostRegressor", method)


def check_sklearn_classifier(method: TreeMethod) -> None:
    """SKBoostClassifier passes scikit-learn's check_estimator."""
    _run_sklearn_checks(make_classifier(method, n_estimators=6), "SKBoostClassifier", method)


def _run_sklearn_checks(estimator: object, name: str, method: TreeMethod) -> None:
    # scikit-learn runs this check only if fit refuses NaN. It also wants predict to refuse NaN.
    exempt = {"check_estimators_nan_inf": "Every model predicts on NaN and fits infinities."}
    results = check_estimator(estimator, expected_failed_checks=exempt, on_skip=None, on_fail=None)
    if failed := [result for result in results if result["status"] == "failed"]:
        error = failed[0]["exception"]
        names = ", ".join(dict.fromkeys(result["check_name"] for result in failed))
        raise ConformanceError(
            "An estimator that uses the method must pass scikit-learn's check_estimator.",
            f"It fails {names}. The first raises {type(error).__name__}: {error}",
            f"{name}(tree_method={_name(method)}) on the data of those checks",
        ) from error


def _name(method: TreeMethod) -> str:
    """Avoid repr, which calls the get_params that may be at fault."""
    return type(method).__name__
