"""The metrics by which a fit makes its choices."""

from dataclasses import dataclass

from skboost.fitting.start import Start
from skboost.metrics import MeanMetric, Metric, make_metric, make_metrics
from skboost.parameters.declaration import Parameters
from skboost.runtime.numerics.rows import MAX_RELEVANCE


@dataclass(frozen=True, kw_only=True, eq=False)
class Metrics:
    """What each score of a fit is for.

    Attributes
    ----------
    logged : list of Metric
        The user's `eval_metric`, or the objective's own.
    shown : Metric
        What a verbose fit shows of the training rows, if it has no others.
    pilots : Metric or None
        What pilots go by. A function objective has none without an `eval_metric`. If the fit stops
        early anyway, its pilots go by `stopping`.
    stopping : Metric
        What early stopping goes by.
    stops_by_loss : bool
        Whether that is the loss, which cannot jump from round to round.
    """

    logged: list[Metric]
    shown: Metric
    pilots: Metric | None
    stopping: Metric
    stops_by_loss: bool


def choose_metrics(estimator: Parameters, start: Start) -> Metrics:
    """Let the objective's loss decide, unless the user asks to stop by a metric."""
    loss, is_given = start.rows.loss, estimator.eval_metric is not None
    shown = make_metric(_name_default_metric(start), loss)
    logged = make_metrics(estimator.eval_metric, loss) if is_given else [shown]
    pilots: Metric | None = logged[-1]
    has_loss = not (loss.needs_groups or loss.is_function)
    if has_loss:
        is_shown = loss.tuning_metric == loss.default_metric
        own = shown if is_shown else make_metric(loss.tuning_metric, loss)
        pilots = own.for_tuning(start.class_weights) if isinstance(own, MeanMetric) else own
    elif not (is_given or loss.needs_groups):
        pilots = None
    stopping = logged[-1] if estimator.early_stopping_rounds or pilots is None else pilots
    return Metrics(
        logged=logged,
        shown=shown,
        pilots=pilots,
        stopping=stopping,
        stops_by_loss=has_loss and pilots is not None and stopping.name == pilots.name,
    )


def _name_default_metric(start: Start) -> str:
    """Return the objective's own metric, unless a ranker's relevance is beyond NDCG's range."""
    loss = start.rows.loss
    if loss.needs_groups and loss.options.get("ndcg_exp_gain", True):
        for rows in (start.rows, *start.validation):
            low, high = rows.find_target_range()
            if low.min() < 0 or high.max() > MAX_RELEVANCE:
                return "auc"
    return loss.default_metric
