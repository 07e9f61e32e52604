"""Finding tree methods by name, through the entry points of installed distributions."""

from dataclasses import dataclass

from skboost.backend.contract import CONTRACT_VERSION, Capability, TreeMethod
from skboost.runtime.packages.entry_points import Entry, Registry

_INSTALL_PATHS = {
    "hist": ".",
    "exact": ".",
    "gpu_hist": "./plugins/gpu[cuda12]",
    "oblivious": "./plugins/oblivious",
}
_HINTS = {
    name: f'To install it, run `pip install "{path}"` in a checkout of skboost.'
    for name, path in _INSTALL_PATHS.items()
} | {"approx": "In place of XGBoost's 'approx', use 'hist'."}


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
    return METHOD_REGISTRY.load(name)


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
    return [_describe(entry, method) for entry, method in METHOD_REGISTRY.load_all()]


def name_of_tree_method(method: TreeMethod) -> str | None:
    """Return the name under which a method's class is published, or None. Imports nothing."""
    return METHOD_REGISTRY.name_of(method)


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


def _describe(entry: Entry, method: TreeMethod | str) -> TreeMethodInfo:
    try:
        reason = method if isinstance(method, str) else method.why_unavailable()
    except Exception as error:
        reason = f"Its why_unavailable() failed: {error!r}."
    return TreeMethodInfo(
        name=entry.name,
        provider=entry.provider,
        version=entry.version,
        capabilities=frozenset(getattr(method, "capabilities", ())),
        why_unavailable=reason,
    )


METHOD_REGISTRY: Registry[TreeMethod] = Registry(
    group="skboost.tree_methods",
    base=TreeMethod,
    noun="tree method",
    parameter="tree_method",
    error=TreeMethodError,
    check=check_contract,
    hints=_HINTS,
)
