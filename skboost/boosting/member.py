"""One sequence of trees, each of which corrects those before it. A blend has several."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from skboost.backend import Grower, GrownTree, Margins, Sample, Tree, TreeMethodError
from skboost.backend.toolkit import CompiledGrower
from skboost.boosting.compiled_rounds import CompiledRounds
from skboost.boosting.dropout import Dropout
from skboost.boosting.gradient_sampling import sample_by_gradient
from skboost.boosting.margins import HostMargins
from skboost.boosting.rounds import Layer, Round, Stretch
from skboost.boosting.sampling import Sampler
from skboost.boosting.schedule import Schedule
from skboost.model.check import check_tree
from skboost.model.schema import Schema
from skboost.runtime.compiling.compile import Array


class Translation(Protocol):
    """Converts between the user's columns and the grower's, which include target statistics."""

    n_categories: Array

    def adapt_sample(self, sample: Sample) -> Sample:
        """Turn a sample of the user's columns into one of the grower's."""

    def restore(self, tree: Tree) -> Tree:
        """Turn a tree of the grower's columns into one of the user's."""


def is_plain(schedule: Schedule) -> bool:
    """Say whether a round is one layer, on rows that are sampled evenly, with no tree dropped."""
    has_dropout = schedule.dropout is not None
    return not (has_dropout or schedule.samples_by_gradient or schedule.num_parallel_tree > 1)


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
    trusts_margins : bool
        As on `Run`.

    Attributes
    ----------
    most_rounds : int
        The longest stretch that is worth asking for.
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
        trusts_margins: bool = False,
    ) -> None:
        self._grower, self.margins, self.schedule, self.weight = grower, margins, schedule, weight
        self._translation, self._dropout = translation, dropout
        self._trusts_margins = trusts_margins
        self._n_categories = (translation or schema).n_categories
        self._sampler = Sampler(schedule, schema.n_features)
        self._compiled, self.most_rounds = None, 1
        if is_plain(schedule) and trusts_margins and isinstance(grower, CompiledGrower):
            assert isinstance(margins, HostMargins)
            compiled = CompiledRounds(grower, margins, schedule.subsample)
            if compiled.most_rounds > 1:
                self._compiled, self.most_rounds = compiled, compiled.most_rounds
        self._history = np.empty((0, 0, 0))

    def grow_stretch(self, indices: range, learning_rate: float) -> Stretch:
        """Grow some rounds, and add them to the margins. Where it can, a kernel runs them."""
        if len(indices) == 1:
            return Stretch(1, [self._grow_round(indices[0], learning_rate)], [])
        start = self.margins.to_host().T
        if len(self._history) <= len(indices):
            self._history = np.empty((1 + len(indices), *start.shape))
        history, n_done = self._history[: 1 + len(indices)], 0
        history[0] = start
        parts: list[Iterable[Round]] = []
        while n_done < len(indices):
            n_new, rounds = self._grow_compiled(indices[n_done:], learning_rate, history[n_done:])
            if n_new == 0:
                n_new, rounds = 1, [self._grow_round(indices[n_done], learning_rate)]
                history[n_done + 1] = self.margins.to_host().T
            parts.append(rounds)
            n_done += n_new
        return Stretch(n_done, itertools.chain(*parts), [history[1:].swapaxes(1, 2)])

    def _grow_compiled(
        self, indices: range, learning_rate: float, history: Array
    ) -> tuple[int, Iterable[Round]]:
        """Return the number of rounds that the kernel could run, and those rounds."""
        if (compiled := self._compiled) is None:
            return 0, ()
        assert isinstance(self.margins, HostMargins)
        draws = self._sampler.draw_layers(indices, compiled.trees_per_round)
        if (translation := self._translation) is not None:
            samples = (Sample(features=features, key=0) for features in draws.features)
            features = [translation.adapt_sample(each).features for each in samples]
            draws = draws._replace(features=features)
        n_rounds, layers = compiled.run(history, learning_rate, draws)
        self.margins.restart(history[n_rounds])
        return n_rounds, (Round([Layer(self._restore(trees), self.weight)]) for trees in layers)

    def _grow_round(self, index: int, learning_rate: float) -> Round:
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
        if not self._trusts_margins:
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
        """Check a grower's trees, since the kernels that walk them check no index."""
        try:
            if not isinstance(grown, list | tuple) or len(grown) != n_trees:
                raise ValueError(f"Expected a list with a tree for each of {n_trees} outputs.")
            for each in grown:
                if not isinstance(each, GrownTree):
                    raise ValueError(f"Expected a GrownTree, not a {type(each).__name__}.")
                check_tree(each.tree, self._n_categories)
        except ValueError as error:
            raise _invalid_tree(type(self._grower).__name__, index, error) from None

    def _check_stored(self, trees: Sequence[Tree], index: int) -> None:
        """Check the trees again, since a plugin's margins may have changed them."""
        try:
            for tree in trees:
                check_tree(tree, self._n_categories)
        except ValueError as error:
            raise _invalid_tree(f"{type(self.margins).__name__}.add_tree", index, error) from None


def _invalid_tree(source: str, index: int, error: ValueError) -> TreeMethodError:
    return TreeMethodError(f"In round {index}, {source} returned an invalid tree. {error}")
