"""The boosting loop."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skboost.boosting.callbacks import Callback, Progress
from skboost.boosting.member import Member
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.rounds import Round


def boost(
    members: Sequence[Member],
    monitor: Monitor,
    *,
    callbacks: Sequence[Callback] = (),
    make_estimator: Callable[[Outcome], Any] | None = None,
) -> None:
    """Add rounds to a model until the schedule, early stopping or a callback ends the fit.

    The loop never touches a row, so the rows may live anywhere.

    Parameters
    ----------
    members : sequence of Member
        One, or those of a blend. The first sets the rounds, and has the rate that callbacks see.
    monitor : Monitor
        The model to continue, and the validation sets. It collects the new rounds.
    callbacks : sequence of callable
    make_estimator : callable, optional
        Turns an `Outcome` into the fitted estimator that `Progress.estimator` returns.
    """
    leader, *others = members
    schedule = leader.schedule
    progress = Progress(monitor, schedule.n_rounds, schedule.learning_rate, make_estimator)
    preparations = [each.before_round for each in callbacks if hasattr(each, "before_round")]
    for index in range(monitor.n_rounds, schedule.n_rounds):
        progress.iteration = index
        for prepare in preparations:
            prepare(progress)

        rate = progress.learning_rate
        layers, changes = leader.grow_round(index, rate)
        for member in others:
            pace = rate / schedule.learning_rate if schedule.learning_rate else 1.0
            layers += member.grow_round(index, pace * member.schedule.learning_rate).layers
        monitor.add_round(Round(layers, changes))

        answers = [callback(progress) for callback in callbacks]
        # Not any truthy answer: a lambda that writes to a file returns a count.
        if monitor.has_stalled or any(each is True or each is np.True_ for each in answers):
            break
