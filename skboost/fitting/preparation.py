"""The first half of a fit: from rows that have been read to rows that are ready to boost."""

import contextlib
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from skboost.boosting.capabilities import require_capabilities
from skboost.datasets.contract import FitData
from skboost.datasets.part import Fold
from skboost.features.encoding import Features
from skboost.fitting.columns import encode_columns
from skboost.fitting.conflicts import refuse_conflicts
from skboost.fitting.deriving import derive_columns
from skboost.fitting.held_out import HeldOut, choose_held_out, choose_stopping_rows
from skboost.fitting.members import Binned
from skboost.fitting.runs import Runner
from skboost.fitting.scoring import choose_metrics
from skboost.fitting.settings import choose_seed, make_plan, measure_weights
from skboost.fitting.setup import Setup
from skboost.fitting.start import make_start
from skboost.fitting.totals import will_match_total
from skboost.fitting.warm_start import require_same_task
from skboost.tuning.effort import adapt_effort
from skboost.tuning.folds import Folds
from skboost.tuning.plan import Plan
from skboost.tuning.rules import regularise


@dataclass(frozen=True, kw_only=True, eq=False)
class Prepared:
    """What all the runs of a fit share. None of them changes it.

    Attributes
    ----------
    setup : Setup
    data : FitData
    plan : Plan
        With what only pilots can choose still "auto".
    held_out : HeldOut
    runner : Runner
        Boosts on the binned rows, by any plan, and with any fold held out.
    """

    setup: Setup
    data: FitData
    plan: Plan
    held_out: HeldOut
    runner: Runner

    @property
    def matches_total(self) -> bool:
        """Whether the intercept is moved after the last round."""
        return will_match_total(self.setup.settings, self.plan, self.runner.start)


@contextlib.contextmanager
def prepare(setup: Setup, data: FitData) -> Iterator[Prepared]:
    """Find the starting model and the folds, derive and encode columns, and keep them binned."""
    settings, method = setup.settings, setup.method
    if setup.earlier is not None:
        require_same_task(settings, setup.earlier, data.loss)
    start = make_start(settings, setup.task, data, setup.earlier)
    metrics, seed = (
        choose_metrics(settings, start),
        choose_seed(settings.random_state, setup.earlier),
    )
    folds = Folds(start.rows, data.schema, seed, setup.splitter)
    underived, start = start.validation, derive_columns(start, folds, settings)
    plan = make_plan(settings, start, seed)

    stopping = choose_stopping_rows(start, underived, plan, folds, settings.validation_fraction)
    if plan.chooses_rounds:
        n_rows, is_brief = folds.n_observations, setup.is_brief or method.is_slow
        effort = adapt_effort(plan.effort, n_rows, data.loss.n_outputs, is_brief=is_brief)
        plan, weight = plan.replace(effort=effort), measure_weights(start, n_rows)
        plan = regularise(plan, data.loss, method.capabilities, n_rows, weight)
    refuse_conflicts(plan, start)
    # The first member's needs are checked with those of the rows.
    for _, member in plan.members()[1:]:
        require_capabilities(method, None, member.params)

    holds_out = isinstance(stopping, Fold) or (
        plan.chooses_rounds and (stopping is None or setup.splitter is not None)
    )
    features = encode_columns(start, plan, folds, method.capabilities, holds_out=holds_out)
    plan = dataclasses.replace(plan, encoded_columns=features.encoded_columns)
    can_score = metrics.pilots is not None or stopping is not None
    runs_pilots = can_score and (plan.chooses_rounds or bool(features.candidates))
    held_out = choose_held_out(plan, folds, stopping, settings.validation_fraction, runs_pilots)
    if held_out.has_folds:
        features = dataclasses.replace(features, rows=folds.assign(features.rows))

    has_own_metric = data.loss.needs_groups and not isinstance(settings.eval_metric, str | None)
    with _bin(setup, features, plan) as binned:
        runner = Runner(
            start=start,
            features=features,
            metrics=metrics,
            verbosity=settings.verbosity,
            binned=binned,
            calls_user=data.loss.is_function or has_own_metric,
        )
        yield Prepared(setup=setup, data=data, plan=plan, held_out=held_out, runner=runner)


@contextlib.contextmanager
def _bin(setup: Setup, features: Features, plan: Plan) -> Iterator[Binned]:
    translation = features.translate(plan.encoded_columns)
    params = plan.params if translation is None else translation.adapt(plan.params)
    arguments = setup.method, params, features.table.n_categories
    rows, cache = features.rows, setup.bins
    with rows.prepare(*arguments) if cache is None else cache.prepare(rows, *arguments) as binned:
        yield Binned(binned, plan.params, params)
