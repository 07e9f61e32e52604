"""How a run boosts: all that the core does around a tree method's splits."""

from dataclasses import dataclass
from typing import NamedTuple

from skboost.runtime.compiling.compile import Array


class DropoutRule(NamedTuple):
    """The parameters of ``booster="dart"``, as on the estimator."""

    rate_drop: float = 0.0
    skip_drop: float = 0.0
    one_drop: bool = False
    sample_type: str = "uniform"
    normalize_type: str = "tree"


@dataclass(frozen=True, kw_only=True, eq=False)
class Schedule:
    """How long to boost, how fast, on which samples and with what leaves.

    Attributes
    ----------
    n_rounds : int
        The total, which includes the rounds of an earlier fit.
    seed : int
        From 0 to 2^63 - 1.
    dropout : DropoutRule or None
    numeric_columns : ndarray of bool, or None
        Those of the user's columns on which a linear leaf may have a slope.

    The others mean what they mean on the estimator.
    """

    n_rounds: int
    learning_rate: float
    subsample: float = 1.0
    sampling_method: str = "uniform"
    colsample_bytree: float = 1.0
    feature_weights: Array | None = None
    num_parallel_tree: int = 1
    multi_strategy: str = "one_output_per_tree"
    linear_tree: bool = False
    seed: int = 0
    dropout: DropoutRule | None = None
    numeric_columns: Array | None = None

    def has_vector_leaves(self, n_outputs: int) -> bool:
        """Say whether one tree serves several outputs."""
        return self.multi_strategy == "multi_output_tree" and n_outputs > 1

    @property
    def samples_by_gradient(self) -> bool:
        """Whether rows with large gradients are the more likely to be sampled."""
        return self.sampling_method == "gradient_based" and self.subsample < 1
