import doctest
import inspect
import re

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.backend import GrownTree, TreeMethodError
from tests.estimators.doubles import StumpGrower, Stumps

ESTIMATORS = [SKBoostClassifier, SKBoostRegressor, SKBoostRanker]


@pytest.mark.parametrize("name", SKBoostRegressor().get_params())
def test_every_parameter_refuses_nonsense_by_name(X, y, name):
    with pytest.raises(ValueError, match=name):
        SKBoostRegressor(**{"n_estimators": 1, name: "nonsense"}).fit(X, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", -1),
        ("n_estimators", 2.5),
        ("learning_rate", np.nan),
        ("max_depth", True),
        ("max_bin", 1),
        ("max_bin", 2**16 + 1),
        ("subsample", 0),
        ("colsample_bynode", 1.5),
        ("validation_fraction", 1),
        ("objective", "rank:ndcg"),
    ],
)
def test_values_out_of_range_are_refused(X, y, name, value):
    with pytest.raises(ValueError, match=f"(?i){name}"):
        SKBoostRegressor(**{name: value}).fit(X, y)


@pytest.mark.parametrize("name", ["eta", "num_leaves", "max_dpeth"])
def test_parameters_that_do_not_exist_are_refused(name):
    with pytest.raises(TypeError, match=name):
        SKBoostClassifier(**{name: 1})
    with pytest.raises(ValueError, match=name):
        SKBoostClassifier().set_params(**{name: 1})


def test_xgboosts_attributes_point_to_their_counterparts():
    with pytest.raises(AttributeError, match=r"'get_booster'.*to_xgboost"):
        SKBoostClassifier().get_booster()
    with pytest.raises(AttributeError, match="not fitted"):
        _ = SKBoostClassifier().n_iter_
    assert not hasattr(SKBoostClassifier(), "intercept_")


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_the_signature_names_every_parameter_as_keyword_only(estimator_class):
    parameters = inspect.signature(estimator_class).parameters
    assert parameters.keys() == estimator_class().get_params().keys()
    assert {each.kind for each in parameters.values()} == {inspect.Parameter.KEYWORD_ONLY}


def test_an_xgboost_alias_names_its_replacement():
    with pytest.raises(TypeError, match="Use learning_rate"):
        SKBoostRegressor(eta=0.1)


def test_a_column_name_without_names_mentions_set_output(X, y):
    with pytest.raises(ValueError, match="set_output"):
        SKBoostRegressor(monotone_constraints={"age": 1}).fit(X, y)


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_docstrings_list_every_parameter_with_its_default(estimator_class):
    section = inspect.getdoc(estimator_class).partition("\nAttributes\n")[0]
    documented = {
        name: kind
        for names, kind in re.findall(r"^(\w[\w, ]*) : (.*)$", section, re.MULTILINE)
        for name in names.split(", ")
    }
    defaults = estimator_class().get_params()
    assert documented.keys() == defaults.keys()
    for name, value in defaults.items():
        text = "optional" if value is None else f"default={value!r}".replace("nan", "np.nan")
        assert documented[name].endswith(text.replace("'", '"'))


@pytest.mark.parametrize("estimator_class", ESTIMATORS)
def test_docstring_examples_hold(estimator_class):
    example = doctest.DocTestParser().get_doctest(estimator_class.__doc__, {}, "", None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def test_a_failed_fit_changes_nothing(X, y):
    model = SKBoostRegressor(n_estimators=2)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X, y * np.nan)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = dict(vars(model.fit(X, y)))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X[:, :2], y, eval_set=[(X[:, :2], y * np.nan)])
    assert vars(model) == before


@pytest.mark.parametrize(
    ("capability", "params"),
    [
        ("lossguide", {"grow_policy": "lossguide"}),
        ("unlimited_depth", {"max_depth": None}),
        ("max_leaves", {"max_leaves": 4}),
        ("monotone_constraints", {"monotone_constraints": {0: 1}}),
        ("interaction_constraints", {"interaction_constraints": [[0, 1]]}),
        ("colsample_bylevel", {"colsample_bylevel": 0.5}),
        ("colsample_bynode", {"colsample_bynode": 0.5}),
        ("cuda", {"device": "cuda:1"}),
    ],
)
def test_parameters_that_a_method_does_not_declare_are_refused(X, y, capability, params):
    with pytest.raises(TreeMethodError, match=f"'Stumps' does not support {capability} "):
        SKBoostRegressor(tree_method=Stumps(), **params).fit(X, y)


@pytest.mark.parametrize(
    ("capability", "convert"),
    [
        ("missing_values", lambda X: np.where(X > 2, np.nan, X)),
        ("categorical", lambda X: pd.DataFrame({"sign": np.where(X[:, 0] > 0, "plus", "minus")})),
        ("sparse", sparse.csr_array),
    ],
)
def test_data_that_a_method_does_not_declare_is_refused(X, y, capability, convert):
    with pytest.raises(TreeMethodError, match=f"does not support {capability} "):
        SKBoostRegressor(tree_method=Stumps()).fit(convert(X), y)


def test_an_unavailable_method_is_refused_with_its_reason(X, y):
    class Unplugged(Stumps):
        def why_unavailable(self):
            return "Plug it in."

    with pytest.raises(TreeMethodError, match="Plug it in"):
        SKBoostRegressor(tree_method=Unplugged()).fit(X, y)


def make_cycle(grown):
    grown.tree.nodes["left"][0] = 0
    return grown


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (make_cycle, "cycles"),
        (lambda grown: grown.tree, "Expected a GrownTree"),
        (lambda grown: GrownTree(grown.tree, grown.leaves + 5), "leaves"),
    ],
)
def test_a_faulty_tree_is_refused_and_its_grower_closed(X, y, spoil, cause):
    closed = []

    class FaultyGrower(StumpGrower):
        def grow(self, gradients, sample):
            return spoil(super().grow(gradients, sample))

        def close(self):
            closed.append(True)

    class Faulty(Stumps):
        def prepare(self, data, params):
            return FaultyGrower(data.X)

    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor(n_estimators=1, tree_method=Faulty()).fit(X, y)
    assert closed == [True]


def test_a_float32_table_reaches_the_method_without_a_copy(X, y):
    seen = []

    class Spy(Stumps):
        def prepare(self, data, params):
            seen.append(data.X)
            return super().prepare(data, params)

    X = X.astype(np.float32)
    SKBoostRegressor(n_estimators=1, tree_method=Spy()).fit(X, y, np.ones(len(y)))
    assert np.shares_memory(seen[0], X)
