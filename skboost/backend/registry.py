"""Finding tree methods by name, through the entry points of installed distributions."""

import functools
import inspect
import sys
from dataclasses import dataclass
from importlib import metadata
from typing import NamedTuple

from skboost.backend.contract import CONTRACT_VERSION, Capability, TreeMethod

ENTRY_POINT_GROUP = "skboost.tree_methods"

_DISTRIBUTION = "scikit-boost"
_INSTALL_PATHS = {
    "hist": ".",
    "exact": ".",
    "gpu_hist": "./plugins/gpu[cuda12]",
    "oblivious": "./plugins/oblivious",
}


class TreeMethodError(ValueError):
    """A tree method is unknown, broken, unable to run here or unable to do what a fit needs."""


@dataclass(frozen=True, kw_only=True)
class TreeMethodInfo:
    """One installed tree method, working or not.

    Attributes
    ----------
    name : str
        What to pass as ``tree_method``.
    provider, version : str
        The distribution that publishes it.
    capabilities : frozenset of Capability
        Empty if it could not be loaded.
    why_unavailable : str or None
        Why it cannot run here, or None if it can.
    """

    name: str
    provider: str
    version: str
    capabilities: frozenset[Capability] = frozenset()
    why_unavailable: str | None = None


class _Entry(NamedTuple):
    name: str
    provider: str
    version: str
    point: metadata.EntryPoint


def load_tree_method(name: str) -> TreeMethod:
    """Import one tree method, and no other, and return it with its default options.

    Parameters
    ----------
    name : str
        The name of its entry point.

    Returns
    -------
    TreeMethod
        A new instance.

    Raises
    ------
    TreeMethodError
        If no distribution provides the name, if several do, or if the plugin is broken.
    """
    if name not in _entries():
        _scan.cache_clear()  # It may have been installed since, from a notebook for instance.
    if name not in _entries():
        raise TreeMethodError(_explain_unknown(name))
    return _instantiate(_choose(_entries()[name]))


def available_tree_methods() -> list[str]:
    """List the tree methods that can run here. This imports every installed plugin.

    Returns
    -------
    list of str
        Values for ``tree_method``, sorted.
    """
    return [info.name for info in describe_tree_methods() if info.why_unavailable is None]


def describe_tree_methods() -> list[TreeMethodInfo]:
    """Describe every installed tree method, with the reason if it cannot run here.

    Returns
    -------
    list of TreeMethodInfo
        Sorted by name. A name appears once for each distribution that claims it.
    """
    _scan.cache_clear()
    return [_describe(entry, rivals) for rivals in _entries().values() for entry in rivals]


def name_of_tree_method(method: TreeMethod) -> str | None:
    """Return the name under which a method's class is published, or None. Imports nothing."""
    for name, rivals in _entries().items():
        for entry in _contenders(rivals):
            module = sys.modules.get(entry.point.module)
            if module is not None and vars(module).get(entry.point.attr) is type(method):
                return name
    return None


def check_contract(method_class: type[TreeMethod], label: str) -> None:
    """Raise unless a class was written for this contract. `label` names it in the message."""
    version = getattr(method_class, "contract_version", None)
    if version is None:
        raise TreeMethodError(
            f"{label} states no contract version. "
            f"Add `contract_version = {CONTRACT_VERSION}` to its class."
        )
    if version != CONTRACT_VERSION:
        raise TreeMethodError(
            f"{label} was written for contract version {version!r}, but this skboost has version "
            f"{CONTRACT_VERSION}. Upgrade whichever of the two is older."
        )
    declared = method_class.capabilities
    if not isinstance(declared, frozenset | set) or not declared <= set(Capability):
        raise TreeMethodError(
            f"{label} declares capabilities={declared!r}. "
            "Make it a frozenset of skboost.backend.Capability members."
        )


def _entries() -> dict[str, list[_Entry]]:
    return _scan(tuple(sys.path))


@functools.lru_cache(maxsize=1)
def _scan(search_path: tuple[str, ...]) -> dict[str, list[_Entry]]:
    """Group the entry points by name. Reading every distribution takes longer than a small fit."""
    entries: dict[str, list[_Entry]] = {}
    found = [
        _Entry(point.name, point.dist.name, point.dist.version, point)
        for point in metadata.entry_points(group=ENTRY_POINT_GROUP)
        if point.dist is not None
    ]
    for entry in sorted(found, key=lambda entry: (entry.name, entry.provider)):
        entries.setdefault(entry.name, []).append(entry)
    return entries


def _contenders(rivals: list[_Entry]) -> list[_Entry]:
    """Keep the built-in among the entries of one name, or all of them if none is built in."""
    return [entry for entry in rivals if entry.provider == _DISTRIBUTION] or rivals


def _choose(rivals: list[_Entry]) -> _Entry:
    entry, *others = _contenders(rivals)
    if others:
        providers = " and ".join(rival.provider for rival in rivals)
        raise TreeMethodError(
            f"The tree method {entry.name!r} is provided by both {providers}. Uninstall one, or "
            "import the class that you mean and pass an instance as tree_method."
        )
    return entry


def _instantiate(entry: _Entry) -> TreeMethod:
    label = f"The tree method {entry.name!r} of the distribution {entry.provider}"
    remedy = f"Repair, upgrade or uninstall {entry.provider}."
    try:
        method_class = entry.point.load()
    except (Exception, SystemExit) as error:
        raise TreeMethodError(f"{label} failed to import: {error!r}. {remedy}") from error
    if not (inspect.isclass(method_class) and issubclass(method_class, TreeMethod)):
        raise TreeMethodError(
            f"{label} points to {entry.point.value}, which is not a subclass of TreeMethod. "
            f"{remedy}"
        )
    check_contract(method_class, label)
    try:
        return method_class()
    except Exception as error:
        raise TreeMethodError(
            f"{label} cannot be made with default options: {error!r}. {remedy}"
        ) from error


def _describe(entry: _Entry, rivals: list[_Entry]) -> TreeMethodInfo:
    capabilities: frozenset[Capability] = frozenset()
    try:
        if _choose(rivals) is entry:
            method = _instantiate(entry)
            capabilities = frozenset(method.capabilities)
            reason = method.why_unavailable()
        else:
            reason = f"Never loaded: its name clashes with the built-in {entry.name!r}."
    except TreeMethodError as error:
        reason = str(error)
    except Exception as error:
        reason = f"Its why_unavailable() failed: {error!r}."
    return TreeMethodInfo(
        name=entry.name,
        provider=entry.provider,
        version=entry.version,
        capabilities=capabilities,
        why_unavailable=reason,
    )


def _explain_unknown(name: str) -> str:
    installed = ", ".join(map(repr, _entries())) or "none"
    message = f"tree_method={name!r} is not installed. The installed methods are: {installed}."
    if name in _INSTALL_PATHS:
        command = f'pip install "{_INSTALL_PATHS[name]}"'
        return f"{message} To install it, run `{command}` in a checkout of skboost."
    if name == "approx":
        return f"{message} In place of XGBoost's 'approx', use 'hist'."
    return message
