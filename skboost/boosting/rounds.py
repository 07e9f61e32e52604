"""What a round adds to a model, and the model that some rounds make."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skboost.model.forest import Forest
from skboost.model.tree import Tree
from skboost.model.tree_edits import constant_tree, weigh_tree
from skboost.runtime.compiling.compile import Array


class Layer(NamedTuple):
    """Trees that cover each output once, and their weight."""

    trees: list[Tree]
    weight: float = 1.0


class Change(NamedTuple):
    """A new weight for the tree at some position of the model."""

    position: int
    output: int
    old_weight: float
    weight: float


class Round(NamedTuple):
    """A layer for each parallel tree and member, and what dropout does to earlier trees."""

    layers: list[Layer]
    changes: Sequence[Change] = ()


class Stretch(NamedTuple):
    """Consecutive rounds that were grown before any of them was scored.

    Attributes
    ----------
    n_rounds : int
    rounds : iterable of Round
        It can be read once. Compiled rounds get their `Tree` objects only then.
    margins : list of ndarray of shape (n_rounds, n_rows, n_outputs)
        Each member's after each round, valid until it grows more. Empty for a single round.
    """

    n_rounds: int
    rounds: Iterable[Round]
    margins: list[Array]


class GrowingForest:
    """A model to continue, and the rounds since."""

    def __init__(self, start: Forest) -> None:
        self._start = start
        self._rounds: list[Round] = []
        self._trees: list[Tree] = []

    def append(self, new: Round) -> None:
        """Add a round."""
        self._rounds.append(new)
        for layer in new.layers:
            self._trees += layer.trees

    def additions(self, index: int) -> Iterator[list[Tree]]:
        """Yield what one of the new rounds adds to any margins, as layers of weight 1."""
        start = self._start
        layers, changes = self._rounds[index - start.n_rounds]
        for position, output, old_weight, weight in changes:
            is_new = position >= start.n_trees
            tree = self._trees[position - start.n_trees] if is_new else start.tree(position)
            trees = [constant_tree(0.0)] * start.n_outputs
            trees[output] = weigh_tree(tree, weight - old_weight)
            yield trees
        for trees, weight in layers:
            yield trees if weight == 1 else [weigh_tree(tree, weight) for tree in trees]

    def freeze(self, n_rounds: int) -> Forest:
        """Return the model as it was when it had so many rounds."""
        start, rounds = self._start, []
        weights = start.tree_weights.tolist()
        for index, (layers, changes) in enumerate(self._rounds[: n_rounds - start.n_rounds]):
            for change in changes:
                weights[change.position] = change.weight
            for trees, weight in layers:
                rounds += [index] * len(trees)
                weights += [weight] * len(trees)
        earlier, new = weights[: start.n_trees], weights[start.n_trees :]
        if earlier != start.tree_weights.tolist():
            start = start.replace(weights=earlier)
        return start.extend(self._trees[: len(rounds)], rounds, weights=new)
