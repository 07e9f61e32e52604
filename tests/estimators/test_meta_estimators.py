"""With default parameters, a booster inside a meta-estimator does about as well as it does alone,
and as scikit-learn's own booster does in the same place.
"""

import functools

import numpy as np
import pytest
from scipy.special import expit
from sklearn import ensemble, multiclass, multioutput
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from threadpoolctl import threadpool_limits

from skboost import SKBoostClassifier, SKBoostRegressor

N_TRAINING_ROWS = 500
TOLERANCE = 0.03

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3500, 5))
SIGNAL = 2 * X[:, 0] + 2 * np.sin(2 * X[:, 1])
NUMBER = SIGNAL + RNG.normal(size=len(X))
IS_POSITIVE = RNG.random(len(X)) < expit(2 * SIGNAL)
TARGETS = {
    "two classes": np.where(IS_POSITIVE, "yes", "no"),
    "three classes": np.digitize(NUMBER, [-1, 1.5]),
    "labels": np.column_stack([IS_POSITIVE, X[:, 2] > 0]).astype(int),
    "number": NUMBER,
    "numbers": np.column_stack([NUMBER, X[:, 2] ** 2]),
}


def find_importances(model):
    """HistGradientBoosting has no importances of its own."""
    if hasattr(model, "feature_importances_"):
        return model.feature_importances_
    rows = X[:N_TRAINING_ROWS, : model.n_features_in_]
    blanked = (np.where(np.arange(rows.shape[1]) == j, 0, rows) for j in range(rows.shape[1]))
    return np.array([np.std(model.predict(each) - model.predict(rows)) for each in blanked])


PLACES = {
    "two classes": {
        "bagging": lambda model: ensemble.BaggingClassifier(model, 3, random_state=0),
        "AdaBoost": lambda model: ensemble.AdaBoostClassifier(
            model, n_estimators=3, random_state=0
        ),
        "tuned threshold": lambda model: TunedThresholdClassifierCV(model, cv=2, thresholds=9),
        "fixed threshold": lambda model: FixedThresholdClassifier(model, threshold=0.45),
        "isotonic calibration": lambda model: CalibratedClassifierCV(
            model, method="isotonic", cv=2
        ),
    },
    "three classes": {
        "calibration": lambda model: CalibratedClassifierCV(model, cv=2),
        "stacking": lambda model: ensemble.StackingClassifier([("boost", model)], cv=2),
        "voting": lambda model: ensemble.VotingClassifier(
            [("boost", model), ("linear", LogisticRegression())], voting="soft", weights=[3, 1]
        ),
        "one against the rest": multiclass.OneVsRestClassifier,
        "one against one": multiclass.OneVsOneClassifier,
    },
    "labels": {
        "each output": multioutput.MultiOutputClassifier,
        "chain": multioutput.ClassifierChain,
    },
    "number": {
        "bagging": lambda model: ensemble.BaggingRegressor(model, 3, random_state=0),
        "AdaBoost": lambda model: ensemble.AdaBoostRegressor(model, n_estimators=3, random_state=0),
        "stacking": lambda model: ensemble.StackingRegressor([("boost", model)], cv=2),
        "voting": lambda model: ensemble.VotingRegressor(
            [("boost", model), ("linear", Ridge())], weights=[3, 1]
        ),
        "transformed target": lambda model: TransformedTargetRegressor(
            model, transformer=StandardScaler()
        ),
        "feature elimination": lambda model: RFE(
            model, n_features_to_select=2, step=2, importance_getter=find_importances
        ),
    },
    "numbers": {
        "each output": multioutput.MultiOutputRegressor,
        "chain": multioutput.RegressorChain,
    },
}


def make_boosters(target):
    if target.startswith("number"):
        return SKBoostRegressor(), ensemble.HistGradientBoostingRegressor()
    return SKBoostClassifier(), ensemble.HistGradientBoostingClassifier()


def score(model, y, y_train=None):
    # OpenMP's threads spin on a machine that other tests share.
    with threadpool_limits(1, "openmp"):
        model.fit(X[:N_TRAINING_ROWS], y[:N_TRAINING_ROWS] if y_train is None else y_train)
        return model.score(X[N_TRAINING_ROWS:], y[N_TRAINING_ROWS:])


@functools.cache
def score_alone(target):
    return score(make_boosters(target)[0], TARGETS[target])


@pytest.mark.parametrize(
    ("target", "place"), [(target, place) for target in PLACES for place in PLACES[target]]
)
def test_a_meta_estimator_keeps_the_score(target, place):
    wrap = PLACES[target][place]
    ours, theirs = (score(wrap(booster), TARGETS[target]) for booster in make_boosters(target))
    assert ours > max(score_alone(target), theirs) - TOLERANCE


def test_self_training_keeps_the_score_of_the_labelled_rows():
    y = IS_POSITIVE.astype(int)
    partial = np.where(np.arange(N_TRAINING_ROWS) < 300, y[:N_TRAINING_ROWS], -1)
    ours, theirs = (
        score(SelfTrainingClassifier(booster, max_iter=2), y, partial)
        for booster in make_boosters("two classes")
    )
    alone = SKBoostClassifier().fit(X[:300], y[:300])
    assert ours > max(alone.score(X[N_TRAINING_ROWS:], y[N_TRAINING_ROWS:]), theirs) - TOLERANCE
