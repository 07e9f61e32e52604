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
    displays: Sequence[Callback] = (),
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
    displays : sequence of callable
        Callbacks that only watch, so that members may grow rounds ahead of them.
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
        n_certain = 0 if callbacks else monitor.count_certain_rounds(schedule.n_rounds)
        layers, changes = leader.grow_round(index, rate, n_certain)
        for member in others:
            pace = rate / schedule.learning_rate if schedule.learning_rate else 1.0
            own_rate = pace * member.schedule.learning_rate
            layers += member.grow_round(index, own_rate, n_certain).layers
        monitor.add_round(Round(layers, changes))

        answers = [callback(progress) for callback in (*callbacks, *displays)]
        # Not any truthy answer: a lambda that writes to a file returns a count.
        if monitor.has_stalled or any(each is True or each is np.True_ for each in answers):
            break
