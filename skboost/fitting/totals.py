"""`match_total`: moving the intercept so that the training rows have their true total.

Behind a log link, the gradients balance the total only for Poisson's loss. Under any other, trees
that follow noise lower the zeros by more than they raise the large targets.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.margins import start_from
from skboost.datasets.part import Part
from skboost.fitting.start import Start
from skboost.parameters.declaration import Parameters
from skboost.runtime.compiling.compile import Array
from skboost.runtime.numerics.exp import log_each
from skboost.storage.state import FitState
from skboost.tuning.plan import Plan

# A total that is this near is left alone, so that the logged scores stay those of the model.
_TOLERANCE = 0.005


def will_match_total(settings: Parameters, plan: Plan, start: Start) -> bool:
    """Settle `match_total`, or raise a ValueError if it is True in vain."""
    wanted, loss = getattr(settings, "match_total", False), start.rows.loss
    suits = loss.link.name == "log" and loss.objective.predicts_mean
    has_intercept = start.adds_intercept or not start.rows.has_base_margin
    if wanted == "auto":
        continues = start.earlier is not None and "match_total" in start.earlier.chosen
        is_wanted = continues or (plan.chooses_rounds and settings.base_score is None)
        return is_wanted and suits and has_intercept
    if wanted and not suits:
        raise ValueError(
            f"match_total=True takes an objective that predicts a mean through a log link, not "
            f"{loss.name!r}. Leave it out."
        )
    if wanted and not has_intercept:
        raise ValueError(
            "match_total=True moves the intercept, which base_margin replaces in this model. Leave "
            "out match_total or base_score."
        )
    return bool(wanted)


def match_total(state: FitState, rows: Dataset, n_threads: int) -> FitState:
    """Return the state with another intercept, if the rows' predicted total is off."""
    means = rows.derive(start_from, state.forest, n_threads).means(_list_targets_and_predictions)
    true, predicted = np.reshape(means, (2, -1))
    is_off = (np.abs(predicted - true) > _TOLERANCE * true) & (true > 0)
    is_off &= (predicted > 0) & np.isfinite(predicted)
    if not is_off.any():
        return state
    intercept = state.forest.intercept
    shift = log_each(np.divide(true, predicted, np.ones(len(true)), where=is_off))
    forest = state.forest.replace(intercept=intercept + shift)
    return dataclasses.replace(state, forest=forest, unmatched_intercept=np.array(intercept))


def _list_targets_and_predictions(part: Part) -> Iterator[Array]:
    yield from part.targets().rows.y
    yield from part.loss.predict(part.starting_margins().T).T
