"""An unfitted LightGBM estimator's settings, as the parameters that fit likewise."""

import sys
from typing import Any

from sklearn.base import is_classifier

from skboost.inputs.messages import warn
from skboost.parameters.declaration import Parameters
from skboost.parameters.porting.advice import list_changes
from skboost.parameters.porting.change import Match
from skboost.parameters.porting.translation import Translation

# LightGBM's defaults that its estimators do not list, where skboost's differ.
_DEFAULTS: dict[str, Any] = {
    "max_bin": 255,
    "max_cat_threshold": 32,
    "target_statistics": False,
    "lambdarank_num_pair_per_sample": 30,
}


def find_unfitted_kind(source: Any) -> str | None:
    """Return what a model file would call an unfitted LightGBM estimator; else None."""
    # If the source is one of LightGBM's objects, the caller has already imported LightGBM.
    lightgbm = sys.modules.get("lightgbm")
    if not lightgbm or not isinstance(source, lightgbm.LGBMModel) or source.__sklearn_is_fitted__():
        return None
    if isinstance(source, lightgbm.LGBMRanker):
        return "ranker"
    return "classifier" if is_classifier(source) else "regressor"


def convert_estimator(source: Any, cls: type[Parameters]) -> Parameters:
    """Raise for settings that have no counterpart, and warn of those whose meaning differs."""
    accepted = cls().get_params(deep=False).keys()
    given = {name: value for name, value in source.get_params(False).items() if value is not None}
    translation = Translation(given, cls, accepted, "LightGBM")
    lacking, near = (list_changes(translation, match) for match in (Match.NONE, Match.NEAR))
    if lacking:
        heading = "skboost cannot fit with these settings of the LightGBM estimator:"
        raise ValueError("\n- ".join([heading, *lacking]))
    if near:
        warn("\n- ".join(["These settings of the LightGBM estimator differ in skboost:", *near]))
    defaults = {name: value for name, value in _DEFAULTS.items() if name in accepted}
    return cls(**defaults | translation.parameters)
