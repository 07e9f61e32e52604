"""Callbacks that report a fit to Optuna and MLflow. Neither is imported until one runs."""

import numbers
import re
from dataclasses import dataclass
from typing import Any, Self

from skboost.boosting.callbacks import Progress

_NOT_IN_MLFLOW_NAMES = re.compile(r"[^\w\-. ]")


@dataclass(frozen=True)
class OptunaPruning:
    """A callback that reports each round's score to an Optuna trial, which may end the fit.

    The score is the last metric on the last validation set. Its sign is flipped if the study runs
    in the other direction, so a study may maximise R² and prune by RMSE.

    Parameters
    ----------
    trial : optuna.Trial
        It takes the scores of one fit, so in a cross-validation give it to one fold only.
    interval : int, default=1
        The number of rounds between reports.
    """

    trial: Any
    interval: int = 1

    __module__ = "skboost.boosting"

    def __post_init__(self) -> None:
        _check_interval(self.interval)

    def __sklearn_clone__(self) -> Self:
        # A copy of the trial would report to a copy of the study.
        return self

    def __call__(self, progress: Progress) -> None:
        import optuna

        if not hasattr(self.trial, "study"):
            # A finished or fixed trial, as in objective(study.best_trial), cannot be pruned.
            return
        if not progress.evals_result:
            raise ValueError(
                "OptunaPruning needs scores to report. Pass X_val and y_val, or eval_set, to fit."
            )
        if progress.iteration % self.interval:
            return
        metric, logs = progress.metrics[-1], list(progress.evals_result.values())[-1]
        maximises = self.trial.study.direction == optuna.study.StudyDirection.MAXIMIZE
        score = logs[metric.name][-1]
        self.trial.report(
            score if metric.greater_is_better == maximises else -score, progress.iteration
        )
        if self.trial.should_prune():
            raise optuna.TrialPruned(f"Round {progress.iteration} has {metric.name}={score:.6g}.")


@dataclass(frozen=True)
class MLflowLogger:
    """A callback that logs each round's rate and scores to the active MLflow run.

    The scores have names such as "validation_0-rmse", with "_at_" for "@", and the round as their
    step. As with MLflow's own functions, a run is started if none is active.

    Parameters
    ----------
    interval : int, default=1
        The number of rounds between entries. Each is a request to the tracking server.
    """

    interval: int = 1

    __module__ = "skboost.boosting"

    def __post_init__(self) -> None:
        _check_interval(self.interval)

    def __call__(self, progress: Progress) -> None:
        import mlflow

        if progress.iteration % self.interval and progress.iteration < progress.n_rounds - 1:
            return
        scores = {
            _NOT_IN_MLFLOW_NAMES.sub("_", f"{rows}-{metric}".replace("@", "_at_")): log[-1]
            for rows, logs in progress.evals_result.items()
            for metric, log in logs.items()
        }
        mlflow.log_metrics(scores | {"learning_rate": progress.learning_rate}, progress.iteration)


def _check_interval(interval: int) -> None:
    if not (isinstance(interval, numbers.Integral) and interval > 0):
        raise ValueError(f"interval must be a positive integer, not {interval!r}.")
