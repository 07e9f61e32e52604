"""A value for each piece of a table, kept on the workers."""

import functools
import operator
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from skboost.backend import map_tasks
from skboost_dask.member import Member, Merge, merge_all
from skboost_dask.team import Team

# Catching warnings changes the whole process, which several workers or fits may share.
_WARNINGS_LOCK = threading.Lock()


class Pieces(NamedTuple):
    """The client's handle on ``store[name]`` of all members: a dict by the number of the piece.

    Functions run on the workers, and take a piece's value and then the given arguments.
    """

    team: Team
    name: str

    def derive(self, function: Callable[..., Any], *arguments: Any) -> "Pieces":
        """Keep a function of each piece. It gets the piece's number first. None drops a piece."""
        name = self.team.new_name()
        self.team.record(name, functools.partial(_derive, self.name, name, function, arguments))
        return Pieces(self.team, name)

    def change(self, function: Callable[..., None], *arguments: Any) -> None:
        """Apply a function that modifies each piece."""
        self.team.record(self.name, functools.partial(_collect, self.name, function, arguments))

    def reduce(self, merge: Merge, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return a function of each piece, merged."""
        return self.team.call(reduce_step(self.name, merge, function, *arguments), merge)

    def collect(self, function: Callable[..., Any], *arguments: Any) -> dict[int, Any]:
        """Return a function of each piece, by the piece's number and in that order."""
        step = functools.partial(_collect, self.name, function, arguments)
        return dict(sorted(self.team.call(step, operator.or_).items()))

    def forget(self) -> None:
        """Free the values."""
        self.team.forget(self.name)


def reduce_step(name: str, merge: Merge, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return the step of `Pieces.reduce`."""
    return functools.partial(_reduce, name, merge, function, arguments)


def _map(member: Member, name: str, function: Callable[[int, Any], Any]) -> dict[int, Any]:
    items = list(member.store[name].items())
    with _WARNINGS_LOCK, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        results = map_tasks(lambda task: function(*items[task]), len(items), member.n_threads)
    member.notices.update((str(each.message), each.category) for each in caught)
    return dict(zip(member.store[name], results, strict=True))


def _derive(
    source: str, name: str, function: Callable[..., Any], arguments: tuple[Any, ...], member: Member
) -> None:
    results = _map(member, source, lambda number, value: function(number, value, *arguments))
    member.store[name] = {number: value for number, value in results.items() if value is not None}


def _collect(
    name: str, function: Callable[..., Any], arguments: tuple[Any, ...], member: Member
) -> dict[int, Any]:
    return _map(member, name, lambda _, value: function(value, *arguments))


def _reduce(
    name: str,
    merge: Merge,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    member: Member,
) -> Any:
    return merge_all(merge, _collect(name, function, arguments, member).values())
