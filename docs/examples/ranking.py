"""Tune a ranker, keeping the rows of each query in one fold."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold

from skboost import SKBoostRanker

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(3000, 5)), columns=list("abcde"))
X["qid"] = rng.integers(150, size=len(X))
relevance = np.digitize(X["a"] * X["b"] + rng.normal(scale=0.3, size=len(X)), [0.2, 0.8, 1.5])

search = GridSearchCV(SKBoostRanker(n_estimators=30), {"max_depth": [1, 4]}, cv=GroupKFold(3))
search.fit(X, relevance, groups=X["qid"])

print(f"NDCG {search.best_score_:.3f} with {search.best_params_}")
