import pytest
from scipy import stats
from sklearn.compose import TransformedTargetRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.model_selection import HalvingRandomSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostClassifier, SKBoostRegressor, search_space
from skboost.methods import Hist
from tests.estimators.doubles import Stumps


class Tunable(Hist):
    def search_space(self):
        return {"histogram_cache_bytes": stats.randint(5, 9)}


def test_the_search_space_is_prefixed_for_any_nesting():
    plain = search_space(SKBoostClassifier())
    inner = Pipeline([("boost", SKBoostRegressor())])
    nested = TransformedTargetRegressor(make_pipeline(StandardScaler(), inner))
    assert list(search_space(nested)) == [f"regressor__pipeline__boost__{name}" for name in plain]


@pytest.mark.parametrize("method", ["hist", Stumps()], ids=["hist", "no capabilities"])
def test_every_draw_from_the_search_space_fits(X, y, method):
    pipeline = make_pipeline(StandardScaler(), SKBoostRegressor(n_estimators=5, tree_method=method))
    space = search_space(pipeline)
    search = RandomizedSearchCV(pipeline, space, cv=2, random_state=0, error_score="raise")
    assert "skboostregressor__learning_rate" in search.fit(X, y).best_params_


def test_a_halving_search_over_the_rounds_keeps_up_with_no_tuning(X, y):
    model, budget = SKBoostRegressor(), {"min_resources": 30, "max_resources": 270}
    search = HalvingRandomSearchCV(
        model, search_space(model), resource="n_estimators", cv=2, random_state=0, **budget
    ).fit(X[:400], y[:400])
    assert search.best_estimator_.learning_rate_ <= 0.1
    untuned = model.fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert search.score(X[400:], y[400:]) > untuned - 0.01


def test_a_tree_method_adds_its_own_options(X, y):
    model = SKBoostRegressor(n_estimators=1, tree_method=Tunable())
    search = RandomizedSearchCV(model, search_space(model), n_iter=1, cv=2).fit(X, y)
    assert 5 <= search.best_estimator_.tree_method.histogram_cache_bytes < 9


def test_a_search_space_needs_a_booster():
    with pytest.raises(ValueError, match="Pipeline is not an estimator of skboost and holds none"):
        search_space(make_pipeline(Ridge()))
    with pytest.raises(TypeError, match="instance"):
        search_space(SKBoostRegressor)
