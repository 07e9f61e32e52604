"""A rare class is learned, though a plain Newton step towards it would overshoot and diverge."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from skboost import SKBoostClassifier


def make_table(n_rows, seed):
    """Return a table, and whether its amount is among the largest 0.1%."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 2))
    is_large = X[:, 0] > 3.09
    X[:, 0] = np.exp(1.5 * X[:, 0])
    return X, is_large


@pytest.mark.parametrize("seed", range(3))
def test_the_largest_thousandth_of_amounts_is_found(seed):
    model = SKBoostClassifier(n_estimators=100).fit(*make_table(300_000, seed))
    X, y = make_table(100_000, 9)
    assert average_precision_score(y, model.predict_proba(X)[:, 1]) > 0.9


@pytest.mark.parametrize("labels", [[0, 0, 1], [1, 1, 0], [0, 1, 2]])
def test_a_rare_class_that_overlaps_the_others_gets_its_probability(labels):
    kind = np.repeat([0, 1, 2, 2], [100_000, 100_000, 200, 300])
    y = np.take(labels, kind)
    y[-300:] = labels[0]
    model = SKBoostClassifier(n_estimators=40, min_child_weight=0.1).fit(kind[:, None], y)
    assert model.predict_proba([[2]])[0, labels[2]] == pytest.approx(0.4, abs=0.02)


def test_a_warm_start_limits_its_steps_as_one_fit_does():
    X, y = make_table(50_000, 0)
    model = SKBoostClassifier(n_estimators=1, warm_start=True).fit(X, y)
    whole = SKBoostClassifier(n_estimators=5).fit(X, y)
    assert model.set_params(n_estimators=5).fit(X, y).model_ == whole.model_


def test_a_max_delta_step_of_zero_lifts_the_limit():
    X, y = make_table(50_000, 0)
    limited, free = (
        SKBoostClassifier(n_estimators=1, learning_rate=1.0, max_delta_step=step).fit(X, y)
        for step in (None, 0)
    )
    assert limited.model_.nodes["value"].max() == 8 < free.model_.nodes["value"].max()
