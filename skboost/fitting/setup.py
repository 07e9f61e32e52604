"""What a fit is asked to do, apart from its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skboost.backend import TreeMethod
from skboost.datasets.contract import ReadRequest
from skboost.fitting.search_cache import BinCache
from skboost.inputs.arguments import Arguments
from skboost.inputs.wording import TextRequest
from skboost.losses import Loss
from skboost.parameters.checks import VERBOSE
from skboost.parameters.declaration import Parameters
from skboost.parameters.methods import choose_tree_method, require_available
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState
from skboost.storage.stored_parameters import refuse_absent_callables
from skboost.tuning.splits import Splitter


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """What the kind of an estimator adds to the parameters that all kinds share.

    Attributes
    ----------
    owner : str
        What messages call the estimator.
    make_loss : callable
        Takes the classes, or None, and the number of columns of `y`.
    has_classes : bool
        Whether `y` holds labels rather than numbers.
    class_weight : dict, "balanced" or None
        As on the classifier.
    """

    owner: str
    make_loss: Callable[[Array | None, int], Loss]
    has_classes: bool = False
    class_weight: Any = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Setup:
    """All that a fit needs besides its rows.

    Attributes
    ----------
    settings : Parameters
        Already checked.
    task : Task
    earlier : FitState or None
        The fit to continue.
    splitter : Splitter or None
        The user's `cv`.
    bins : BinCache or None
        The table that a search has binned for an earlier candidate.
    verbose : bool, int or None
        As in `fit`.
    make_estimator : callable or None
        Turns the state of an unfinished fit into the estimator that callbacks get.
    is_brief : bool
        Whether to spend one level less than `effort`, as for a slow tree method.
    """

    settings: Parameters
    task: Task
    earlier: FitState | None = None
    splitter: Splitter | None = None
    bins: BinCache | None = None
    verbose: bool | int | None = None
    make_estimator: Callable[[FitState], Any] | None = None
    is_brief: bool = False

    @cached_property
    def method(self) -> TreeMethod:
        """The tree method."""
        return choose_tree_method(self.settings.tree_method, self.settings.device)

    def request(self, training: Arguments, validation: Sequence[Arguments]) -> ReadRequest:
        """Say how to read the rows, after the checks that need none."""
        settings, earlier = self.settings, self.earlier
        VERBOSE.check("verbose", self.verbose)
        refuse_absent_callables(vars(settings))
        require_available(self.method)
        return ReadRequest(
            training=training,
            validation=validation,
            method=self.method,
            schema=None if earlier is None else earlier.forest.schema.inputs,
            classes=None if earlier is None else earlier.classes,
            make_loss=self.task.make_loss,
            has_classes=self.task.has_classes,
            owner=self.task.owner,
            missing=settings.missing,
            categorical_features=settings.categorical_features,
            enable_categorical=settings.enable_categorical,
            text=TextRequest(
                bool(settings.derived_columns), settings.text_features, settings.target_statistics
            ),
        )
