"""The boosting loop."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from skboost.boosting.callbacks import Callback, Progress
from skboost.boosting.member import Member
from skboost.boosting.monitor import Monitor, Outcome
from skboost.boosting.rounds import Round, Stretch
from skboost.runtime.interrupts import check_interrupt
from skboost.runtime.threads.scheduler import Scheduler

# Ctrl-C waits for a stretch to end, so each is sized by the speed of the last to take this long.
_STRETCH_SECONDS, _FIRST_STRETCH = 0.1, 4
# A run that keeps no trees may pass the round at which it stops, since the monitor ignores the
# rest. On a small table that is quicker than many short stretches, which each need the GIL.
_LEAST_STRETCH_OF_SCORES, _LEAST_ROUNDS_IF_SMALL = 16, 64


def boost(
    members: Sequence[Member],
    monitor: Monitor,
    *,
    callbacks: Sequence[Callback] = (),
    displays: Sequence[Callback] = (),
    make_estimator: Callable[[Outcome], Any] | None = None,
    scheduler: Scheduler | None = None,
) -> None:
    """Add rounds to a model until the schedule, early stopping or a callback ends the fit.

    The loop never touches a row, so the rows may live anywhere. It goes in stretches of rounds,
    which end wherever a callback or early stopping may act. No model depends on their length.

    Parameters
    ----------
    members : sequence of Member
        One, or those of a blend. The first sets the rounds, and has the rate that callbacks see.
    monitor : Monitor
        The model to continue, and the validation sets. It collects the new rounds.
    callbacks : sequence of callable
    displays : sequence of callable
        Callbacks that only watch. They are called after each stretch.
    make_estimator : callable, optional
        Turns an `Outcome` into the fitted estimator that `Progress.estimator` returns.
    scheduler : Scheduler, optional
        Grows the members' stretches side by side. By default they take turns.
    """
    schedule = members[0].schedule
    progress = Progress(monitor, schedule.n_rounds, schedule.learning_rate, make_estimator)
    preparations = [each.before_round for each in callbacks if hasattr(each, "before_round")]
    limits = [member.most_rounds for member in members if member.most_rounds > 1]
    longest, length = 1 if callbacks else min(limits, default=1), _FIRST_STRETCH
    is_small = longest >= _LEAST_ROUNDS_IF_SMALL
    shortest = _LEAST_STRETCH_OF_SCORES if is_small and not monitor.keeps_trees else 1
    blend = _Blend(members, scheduler or Scheduler())
    while (first := monitor.n_rounds) < schedule.n_rounds:
        check_interrupt()
        progress.iteration = first
        for prepare in preparations:
            prepare(progress)

        n_certain = monitor.count_certain_rounds(schedule.n_rounds)
        length = min(max(min(length, n_certain), shortest), longest, schedule.n_rounds - first)
        start = perf_counter()
        stretch = blend.grow_stretch(range(first, first + length), progress.learning_rate)
        length = int(length * _STRETCH_SECONDS / max(perf_counter() - start, 1e-6))
        monitor.add_stretch(stretch)

        progress.iteration = monitor.n_rounds - 1
        answers = [callback(progress) for callback in (*callbacks, *displays)]
        # Only True stops the fit: a callback that writes to a file may return a count.
        if monitor.has_stalled or any(each is True or each is np.True_ for each in answers):
            break


class _Blend:
    """Members that advance together."""

    def __init__(self, members: Sequence[Member], scheduler: Scheduler) -> None:
        self._members, self._scheduler = members, scheduler
        self._seconds = dict.fromkeys(members, 0.0)

    def grow_stretch(self, indices: range, learning_rate: float) -> Stretch:
        """Grow some rounds of every member. A callback's change to the rate scales all rates."""
        first, *others = self._members
        if not others:
            return first.grow_stretch(indices, learning_rate)
        planned = first.schedule.learning_rate
        factor = learning_rate / planned if planned else 1.0

        def grow(member: Member) -> Stretch:
            start = perf_counter()
            rate = learning_rate if member is first else factor * member.schedule.learning_rate
            stretch = member.grow_stretch(indices, rate)
            # Making the trees holds the GIL, so do it while other members are in their kernels.
            stretch = stretch._replace(rounds=list(stretch.rounds))
            self._seconds[member] += perf_counter() - start
            return stretch

        slowest_first = sorted(self._members, key=lambda member: -self._seconds[member])
        grown = dict(zip(slowest_first, self._scheduler.map(grow, slowest_first), strict=True))
        stretches = [grown[member] for member in self._members]
        rounds = map(_join_rounds, *(each.rounds for each in stretches))
        return Stretch(len(indices), rounds, [own for each in stretches for own in each.margins])


def _join_rounds(*rounds: Round) -> Round:
    return Round([layer for each in rounds for layer in each.layers], rounds[0].changes)
