"""Small models of a sample's residuals, one without each fold, to show which columns help."""

from collections.abc import Sequence

import numpy as np

from skboost.backend import TreeParams, load_tree_method
from skboost.boosting import Schedule
from skboost.boosting.loop import boost
from skboost.boosting.member import Member
from skboost.boosting.monitor import Monitor
from skboost.datasets.hashing import hash_values
from skboost.datasets.host import HostDataset
from skboost.datasets.part import Fold, Part
from skboost.features.derived.sample import Sample
from skboost.features.residuals import N_FOLDS
from skboost.inputs import Table
from skboost.losses import make_loss
from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array, read_only
from skboost.runtime.numerics.grid import exact_sum

_SCHEDULE = Schedule(n_rounds=40, learning_rate=0.25, multi_strategy="multi_output_tree")
MOST_OUTPUTS = 16
# Partitions of more categories would be learned by heart.
_MOST_CATEGORIES = 64
# One in so many residuals is clipped at each end, or a few outliers would drown all evidence.
_ROWS_PER_OUTLIER = 500


class QuickModels:
    """Fits the models, with `hist` on the CPU.

    Parameters
    ----------
    sample : Sample
    schema : Schema
        Of the sample's columns.
    blocks : sequence of ndarray
        Matrices of further columns.
    n_threads : int

    Attributes
    ----------
    forests : dict
        For each fifth of the `Sample.places` that can be held out, the model of the others.
    errors : ndarray of shape (n_rows, n_outputs)
        What the model without a row's fold leaves of its residuals.
    losses : ndarray of shape (n_rows,)
        Their weighted squares.
    share_left : float
        The sum of those, over what it is with no model.
    gains : ndarray
        The total gain of each column.
    """

    def __init__(
        self, sample: Sample, schema: Schema, blocks: Sequence[Array], n_threads: int
    ) -> None:
        self._sample, self._blocks, self._n_threads = sample, blocks, n_threads
        self._folds = np.floor(sample.places * N_FOLDS)
        is_text = np.isin(np.arange(schema.n_features), list(schema.text_columns))
        is_blank = is_text | (schema.n_categories > _MOST_CATEGORIES)
        self._X = np.where(is_blank, 0, sample.X)
        y, n_outliers = sample.residuals[:, :MOST_OUTPUTS], len(self._X) // _ROWS_PER_OUTLIER
        self._y = y.clip(*np.sort(y, axis=0)[[n_outliers, -1 - n_outliers]])

        X = self._join(blocks)
        counts = np.where(is_blank, 0, schema.n_categories).tolist()
        categories = {j: tuple(range(count)) for j, count in enumerate(counts) if count}
        self.forests = self._fit(X, Schema.from_columns(X.shape[1], categories=categories))
        self.errors = self._find_errors(X)
        self.losses = self._weigh(self.errors)
        total = exact_sum(self._weigh(self._y))
        self.share_left = exact_sum(self.losses) / total if total else 1.0
        self.gains = sum(
            (forest.importances("total_gain") for forest in self.forests.values()),
            np.zeros(X.shape[1]),
        )

    def shuffle(self, index: int, groups: Array) -> Array:
        """Return how much each row's loss rises if it gets another row's cells of one block.

        The mean error of each of the numbered `groups` of rows is forgiven.
        """
        blocks = list(self._blocks)
        order = np.argsort(hash_values(0, 1 + np.arange(len(groups))), kind="stable")
        blocks[index] = blocks[index][order]

        def weigh(errors: Array) -> Array:
            sums = np.column_stack([np.bincount(groups, each) for each in errors.T])
            return self._weigh(errors - sums[groups] / np.bincount(groups)[groups, np.newaxis])

        return weigh(self._find_errors(self._join(blocks))) - weigh(self.errors)

    def _fit(self, X: Array, schema: Schema) -> dict[int, Forest]:
        sample, n_outputs = self._sample, self._y.shape[1]
        part = Part(
            loss=make_loss("reg:squarederror", n_targets=n_outputs),
            table=Table(X),
            y=self._y,
            weights=sample.shares,
            places=self._folds,
        )
        rows, start = HostDataset(part), Forest([], np.zeros(n_outputs), schema)
        params = TreeParams(max_depth=5, reg_lambda=10.0, max_bin=128, n_threads=self._n_threads)
        forests = {}
        with rows.prepare(load_tree_method("hist"), params, schema.n_categories) as binned:
            for index in range(N_FOLDS):
                if (fold := rows.cut_fold(Fold(index, index + 1))) is None:
                    continue
                with binned.open(params, _SCHEDULE, fold, None) as run:
                    member = Member(
                        run.grower,
                        run.margins,
                        _SCHEDULE,
                        schema,
                        trusts_margins=run.trusts_margins,
                    )
                    boost([member], monitor := Monitor(start, [], [], None, None))
                forests[index] = monitor.outcome().forest
        return forests

    def _join(self, blocks: Sequence[Array]) -> Array:
        return read_only(np.concatenate([self._X, *blocks], axis=1))

    def _find_errors(self, X: Array) -> Array:
        errors = self._y.copy()
        for fold, forest in self.forests.items():
            rows = self._folds == fold
            errors[rows] -= forest.predict_margins(X[rows], n_jobs=self._n_threads)
        return errors

    def _weigh(self, errors: Array) -> Array:
        return np.square(errors).cumsum(axis=1)[:, -1] * self._sample.shares
