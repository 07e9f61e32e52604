"""One sequence of trees, each of which corrects those before it. A blend has several."""

import itertools
from collections.abc import Sequence
from typing import Protocol

from skboost.backend import Grower, GrownTree, Margins, Sample, Tree, TreeMethodError
from skboost.boosting.dropout import Dropout
from skboost.boosting.gradient_sampling import sample_by_gradient
from skboost.boosting.linear_leaves import LinearMargins
from skboost.boosting.lookahead import Lookahead, LookaheadValidation
from skboost.boosting.margins import HostMargins
from skboost.boosting.rounds import Layer, Round
from skboost.boosting.sampling import Sampler
from skboost.boosting.schedule import Schedule
from skboost.boosting.validation import TrainingValidation, ValidationSet
from skboost.boosting.vector_leaves import VectorMargins
from skboost.model.check import check_tree
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array


class Translation(Protocol):
    """Stands between the user's columns and a table that the grower has in their place."""

    n_categories: Array

    def adapt_sample(self, sample: Sample) -> Sample:
        """Turn a sample of the user's columns into one of the grower's."""

    def restore(self, tree: Tree) -> Tree:
        """Turn a tree of the grower's columns into one of the user's."""


class Member:
    """Takes a round through its steps: gradients, samples, splits, leaves.

    Parameters
    ----------
    grower : Grower
        Grows trees from the gradients that `margins` returns. The caller closes it.
    margins : Margins
        The training rows' margins under this member's trees so far.
    schedule : Schedule
    schema : Schema
        The model's columns.
    translation : Translation, optional
        If the grower has other columns.
    weight : float
        Its share of a blend.
    dropout : Dropout, optional
    """

    def __init__(
        self,
        grower: Grower,
        margins: Margins,
        schedule: Schedule,
        schema: Schema,
        *,
        translation: Translation | None = None,
        weight: float = 1.0,
        dropout: Dropout | None = None,
    ) -> None:
        self._grower, self.margins, self.schedule, self.weight = grower, margins, schedule, weight
        self._translation, self._dropout = translation, dropout
        self._n_categories = (translation or schema).n_categories
        self._sampler = Sampler(schedule, schema.n_features)
        self._lookahead = Lookahead.of(grower, margins, schedule)

    def watch(self, rows: ValidationSet | None) -> ValidationSet | None:
        """Return a fold's held-out rows under this member's margins, in their quickest form."""
        if self._lookahead and isinstance(rows, TrainingValidation) and rows.held_out:
            return LookaheadValidation(self._lookahead, rows.held_out)
        return rows

    def grow_round(self, index: int, learning_rate: float, n_certain: int = 0) -> Round:
        """Grow a round's trees, and add them to the margins.

        `n_certain` rounds, from this one on, are sure to be asked for, at this very rate.
        """
        if (ahead := self._lookahead) is not None:
            if n_certain and ahead.is_used_up:
                rounds = range(index, index + min(n_certain, ahead.most_rounds))
                drawn = (self._draw_samples(each, ahead.trees_per_round) for each in rounds)
                samples = list(itertools.chain.from_iterable(drawn))
                ahead.run(learning_rate, samples, list(map(self._sampler.rows_key, rounds)))
            if trees := ahead.take():
                return Round([Layer(self._restore(trees), self.weight)])
        margins, dropout, n_layers = self.margins, self._dropout, self.schedule.num_parallel_tree
        if dropout is not None:
            dropout.drop(self._sampler.dropout_key(index))
        if n_layers > 1:
            assert isinstance(margins, HostMargins)
            margins.hold()
        layers = [
            Layer(self._grow_layer(index, number, learning_rate / n_layers), self.weight)
            for number in range(index * n_layers, (index + 1) * n_layers)
        ]
        return Round(layers) if dropout is None else dropout.restore(layers, learning_rate)

    def _grow_layer(self, index: int, number: int, learning_rate: float) -> list[Tree]:
        margins, schedule = self.margins, self.schedule
        key = self._sampler.rows_key(number)
        if schedule.samples_by_gradient:
            gradients = margins.compute_gradients(index, 1.0, key)
            gradients = [sample_by_gradient(each, schedule.subsample, key) for each in gradients]
        else:
            gradients = margins.compute_gradients(index, schedule.subsample, key)
        grown = self._grower.grow_round(gradients, self._draw_samples(number, len(gradients)))
        self._check_grown(grown, len(gradients), index)
        trees = [margins.add_tree(output, each, learning_rate) for output, each in enumerate(grown)]
        if type(margins) not in (HostMargins, LinearMargins, VectorMargins):
            self._check_stored(trees, index)
        if self._dropout is not None:
            self._dropout.note(trees, grown)
        return self._restore(trees)

    def _draw_samples(self, layer: int, n_trees: int) -> list[Sample]:
        samples, translation = self._sampler.samples(layer, n_trees), self._translation
        return samples if translation is None else list(map(translation.adapt_sample, samples))

    def _restore(self, trees: list[Tree]) -> list[Tree]:
        return trees if self._translation is None else list(map(self._translation.restore, trees))

    def _check_grown(self, grown: Sequence[GrownTree], n_trees: int, index: int) -> None:
        """Compiled code is about to walk these trees, and it checks no index."""
        try:
            if not isinstance(grown, list | tuple) or len(grown) != n_trees:
                raise ValueError(f"Expected a list with a tree for each of {n_trees} outputs.")
            for each in grown:
                if not isinstance(each, GrownTree):
                    raise ValueError(f"Expected a GrownTree, not a {type(each).__name__}.")
                check_tree(each.tree, self._n_categories)
        except ValueError as error:
            raise _blame(type(self._grower).__name__, index, error) from None

    def _check_stored(self, trees: Sequence[Tree], index: int) -> None:
        """A plugin's margins make the trees that validation sets walk, and may change them."""
        try:
            for tree in trees:
                check_tree(tree, self._n_categories)
        except ValueError as error:
            raise _blame(f"{type(self.margins).__name__}.add_tree", index, error) from None


def _blame(source: str, index: int, error: ValueError) -> TreeMethodError:
    return TreeMethodError(f"In round {index}, {source} returned an invalid tree. {error}")
