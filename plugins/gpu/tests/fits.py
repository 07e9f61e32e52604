"""Tables, and fitting them on the CPU and on the device side by side."""

import re

import numpy as np
from scipy import sparse
from skboost_gpu import GPUHist
from sklearn.base import clone

from plugins.gpu.tests.emulator import EmulatedArray
from skboost import SKBoostClassifier, SKBoostRegressor


def make_table(n_rows=1500, n_features=6, *, missing=0.1, levels=(), seed=0):
    """Return X, whose first columns hold categories of so many `levels`, and a noisy target."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    y = np.sin(2 * X[:, -1]) + X[:, -2 % n_features] * X[:, -3 % n_features]
    y += X @ rng.normal(scale=0.3, size=n_features) + rng.normal(scale=0.3, size=n_rows)
    for column, n_levels in enumerate(levels):
        codes = rng.integers(n_levels, size=n_rows)
        X[:, column] = codes
        y += rng.normal(size=n_levels)[codes]
    # Every other column is complete, and in the rest a gap says something about the target.
    X[:, ::2][rng.random(X[:, ::2].shape) < missing * (1 + np.tanh(y))[:, None]] = np.nan
    return X, y


def to_classes(y, n_classes):
    return np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))


def make_estimator(kind=SKBoostRegressor, **parameters):
    defaults = {"n_estimators": 3, "max_depth": 4, "learning_rate": 0.3, "random_state": 0}
    # Columns of many categories are to reach the kernels as they are.
    return kind(**defaults | {"target_statistics": False} | parameters)


def on_gpu(estimator, **options):
    return clone(estimator).set_params(tree_method=GPUHist(**options))


def assert_same_bits(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(actual, expected)
    assert actual.tobytes() == expected.tobytes()


def assert_same_model(gpu, cpu):
    assert gpu.model_.n_trees == cpu.model_.n_trees
    for actual, expected in zip(gpu.model_.trees, cpu.model_.trees, strict=True):
        assert_same_bits(actual.nodes, expected.nodes)
        assert_same_bits(actual.category_bits, expected.category_bits)
    assert gpu.model_ == cpu.model_
    assert gpu.evals_result_ == cpu.evals_result_


def compare(estimator, X, y, *, min_nodes=7, **arguments):
    """Fit with `hist` and `gpu_hist`, assert that the models are the same, and return one."""
    cpu = clone(estimator).set_params(tree_method="hist").fit(X, y, **arguments)
    assert max(len(tree.nodes) for tree in cpu.model_.trees) >= min_nodes
    assert_same_model(on_gpu(estimator).fit(X, y, **arguments), cpu)
    return cpu


def read_shortage(error):
    """Return the bytes that a MemoryError says were needed, and those that were free."""
    found = re.search(r"needs ([\d,]+) bytes .* has ([\d,]+) bytes free.*'hist'", str(error))
    return [int(number.replace(",", "")) for number in found.groups()]


def run_every_kernel(to_device=EmulatedArray):
    X, y = make_table(1300, levels=(3, 70))
    labels, sampling = (
        to_classes(y, 3),
        {"subsample": 0.9, "colsample_bynode": 0.8, "min_child_samples": 3},
    )
    estimator = make_estimator(SKBoostClassifier, n_estimators=1, categorical_features=[0, 1])
    validation = {"X_val": X[:300] + 1, "y_val": labels[:300]}
    cpu = estimator.set_params(**sampling).fit(X, labels, **validation)
    on_device = to_device(X)
    gpu = on_gpu(cpu).fit(on_device, labels, **validation)
    assert_same_model(gpu, cpu)
    assert_same_bits(gpu.predict_proba(on_device).get(), cpu.predict_proba(X))
    estimator = make_estimator(n_estimators=1, objective="reg:absoluteerror", max_bin=400)
    estimator.set_params(max_leaves=9, interaction_constraints=[[0, 1, 2], [2, 3, 4]])
    estimator.set_params(min_child_samples=9, feature_weights={0: 3}, colsample_bylevel=0.8)
    compare(estimator, sparse.csr_array(X[:, 1:]), y)
