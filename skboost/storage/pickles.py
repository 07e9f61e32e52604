"""An estimator's attributes for a pickle. They name no private class, so modules can move."""

from collections.abc import Iterator
from typing import Any

from skboost.runtime.packages.published import PluginReference, is_published, refer_to, revive
from skboost.storage.migrations import FORMAT_VERSION, migrate_state
from skboost.storage.stored_parameters import (
    PLUGIN_KINDS,
    StandIn,
    describe_splitter,
    read_parameter,
    write_parameter,
)
from skboost.storage.stored_state import read_state, write_state

_STAND_IN, _PLUGIN = "skboost.stand_in", "skboost.plugin"


def pack_attributes(attributes: dict[str, Any]) -> dict[str, Any]:
    """Turn the fitted state, and stand-ins for code, into the plain data of a model file."""
    packed = {name: _pack(value, name) for name, value in attributes.items()}
    if "_state" in packed:
        state = write_state(packed["_state"], for_pickle=True)
        packed["_state"] = {"format_version": FORMAT_VERSION, "state": state}
    return packed


def unpack_attributes(packed: dict[str, Any]) -> dict[str, Any]:
    """Undo `pack_attributes`, of this release or an earlier one."""
    attributes = {name: _unpack(value, name) for name, value in packed.items()}
    if stored := attributes.get("_state"):
        state = migrate_state(stored["state"], stored["format_version"])
        attributes["_state"] = read_state(state, for_pickle=True)
    return attributes


def _pack(value: Any, name: str) -> Any:
    if name == "cv" and isinstance(value, Iterator):  # A generator cannot be pickled.
        value = describe_splitter(value)
    if type(value) in (list, tuple) and any(map(_needs_packing, value)):
        return type(value)(_pack(item, name) for item in value)
    if isinstance(value, StandIn):
        return {_STAND_IN: write_parameter(value, name)}
    if _needs_packing(value) and name in PLUGIN_KINDS:
        # A plugin is kept by name, so that the model opens where it is not installed.
        return {_PLUGIN: vars(refer_to(value))}
    return value


def _unpack(value: Any, name: str) -> Any:
    if type(value) in (list, tuple) and any(map(_is_packed, value)):
        return type(value)(_unpack(item, name) for item in value)
    if not _is_packed(value):
        return value
    if _PLUGIN in value:
        return revive(PLUGIN_KINDS[name], PluginReference(**value[_PLUGIN]), may_import=True)
    return read_parameter(value[_STAND_IN], name)


def _needs_packing(value: Any) -> bool:
    return isinstance(value, StandIn | PluginReference) or is_published(value)


def _is_packed(value: Any) -> bool:
    return isinstance(value, dict) and (_STAND_IN in value or _PLUGIN in value)
