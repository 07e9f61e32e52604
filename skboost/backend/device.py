"""The optional hooks through which a tree method takes arrays that live on its device."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from skboost.backend.margins import Targets
from skboost.losses import Link
from skboost.model.forest import Forest
from skboost.runtime.compiling.compile import Array

# DLPack's numbers for ordinary and for pinned host memory.
_HOST_MEMORY = (1, 3)


def is_on_device(array: object) -> bool:
    """Say whether something is an array outside host memory, by DLPack or CUDA's interface."""
    if type(array) is np.ndarray:
        return False
    # Look at the type, since a data frame also has an attribute for each of its columns.
    if hasattr(type(array), "__dlpack_device__") and hasattr(array, "shape"):
        return array.__dlpack_device__()[0] not in _HOST_MEMORY  # type: ignore[attr-defined]
    return hasattr(type(array), "__cuda_array_interface__")


class DeviceArrays(ABC):
    """The few things that the core needs done to arrays for which `is_on_device` holds.

    The table stays on the device. Targets, weights and categorical columns visit the host, which
    checks and encodes them. The core reads nothing of a device array but its ``shape``.
    """

    @abstractmethod
    def to_host(self, array: Any) -> Array:
        """Copy a device array to the host."""

    @abstractmethod
    def from_host(self, array: Array, like: Any) -> Any:
        """Copy an array of numbers or booleans to the device on which `like` lives."""

    @abstractmethod
    def read_column(self, X: Any, position: int) -> Array:
        """Copy one column of a user's table, or of an encoded one, to the host."""

    @abstractmethod
    def encode(self, X: Any, missing: float, columns: Mapping[int, Array]) -> Any:
        """Return a user's table in the form of `TrainingData.X`, without modifying it.

        Parameters
        ----------
        X : device array of shape (n_rows, n_features)
            Of any layout, or a table that is already encoded. Raise a `ValueError` unless it holds
            real numbers or booleans.
        missing : float
            Cells equal to it become NaN.
        columns : dict
            For some positions, the floats that replace that column. Positions that follow the last
            column add columns.
        """

    @abstractmethod
    def take_rows(self, X: Any, rows: Array) -> Any:
        """Select rows of an encoded table by their positions, which are int64."""

    @abstractmethod
    def predict_margins(self, forest: Forest, X: Any, base_margin: Array | None) -> Any:
        """Return `Forest.predict_margins` of an encoded table, bit for bit, on the device.

        `base_margin` is on the host, checked, and of shape (n_rows, n_outputs).
        """

    def predict_rounds(
        self, forest: Forest, rounds: range, X: Any, base_margin: Array | None
    ) -> Any:
        """Return `predict_margins` of a run of a forest's rounds. By default it slices the forest.

        Override it to keep one copy of a forest on the device, whatever rounds are asked for.
        """
        if len(rounds) < forest.n_rounds:
            forest = forest[rounds.start : rounds.stop]
        return self.predict_margins(forest, X, base_margin)

    def watch(
        self, X: Any, targets: Targets, device: str, n_threads: int
    ) -> AbstractContextManager[Any]:
        """Provide a `ValidationSet` that is scored on the device, or None to leave it to the host.

        Parameters
        ----------
        X : table
            The validation rows, in any form of `TrainingData.X`: they may be on the host.
        targets : Targets
            With the margins before the fit's first round.
        device, n_threads
            As on `TreeParams`.
        """
        return nullcontext()

    def invert_link(self, margins: Any, link: Link, complement: bool) -> Any:
        """Return ``link.inverse(margins)`` on the device. By default the host computes it.

        With `complement`, the one column p becomes the two columns 1 - p and p.
        """
        predictions = link.inverse(self.to_host(margins))
        if complement:
            predictions = np.hstack([1 - predictions, predictions])
        return self.from_host(predictions, margins)
