"""The one error that lists all that is foreign in a call, and ends with the parameters to paste."""

import ast
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from skboost.inputs.messages import show
from skboost.parameters.fields import list_declarations
from skboost.parameters.porting import names
from skboost.parameters.porting.change import Match
from skboost.parameters.porting.translation import (
    Translation,
    recognise_library,
    spell_arguments,
    translate_value,
)

Fit = TypeVar("Fit", bound=Callable[..., Any])

_LONGEST_VALUE = 2_000
# An error in the constructor ends a script before `fit`, so it also advises on the call of `fit`.
_ADVICE_ON_FIT = {
    "LightGBM": "If fit has categorical_feature, eval_metric or callbacks=[early_stopping(n)], "
    "move them here, as categorical_features, eval_metric and early_stopping_rounds=n. For "
    "log_evaluation(n), pass verbose=n to fit.",
    "CatBoost": "If fit has cat_features or early_stopping_rounds, move them here, as "
    "categorical_features and early_stopping_rounds. Drop its use_best_model and plot, and pass X "
    "and y in place of a Pool.",
}


def refuse_foreign_names(estimator: type, call: Mapping[str, Any], error: type[Exception]) -> None:
    """Raise if a constructor or `set_params` gets the name of another library's parameter."""
    if not call.keys() & names.PARAMETERS.keys():
        return
    accepted = inspect.signature(estimator.__init__).parameters.keys() - {"self"}  # type: ignore[misc]
    if call.keys() & names.PARAMETERS.keys() - accepted:
        translation = Translation(call, estimator, accepted, recognise_library(call))
        advice = _ADVICE_ON_FIT.get(translation.library or "")
        raise error(_explain(translation, [advice] if advice else []))


def refuses_foreign_arguments(fit: Fit) -> Fit:
    """Make `fit` advise on foreign arguments, and on foreign values of the estimator's parameters.

    Its signature stays as it is, since scikit-learn reads it to route metadata.
    """
    own = inspect.signature(fit).parameters.keys()

    @functools.wraps(fit)
    def checked(self: Any, *arguments: Any, **options: Any) -> Any:
        _refuse_foreign_fit(self, {name: options[name] for name in options if name not in own})
        return fit(self, *arguments, **options)

    return cast(Fit, checked)


def list_changes(translation: Translation, only: Match | None = None) -> list[str]:
    """Write a line for each setting that changes, or only for those that match so well."""
    lines = []
    for name, (parameters, note, match) in translation.changes.items():
        if only not in (None, match):
            continue
        value = translation.call[name]
        is_renamed = len(parameters) == 1 and next(iter(parameters.values())) is value
        use = next(iter(parameters)) if is_renamed else spell_arguments(parameters)
        lines.append(f"{name}={show(value)}: " + f"{f'Use {use}.' if use else ''} {note}".strip())
    return lines


def _refuse_foreign_fit(estimator: Any, extra: dict[str, Any]) -> None:
    declared = list_declarations(estimator)
    given = [name for name in declared if getattr(estimator, name) is not declared[name].default]
    if not extra and not any(translate_value(name, getattr(estimator, name)) for name in given):
        return
    accepted = estimator.get_params(deep=False)
    call = {
        name: value
        for name, value in accepted.items()
        if name not in declared or repr(value) != repr(declared[name].default)
    }
    moved = {name: extra[name] for name in extra if name in accepted or name in names.PARAMETERS}
    # What the estimator has may be ported already, so only its foreign values tell the library.
    library = recognise_library({"objective": call.get("objective")})
    translation = Translation(call | moved, type(estimator), accepted, library)
    lines = [f"Take {', '.join(moved)} out of fit."] if moved else []
    lines += [
        f"fit's {name}: {names.FIT_ARGUMENTS.get(name, 'It is an unexpected keyword argument.')}"
        for name in extra
        if name not in moved
    ]
    if not moved and not translation.changes:
        raise TypeError("\n- ".join([f"{type(estimator).__name__}.fit cannot take these:", *lines]))
    raise (TypeError if extra else ValueError)(_explain(translation, lines))


def _explain(translation: Translation, advice: list[str]) -> str:
    sources = {name: _write_source(value) for name, value in translation.parameters.items()}
    lines = [*list_changes(translation), *translation.notes, *advice]
    if objects := [name for name, source in sources.items() if source is None]:
        lines.append(f"Pass your own {' and '.join(objects)} beside the parameters below.")
    name = translation.estimator.__name__
    pasted = ", ".join(f"{name}={source}" for name, source in sources.items() if source)
    ending = f"Give {name} these parameters:\n\n{pasted}" if pasted else "Nothing else is needed."
    return "\n- ".join([f"{name} spells these settings differently:", *lines]) + f"\n{ending}"


def _write_source(value: Any) -> str | None:
    """Return Python that gives a value, or None if it is an object or too long to paste."""
    text = repr(_to_plain(value))
    if len(text) > _LONGEST_VALUE:
        return None
    try:
        ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return f"float({text!r})" if isinstance(value, float | np.floating) else None
    return text


def _to_plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {_to_plain(key): _to_plain(item) for key, item in value.items()}
    return list(map(_to_plain, value)) if isinstance(value, list | range) else value
