"""A process that fits for ever keeps its size."""

import gc
import os
import sys
import threading

import numpy as np
import psutil
import pytest
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRegressor
from tests.fresh import in_new_process


def measure():
    # Python's cache of attributes keeps thousands of names alive, and which ones is chance.
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    gc.collect()
    process = psutil.Process()
    return np.array([sys.getallocatedblocks(), process.memory_info().rss, threading.active_count()])


def count_leaks(fit, n_fits):
    """Return the growth in Python's blocks, in resident bytes and in threads."""
    for index in range(100):  # Kernels, the pool's threads and free lists come to stay.
        fit(index)
    before = measure()
    for index in range(n_fits):
        fit(index)
    return measure() - before


def count_leaks_of_small_fits(X, y, grades):
    X, y, grades = X[:200], y[:200], grades[:200]
    X[:, 3] = np.round(X[:, 3])
    tables = [X, sparse.csr_array(X)]

    def fit(index):
        params = {"n_estimators": 2, "max_depth": 3, "random_state": index, "subsample": 0.9}
        params["tree_method"] = "exact" if index % 5 == 0 else "hist"
        table = tables[index % 3 == 0]
        if index % 4:
            SKBoostRegressor(**params).fit(table, y).predict(X[:5])
        else:
            model = SKBoostClassifier(categorical_features=[3], **params)
            model.fit(table, grades, eval_set=[(X, grades)]).shap_values(X[:5])

    return count_leaks(fit, 2000)


def test_two_thousand_fits_leak_neither_memory_nor_threads(X, y, grades):
    blocks, resident, threads = in_new_process(count_leaks_of_small_fits, X, y, grades)
    # One object kept by every other fit would pass the first bound, one histogram the second.
    assert blocks < 1000
    assert resident < 2**23
    assert threads <= 0


def count_leaks_of_failing_fits(X, y):
    X, y = np.tile(X, (20, 4)), np.tile(y, 20)

    def stop(progress):
        raise RuntimeError("stop")

    def fit(_):
        with pytest.raises(RuntimeError, match="stop"):
            SKBoostRegressor(n_estimators=2, n_jobs=2, callbacks=[stop]).fit(X, y)

    return count_leaks(fit, 200), threading.active_count()


def test_threaded_fits_that_fail_leak_neither_memory_nor_threads(X, y):
    (blocks, resident, _), n_threads = in_new_process(count_leaks_of_failing_fits, X, y)
    assert blocks < 200
    assert resident < 2**23
    # The pool keeps its threads, and starts another whenever none is idle yet.
    assert n_threads <= 1 + max(os.cpu_count(), 8)
