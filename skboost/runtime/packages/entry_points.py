"""Finding plugins by name, through the entry points of installed distributions."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, Generic, NamedTuple, TypeVar, cast

_DISTRIBUTION = "scikit-boost"

Kind = TypeVar("Kind")


class Entry(NamedTuple):
    """A name that a distribution publishes."""

    name: str
    provider: str
    version: str
    point: metadata.EntryPoint
    module: str
    attribute: str

    @property
    def is_built_in(self) -> bool:
        """Whether skboost itself publishes it."""
        return self.provider == _DISTRIBUTION


@dataclass(frozen=True, kw_only=True, eq=False)
class Registry(Generic[Kind]):
    """The plugins of one kind. Asking for one imports no other.

    Attributes
    ----------
    group : str
        The entry-point group.
    base : type
        What every published class must inherit from.
    noun, parameter : str
        What messages call a plugin, and the estimator's parameter that takes one.
    error : type
        The exception for a plugin that is unknown, claimed twice or broken.
    check : callable or None
        Takes a class and what to call it, and raises `error` unless its declarations are usable.
    hints : dict
        For names that are not installed, what to do about it.
    """

    group: str
    base: type[Any]
    noun: str
    parameter: str
    error: type[ValueError] = ValueError
    check: Callable[[Any, str], None] | None = None
    hints: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        if name not in self._entries():
            _scan.cache_clear()  # It may have been installed since, from a notebook for instance.
        return name in self._entries()

    def names(self) -> list[str]:
        """List the installed names, sorted. Imports nothing."""
        return list(self._entries())

    def is_built_in(self, name: str) -> bool:
        """Say whether skboost itself publishes a name."""
        return any(entry.is_built_in for entry in self._entries().get(name, ()))

    def is_imported(self, name: str) -> bool:
        """Say whether `load` would run no code but skboost's and what the program has imported."""
        entries = _prefer_built_in(self._entries().get(name, []))
        return len(entries) == 1 and (entries[0].is_built_in or entries[0].module in sys.modules)

    def load(self, name: str) -> Kind:
        """Import a plugin, and return a new instance with its default options."""
        if name not in self:
            installed = ", ".join(map(repr, self.names())) or "none"
            raise self.error(
                f"{self.parameter}={name!r} is not installed. The installed {self.noun}s are: "
                f"{installed}. {self.hints.get(name, '')}".rstrip()
            )
        return self._instantiate(self._choose(self._entries()[name]))

    def name_of(self, plugin: Kind) -> str | None:
        """Return the name under which an instance's class is published, or None."""
        for name, namesakes in self._entries().items():
            for entry in _prefer_built_in(namesakes):
                module = sys.modules.get(entry.module)
                if module is not None and vars(module).get(entry.attribute) is type(plugin):
                    return name
        return None

    def load_all(self) -> Iterator[tuple[Entry, Kind | str]]:
        """Yield every entry, by name, with an instance or else the reason why there is none."""
        _scan.cache_clear()
        for namesakes in self._entries().values():
            for entry in namesakes:
                yield entry, self._try(entry, namesakes)

    def _entries(self) -> dict[str, list[Entry]]:
        return _scan(tuple(sys.path)).get(self.group, {})

    def _try(self, entry: Entry, namesakes: list[Entry]) -> Kind | str:
        try:
            if self._choose(namesakes) is entry:
                return self._instantiate(entry)
        except self.error as error:
            return str(error)
        return f"Never loaded: its name clashes with the built-in {entry.name!r}."

    def _choose(self, namesakes: list[Entry]) -> Entry:
        entry, *others = _prefer_built_in(namesakes)
        if others:
            providers = " and ".join(each.provider for each in namesakes)
            raise self.error(
                f"The {self.noun} {entry.name!r} is provided by both {providers}. Uninstall one, "
                f"or import the class that you mean and pass an instance as {self.parameter}."
            )
        return entry

    def _instantiate(self, entry: Entry) -> Kind:
        label = f"The {self.noun} {entry.name!r} of the distribution {entry.provider}"
        remedy = f"Repair, upgrade or uninstall {entry.provider}."
        try:
            published = entry.point.load()
        except (Exception, SystemExit) as error:
            raise self.error(f"{label} failed to import: {error!r}. {remedy}") from error
        if not (inspect.isclass(published) and issubclass(published, self.base)):
            raise self.error(
                f"{label} points to {entry.point.value}, which is not a subclass of "
                f"{self.base.__name__}. {remedy}"
            )
        if self.check is not None:
            self.check(published, label)
        try:
            return cast(Kind, published())
        except Exception as error:
            raise self.error(
                f"{label} cannot be made with default options: {error!r}. {remedy}"
            ) from error


@functools.lru_cache(maxsize=1)
def _scan(search_path: tuple[str, ...]) -> dict[str, dict[str, list[Entry]]]:
    """Read all groups at once: reading every distribution takes longer than a small fit."""
    describe = functools.cache(lambda distribution: (distribution.name, distribution.version))
    points = metadata.entry_points()
    found = [
        Entry(point.name, *describe(point.dist), point, point.module, point.attr)
        for group in points.groups
        if group.startswith("skboost.")
        for point in points.select(group=group)
    ]
    groups: dict[str, dict[str, list[Entry]]] = {}
    for entry in sorted(found, key=lambda entry: (entry.name, entry.provider)):
        groups.setdefault(entry.point.group, {}).setdefault(entry.name, []).append(entry)
    return groups


def _prefer_built_in(namesakes: list[Entry]) -> list[Entry]:
    """Keep the built-in among the entries of one name, or all of them if none is built in."""
    return [entry for entry in namesakes if entry.is_built_in] or namesakes
