"""Choosing calendar parts, projections and pairs, by how quick models do on held-out rows.

A column of noise costs accuracy, and one that matters only together with others looks like noise by
itself. The models are the same whatever the fit's parameters and tree method, so `chosen_params_`
and every device get the same columns.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skboost.datasets.contract import Dataset
from skboost.datasets.hashing import spread_columns
from skboost.features.derived.calendar import count_turns, join_cycles, list_cycles
from skboost.features.derived.cross_fitting import Fitted
from skboost.features.derived.evidence import find_z_score
from skboost.features.derived.projection import fit_projection
from skboost.features.derived.sample import Sample, draw_sample
from skboost.features.residuals import find_residuals
from skboost.fitting.quick_models import QuickModels
from skboost.model.derived import Calendar, Pair, Projection
from skboost.model.derived.calendar import FARTHEST_TIME
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array

# The sample is an eighth of the table, within these bounds.
_FEWEST_ROWS, _MOST_ROWS = 8192, 32_768
_MOST_COLUMNS, _MOST_TO_COMBINE = 64, 512
_MOST_TO_PAIR, _MOST_PAIRS = 10, 6
_N_SPANS = 60
_NUMERIC = ("number", "numeric_text", "ordered", "timedelta")
# A gain on held-out rows, in standard deviations.
_CLEAR = 2.0


class _Trial(NamedTuple):
    """Some derivations, and the models that were given their columns."""

    fitted: list[Fitted]
    models: QuickModels


def derive_from_numbers(
    rows: Dataset, schema: Schema, sources: Sequence[int], combines: bool, n_threads: int
) -> list[Fitted]:
    """Return the calendar parts that help, and if `combines` the projection and the pairs.

    The rows need their folds and their initial margins. Only `sources` are derived from.
    """
    combines &= schema.n_features <= _MOST_TO_COMBINE
    times = [source for source in sources if source in schema.zones]
    if not (combines or times):
        return []
    columns = spread_columns(schema.n_features, _MOST_TO_COMBINE if combines else _MOST_COLUMNS)
    screen = _Screen(rows, schema, sorted({*columns, *times}), n_threads)
    cycles = (screen.choose_cycles(source, schema.zones[source]) for source in times)
    chosen = [Fitted(join_cycles(each)) for each in cycles if each]
    if not combines:
        return chosen
    numbers = [source for source in sources if schema.kinds[source] in _NUMERIC]
    plain, projection = screen.run(chosen), screen.project(numbers)
    projected = screen.improve(plain, projection)
    paired = screen.improve(projected, screen.choose_pairs(projected, numbers, times))
    if projected is plain and paired is not plain:
        # The errors that the pairs have removed may have hidden what the projection gains.
        paired = screen.improve(paired, projection)
    return paired.fitted


def refit_projection(rows: Dataset, schema: Schema, projection: Projection) -> list[Fitted]:
    """Fit a projection to its sources once more."""
    return _Screen(rows, schema, projection.sources, 1).project(projection.sources)


class _Screen:
    """A sample of some columns, on which to try derivations."""

    def __init__(
        self, rows: Dataset, schema: Schema, columns: Sequence[int], n_threads: int
    ) -> None:
        n_rows = min(max(rows.n_rows // 8, _FEWEST_ROWS), _MOST_ROWS)
        self._sample = draw_sample(rows, n_rows, columns, find_residuals(rows))
        self._place_of = {column: place for place, column in enumerate(columns)}
        self._schema, self._n_threads = schema.select(columns), n_threads

    def choose_cycles(self, source: int, zone: str) -> list[Calendar]:
        """Return the cycles that help to predict one long span of time from the others.

        Among rows that are held out at random, any part would help to find a row's neighbours.
        """
        times = self._read([source])[:, 0]
        is_known = np.abs(times) < FARTHEST_TIME
        sample, times = Sample(*(each[is_known] for each in self._sample)), times[is_known]
        if not (cycles := list(list_cycles(source, times, zone))):
            return []
        ranks = np.sort(times).searchsorted(times)
        blocks = [cycle.apply(times[:, np.newaxis]) for cycle in cycles]
        sample = sample._replace(places=ranks / len(ranks))
        models = QuickModels(sample, self._schema, blocks, self._n_threads)
        # Rows that are close in time err alike, so together they are one piece of evidence.
        spans = ranks * _N_SPANS // len(ranks)
        chosen = []
        for block, cycle in enumerate(cycles):
            # A trend makes the models miss the level of a span, which must not hide a cycle in it.
            n_levels = max(min(count_turns(cycle, times) // 3, len(ranks) // 20, _N_SPANS), 1)
            costs = models.shuffle(block, ranks * n_levels // len(ranks))
            if find_z_score(np.bincount(spans, costs)) > _CLEAR:
                chosen.append(cycle)
        return chosen

    def project(self, sources: Sequence[int]) -> list[Fitted]:
        """Return the projection of some columns, if enough of them vary."""
        fitted = fit_projection(self._sample._replace(X=self._read(sources)), sources)
        return [] if fitted is None else [fitted]

    def choose_pairs(self, trial: _Trial, numbers: list[int], times: list[int]) -> list[Fitted]:
        """Return the pairs of leading columns that models gain most from, and then rely on."""
        own_gains = trial.models.gains

        def lead(columns: list[int]) -> Iterator[tuple[int, int]]:
            ranked = sorted(columns, key=lambda column: -own_gains[self._place_of[column]])
            return itertools.combinations(ranked[:_MOST_TO_PAIR], 2)

        pairs = [Pair(sources=two, operation=each) for two in lead(numbers) for each in "-/"]
        pairs += [Pair(sources=two, operation="-") for two in lead(times)]
        if not pairs:
            return []
        gains = self.run(trial.fitted + list(map(Fitted, pairs))).models.gains[-len(pairs) :]
        added = [Fitted(pairs[index]) for index in np.argsort(-gains, kind="stable")[:_MOST_PAIRS]]
        models, levels = (
            self.run(added + trial.fitted).models,
            np.zeros(len(self._sample.X), np.intp),
        )
        costs = (models.shuffle(block, levels) for block in range(len(added)))
        return list(itertools.compress(added, (find_z_score(each) > _CLEAR for each in costs)))

    def run(self, fitted: list[Fitted]) -> _Trial:
        """Fit quick models with the columns of some derivations."""
        blocks = list(map(self._apply, fitted))
        return _Trial(fitted, QuickModels(self._sample, self._schema, blocks, self._n_threads))

    def improve(self, best: _Trial, added: list[Fitted]) -> _Trial:
        """Return the trial with further derivations, if that is clearly better."""
        if not added:
            return best
        trial = self.run(best.fitted + added)
        return trial if find_z_score(best.models.losses - trial.models.losses) > _CLEAR else best

    def _read(self, columns: Sequence[int]) -> Array:
        return self._sample.X.take([self._place_of[column] for column in columns], axis=1)

    def _apply(self, fitted: Fitted) -> Array:
        return fitted.apply(self._read(fitted.overall.sources), self._sample.statistic_folds)
