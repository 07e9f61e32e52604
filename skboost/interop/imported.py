"""What reading another library's model yields."""

from typing import Any, NamedTuple

from skboost.storage.state import FitState

MAX_OUTPUTS = 2**16
MAX_CODES = 2**20
"""The most category codes of an imported model, over all its columns."""


class Imported(NamedTuple):
    """A fit, and the parameters of the estimator that is to hold it."""

    state: FitState
    parameters: dict[str, Any]

    @property
    def kind(self) -> str:
        """What a model file calls that estimator."""
        if self.state.classes is not None:
            return "classifier"
        return "ranker" if self.state.objective.startswith("rank:") else "regressor"
