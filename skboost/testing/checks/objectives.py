"""What an objective must do. Each check takes a `Sample`, and goes through the fit's own `Loss`."""

import pickle
import tempfile
from pathlib import Path
from unittest import SkipTest

import numpy as np

from skboost.backend import Array
from skboost.estimators.loading import load_model
from skboost.losses import make_loss
from skboost.metrics import make_metric
from skboost.runtime.packages.published import is_customised
from skboost.testing.failure import ConformanceError
from skboost.testing.samples import Sample

_STEP = 1e-5
# Past 37, 1 + exp(-margin) is 1; past 710, exp(margin) is infinite.
_EXTREME, _EXTREME_LOG_ODDS = 40.0, 800.0


def check_declarations(sample: Sample) -> None:
    """The default metric suits the link, and the loss and gradients have the right shapes."""
    make_metric(sample.loss.default_metric, sample.loss)
    _pairs(sample, sample.margins)


def check_gradients(sample: Sample) -> None:
    """The gradients are the slopes of the loss, by finite differences."""
    # Away from the best margins, and in any loss's domain.
    margins = np.abs(sample.margins[::-1]) + np.linspace(-0.51, 0.53, len(sample.y))[:, None]
    gradients, slopes = _pairs(sample, margins)[0], _slopes(sample, margins)
    rule = "The gradient must be the slope of the loss."
    is_wrong = ~(np.abs(gradients - slopes) <= 1e-4 * (np.abs(slopes) + np.abs(slopes).mean()))
    if not sample.objective.exact_gradients:
        rule = "The gradient must have the sign of the loss's slope."
        is_wrong = (gradients * slopes <= 0) & (np.abs(slopes) > 1e-4 * np.abs(slopes).mean())
    # A row or two may lie on a kink.
    if is_wrong.any(axis=1).sum() > len(sample.y) // 200:
        row, output = np.argwhere(is_wrong)[0]
        raise ConformanceError(
            rule,
            f"At y={sample.y[row]} and margins {margins[row]}, output {output} has the gradient "
            f"{gradients[row, output]:.6g} but the slope {slopes[row, output]:.6g}.",
            str(sample),
        )


def check_hessians(sample: Sample) -> None:
    """The hessians are positive, and large enough that Newton's step does not overshoot."""
    gradients, hessians = _pairs(sample, sample.margins)
    if (hessians.sum(axis=0) <= 0).any() or ((hessians <= 0) & (gradients != 0)).mean() > 0.5:
        finding = "They are zero or negative for most rows of an output."
        raise ConformanceError("Hessians must be positive.", finding, str(sample))
    if sample.loss.refits_leaves or sample.queries is not None:
        return
    for output in range(sample.loss.n_outputs):
        for shift in (-0.3, 0.3):
            margins = sample.margins.copy()
            margins[:, output] += shift
            gradient, hessian = (each[:, output].sum() for each in _pairs(sample, margins))
            before = _losses(sample, margins).mean()
            margins[:, output] -= gradient / hessian
            if not (after := _losses(sample, margins).mean()) <= before:
                raise ConformanceError(
                    "The hessian must be large enough that a full step lowers the loss.",
                    f"A step of {-gradient / hessian:.3g} in output {output} takes the mean loss "
                    f"from {before:.6g} to {after:.6g}.",
                    f"{sample}, and margins that are {shift} off",
                )


def check_extreme_margins(sample: Sample) -> None:
    """A model that is sure, and wrong, still gets numbers."""
    rule = "The loss and its derivatives must be finite at extreme margins."
    size = _EXTREME_LOG_ODDS if sample.loss.link.name in ("logit", "softmax") else _EXTREME
    margins = size * np.random.default_rng(0).choice([-1.0, 1.0], sample.margins.shape)
    try:
        with np.errstate(all="ignore"):
            is_finite = np.isfinite(_pairs(sample, margins)).all()
            is_finite &= sample.loss.couples_rows or np.isfinite(_losses(sample, margins)).all()
    except ValueError as error:
        raise ConformanceError(rule, str(error), f"{sample}, and margins of ±{size:g}") from error
    if not is_finite:
        raise ConformanceError(rule, "Some are not.", f"{sample}, and margins of ±{size:g}")


def check_independent_rows(sample: Sample) -> None:
    """A row's gradients do not depend on its block, which threads and clusters choose."""
    if not sample.loss.row_wise:
        raise SkipTest("The rows depend on each other.")
    loss, rows, margins = sample.loss, sample.targets().rows, sample.margins.T.copy()
    summary, whole = loss.summarize(rows, margins, 1), loss.find_pairs(rows, margins)
    pairs, n_rows = np.empty((len(margins), 2 * len(sample.y))), len(sample.y)
    for start, stop in [(0, 1), (1, n_rows // 3), (n_rows // 3, n_rows)]:
        loss.write_gradients(rows.y, margins, summary, pairs, start, stop)
    if not np.array_equal(pairs.reshape(whole.shape), whole):
        raise ConformanceError(
            "A row's gradients must depend on that row alone, and be the same at each call.",
            "They change when the rows come in three blocks.",
            str(sample),
        )


def check_intercept(sample: Sample) -> None:
    """No other constant has a clearly lower loss than the one that a fit starts from."""
    if not (sample.loss.has_intercept and sample.objective.exact_gradients):
        raise SkipTest("There is no best constant to compare with.")
    intercept = sample.fit(n_estimators=0).model_.intercept
    start = _losses(sample, np.tile(intercept, (len(sample.y), 1)))
    for step in (*(0.5 * np.eye(len(intercept))), *(-0.5 * np.eye(len(intercept)))):
        other = _losses(sample, np.tile(intercept + step, (len(sample.y), 1)))
        if other.mean() < start.mean() - 0.01 * start.std():
            raise ConformanceError(
                "The intercept must be near the best constant.",
                f"The mean loss is {start.mean():.6g} at {intercept}, but {other.mean():.6g} at "
                f"{intercept + step}.",
                str(sample),
            )


def check_learning(sample: Sample) -> None:
    """Boosting improves the objective's own score."""
    metric, targets = make_metric(sample.loss.tuning_metric, sample.loss), sample.targets()
    before, after = (
        targets.score(
            metric, model.predict(sample.X, output_margin=True).reshape(len(sample.y), -1)
        )
        for model in (sample.fit(n_estimators=0), sample.fit())
    )
    if not (after > before if metric.greater_is_better else after < before):
        finding = f"Ten rounds take {metric.name} from {before:.6g} to {after:.6g}."
        raise ConformanceError("Boosting must lower the loss.", finding, str(sample))


def check_sample_weights(sample: Sample) -> None:
    """Integer weights equal repeated rows, in any order, and a weight of 0 an absent row."""
    if sample.queries is not None:
        raise SkipTest("Repeated rows would pair up with each other.")
    counts = np.arange(len(sample.y)) % 4
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    if sample.fit(counts).model_ != sample.take(rows).fit().model_:
        raise ConformanceError(
            "Integer weights must give the model of repeated rows, in any order.",
            "The trees or the intercepts differ. Leave the weights, and all sums, to skboost.",
            str(sample),
        )


def check_cloning(sample: Sample) -> None:
    """The objective keeps no state, and survives clone and pickle."""
    rule = "An objective must store each option unchanged in __init__, and keep no other state."
    loss, objective = sample.loss, sample.loss.objective
    unused = make_loss(sample.objective, n_classes=loss.n_classes, n_targets=loss.n_targets)
    before = pickle.dumps(vars(unused.objective))
    _pairs(sample, sample.margins)
    if pickle.dumps(vars(objective)) != before:
        raise ConformanceError(rule, f"After use it holds {list(vars(objective))}.", str(sample))
    model = sample.fit()
    if pickle.loads(pickle.dumps(model)).model_ != model.model_:
        raise ConformanceError(rule, "A pickled model comes back with other trees.", str(sample))


def check_model_file(sample: Sample) -> None:
    """A model file holds the options, and predicts the same."""
    model = sample.fit()
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(Path(folder, "model.json"))
        loaded = load_model(Path(folder, "model.json"))
    if not np.array_equal(loaded.predict(sample.X), model.predict(sample.X)):
        raise ConformanceError("A saved model must predict the same.", "It differs.", str(sample))


def _pairs(sample: Sample, margins: Array) -> Array:
    """Return the gradients and the hessians, each shaped like the margins."""
    return sample.loss.find_pairs(sample.targets().rows, margins.T.copy()).T


def _losses(sample: Sample, margins: Array) -> Array:
    if sample.loss.couples_rows:
        raise SkipTest("The loss is not a sum over rows.")
    return sample.loss.row_losses(sample.targets().rows.y, margins.T.copy())


def _slopes(sample: Sample, margins: Array) -> Array:
    slopes = np.empty(margins.shape)
    for output, step in enumerate(_STEP * np.eye(margins.shape[1])):
        if sample.queries is not None and is_customised(sample.objective, "loss"):
            slopes[:, output] = [
                _query_slope(sample, margins, row, step) for row in range(len(margins))
            ]
        else:
            slopes[:, output] = _losses(sample, margins + step) - _losses(sample, margins - step)
    return slopes / (2 * _STEP)


def _query_slope(sample: Sample, margins: Array, row: int, step: Array) -> float:
    """Return how a query's whole loss changes as one of its rows moves."""
    assert sample.queries is not None
    rows = np.flatnonzero(sample.queries == sample.queries[row])
    y, move = np.atleast_2d(sample.y[rows].T).astype(np.float64), np.outer(step, rows == row)
    above, below = (sample.loss.row_losses(y, margins[rows].T + each) for each in (move, -move))
    return float(above.sum() - below.sum())
