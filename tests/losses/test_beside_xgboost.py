"""Options that take their meaning from XGBoost give its models."""

import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor

RNG = np.random.default_rng(0)
# Few values, so that both libraries have the same cuts to choose from.
X = RNG.integers(8, size=(1500, 4)).astype(float)
SCORE = X[:, 0] + X[:, 1] * X[:, 2] / 4 + RNG.normal(0, 2, 1500)
LABELS, GRADES, QID = SCORE > 6, np.digitize(SCORE, [5, 8, 11]), np.arange(1500) // 15
SMALL = {"n_estimators": 4, "max_depth": 2}


@pytest.mark.parametrize("objective", ["binary:hinge", "binary:logitraw"])
def test_margins_of_two_classes(objective):
    params = SMALL | {"objective": objective, "base_score": 0.25}
    ours = SKBoostClassifier(**params).fit(X, LABELS).predict(X, output_margin=True)
    theirs = xgboost.XGBClassifier(**params).fit(X, LABELS).predict(X, output_margin=True)
    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ndcg_exp_gain": False},
        {"lambdarank_num_pair_per_sample": 3},
        {"lambdarank_normalization": False, "lambdarank_score_normalization": False},
        {"lambdarank_pair_method": "mean", "lambdarank_num_pair_per_sample": 4},
        {"lambdarank_unbiased": True},
    ],
    ids=lambda options: "-".join(options) or "default",
)
def test_the_options_of_lambdamart(options):
    # Distinct margins, since the two order tied rows differently.
    offsets = np.random.default_rng(1).normal(0, 0.5, len(X))
    y = LABELS if "lambdarank_unbiased" in options else GRADES
    in_order = np.arange(len(X))
    # XGBoost draws its pairs by the order of the rows, and by no seed.
    reordered = (
        in_order.reshape(-1, 15)[::-1].ravel() if "lambdarank_pair_method" in options else in_order
    )
    ours, theirs, redrawn = (
        kind(n_estimators=10, max_depth=2, **options)
        .fit(X[rows], y[rows], qid=QID, base_margin=offsets[rows])
        .predict(X, base_margin=0 * offsets)
        for kind, rows in [
            (SKBoostRanker, in_order),
            (xgboost.XGBRanker, in_order),
            (xgboost.XGBRanker, reordered),
        ]
    )
    # Where pairs are drawn, XGBoost differs from itself too.
    tolerance = 0.2 if "lambdarank_unbiased" in options else 0.01
    assert np.std(ours - theirs) < tolerance * np.std(theirs) + 1.5 * np.std(redrawn - theirs)


@pytest.mark.parametrize("normalize_type", ["tree", "forest"])
@pytest.mark.filterwarnings("ignore:.*dart.*deprecated")
def test_dart_that_drops_every_tree(normalize_type):
    params = SMALL | {"booster": "dart", "rate_drop": 1.0, "normalize_type": normalize_type}
    ours = SKBoostRegressor(**params).fit(X, SCORE).predict(X)
    assert_allclose(ours, xgboost.XGBRegressor(**params).fit(X, SCORE).predict(X), atol=1e-4)


def test_parallel_trees_share_the_learning_rate():
    params = SMALL | {"num_parallel_tree": 3}
    model = SKBoostRegressor(**params).fit(X, SCORE)
    assert (model.n_iter_, model.model_.n_trees) == (4, 12)
    theirs = xgboost.XGBRegressor(**params).fit(X, SCORE).predict(X)
    assert_allclose(model.predict(X), theirs, atol=1e-4)
