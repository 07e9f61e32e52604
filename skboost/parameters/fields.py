"""How a class declares a parameter: ``name: Annotated[type, rule, help, *traits] = default``.

The constructor, the checks, the docstrings and the manual's tables follow from that one statement.
The help may hold Markdown links into the manual, which the docstrings leave out.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar, dataclass_transform, get_args, get_origin

from skboost.backend import Capability, TreeParams
from skboost.parameters.rules import AUTO, Rule

Estimator = TypeVar("Estimator", bound=type)

_ANY_VALUE = Rule("")


class Automatic(NamedTuple):
    """The trait of a parameter that may also be "auto".

    Attributes
    ----------
    fixed
        What "auto" means once `n_estimators` is a number: XGBoost's default.
    per_member : bool
        Whether each member of a blend may have its own value.
    is_weight : bool
        Whether it is a sum of weights, so that "auto" follows their unit.
    """

    fixed: Any
    per_member: bool = True
    is_weight: bool = False


class Needs(NamedTuple):
    """The trait of a tree parameter that not every tree method supports.

    Attributes
    ----------
    capability : Capability
    remedy : str
        How to do without it.
    when : callable, optional
        Says whether a fit needs it. By default, whenever the value is not that of `TreeParams()`.
    """

    capability: Capability
    remedy: str
    when: Callable[[TreeParams], bool] | None = None


class OnlyWith(NamedTuple):
    """The trait of a parameter that may be set only if another has a certain value."""

    name: str
    value: Any


@dataclasses.dataclass(frozen=True)
class Declaration:
    """All that is declared of one parameter."""

    type: Any
    default: Any
    rule: Rule = _ANY_VALUE
    help: str = ""
    automatic: Automatic | None = None
    needs: Needs | None = None
    only_with: OnlyWith | None = None

    @functools.cached_property
    def full_rule(self) -> Rule:
        """The rule, with "auto" where that is allowed."""
        return self.rule | AUTO if self.automatic else self.rule


_FIELD_OF_TYPE = {
    Rule: "rule",
    str: "help",
    Automatic: "automatic",
    Needs: "needs",
    OnlyWith: "only_with",
}


@dataclass_transform(kw_only_default=True, eq_default=False)
def declares_parameters(cls: Estimator) -> Estimator:
    """Write a keyword-only ``__init__`` for a class's annotated attributes and its bases'.

    Only the constructor is borrowed from `dataclasses`. A real dataclass would be hashed and copied
    by its fields alone, by Dask among others, and so lose its fitted state.
    """
    declared = list_declarations(cls) | {
        name: _read_annotation(annotation, getattr(cls, name))
        for name, annotation in inspect.get_annotations(cls).items()
    }
    fields = [(name, each.type, each.default) for name, each in declared.items()]
    template = dataclasses.make_dataclass(cls.__name__, fields, kw_only=True, repr=False, eq=False)
    cls.__init__ = template.__init__  # type: ignore[misc]
    cls._declarations = declared  # type: ignore[attr-defined]
    return cls


def list_declarations(estimator: object) -> dict[str, Declaration]:
    """Return the parameters that an estimator or its class declares, in their order."""
    return getattr(estimator, "_declarations", {})


def _read_annotation(annotation: Any, default: Any) -> Declaration:
    kind, *notes = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    return Declaration(kind, default, **{_FIELD_OF_TYPE[type(note)]: note for note in notes})
