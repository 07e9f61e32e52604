"""A fit has the same bits on any CPU and with any version of the dependencies.

The digests change only when the algorithm is meant to give other models.
"""

import hashlib

import numpy as np
import pytest

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor

# The legacy generator's stream is frozen, and its uniform numbers need no libm.
random = np.random.RandomState(0)
X = random.random_sample((3000, 5))
X[:, 4] = np.floor(40 * X[:, 4])
SIGNAL = X[:, 0] * X[:, 1] + X[:, 2] + X[:, 4] % 3 / 4 + random.random_sample(3000)
X[random.random_sample(X.shape) < 0.05] = np.nan
WEIGHTS = 0.5 + random.random_sample(3000)


@pytest.mark.parametrize(
    ("model", "y", "digest"),
    [
        (SKBoostRegressor(tree_method="exact"), SIGNAL, "badbcf6d4d246ff7"),
        (
            SKBoostRegressor(objective="reg:quantileerror", quantile_alpha=0.8),
            SIGNAL,
            "aab83b3afb0c3712",
        ),
        (SKBoostRegressor(objective="reg:tweedie"), np.floor(SIGNAL), "0618312b4cef4bfd"),
        (SKBoostClassifier(subsample=0.8, colsample_bynode=0.7), SIGNAL > 1.5, "95662b4f62d2b645"),
        (SKBoostClassifier(), np.floor(SIGNAL), "90a28673f478bcef"),
        (SKBoostRanker(), np.floor(SIGNAL), "eb3a6306bfca0e21"),
    ],
    ids=["exact", "quantile", "tweedie", "logistic", "softmax", "ranking"],
)
def test_predictions_have_the_recorded_bits(model, y, digest):
    queries = {"qid": np.arange(3000) // 20} if isinstance(model, SKBoostRanker) else {}
    model.set_params(n_estimators=10, categorical_features=[4], target_statistics=False)
    model.fit(X, y, sample_weight=WEIGHTS, **queries)
    predictions = getattr(model, "predict_proba", model.predict)(X)
    assert hashlib.sha256(predictions.astype("<f8").tobytes()).hexdigest()[:16] == digest
