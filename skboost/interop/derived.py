"""The refusal of a library that has no derived columns."""

from skboost.inputs.messages import column_label, show
from skboost.model.describe import name_features
from skboost.model.schema import Schema


def refuse_derived(schema: Schema, consumer: str, alternative: str = "") -> None:
    """Raise a `ValueError` if a model derives columns, or reads one as text."""
    if schema.derived:
        names = name_features(schema)[schema.inputs.n_features :]
        problem = f"The model has the derived columns {show(names)}, which {consumer} lacks."
    elif schema.text_columns:
        label = column_label(schema.names, min(schema.text_columns))
        problem = f"{label} is read as text, which {consumer} cannot do."
    else:
        return
    raise ValueError(f"{problem} Fit it with derived_columns=False. {alternative}".rstrip())
