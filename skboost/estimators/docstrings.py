"""The parts of the estimators' docstrings that are written on import."""

import functools
import inspect
import re
import textwrap

from skboost.parameters.fields import Declaration, Estimator, list_declarations

_MARKDOWN_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")
_ATTRIBUTES = """\
model_ : Forest
    The trees.
n_features_in_ : int
    The number of features. A column of offsets or of queries is not one.
feature_names_in_ : ndarray of shape (n_features_in_,)
    Their names, if they had any.
feature_importances_ : ndarray of shape (n_features_in_,)
    Each column's share of the `importance_type`.
n_iter_ : int
    The number of rounds in `model_`.
learning_rate_ : float
    The learning rate that the fit used.
chosen_params_ : dict
    What the fit used for each parameter that may be "auto". Set them to repeat it.
ignored_features_ : list
    The columns of categories or text that the fit left out as noise: their names, or else their
    positions.
derived_columns_ : list of str
    The columns that the trees get besides the features, such as "placed: weekday".
held_out_ : str
    How the fit held rows out, and why.
best_iteration_ : int
    The last round of `model_`, from 0: the best round, if the fit used early stopping.
evals_result_ : dict
    For each validation set and each metric, the score of every round that was grown."""


def lists_shared_sections(cls: Estimator) -> Estimator:
    """Fill in the lines ``{parameters}`` and ``{attributes}`` of a class's docstring."""
    declared = list_declarations(cls)
    own_first = dict.fromkeys([*inspect.get_annotations(cls), *declared])
    sections = {
        "parameters": "\n".join(_describe(name, declared[name]) for name in own_first),
        "attributes": _ATTRIBUTES,
    }
    cls.__doc__ = re.sub(
        r"^( *)\{(parameters|attributes)\}$",
        lambda line: textwrap.indent(sections[line[2]], line[1]),
        cls.__doc__ or "",
        flags=re.MULTILINE,
    )
    return cls


def spell(value: object) -> str:
    """Write a default as the documentation does."""
    return f'"{value}"' if isinstance(value, str) else repr(value).replace("nan", "np.nan")


@functools.cache
def _wrap(text: str) -> str:
    return textwrap.indent(textwrap.fill(_MARKDOWN_LINK.sub(r"\1", text), 92), "    ")


def _describe(name: str, parameter: Declaration) -> str:
    default = "optional" if parameter.default is None else f"default={spell(parameter.default)}"
    text = parameter.help
    if other := parameter.only_with:
        text += f" It needs `{other.name}={spell(other.value)}`."
    return f"{name} : {parameter.full_rule.kind}, {default}\n{_wrap(text)}"
