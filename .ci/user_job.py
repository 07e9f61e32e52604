"""What a new user does, with nothing installed but skboost, its plugins and their dependencies."""

import sys
import tempfile
from pathlib import Path

import dask.array
import numpy as np
import skboost_gpu.source
from distributed import Client, LocalCluster
from skboost_dask import DaskSKBoostClassifier
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import skboost
from skboost.__main__ import main
from skboost.backend import describe_tree_methods

assert Path(skboost.__file__).is_relative_to(sys.prefix), skboost.__file__
methods = {method.name: method for method in describe_tree_methods()}
assert methods.keys() == {"exact", "gpu_hist", "hist", "oblivious"}, methods
# Without a GPU, the plugin must still load, hold its CUDA source and say what it lacks.
assert "CuPy" in methods["gpu_hist"].why_unavailable
assert "__global__" in skboost_gpu.source.SOURCE

X_train, X_test, y_train, y_test = train_test_split(
    *load_breast_cancer(return_X_y=True), random_state=0
)
booster = skboost.SKBoostClassifier(n_estimators=50)
search = GridSearchCV(
    Pipeline([("scale", StandardScaler()), ("boost", booster)]),
    {"boost__tree_method": ["hist", "exact", "oblivious"], "boost__max_depth": [2, 4]},
    cv=3,
    error_score="raise",
).fit(X_train, y_train)
assert search.cv_results_["mean_test_score"].min() > 0.9

scaler, model = search.best_estimator_.named_steps.values()
with tempfile.TemporaryDirectory() as folder:
    model.save_model(Path(folder, "model.json"))
    loaded = skboost.load_model(Path(folder, "model.json"))
    assert main(["new-plugin", "mine", "--folder", str(Path(folder, "plugin"))]) == 0
assert np.array_equal(loaded.predict_proba(scaler.transform(X_test)), search.predict_proba(X_test))

local = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
with LocalCluster(n_workers=2, processes=False, **local) as cluster, Client(cluster):
    rows = dask.array.from_array(X_train, (200, -1)), dask.array.from_array(y_train, 200)
    spread = DaskSKBoostClassifier(n_estimators=3).fit(*rows)
assert spread.model_ == booster.set_params(n_estimators=3).fit(X_train, y_train).model_

print(f"Held-out accuracy: {search.score(X_test, y_test):.3f}, with {search.best_params_}")
