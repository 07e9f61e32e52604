"""Derived columns reach the device as plain numbers."""

from plugins.gpu.tests.fits import (
    assert_same_bits,
    assert_same_model,
    compare,
    make_estimator,
    on_gpu,
)
from tests.derived.tables import make_measurements, make_orders


def test_dates_text_and_tags_give_the_model_of_hist():
    X, y = make_orders(400)
    model = compare(make_estimator(), X, y, eval_set=[make_orders(100, seed=1)])
    assert {"placed: weekday", "review: words"} <= set(model.derived_columns_)


def test_columns_on_the_device_are_combined(to_device):
    X, y = make_measurements(500)
    X, estimator = X.to_numpy(), make_estimator(derived_columns="all")
    gpu = on_gpu(estimator).fit(to_device(X), to_device(y))
    assert "projection" in gpu.derived_columns_
    assert_same_model(gpu, estimator.fit(X, y))
    assert_same_bits(gpu.predict(to_device(X)).get(), estimator.predict(X))
