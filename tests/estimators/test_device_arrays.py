import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.backend import TreeMethodError
from tests.estimators.doubles import Remote, RemoteArrays, RemoteHist


@pytest.mark.parametrize("n_classes", [2, 3])
def test_device_arrays_give_the_host_model_and_the_table_stays_there(X, grades, n_classes):
    X[:, 2], X[::7, 1] = 10 * grades + np.round(X[:, 2]), -999
    labels, weights = 5 * (grades % n_classes), np.arange(600) % 3
    params = {"missing": -999, "categorical_features": [2], "early_stopping_rounds": 2}
    arrays = RemoteArrays()
    host = SKBoostClassifier(warm_start=True, **params)
    device = SKBoostClassifier(warm_start=True, tree_method=RemoteHist(arrays), **params)
    for n_rounds in (2, 5):
        host.set_params(n_estimators=n_rounds).fit(X, labels, weights)
        device.set_params(n_estimators=n_rounds).fit(Remote(X), Remote(labels), Remote(weights))
    assert device.model_ == host.model_
    assert device.evals_result_ == host.evals_result_
    for method in ("predict", "predict_proba", "decision_function"):
        result = getattr(device, method)(Remote(X), iteration_range=(1, 3))
        assert_array_equal(result.hidden, getattr(host, method)(X, iteration_range=(1, 3)))
    assert device.score(Remote(X), Remote(labels)) == host.score(X, labels)
    assert all(shape[1:] != (4,) for shape in arrays.shapes_to_host)


def test_a_link_and_a_base_margin_apply_on_the_device(X, y, grades):
    model = SKBoostRegressor(
        n_estimators=2, objective="count:poisson", tree_method=RemoteHist(RemoteArrays())
    ).fit(Remote(X), grades)
    result = model.predict(Remote(X), base_margin=Remote(y))
    assert_array_equal(result.hidden, model.predict(X, base_margin=y))


def test_a_method_without_the_hooks_refuses_device_arrays(X, y):
    with pytest.raises(TreeMethodError, match="device='cuda'"):
        SKBoostRegressor().fit(Remote(X), y)
