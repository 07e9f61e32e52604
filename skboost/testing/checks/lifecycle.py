"""A method as an object: what it declares, keeps and gives back."""

import contextlib
import gc
import multiprocessing
import pickle
import re
import threading
import tracemalloc
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from skboost.backend import Capability, Grower, TreeMethod, TreeMethodError
from skboost.estimators.methods import require_available
from skboost.testing.cases import Case, numeric_case, numeric_table
from skboost.testing.failure import ConformanceError
from skboost.testing.trials import blaming, grow, make_classifier, make_regressor, require_same

# skboost's own pool starts its threads on demand, and keeps them.
_POOL_THREAD = re.compile(r"skboost_\d+")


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


class _Interruption(Exception):
    """Stands for an error in a callback, or for Ctrl-C."""


def check_resources_freed(method: TreeMethod) -> None:
    """A fit that fails leaves no thread, process, open file or memory behind."""
    rule = "After an error, closing a grower must free all that the fit took."
    case = numeric_case(4000).using(max_depth=2).but("in a fit that is interrupted")
    # The first fit may compile kernels and start pools that last as long as the process.
    _interrupt_fit(method, case)
    readings, was_tracing = [], tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        for _ in range(4):
            # An exception's traceback keeps the grower alive, so a finaliser would come too late.
            grower = _interrupt_fit(method, case)
            handles = _count_handles()
            del grower
            gc.collect()
            readings.append(handles | {"bytes": tracemalloc.get_traced_memory()[0]})
        baseline = _count_handles()
    finally:
        if not was_tracing:
            tracemalloc.stop()
    for name in readings[0]:
        counts = [reading[name] for reading in readings]
        # A cache grows now and then, but a leak grows every time.
        leaked = np.diff(counts).min()
        if leaked >= (4 * len(case.X) if name == "bytes" else 1):
            raise ConformanceError(rule, f"Each fit leaves {leaked} more {name}.", str(case))
        if name in baseline and counts[-1] > baseline[name]:
            finding = f"Some {name} outlive close(), until the grower is garbage."
            raise ConformanceError(rule, finding, str(case))


def _interrupt_fit(method: TreeMethod, case: Case) -> Grower:
    with blaming(case):
        grower = method.prepare(case.make_data(), case.params)
        with contextlib.suppress(_Interruption):
            with grower:
                grower.grow(*case.make_arguments())
                raise _Interruption
            rule = "A grower must let an error pass when it is closed."
            raise ConformanceError(rule, "Its __exit__ swallowed one.", str(case))
    return grower


def _count_handles() -> dict[str, int]:
    threads = [each for each in threading.enumerate() if not _POOL_THREAD.fullmatch(each.name)]
    descriptors = Path("/dev/fd")
    return {
        "threads": len(threads),
        "processes": len(multiprocessing.active_children()),
        "open files": len(list(descriptors.iterdir())) if descriptors.is_dir() else 0,
    }


def check_sklearn_regressor(method: TreeMethod) -> None:
    """SKBoostRegressor passes scikit-learn's check_estimator."""
    _run_sklearn_checks(make_regressor(method, n_estimators=6), "SKBoostRegressor", method)


def check_sklearn_classifier(method: TreeMethod) -> None:
    """SKBoostClassifier passes scikit-learn's check_estimator."""
    _run_sklearn_checks(make_classifier(method, n_estimators=6), "SKBoostClassifier", method)


def _run_sklearn_checks(estimator: object, name: str, method: TreeMethod) -> None:
    # This check runs only where fit refuses NaN, and then wants more than that refused.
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
