"""The arguments of `fit`, sorted into one bundle for each set of rows."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_FIELDS = ("X", "y", "sample_weight", "base_margin", "qid", "group", "groups")
_EVAL_LISTS = {
    "sample_weight": "sample_weight_eval_set",
    "base_margin": "base_margin_eval_set",
    "qid": "eval_qid",
    "group": "eval_group",
}


class Arguments(NamedTuple):
    """One set of rows as the user passed it.

    Attributes
    ----------
    groups : array-like or None
        A label for each row. Rows that share one are held out together.
    names : dict
        What the user calls each field, where that is not the field's own name.
    """

    X: Any
    y: Any
    sample_weight: Any = None
    base_margin: Any = None
    qid: Any = None
    group: Any = None
    groups: Any = None
    names: Mapping[str, str] = {}

    def name(self, field: str) -> str:
        """Return what messages call a field."""
        return self.names.get(field, field)

    def is_same(self, other: "Arguments") -> bool:
        """Say whether two bundles hold the very same objects."""
        return all(getattr(self, field) is getattr(other, field) for field in _FIELDS)


def gather_validation(**arguments: Any) -> list[Arguments]:
    """Bundle `fit`'s validation arguments: the sets of `eval_set` in order, then `X_val`."""
    return [*_gather_eval_sets(arguments), *_gather_val(arguments)]


def _gather_eval_sets(arguments: dict[str, Any]) -> Iterator[Arguments]:
    pairs = [] if arguments["eval_set"] is None else arguments["eval_set"]
    if not _is_list(pairs) or not all(_is_list(pair) and len(pair) == 2 for pair in pairs):
        raise ValueError("eval_set must be a list of (X, y) pairs, as in [(X_val, y_val)].")
    lists = {field: name for field, name in _EVAL_LISTS.items() if arguments.get(name) is not None}
    for name in lists.values():
        if not _is_list(arguments[name]) or len(arguments[name]) != len(pairs):
            raise ValueError(
                f"{name} must be a list with an entry for each set of eval_set ({len(pairs)})."
            )
    for index, (X, y) in enumerate(pairs):
        names = {field: f"{name}[{index}]" for field, name in _EVAL_LISTS.items()}
        names |= {"X": f"eval_set[{index}]", "y": f"y of eval_set[{index}]"}
        extras = {field: arguments[name][index] for field, name in lists.items()}
        yield Arguments(X, y, names=names, **extras)


def _gather_val(arguments: dict[str, Any]) -> Iterator[Arguments]:
    names = {field: f"{field}_val" for field in _FIELDS}
    values = {field: arguments.get(name) for field, name in names.items()}
    given = [names[field] for field, value in values.items() if value is not None]
    if not given:
        return
    if absent := [name for name in ("X_val", "y_val") if name not in given]:
        raise ValueError(f"{given[0]} was passed without {' and '.join(absent)}. Pass them too.")
    yield Arguments(names=names, **values)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)
