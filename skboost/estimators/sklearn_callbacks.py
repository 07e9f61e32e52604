"""scikit-learn's own callbacks, which see a fit as a task and each round as a subtask."""

from typing import Any, Self

from sklearn.callback import CallbackContext, CallbackSupportMixin

from skboost.boosting.callbacks import Progress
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

    def _begin_sklearn_task(self, given: Arguments) -> "FitTask | None":
        """Tell the callbacks, if any, that a fit begins. The caller has `with_callbacks`."""
        if not self._has_sklearn_callbacks:
            return None
        passed = {name: getattr(given, name) for name in ("sample_weight", "base_margin", "qid")}
        metadata = {name: value for name, value in passed.items() if value is not None}
        task = {"estimator": self, "X": given.X, "y": given.y, "metadata": metadata}
        n_rounds = None if isinstance(self.n_estimators, str) else int(self.n_estimators)
        context = self._init_callback_context(max_subtasks=n_rounds)
        return FitTask(context.call_on_fit_task_begin(**task), task)


class FitTask:
    """A callback of skboost's that reports each round as a subtask of the fit."""

    def __init__(self, fit: CallbackContext, task: dict[str, Any]) -> None:
        self._fit, self._task = fit, task

    def end(self, state: FitState) -> None:
        """Report the finished fit."""
        self._fit.call_on_fit_task_end(**self._task, reconstruction_attributes={"_state": state})

    def before_round(self, progress: Progress) -> None:
        self._round = self._fit.subcontext("round").call_on_fit_task_begin(**self._task)

    def __call__(self, progress: Progress) -> bool:
        return self._round.call_on_fit_task_end(
            **self._task, reconstruction_attributes=lambda: {"_state": progress.estimator()._state}
        )
