"""A value for each part of a table, left on the workers."""

import functools
import operator
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from skboost.backend.toolkit import map_tasks
from skboost.estimators import Parts
from skboost_dask.coordinator import Coordinator
from skboost_dask.runner import Merge, StepRunner, merge_all, new_name

# Catching warnings changes the whole process, which several workers or fits may share.
_WARNINGS_LOCK = threading.Lock()


class ClusterParts(Parts):
    """A handle on ``store[name]`` of all runners, which has a function for each part, by number.

    That function returns the part's value. What `derive` gives is worked out when it is needed, and
    remembered only while the worker has room, so the rows themselves stay in Dask's care.

    Parameters
    ----------
    caller : Coordinator
        Or, within a step of the root, its `StepRunner`.
    name : str
    """

    def __init__(self, caller: Any, name: str) -> None:
        self.caller: Coordinator = caller
        self.name = name

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "ClusterParts":
        return self._record(_derive, function, arguments)

    def pair(self, entries: Sequence[Any]) -> "ClusterParts":
        return self._record(_pair, dict(zip(self._collect(None), entries, strict=True)))

    def select(self, function: Callable[[Any], bool]) -> "ClusterParts | None":
        """Return the parts of which a function holds, or None if there are no such."""
        numbers = {number for number, holds in self._collect(function).items() if holds}
        return self._record(_select, numbers) if numbers else None

    def keep(self, function: Callable[..., Any], *arguments: Any) -> "ClusterParts":
        """Keep a function of each value until `forget`, and drop the values that led to it."""
        return self._record(_keep, function, arguments)

    def change(self, function: Callable[..., None], *arguments: Any) -> None:
        """Apply a function that modifies each value that is kept."""
        self.caller.record(self.name, functools.partial(_collect, self.name, function, arguments))

    def forget(self) -> None:
        """Free the values."""
        self.caller.forget(self.name)

    def collect(self, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(self._collect(function, *arguments).values())

    def reduce(self, merge: Merge, function: Callable[..., Any], *arguments: Any) -> Any:
        step = functools.partial(_reduce, self.name, merge, function, arguments)
        return self.caller.call(step, merge)

    def on_root(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function with these parts on the root, so that what it collects stays there."""
        return self.caller.call_root(functools.partial(_on_root, self.name, function, arguments))

    def _collect(self, function: Callable[..., Any] | None, *arguments: Any) -> dict[int, Any]:
        step = functools.partial(_collect, self.name, function, arguments)
        return dict(sorted(self.caller.call(step, operator.or_).items()))

    def _record(self, step: Callable[..., Any], *arguments: Any) -> "ClusterParts":
        name = new_name()
        self.caller.record(name, functools.partial(_store, self.name, name, step, arguments))
        return ClusterParts(self.caller, name)


Getters = dict[int, Callable[[], Any]]


def list_values(runner: StepRunner, name: str) -> list[Any]:
    """Return the values of a runner's own parts."""
    return [get() for get in runner.store[name].values()]


def _store(
    source: str, name: str, step: Callable[..., Any], arguments: Sequence[Any], runner: StepRunner
) -> None:
    runner.store[name] = step(runner, runner.store[source], *arguments)


def _derive(
    runner: StepRunner, getters: Getters, function: Callable[..., Any], arguments: Sequence[Any]
) -> Getters:
    def get(number: int) -> Any:
        remembered = runner.remembered[number]
        if get in remembered:
            return remembered[get]
        value = function(getters[number](), *arguments)
        if runner.has_room():
            remembered[get] = value
        return value

    return {number: functools.partial(get, number) for number in getters}


def _pair(runner: StepRunner, getters: Getters, entries: Mapping[int, Any]) -> Getters:
    return {n: functools.partial(lambda n: (getters[n](), entries[n]), n) for n in getters}


def _select(runner: StepRunner, getters: Getters, numbers: set[int]) -> Getters:
    return {number: get for number, get in getters.items() if number in numbers}


def _keep(
    runner: StepRunner, getters: Getters, function: Callable[..., Any], arguments: Sequence[Any]
) -> Getters:
    def make(number: int) -> Callable[[], Any]:
        value = function(getters[number](), *arguments)
        runner.remembered.pop(number, None)
        return lambda: value

    return _map(runner, make, list(getters))


def _collect(
    name: str, function: Callable[..., Any] | None, arguments: Sequence[Any], runner: StepRunner
) -> dict[int, Any]:
    getters = runner.store[name]
    if function is None:
        return dict.fromkeys(getters)
    return _map(runner, lambda number: function(getters[number](), *arguments), list(getters))


def _reduce(
    name: str,
    merge: Merge,
    function: Callable[..., Any],
    arguments: Sequence[Any],
    runner: StepRunner,
) -> Any:
    return merge_all(merge, _collect(name, function, arguments, runner).values())


def _on_root(
    name: str, function: Callable[..., Any], arguments: Sequence[Any], root: StepRunner
) -> Any:
    return function(ClusterParts(root, name), *arguments)


def _map(runner: StepRunner, function: Callable[[int], Any], numbers: list[int]) -> dict[int, Any]:
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        results = map_tasks(lambda task: function(numbers[task]), len(numbers), runner.n_threads)
    runner.notices.update((str(each.message), each.category) for each in caught)
    return dict(zip(numbers, results, strict=True))
