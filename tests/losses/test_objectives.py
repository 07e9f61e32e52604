import numpy as np
import pytest

from skboost.backend.margins import Targets
from skboost.losses import make_loss


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        ("reg:linear", {}, "Unknown objective 'reg:linear'.*reg:squarederror"),
        ("multi:softprob", {}, "use SKBoostClassifier"),
        ("reg:gamma", {"n_classes": 2}, "not for classification"),
        ("binary:logistic", {"n_classes": 3}, "y has 3: use 'multi:softprob'"),
        ("rank:ndcg", {"n_targets": 2}, "one column of y"),
        ("reg:quantileerror", {"n_targets": 2, "quantile_alpha": [0.1, 0.9]}, "not both"),
        ("reg:pseudohubererror", {"huber_slope": 0}, "huber_slope"),
        ("reg:tweedie", {"tweedie_variance_power": 2}, "tweedie_variance_power"),
        *[
            ("reg:quantileerror", {"quantile_alpha": levels}, "quantile_alpha")
            for levels in (0, 1, np.nan, "median", [], [0.9, 0.1], [[0.5]])
        ],
    ],
)
def test_an_objective_that_does_not_suit_the_task_is_refused(objective, options, message):
    with pytest.raises(ValueError, match=message):
        make_loss(objective, **options)


@pytest.mark.parametrize(
    ("objective", "target", "message"),
    [
        ("reg:squarederror", np.nan, "NaN or infinity"),
        ("reg:squarederror", -np.inf, "NaN or infinity"),
        ("reg:squaredlogerror", -1, "greater than -1, but y holds -1"),
        ("reg:logistic", 1.5, "between 0 and 1, but y holds 1.5"),
        ("count:poisson", -2, "non-negative, but y holds -2"),
        ("reg:tweedie", -2, "non-negative"),
        ("reg:gamma", 0, "positive, but y holds 0"),
        ("rank:ndcg", 32, "from 0 to 31"),
        ("rank:map", 2, "0 or 1"),
    ],
)
def test_a_target_outside_the_domain_is_named(objective, target, message):
    with pytest.raises(ValueError, match=message):
        Targets(loss=make_loss(objective), y=np.array([1, target]), groups=np.zeros(2))


@pytest.mark.parametrize(
    ("objective", "fields", "message"),
    [
        ("rank:pairwise", {}, "pass qid"),
        ("reg:gamma", {"class_weights": np.ones(2)}, "scale_pos_weight and class_weight"),
        ("reg:gamma", {"weights": np.ones(2)}, "weights must have shape"),
        ("reg:gamma", {"initial_margins": np.ones(3)}, "initial_margins must have shape"),
    ],
)
def test_targets_refuse_fields_that_do_not_fit(objective, fields, message):
    with pytest.raises(ValueError, match=message):
        Targets(loss=make_loss(objective), y=np.ones(3), **fields)


def test_base_score_is_a_prediction():
    assert make_loss("count:poisson").margin_of(2) == pytest.approx(np.log(2))
    assert make_loss("binary:logistic", n_classes=2).margin_of(0.2) == pytest.approx(np.log(0.25))
    with pytest.raises(ValueError, match="strictly between"):
        make_loss("reg:logistic").margin_of(1)
    with pytest.raises(ValueError, match="each of the 2 outputs"):
        make_loss("reg:squarederror", n_targets=2).margin_of([1, 2, 3])
