import dataclasses
import inspect
import runpy
from pathlib import Path

import numpy as np
import pytest

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival
from skboost.backend import Capability, TreeParams
from skboost.boosting import Schedule
from skboost.parameters.declaration import Parameters
from skboost.parameters.fields import list_declarations

DECLARED = list_declarations(Parameters)
X = np.random.default_rng(0).random((200, 3))
y = X[:, 0]


def test_the_manuals_tables_are_those_of_the_declarations():
    script = runpy.run_path(Path(__file__).parents[2] / "docs/parameter_tables.py")
    page = script["PAGE"].read_text("utf-8")
    assert page == script["rewrite"](page), "Run docs/parameter_tables.py."


@pytest.mark.parametrize("settings", [TreeParams, Schedule])
def test_settings_that_are_built_by_hand_have_the_declared_defaults(settings):
    for field in dataclasses.fields(settings):
        if field.name in DECLARED and field.default is not dataclasses.MISSING:
            declared = DECLARED[field.name]
            default = declared.automatic.fixed if declared.automatic else declared.default
            assert field.default == default or (default is None and field.default == 0), field.name


def test_every_capability_is_needed_by_a_parameter_or_by_data():
    needed = {each.needs.capability for each in DECLARED.values() if each.needs}
    of_data = {Capability.MISSING_VALUES, Capability.CATEGORICAL, Capability.SPARSE}
    assert needed == set(Capability) - of_data


@pytest.mark.parametrize(
    "estimator", [SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival]
)
def test_signatures_and_docstrings_show_no_markup(estimator):
    assert "Annotated" not in str(inspect.signature(estimator))
    assert "](" not in estimator.__doc__


def test_a_depth_of_minus_one_is_no_limit():
    def fit(depth):
        blend = [{"weight": 0.5, "max_depth": depth}]
        return SKBoostRegressor(n_estimators=2, max_depth=depth, reg_lambda=0, blend=blend).fit(
            X, y
        )

    assert fit(-1).model_ == fit(0).model_ != fit(6).model_
    with pytest.raises(ValueError, match="max_depth=-2 is not valid"):
        fit(-2)
