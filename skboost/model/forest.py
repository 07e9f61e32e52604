"""A boosted model: trees, their intercept and the columns that they test."""

import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from skboost.model.check import pack_checked
from skboost.model.describe import compute_importances, list_nodes
from skboost.model.packed import unpack_tree
from skboost.model.predict import Predictor
from skboost.model.rows import check_rows
from skboost.model.schema import Schema
from skboost.model.tree import NODE, Tree
from skboost.runtime.compile import Array


class Forest:
    """An immutable sequence of boosting rounds, each with one tree for each output.

    A row's margin is the intercept plus its leaves' values, added in float64 in the order of the
    trees. ``forest[a:b]`` is the forest of rounds a to b, with the same intercept.

    Methods take encoded rows: an array or a SciPy sparse matrix of numbers, with NaN for a missing
    value and a category's position in ``schema.categories`` for the category. The estimator's
    methods take any table.

    Parameters
    ----------
    trees : iterable of Tree
        Round by round, and by output within a round. Their values include the learning rate.
    intercept : array-like of shape (n_outputs,)
        The margins before the first round.
    schema : Schema
        The columns.
    """

    def __init__(self, trees: Iterable[Tree], intercept: ArrayLike, schema: Schema) -> None:
        trees, intercept = list(trees), np.atleast_1d(np.asarray(intercept, np.float64))
        if intercept.ndim != 1 or len(intercept) == 0 or not np.isfinite(intercept).all():
            raise ValueError("The intercept must hold one finite number for each output.")
        if len(trees) % len(intercept):
            raise ValueError(
                f"{len(trees)} trees do not make whole rounds of {len(intercept)} outputs."
            )
        self._intercept = np.frombuffer(intercept.tobytes())
        self._schema = schema
        self._trees = pack_checked(trees, schema.n_categories)
        self._predictor = Predictor(self._trees, schema.n_features)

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
        """Every tree. That of round r and output o is at ``r * n_outputs + o``."""
        return [unpack_tree(self._trees, index) for index in range(self.n_trees)]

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
        return self.n_trees // self.n_outputs

    def tree(self, index: int) -> Tree:
        """Return ``trees[index]``."""
        if not -self.n_trees <= index < self.n_trees:
            raise IndexError(f"There is no tree {index}: the model has {self.n_trees} trees.")
        return unpack_tree(self._trees, index % self.n_trees)

    def extend(self, trees: Iterable[Tree]) -> "Forest":
        """Return a forest with further rounds of trees after these."""
        return Forest([*self.trees, *trees], self._intercept, self._schema)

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
        X, trees = check_rows(X, self.n_features), self._select_trees(iteration_range)
        margins = self._start_margins(X.shape[0], base_margin)
        for first in trees[:: self.n_outputs]:
            one_round = range(first, first + self.n_outputs)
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
        values = self._predictor.explain(X, trees, self.n_outputs, absent_is_missing, n_jobs)
        values[:, :, -1] += start
        return values

    def importances(self, importance_type: str = "gain") -> Array:
        """Measure how much the trees use each feature.

        Parameters
        ----------
        importance_type : {"gain", "weight", "cover", "total_gain", "total_cover"}
            "weight" counts a feature's splits, "gain" and "cover" average over them, and the
            others add up.

        Returns
        -------
        ndarray of shape (n_features,)
            Not normalised; 0 for an unused feature.
        """
        return compute_importances(self._trees.nodes, self.n_features, importance_type)

    def to_frame(self) -> Any:
        """List the nodes.

        Returns
        -------
        pandas.DataFrame
            A row for each node: ``tree``, ``round``, ``output``, ``node``, ``feature`` (its name),
            ``threshold`` or ``left_categories``, ``missing_go_to_left``, ``left`` and ``right``
            (-1 in a leaf), ``value``, ``gain`` and ``cover``.
        """
        return list_nodes(self._trees, self.n_outputs, self._schema)

    def __getitem__(self, rounds: slice) -> "Forest":
        if not isinstance(rounds, slice):
            raise TypeError("A Forest takes a slice of rounds, as in [:10]; `tree` gives one tree.")
        indices = np.arange(self.n_trees).reshape(-1, self.n_outputs)[rounds].ravel().tolist()
        trees = [unpack_tree(self._trees, index) for index in indices]
        return Forest(trees, self._intercept, self._schema)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Forest):
            return NotImplemented
        return (
            np.array_equal(self._intercept, other._intercept)
            and self._schema == other._schema
            and self.n_trees == other.n_trees
            and all(map(_are_equal, self.trees, other.trees))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Forest, (self.trees, self.intercept, self.schema)

    def __repr__(self) -> str:
        return (
            f"<Forest: n_rounds={self.n_rounds}, n_outputs={self.n_outputs}, "
            f"n_features={self.n_features}>"
        )

    def _select_trees(self, iteration_range: tuple[int, int] | None) -> range:
        start, stop = check_iteration_range(iteration_range, self.n_rounds)
        return range(start * self.n_outputs, stop * self.n_outputs)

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


_COMPARED_FIELDS = [name for name in NODE.names or () if not name.startswith("category_")]


def _are_equal(first: Tree, second: Tree) -> bool:
    """Compare two trees, wherever each keeps a node's category bits, and in however many words."""
    splits_categories = first.nodes["category_words"] > 0
    return (
        all(np.array_equal(first.nodes[name], second.nodes[name]) for name in _COMPARED_FIELDS)
        and np.array_equal(splits_categories, second.nodes["category_words"] > 0)
        and all(
            np.array_equal(first.left_categories(node), second.left_categories(node))
            for node in np.flatnonzero(splits_categories).tolist()
        )
    )
