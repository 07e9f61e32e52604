"""scikit-learn's own callbacks, which see a fit as a task and each round as a subtask."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.callback import CallbackContext, CallbackSupportMixin, with_callbacks

from skboost.boosting.callbacks import Callback, Progress
from skboost.inputs.arguments import Arguments
from skboost.parameters.declaration import Parameters
from skboost.storage.state import FitState


class SklearnCallbacksMixin(CallbackSupportMixin, Parameters):
    """Runs the callbacks of `sklearn.callback`. A fit without any pays nothing for them."""

    _has_sklearn_callbacks = False

    def set_callbacks(self, *callbacks: Any) -> Self:
        """Set callbacks from `sklearn.callback`. skboost's own go in the parameter `callbacks`.

        Parameters
        ----------
        *callbacks : sklearn.callback.FitCallback
            They are called around the fit, and around each round of the model that it keeps.

        Returns
        -------
        self
        """
        super().set_callbacks(*callbacks)
        self._has_sklearn_callbacks = bool(callbacks)
        return self

    def __sklearn_clone__(self) -> Self:
        clone = super().__sklearn_clone__()
        if self._has_sklearn_callbacks:
            clone._has_sklearn_callbacks = True
        return clone

    @with_callbacks
    def _report_to_sklearn(
        self, given: Arguments, grow: Callable[[list[Callback]], FitState]
    ) -> FitState:
        """Run `grow`, which takes further callbacks of skboost's kind, as a task."""
        if not self._has_sklearn_callbacks:
            return grow([])
        passed = {name: getattr(given, name) for name in ("sample_weight", "base_margin", "qid")}
        metadata = {name: value for name, value in passed.items() if value is not None}
        task = {"estimator": self, "X": given.X, "y": given.y, "metadata": metadata}
        n_rounds = None if isinstance(self.n_estimators, str) else int(self.n_estimators)
        context = self._init_callback_context(max_subtasks=n_rounds).call_on_fit_task_begin(**task)
        state = grow([_Rounds(context, task)])
        context.call_on_fit_task_end(**task, reconstruction_attributes={"_state": state})
        return state


class _Rounds:
    """A callback of skboost's that reports each round as a subtask."""

    def __init__(self, fit: CallbackContext, task: dict[str, Any]) -> None:
        self._fit, self._task = fit, task

    def before_round(self, progress: Progress) -> None:
        self._round = self._fit.subcontext("round").call_on_fit_task_begin(**self._task)

    def __call__(self, progress: Progress) -> bool:
        return self._round.call_on_fit_task_end(
            **self._task, reconstruction_attributes=lambda: {"_state": progress.estimator()._state}
        )
