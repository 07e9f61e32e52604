"""A boosted model: trees, their intercept and the columns that they test."""

import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.model.check import pack_checked
from skboost.model.describe import compute_importances, list_nodes
from skboost.model.layout import check_layout
from skboost.model.packed import count_outputs, unpack_trees, weigh_trees
from skboost.model.predict import Predictor
from skboost.model.rows import check_rows
from skboost.model.schema import Schema
from skboost.model.tree import Tree
from skboost.model.tree_edits import are_equal, recode_categories, split_outputs
from skboost.model.trimming import empty_unsplit_columns, trim_schema
from skboost.runtime.compiling.compile import Array


class Forest:
    """An immutable sequence of boosting rounds, each with one tree or more.

    A row's margin is the intercept plus its leaves' values, each times its tree's weight, added in
    float64 in the order of the trees. ``forest[a:b]`` is the forest of rounds a to b, with the same
    intercept.

    Methods take encoded rows: an array or a SciPy sparse matrix of numbers, with NaN for a missing
    value and a category's position in ``schema.categories`` for the category. The estimator's
    methods take any table.

    Parameters
    ----------
    trees : iterable of Tree
        Round by round. Their values include the learning rate.
    intercept : array-like of shape (n_outputs,)
        The margins before the first round.
    schema : Schema
        The columns.
    rounds, outputs : array-like of int, optional
        Each tree's round, from 0, and its output; for a tree of vectors, the first of its outputs.
        By default, a round covers each output once, in order.
    weights : array-like of float, optional
        Each tree's weight. By default 1.
    """

    __module__ = "skboost.backend"

    def __init__(
        self,
        trees: Iterable[Tree],
        intercept: ArrayLike,
        schema: Schema,
        rounds: ArrayLike | None = None,
        outputs: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> None:
        intercept = np.atleast_1d(np.asarray(intercept, np.float64))
        if intercept.ndim != 1 or len(intercept) == 0 or not np.isfinite(intercept).all():
            raise ValueError("The intercept must hold one finite number for each output.")
        self._intercept = np.frombuffer(intercept.tobytes())
        self._schema = schema
        self._trees = packed = pack_checked(list(trees), schema.n_categories)
        layout = check_layout(count_outputs(packed), len(intercept), rounds, outputs, weights)
        self._layout = layout
        weighted = (
            packed
            if weights is None or (layout.weights == 1).all()
            else weigh_trees(packed, layout.weights)
        )
        self._predictor = Predictor(weighted, schema.n_features, layout.outputs)

    @staticmethod
    def combine(members: Sequence["Forest"], weights: Sequence[float]) -> "Forest":
        """Return the forest whose margins are a weighted sum of the members' margins.

        Its round r holds round r of each member that has one, so they may differ in length.
        """
        first = members[0]
        if any(
            (each.schema, each.n_outputs) != (first.schema, first.n_outputs) for each in members
        ):
            raise ValueError("Forests can be combined only if their columns and outputs are equal.")
        pairs = list(zip(members, weights, strict=True))
        intercepts = np.array([weight * member.intercept for member, weight in pairs])
        layouts = [(m.tree_rounds, m.tree_outputs, weight * m.tree_weights) for m, weight in pairs]
        layout = list(map(np.concatenate, zip(*layouts, strict=True)))
        trees = [tree for member in members for tree in member.trees]
        order = np.argsort(layout[0], kind="stable")
        return Forest(
            [trees[index] for index in order],
            list(map(math.fsum, intercepts.T)),
            first.schema,
            *(column[order] for column in layout),
        )

    @property
    def intercept(self) -> Array:
        """The margins before the first round, of shape (n_outputs,)."""
        return self._intercept.view()

    @property
    def schema(self) -> Schema:
        """The columns' names, kinds and categories."""
        return self._schema

    @property
    def nodes(self) -> Array:
        """Every tree's nodes, end to end. Children count from the root of their own tree."""
        return self._trees.nodes.view()

    @property
    def trees(self) -> list[Tree]:
        """Every tree, without its weight."""
        return unpack_trees(self._trees, range(self.n_trees))

    @property
    def tree_rounds(self) -> Array:
        """Each tree's round."""
        return self._layout.rounds.view()

    @property
    def tree_outputs(self) -> Array:
        """Each tree's output; for a tree of vectors, the first of its outputs."""
        return self._layout.outputs.view()

    @property
    def tree_weights(self) -> Array:
        """The factor on each tree's values."""
        return self._layout.weights.view()

    @property
    def has_linear_leaves(self) -> bool:
        """Whether any tree has terms."""
        return len(self._trees.terms) > 0

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self._predictor.n_features

    @property
    def n_outputs(self) -> int:
        """The number of margins of a row."""
        return len(self._intercept)

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return len(self._trees.node_starts) - 1

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds."""
        return len(self._round_starts) - 1

    def tree(self, index: int) -> Tree:
        """Return ``trees[index]``."""
        if not -self.n_trees <= index < self.n_trees:
            raise IndexError(f"There is no tree {index}: the model has {self.n_trees} trees.")
        return unpack_trees(self._trees, [index % self.n_trees])[0]

    def extend(
        self,
        trees: Iterable[Tree],
        rounds: ArrayLike | None = None,
        outputs: ArrayLike | None = None,
        weights: ArrayLike | None = None,
    ) -> "Forest":
        """Return a forest with further rounds after these. Their `rounds` count from 0."""
        trees = list(trees)
        widths = np.array([tree.n_outputs for tree in trees], np.int64)
        added = check_layout(widths, self.n_outputs, rounds, outputs, weights)
        added = added._replace(rounds=self.n_rounds + added.rounds)
        layout = map(np.concatenate, zip(self._layout, added, strict=True))
        return Forest([*self.trees, *trees], self._intercept, self._schema, *layout)

    def replace(
        self,
        *,
        trees: Iterable[Tree] | None = None,
        intercept: ArrayLike | None = None,
        schema: Schema | None = None,
        weights: ArrayLike | None = None,
    ) -> "Forest":
        """Return a forest with these parts changed, and the same rounds and outputs."""
        return Forest(
            self.trees if trees is None else trees,
            self._intercept if intercept is None else intercept,
            self._schema if schema is None else schema,
            self.tree_rounds,
            self.tree_outputs,
            self.tree_weights if weights is None else weights,
        )

    def with_schema(self, schema: Schema) -> "Forest":
        """Return this forest for a schema with other categories. New ones go where NaN goes."""
        old = self._schema
        old_codes = {
            column: np.array([codes.get(value, -1) for value in schema.codes[column]], np.intp)
            for column, codes in old.codes.items()
            if old.categories[column] != schema.categories[column]
        }
        counts = {column: len(old.codes[column]) for column in old_codes}
        trees = [recode_categories(tree, old_codes, counts) for tree in self.trees]
        return self.replace(trees=trees, schema=schema)

    def trim(self, *others: "Forest") -> "Forest":
        """Return this forest without the categories that it treats as unseen, as files store it.

        The codes of the remaining ones change. Any that `others` need are kept too.
        """
        trees = (tree for forest in (self, *others) for tree in forest.trees)
        schema = trim_schema(self._schema, trees)
        return self if schema is self._schema else self.with_schema(schema)

    def flatten(self) -> "Forest":
        """Return a forest of the same bits in which every tree has one output and the weight 1."""
        parts = [
            (part, self._layout.rounds[index], self._layout.outputs[index] + place)
            for index, tree in enumerate(unpack_trees(self._predictor.trees, range(self.n_trees)))
            for place, part in enumerate(split_outputs(tree))
        ]
        trees, rounds, outputs = zip(*parts, strict=True) if parts else ((), (), ())
        return Forest(trees, self._intercept, self._schema, rounds, outputs)

    def predict_margins(
        self,
        X: Any,
        *,
        base_margin: ArrayLike | None = None,
        iteration_range: tuple[int, int] | None = None,
        absent_is_missing: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Compute raw predictions, before any link function.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_rows, n_features)
            Encoded rows.
        base_margin : array-like of shape (n_rows, n_outputs), optional
            Replaces the intercept. With one output it may have the shape (n_rows,).
        iteration_range : (int, int), optional
            The first round to use and the one after the last. An end of 0 means "to the end".
        absent_is_missing : bool, default=False
            Whether the entries that a sparse X does not store are missing rather than zero.
        n_jobs : int, optional
            The most threads to use. By default, all the cores.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs)
            The margins.
        """
        X, trees = check_rows(X, self.n_features), self._select_trees(iteration_range)
        margins = self._start_margins(X.shape[0], base_margin)
        self._predictor.add_margins(X, trees, margins, absent_is_missing, n_jobs)
        return margins

    def staged_margins(
        self,
        X: Any,
        *,
        base_margin: ArrayLike | None = None,
        iteration_range: tuple[int, int] | None = None,
        absent_is_missing: bool = False,
        n_jobs: int | None = None,
    ) -> Iterator[Array]:
        """Yield the margins after each round. The parameters are those of `predict_margins`.

        Yields
        ------
        ndarray of shape (n_rows, n_outputs)
            A new array each time.
        """
        X = check_rows(X, self.n_features)
        margins = self._start_margins(X.shape[0], base_margin)
        for index in range(*check_iteration_range(iteration_range, self.n_rounds)):
            one_round = range(*self._round_starts[index : index + 2])
            self._predictor.add_margins(X, one_round, margins, absent_is_missing, n_jobs)
            yield margins.copy()

    def apply(
        self,
        X: Any,
        *,
        iteration_range: tuple[int, int] | None = None,
        absent_is_missing: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Find each row's leaf in each tree. The parameters are those of `predict_margins`.

        Returns
        -------
        ndarray of int32, shape (n_rows, n_trees)
            Positions in the nodes of each tree of `iteration_range`.
        """
        X, trees = check_rows(X, self.n_features), self._select_trees(iteration_range)
        return self._predictor.find_leaves(X, trees, absent_is_missing, n_jobs)

    def shap_values(
        self,
        X: Any,
        *,
        base_margin: ArrayLike | None = None,
        iteration_range: tuple[int, int] | None = None,
        absent_is_missing: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Share each margin among the features. The parameters are those of `predict_margins`.

        This is exact path-dependent TreeSHAP: a feature that is left out follows both children of
        a split, in proportion to their covers.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_features + 1)
            The last column is the expected margin, so the last axis adds up to the margin.
        """
        X, trees = check_rows(X, self.n_features), self._select_trees(iteration_range)
        start = self._start_margins(X.shape[0], base_margin)
        return self._predictor.explain(X, trees, start, False, absent_is_missing, n_jobs)

    def shap_interaction_values(
        self,
        X: Any,
        *,
        base_margin: ArrayLike | None = None,
        iteration_range: tuple[int, int] | None = None,
        absent_is_missing: bool = False,
        n_jobs: int | None = None,
    ) -> Array:
        """Share each margin among pairs of features. The parameters are those of `shap_values`.

        Returns
        -------
        ndarray of shape (n_rows, n_outputs, n_features + 1, n_features + 1)
            Symmetric, with main effects on the diagonal. The last axis adds up to `shap_values`.
        """
        X, trees = check_rows(X, self.n_features), self._select_trees(iteration_range)
        start = self._start_margins(X.shape[0], base_margin)
        return self._predictor.explain(X, trees, start, True, absent_is_missing, n_jobs)

    def importances(self, importance_type: str = "gain") -> Array:
        """Measure how much the trees use each feature.

        Parameters
        ----------
        importance_type : {"gain", "weight", "cover", "total_gain", "total_cover"}
            "weight" counts a feature's splits, "gain" and "cover" average over them, and the
            others add up. A split counts as many times as its tree's weight.

        Returns
        -------
        ndarray of shape (n_features,)
            Not normalised; 0 for an unused feature.
        """
        return compute_importances(self._trees, self._layout, self.n_features, importance_type)

    def to_frame(self) -> Any:
        """List the nodes.

        Returns
        -------
        pandas.DataFrame
            A row for each node: ``tree``, ``round``, ``output``, ``node``, ``feature`` (its name),
            ``threshold`` or ``left_categories``, ``missing_go_to_left``, ``left`` and ``right``
            (-1 in a leaf), ``value`` (times the tree's weight), ``gain``, ``cover``, ``weight`` and
            ``slopes``.
        """
        return list_nodes(self._predictor.trees, self._layout, self._schema)

    def __getitem__(self, rounds: slice) -> "Forest":
        if not isinstance(rounds, slice):
            raise TypeError("A Forest takes a slice of rounds, as in [:10]; `tree` gives one tree.")
        starts = self._round_starts
        chosen = [range(starts[index], starts[index + 1]) for index in range(self.n_rounds)[rounds]]
        indices = [index for one_round in chosen for index in one_round]
        return Forest(
            unpack_trees(self._trees, indices),
            self._intercept,
            self._schema,
            [position for position, one_round in enumerate(chosen) for _ in one_round],
            self.tree_outputs[indices],
            self.tree_weights[indices],
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Forest):
            return NotImplemented
        first, second = self, other
        if self._schema != other._schema:  # A forest equals its stored copy.
            first, second = self.trim(), other.trim()
        return (
            np.array_equal(first._intercept, second._intercept)
            and first._schema == second._schema
            and all(map(np.array_equal, first._layout, second._layout))
            and all(map(are_equal, first.trees, second.trees))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Not `trim`, since workers apply a pickled forest to rows that are already encoded.
        trees = self.trees
        schema = empty_unsplit_columns(self._schema, trees)
        return Forest, (trees, self.intercept, schema, *self._layout)

    def __repr__(self) -> str:
        return (
            f"<Forest: n_rounds={self.n_rounds}, n_outputs={self.n_outputs}, "
            f"n_features={self.n_features}>"
        )

    @cached_property
    def _round_starts(self) -> list[int]:
        rounds = self._layout.rounds
        return rounds.searchsorted(np.arange(rounds[-1] + 2)).tolist() if len(rounds) else [0]

    def _select_trees(self, iteration_range: tuple[int, int] | None) -> range:
        start, stop = check_iteration_range(iteration_range, self.n_rounds)
        return range(self._round_starts[start], self._round_starts[stop])

    def _start_margins(self, n_rows: int, base_margin: ArrayLike | None) -> Array:
        if base_margin is None:
            return self._intercept[np.newaxis].repeat(n_rows, axis=0)
        margins, shape = np.array(base_margin, np.float64, order="C"), (n_rows, self.n_outputs)
        if margins.shape != shape and (margins.shape, self.n_outputs) != ((n_rows,), 1):
            raise ValueError(f"base_margin must have the shape {shape}, not {margins.shape}.")
        if not np.isfinite(margins).all():
            raise ValueError("base_margin must be finite, but it holds NaN or infinity.")
        return margins.reshape(shape)


def check_iteration_range(
    iteration_range: tuple[int, int] | None, n_rounds: int
) -> tuple[int, int]:
    """Return the first round to use and the one after the last."""
    if iteration_range is None:
        return 0, n_rounds
    try:
        start, stop = map(operator.index, iteration_range)
    except (TypeError, ValueError):
        start = stop = -1
    stop = stop or n_rounds
    if not 0 <= start <= stop <= n_rounds:
        raise ValueError(
            f"iteration_range must be two integers with 0 <= start <= stop <= {n_rounds}, "
            f"the model's number of rounds, not {iteration_range!r}."
        )
    return start, stop
