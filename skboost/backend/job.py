"""One tree's inputs and output, in the form that kernels take."""

from typing import NamedTuple, Self

import numpy as np

from skboost.backend.contract import Gradients, Sample
from skboost.runtime.compile import Array, read_only


class Job(NamedTuple):
    """The fields of `Gradients` and `Sample`, and room for each row's leaf."""

    pairs: Array
    features: Array
    key: int
    leaves: Array

    @classmethod
    def create(cls, gradients: Gradients, sample: Sample, shape: tuple[int, int]) -> Self:
        """Check the arguments against the table's shape, since kernels check no index."""
        pairs = np.ascontiguousarray(gradients.pairs, np.float64)
        features = np.ascontiguousarray(sample.features, np.bool_)
        if pairs.shape != (shape[0], 2) or features.shape != shape[1:]:
            raise ValueError(
                f"Gradients of shape {pairs.shape} and sampled features of shape {features.shape} "
                f"do not fit a table of shape {shape}."
            )
        leaves = np.empty(shape[0], np.int32)
        return cls(read_only(pairs), read_only(features), int(sample.key), leaves)
