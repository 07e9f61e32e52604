"""Hash the predictions of a wide range of models, to show that a change keeps their bits.

python benchmarks/digests.py > before.txt
python benchmarks/digests.py --against before.txt
"""

import argparse
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival

N_ROWS = 1200
SETTINGS: dict[str, dict[str, Any]] = {
    "plain": {},
    "exact": {"tree_method": "exact"},
    "lossguide": {"grow_policy": "lossguide", "max_leaves": 9, "max_depth": 0},
    "sampled": {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.7},
    "by gradient": {"subsample": 0.4, "sampling_method": "gradient_based"},
    "penalised": {"reg_alpha": 0.5, "gamma": 0.1, "max_delta_step": 0.4, "min_child_samples": 9},
    "random cuts": {"extra_trees": True},
    "forest": {"num_parallel_tree": 3, "subsample": 0.8},
    "dart": {"booster": "dart", "rate_drop": 0.3},
    "linear": {"linear_tree": True},
    "vectors": {"multi_strategy": "multi_output_tree"},
    "statistics": {"target_statistics": True},
    "stopped": {"n_estimators": 60, "early_stopping_rounds": 3},
    "blend": {"blend": [{"weight": 0.4, "max_depth": 2}]},
    "default": {"n_estimators": "auto"},
    "high effort": {"n_estimators": "auto", "effort": "high"},
}
REGRESSION_OBJECTIVES = [
    "reg:squaredlogerror",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
]


def fit_models() -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the predictions of each model."""
    random = np.random.RandomState(0)
    X = random.random_sample((N_ROWS, 6))
    X[:, 5] = np.floor(30 * X[:, 5])
    y = 0.1 + X[:, 0] * X[:, 1] + X[:, 2] + X[:, 5] % 3 / 4 + random.random_sample(N_ROWS)
    X[random.random_sample(X.shape) < 0.05] = np.nan
    weights = 0.5 + random.random_sample(N_ROWS)
    common: dict[str, Any] = {"n_estimators": 12, "categorical_features": [5], "verbosity": 0}

    def predict(kind: type, target: Any, settings: dict[str, Any], **given: Any) -> np.ndarray:
        return kind(**common | settings).fit(X, target, **given).predict(X, output_margin=True)

    tasks = {
        "regression": (SKBoostRegressor, y),
        "two targets": (SKBoostRegressor, np.c_[y, 3 - y]),
        "binary": (SKBoostClassifier, y > 1.5),
        "classes": (SKBoostClassifier, np.floor(y)),
    }
    for task, (kind, target) in tasks.items():
        for name, settings in SETTINGS.items():
            yield f"{task}, {name}", predict(kind, target, settings)
        yield f"{task}, weights", predict(kind, target, {}, sample_weight=weights)
        rows = sparse.csr_array(np.where(X[:, :5] > 0.6, X[:, :5], 0))
        model = kind(n_estimators=6, warm_start=True).fit(rows, target)
        model.set_params(n_estimators=12).fit(rows, target)
        yield f"{task}, sparse and continued", model.predict(rows, output_margin=True)
    for rounds in (12, "auto"):
        settings = {"n_estimators": rounds}
        for objective in REGRESSION_OBJECTIVES:
            own = settings | {"objective": objective}
            yield f"{objective}, {rounds}", predict(SKBoostRegressor, y, own)
        own = settings | {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}
        yield f"quantiles, {rounds}", predict(SKBoostRegressor, y, own)
        own = settings | {"objective": lambda y, margins: (margins - y, np.ones_like(y))}
        yield f"function, {rounds}", predict(SKBoostRegressor, y, own)
        for objective in ("rank:ndcg", "rank:pairwise"):
            own, queries = settings | {"objective": objective}, np.arange(N_ROWS) // 20
            yield f"{objective}, {rounds}", predict(SKBoostRanker, np.floor(y), own, qid=queries)
        times = np.rec.fromarrays([weights > 0.7, y], names=["event", "time"])
        for objective in ("survival:cox", "survival:aft"):
            own = settings | {"objective": objective}
            yield f"{objective}, {rounds}", predict(SKBoostSurvival, times, own)
    yield "monotone", predict(SKBoostRegressor, y, {"monotone_constraints": {2: 1}})
    yield "intervals", SKBoostRegressor(**common, coverage=0.8).fit(X, y).predict_interval(X)


def main() -> None:
    """Print each digest, or only those that differ from an earlier run's."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="the output of an earlier run")
    against = parser.parse_args().against
    known = against.read_text("utf-8").splitlines() if against else []
    lines = [
        f"{hashlib.sha256(predictions.astype('<f8').tobytes()).hexdigest()[:16]} {name}"
        for name, predictions in fit_models()
    ]
    new = [line for line in lines if line not in known]
    print("\n".join(new) or f"All {len(lines)} models have the same bits.")
    sys.exit(bool(against and new))


if __name__ == "__main__":
    main()
