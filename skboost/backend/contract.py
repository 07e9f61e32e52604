"""What a tree method is given, and what it gives back.

Arguments are frozen, keyword-only objects, so that fields can be added without breaking plugins.
"""

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from sklearn.base import BaseEstimator

from skboost.backend.device import DeviceArrays
from skboost.backend.margins import Targets
from skboost.metrics import Metric
from skboost.model.tree import Tree
from skboost.runtime.compiling.compile import Array

CONTRACT_VERSION = 1


class Capability(enum.Enum):
    """Something that a fit may need and that a tree method may lack.

    The core refuses a fit that needs an undeclared capability, so a method never sees one.
    """

    MISSING_VALUES = "missing_values"
    CATEGORICAL = "categorical"
    SPARSE = "sparse"
    LOSSGUIDE = "lossguide"
    UNLIMITED_DEPTH = "unlimited_depth"
    MAX_LEAVES = "max_leaves"
    MONOTONE_CONSTRAINTS = "monotone_constraints"
    INTERACTION_CONSTRAINTS = "interaction_constraints"
    COLSAMPLE_BYLEVEL = "colsample_bylevel"
    COLSAMPLE_BYNODE = "colsample_bynode"
    CUDA = "cuda"
    MIN_CHILD_SAMPLES = "min_child_samples"
    FEATURE_WEIGHTS = "feature_weights"
    EXTRA_TREES = "extra_trees"


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingData:
    """The rows of one fit. Rows of zero weight are already gone, and nothing may be written to.

    Attributes
    ----------
    X : ndarray or scipy.sparse.csr_array of shape (n_rows, n_features)
        C-ordered float32 or float64, with NaN for missing values. Infinities are ordinary values.
        A sparse matrix has sorted indices and no duplicates. A method that has
        `TreeMethod.device_arrays` may also get a table that they encoded.
    n_categories : ndarray of int32, shape (n_features,)
        0 for a numeric column. A categorical column holds the codes ``0 .. n_categories - 1``.
    weights : ndarray of float64, shape (n_rows,), or None
        Sample weights, for placing bins. The gradients already include them.
    absent_is_missing : bool
        Whether the entries that a sparse `X` does not store are NaN rather than zero.
    """

    X: Any
    n_categories: Array
    weights: Array | None = None
    absent_is_missing: bool = False

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self.X.shape[0]

    @property
    def n_features(self) -> int:
        """The number of columns."""
        return self.X.shape[1]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingBatches:
    """The rows of a fit that reads its table from disk, and never holds all its values.

    Attributes
    ----------
    n_rows : int
    read : callable
        Each call is a pass over the table. It yields each batch's first row and its dense
        `TrainingData`, in order.
    allocate : callable
        Takes a shape and a dtype, and returns an uninitialised array that starts on a cache line.
        A large one lies in a temporary file.
    """

    n_rows: int
    read: Callable[[], Iterator[tuple[int, TrainingData]]]
    allocate: Callable[[tuple[int, ...], Any], Array]


@dataclass(frozen=True, kw_only=True, eq=False)
class TreeParams:
    """The estimator's tree parameters, checked and normalised.

    Attributes
    ----------
    max_depth, max_leaves : int
        0 means no limit.
    feature_weights : ndarray of float64, shape (n_features,), or None
        From 1e-12 to 1. A level or a node draws its features one by one, with these odds.
    monotone_constraints : ndarray of int8, shape (n_features,), or None
        1 for increasing, -1 for decreasing and 0 for free.
    interaction_constraints : ndarray of bool, shape (n_groups, n_features), or None
        The features on a path from the root must all lie in one group, or all be the same.
    n_threads : int
        The most threads to use.
    device : str
        "cpu", "cuda" or "cuda:N"; or likewise one of `TreeMethod.devices`.

    The others mean what they mean on the estimator.
    """

    max_depth: int = 6
    max_leaves: int = 0
    grow_policy: Literal["depthwise", "lossguide"] = "depthwise"
    min_child_weight: float = 1.0
    min_child_samples: int = 1
    gamma: float = 0.0
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    max_delta_step: float = 0.0
    max_bin: int = 256
    max_cat_to_onehot: int = 4
    max_cat_threshold: int = 64
    colsample_bylevel: float = 1.0
    colsample_bynode: float = 1.0
    extra_trees: bool = False
    feature_weights: Array | None = None
    monotone_constraints: Array | None = None
    interaction_constraints: Array | None = None
    n_threads: int = 1
    device: str = "cpu"


@dataclass(frozen=True, kw_only=True, eq=False)
class Gradients:
    """Each row's weighted gradient and hessian, rounded so that any sum of them is exact.

    Attributes
    ----------
    pairs : ndarray of float64, shape (n_rows, 2)
        C-ordered, read-only, and valid until `Grower.grow` returns. A row that `subsample` or a
        fold left out has (0, 0). Any other has a positive hessian, so a zero sum means "no rows".
    gradient_grid, hessian_grid : float
        The powers of two of which the two columns are multiples.
    """

    pairs: Any
    gradient_grid: float
    hessian_grid: float

    @property
    def gradient(self) -> Array:
        """The first column of `pairs`."""
        return self.pairs[:, 0]

    @property
    def hessian(self) -> Array:
        """The second column of `pairs`."""
        return self.pairs[:, 1]


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """The random choices for one tree.

    Attributes
    ----------
    features : ndarray of bool, shape (n_features,)
        The columns that the tree may split on. Read-only.
    key : int
        A 63-bit hash of the seed, the round and the output. Derive every further random choice
        from it, and a warm start will equal a single fit.
    """

    features: Array
    key: int


@dataclass(frozen=True, eq=False)
class GrownTree:
    """The result of `Grower.grow`.

    Attributes
    ----------
    tree : Tree
        Its values exclude the learning rate.
    leaves : ndarray of int, shape (n_rows,)
        The position in ``tree.nodes`` of each row's leaf, unsampled rows included. The core is
        done with it before the next round, so a grower may then reuse the array.
    """

    tree: Tree
    leaves: Any


class Margins(ABC):
    """The training rows' margins, wherever they live. `HostMargins` keeps them in host memory."""

    @abstractmethod
    def compute_gradients(
        self, round_index: int, subsample: float = 1.0, key: int = 0
    ) -> list[Gradients]:
        """Return a round's gradients, one for each output, valid until the next call.

        Parameters
        ----------
        round_index : int
            The round, for error messages.
        subsample : float
            A row is kept when ``uniform(key, row) < subsample``. The others get (0, 0).
        key : int
            A hash of the seed and the round.
        """

    @abstractmethod
    def add_tree(self, output: int, grown: GrownTree, learning_rate: float) -> Tree:
        """Add a tree to one output's margins, and return it as the model must store it.

        Its leaves are refitted if the loss asks, and its values are multiplied by
        `learning_rate`. Each margin grows by exactly the stored value of its row's leaf.
        """

    @abstractmethod
    def score(self, metric: Metric) -> float:
        """Score the training rows."""

    def score_rows(self, metric: Metric, targets: Targets) -> float:
        """Score the rows against other targets, whose weights pick those that a fold holds out."""
        return targets.score(metric, self.to_host())

    @abstractmethod
    def to_host(self) -> Array:
        """Return the margins, of shape (n_rows, n_outputs), valid until the next `add_tree`."""


class Grower(ABC):
    """Grows the trees of one fit. The core uses it as a context manager, from one thread.

    Attributes
    ----------
    sets_leaf_values : bool
        Whether its nodes' values follow a rule of its own, and not `leaf_values`.
    parallel_run_bytes : int or None
        About how much memory a grower of `for_params` adds, if several may work at the same time.
    """

    sets_leaf_values: bool = False
    parallel_run_bytes: int | None = None

    @abstractmethod
    def grow(self, gradients: Gradients, sample: Sample) -> GrownTree:
        """Grow one tree."""

    def grow_round(
        self, gradients: Sequence[Gradients], samples: Sequence[Sample]
    ) -> list[GrownTree]:
        """Grow a round's trees, one for each output. Override this to grow them side by side."""
        return [self.grow(*output) for output in zip(gradients, samples, strict=True)]

    def for_params(self, params: TreeParams) -> "Grower | None":
        """Return a new grower on the same prepared rows, or None to have `prepare` run again.

        Pilots and blends use this to bin a table once. `params` has this grower's `max_bin`,
        `n_threads` and `device`. Several new growers may be open together, and take turns. With
        `parallel_run_bytes`, they may instead divide `n_threads` and work at the same time. The
        core uses or closes this one only while none is open.
        """
        return None

    def keep_margins(self, targets: Targets) -> Margins | None:
        """Return an object that keeps the margins beside the rows, or None to use the host's."""
        return None

    def close(self) -> None:  # noqa: B027 (optional by design)
        """Free what the grower holds. The core calls this after the fit, also a failed one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TreeMethod(BaseEstimator, ABC):
    """A way to grow trees, published in the entry-point group ``skboost.tree_methods``.

    Options are keyword arguments that ``__init__`` stores unchanged, as in a scikit-learn
    estimator, so ``tree_method__option`` works in a grid search. A method keeps no state of a fit.

    Attributes
    ----------
    contract_version : int
        The version of this contract that the method was written for. State it as a literal.
    capabilities : frozenset of Capability
        What it supports beyond depth-limited, depthwise trees on dense, complete, numeric data.
    devices : frozenset of str
        The kinds of device, beside "cpu" and "cuda", that `device` may name, such as "mps".
    is_slow : bool
        Whether a tree takes many times as long as one of "hist", as it does in NumPy. A fit with
        ``n_estimators="auto"`` then runs fewer pilots and grows fewer trees.
    """

    contract_version: ClassVar[int]
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    devices: ClassVar[frozenset[str]] = frozenset()
    is_slow: ClassVar[bool] = False

    def why_unavailable(self) -> str | None:
        """Say why the method cannot run here and what to do about it, or return None if it can."""
        return None

    def device_arrays(self) -> DeviceArrays | None:
        """Return the hooks for fitting and predicting on device arrays, or None to refuse them."""
        return None

    def search_space(self) -> dict[str, Any]:
        """Return a list of values or a SciPy distribution for each option that is worth tuning."""
        return {}

    def prepare_batches(self, data: TrainingBatches, params: TreeParams) -> Grower | None:
        """Do what `prepare` does for a table on disk, or return None to refuse such tables."""
        return None

    @abstractmethod
    def prepare(self, data: TrainingData, params: TreeParams) -> Grower:
        """Do the work that a fit needs once, such as binning, and return its grower."""
