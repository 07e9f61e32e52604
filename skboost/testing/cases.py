"""The inputs of the checks. Everything is seeded, so a failure repeats."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from skboost.backend import Array, Gradients, Sample, TrainingData, TreeParams
from skboost.backend.toolkit import read_only

_GRID = 2.0**-24


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """All that decides one tree.

    Attributes
    ----------
    about : str
        What is special about the table and the gradients.
    X : ndarray of shape (n_rows, n_features)
        Always dense. With `is_sparse` the method gets it as a sparse matrix.
    pairs : ndarray of shape (n_rows, 2)
        From `make_pairs`.
    options : dict
        The fields of `TreeParams` that differ from their defaults.
    """

    about: str
    X: Array
    pairs: Array
    options: dict[str, Any] = field(default_factory=dict)
    n_categories: Array | None = None
    weights: Array | None = None
    features: Array | None = None
    key: int = 1
    is_sparse: bool = False
    absent_is_missing: bool = False

    def but(self, about: str = "", **changes: Any) -> Self:
        """Return a copy with other fields, and with `about` added to the description."""
        return dataclasses.replace(
            self, about=f"{self.about}, {about}" if about else self.about, **changes
        )

    def using(self, **options: Any) -> Self:
        """Return a copy with further tree parameters."""
        return self.but(options=self.options | options)

    @property
    def params(self) -> TreeParams:
        """The argument of `prepare`."""
        options: dict[str, Any] = {
            name: read_only(value.copy()) if isinstance(value, np.ndarray) else value
            for name, value in self.options.items()
        }
        return TreeParams(**options)

    @property
    def category_counts(self) -> Array:
        """Each column's number of categories."""
        counts = np.zeros(self.X.shape[1]) if self.n_categories is None else self.n_categories
        return counts.astype(np.int32)

    def make_data(self) -> TrainingData:
        """Return the argument of `prepare`, on arrays of its own."""
        return TrainingData(
            X=self._make_sparse() if self.is_sparse else read_only(self.X.copy()),
            n_categories=read_only(self.category_counts),
            weights=None if self.weights is None else read_only(self.weights.astype(np.float64)),
            absent_is_missing=self.absent_is_missing,
        )

    def make_arguments(self) -> tuple[Gradients, Sample]:
        """Return the arguments of `grow`, on arrays of their own."""
        features = np.ones(self.X.shape[1], np.bool_) if self.features is None else self.features
        return (
            Gradients(pairs=read_only(self.pairs.copy()), gradient_grid=_GRID, hessian_grid=_GRID),
            Sample(features=read_only(features.copy()), key=self.key),
        )

    def _make_sparse(self) -> sparse.csr_array:
        stored = ~np.isnan(self.X) if self.absent_is_missing else self.X != 0
        # Some stored zeros, which are legal, and mean what absent ones do.
        stored[::7] |= self.X[::7] == 0
        starts = np.r_[0, stored.sum(axis=1).cumsum()].astype(np.int32)
        parts = self.X[stored], np.nonzero(stored)[1].astype(np.int32), starts
        return sparse.csr_array(tuple(map(read_only, parts)), shape=self.X.shape)

    def __str__(self) -> str:
        options = ", ".join(
            f"{name}={value.astype(int).tolist() if isinstance(value, np.ndarray) else value!r}"
            for name, value in self.options.items()
        )
        table = f"{len(self.X)} x {self.X.shape[1]} {self.X.dtype}"
        return f"{self.about} ({table}); TreeParams({options}); Sample.key={self.key}"


def make_pairs(gradient: Array, hessian: Array | float = 1.0) -> Array:
    """Round gradients and hessians as the core does, so that every sum of them is exact."""
    pairs = np.column_stack(np.broadcast_arrays(gradient, hessian))
    return np.rint(pairs / _GRID) * _GRID + 0.0


def case_of(about: str, X: Array, signal: Array, seed: int = 0, **fields: Any) -> Case:
    """Make a case whose gradients follow a noisy signal, and whose hessians vary."""
    random = np.random.default_rng([seed, 1])
    hessian = random.uniform(0.25, 1.75, len(X))
    gradient = -hessian * (signal + random.normal(0, 0.1, len(X)))
    return Case(about=about, X=X, pairs=make_pairs(gradient, hessian), **fields)


def numeric_table(n_rows: int, seed: int = 0) -> tuple[Array, Array]:
    """Return smooth, skewed, tied, mostly zero and constant columns, and a signal in them."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 6))
    X[:, 2] = np.exp(X[:, 2])
    X[:, 3] = np.rint(2 * X[:, 3])
    X[:, 4] = X[:, 4] > 1
    X[:, 5] = 7.0
    return X, X[:, 0] + np.sin(3 * X[:, 1]) + (X[:, 2] > 1) * X[:, 3] / 4 + X[:, 4]


def numeric_case(n_rows: int = 400, seed: int = 0) -> Case:
    """Return a case that every method must handle."""
    X, signal = numeric_table(n_rows, seed)
    return case_of("numeric columns", X, signal, seed, options={"max_depth": 4}, key=seed + 1)


def subsampled(case: Case, fraction: float = 0.5) -> Case:
    """Leave out some rows, as `subsample` does."""
    kept = np.random.default_rng(2).random((len(case.X), 1)) < fraction
    return case.but(f"subsample={fraction}", pairs=np.where(kept, case.pairs, 0.0))


def with_missing(case: Case, columns: list[int]) -> Case:
    """Blank some cells, alternately among rows of high and of low gradient."""
    X, random = case.X.copy(), np.random.default_rng(3)
    for position, column in enumerate(columns):
        side = (case.pairs[:, 0] > np.median(case.pairs[:, 0])) == position % 2
        X[random.random(len(X)) < np.where(side, 0.3, 0.02), column] = np.nan
    return case.but(f"NaN in columns {columns}", X=X)


def categorical_case(n_categories: tuple[int, ...] = (3, 12, 70), n_rows: int = 1200) -> Case:
    """Return a numeric column and categorical ones whose effects follow no order."""
    random = np.random.default_rng(4)
    codes = [random.integers(0, count, n_rows) for count in n_categories]
    X = np.column_stack([random.normal(size=n_rows), *codes])
    effects = [random.normal(size=count) for count in n_categories]
    signal = X[:, 0] / 2 + sum(effect[code] for effect, code in zip(effects, codes, strict=True))
    about = f"a numeric column, and categorical ones of {n_categories} levels"
    counts = np.array([0, *n_categories])
    return case_of(about, X, signal, n_categories=counts, options={"max_depth": 4})
