"""Tune a ranker, keeping the rows of each query in one fold."""

import numpy as np
import sklearn
from sklearn.model_selection import GridSearchCV, GroupKFold

from skboost import SKBoostRanker

rng = np.random.default_rng(0)
X = rng.normal(size=(3000, 5))
qid = rng.integers(150, size=len(X))
relevance = np.digitize(X[:, 0] * X[:, 1] + rng.normal(scale=0.3, size=len(X)), [0.2, 0.8, 1.5])

search = GridSearchCV(SKBoostRanker(n_estimators=30), {"max_depth": [1, 4]}, cv=GroupKFold(3))
with sklearn.config_context(enable_metadata_routing=True):
    search.fit(X, relevance, groups=qid, qid=qid)

print(f"NDCG {search.best_score_:.3f} with {search.best_params_}")
