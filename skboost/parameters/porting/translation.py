"""Translating all the settings of a call together, since some change what others mean."""

import difflib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from skboost.inputs.messages import show
from skboost.parameters.fields import list_declarations
from skboost.parameters.porting import losses, names
from skboost.parameters.porting.change import LACKING, UNUSED, Change, Match, lacking

# Among several names of one setting, LightGBM obeys its main name, and then the shortest.
_MAIN_NAMES = frozenset(
    """
    bagging_fraction bagging_freq boosting drop_rate early_stopping_round feature_fraction
    feature_fraction_bynode lambda_l1 lambda_l2 learning_rate max_bin metric min_data_in_leaf
    min_gain_to_split min_sum_hessian_in_leaf num_iterations num_leaves num_threads seed
    """.split()  # noqa: SIM905
)
_LOGGED_METRICS = ("custom_metric", "custom_loss")
_OPTION_OF_ALPHA = {"reg:quantileerror": "quantile_alpha", "reg:pseudohubererror": "huber_slope"}


def recognise_library(call: Mapping[str, Any]) -> str | None:
    """Say whether a call was written for "LightGBM" or for "CatBoost", if either."""
    objective = str(call.get("objective")).partition(":")[0]
    lightgbm = len(call.keys() & names.LIGHTGBM) + (objective in losses.LIGHTGBM_OBJECTIVES)
    catboost = len(call.keys() & names.CATBOOST) + (objective in losses.CATBOOST_OBJECTIVES)
    lightgbm += any(str(call.get(name)) == "-1" for name in ("max_depth", "verbose"))
    return "LightGBM" if lightgbm > catboost else "CatBoost" if catboost else None


def translate_value(name: str, value: Any) -> Change | None:
    """Return what replaces a foreign value of one of skboost's parameters; None for any other."""
    if name == "objective":
        return losses.translate_objective(value)
    if name == "eval_metric":
        return losses.translate_metrics(value)
    if name == "callbacks":
        return _translate_callbacks(value)
    return names.VALUES.get(name, {}).get(value) if isinstance(value, str) else None


class Translation:
    """A call's settings as the parameters of one of skboost's estimators.

    Parameters
    ----------
    call : dict
    estimator : type
    accepted : collection of str
        The names that the estimator takes.
    library : str or None
        Whose meanings the settings have, as `recognise_library` names it.

    Attributes
    ----------
    parameters : dict
        The whole call, in skboost's terms.
    changes : dict of Change
        What became of each setting that could not stay as it was.
    notes : list of str
        Why `parameters` has some that the call lacks.
    """

    def __init__(
        self,
        call: Mapping[str, Any],
        estimator: type,
        accepted: Collection[str],
        library: str | None,
    ) -> None:
        self.call, self.estimator, self.accepted = call, estimator, accepted
        self.library = library
        self.parameters: dict[str, Any] = {}
        self.changes: dict[str, Change] = {}
        self.notes: list[str] = []
        self._sources: dict[str, str] = {}
        # The meaning of alpha depends on the objective.
        for name in sorted(call, key=lambda name: (name == "alpha", *_rank(name))):
            self._take(name, self._translate(name, call[name]))
        self._gather_metrics()
        if "quantile" in (call.get("objective"), call.get("loss")):
            self._add("That is the default of alpha.", quantile_alpha=0.9)
        if library == "LightGBM":
            self._keep_lightgbms_meanings()
        elif library == "CatBoost" and "n_estimators" in self.parameters:
            self._add("CatBoost's rate is near that; here it would be 0.3.", learning_rate=0.03)
        self._drop_what_has_no_effect()
        order = {name: position for position, name in enumerate(call)}
        self.changes = {name: self.changes[name] for name in call if name in self.changes}
        self.parameters = dict(
            sorted(
                self.parameters.items(),
                key=lambda item: order.get(self._sources.get(item[0], ""), len(order)),
            )
        )

    def _translate(self, name: str, value: Any) -> Change | None:
        """Return what replaces a setting, or None if it can stay."""
        if name.partition("__")[0] in self.accepted:
            is_unlimited = name == "max_depth" and isinstance(value, int) and value < -1
            return Change({name: -1}) if is_unlimited else translate_value(name, value)
        if value is None:
            return UNUSED
        entry = names.PARAMETERS.get(name)
        if name == "alpha":
            entry = _OPTION_OF_ALPHA.get(str(self.parameters.get("objective")))
            entry = entry or (UNUSED if self.library == "LightGBM" else "reg_alpha")
        if entry is None:
            similar = difflib.get_close_matches(name, self.accepted, 1, 0.8)
            return lacking(f"Did you mean {similar[0]}?") if similar else LACKING
        if isinstance(entry, str):
            return translate_value(entry, value) or Change({entry: value})
        try:
            return entry if isinstance(entry, Change) else entry(value, self.call)
        except (TypeError, ValueError):
            return lacking("That is not one of its values.")

    def _take(self, source: str, change: Change | None) -> None:
        """Keep the valid parameters that no setting of a higher rank has set."""
        declared = list_declarations(self.estimator)
        offered = {source: self.call[source]} if change is None else change.parameters
        for name, value in offered.items():
            if name.partition("__")[0] not in self.accepted:
                change = lacking(f"{self.estimator.__name__} has no {name}: remove it.")
            elif name in declared and not declared[name].full_rule.accepts(value):
                wanted = f"Set {name} to {declared[name].full_rule.wanted}."
                change = UNUSED if value is None else lacking(wanted)
            elif name not in self.parameters:
                self.parameters[name], self._sources[name] = value, source
            elif name != "eval_metric" and repr(value) != repr(self.parameters[name]):
                change = Change(note=f"{self._sources[name]} overrides it: remove it.")
        if change is not None:
            self.changes[source] = change

    def _add(self, note: str, **defaults: Any) -> None:
        """Set those of the library's defaults that the call leaves out."""
        if added := {name: each for name, each in defaults.items() if name not in self.parameters}:
            self.parameters |= added
            self.notes.append(f"Add {spell_arguments(added)}. {note}")

    def _replace(self, name: str, change: Change) -> None:
        del self.parameters[name]
        self.parameters |= change.parameters
        self.changes[self._sources[name]] = change

    def _gather_metrics(self) -> None:
        """Join the metrics of all settings, with the one that decides last."""
        groups = []
        for name in sorted(self.call, key=lambda name: name not in _LOGGED_METRICS):
            given = (
                self.changes[name].parameters if name in self.changes else {name: self.call[name]}
            )
            if (metrics := given.get("eval_metric")) is not None:
                groups.append(list(metrics) if isinstance(metrics, list | tuple) else [metrics])
        if groups and self.call.keys() & _LOGGED_METRICS and "eval_metric" not in self.call:
            groups.append(["loss"])
        joined = [metric for group in groups for metric in group]
        if positions := [self.call[name] for name in names.POSITIONS if name in self.call]:
            joined = _cut_at(joined or ["ndcg"], np.ravel(positions[0]).tolist())
        if self.call.get("first_metric_only"):
            joined += joined[:1]
        joined = [metric for at, metric in enumerate(joined) if metric not in joined[at + 1 :]]
        if joined:
            self.parameters["eval_metric"] = joined if len(joined) > 1 else joined[0]
        if len(joined) > 1 and self.library == "LightGBM" and "first_metric_only" not in self.call:
            self.notes.append("Early stopping watches only the last of eval_metric, not all.")

    def _keep_lightgbms_meanings(self) -> None:
        parameters, call = self.parameters, self.call
        frequency = call.get("bagging_freq", call.get("subsample_freq"))
        if (
            parameters.get("subsample", 1) < 1
            and not frequency
            and "sampling_method" not in parameters
        ):
            note = "LightGBM ignores it without subsample_freq: remove it, or it will sample rows."
            self._replace("subsample", Change(note=note))
        if parameters.get("importance_type") == "gain":
            self._replace(
                "importance_type", Change({"importance_type": "total_gain"}, "Here gain is a mean.")
            )
        if parameters.get("objective") == "reg:logistic" and issubclass(
            self.estimator, ClassifierMixin
        ):
            self._replace("objective", Change({"objective": "binary:logistic"}))
        if parameters.get("objective") == "reg:pseudohubererror":
            self._add("That is LightGBM's default.", huber_slope=0.9)
        if "num_parallel_tree" in parameters.keys() - call.keys():
            n_trees = parameters.get("n_estimators", 100)
            parameters |= {"num_parallel_tree": n_trees, "n_estimators": 1, "learning_rate": 1}
        if parameters.get("booster") == "dart":
            self._add("Those are LightGBM's defaults.", rate_drop=0.1, skip_drop=0.5)
        if parameters.keys() & {"n_estimators", "max_depth", "max_leaves"}:
            note = "LightGBM's trees grow leaf by leaf, to 31 leaves by default."
            self._add(note, grow_policy="lossguide", max_leaves=31, max_depth=-1)
        if "n_estimators" in parameters:
            note = "That is LightGBM's default. skboost.from_lightgbm(estimator) sets them all."
            self._add(note, learning_rate=0.1, min_child_samples=20)

    def _drop_what_has_no_effect(self) -> None:
        """Drop what another library would ignore, and skboost would refuse."""
        for name, each in list_declarations(self.estimator).items():
            other = each.only_with
            if other and name in self.parameters and self.parameters.get(other.name) != other.value:
                self._replace(name, Change(note=f"It needs {other.name}={other.value!r}."))
        given = self.parameters.get
        if given("early_stopping_min_delta") and not given("early_stopping_rounds"):
            self._replace(
                "early_stopping_min_delta", Change(note="It needs early_stopping_rounds.")
            )


def spell_arguments(parameters: Mapping[str, Any]) -> str:
    """Write parameters for a reader, with long values cut short."""
    return ", ".join(f"{name}={show(value)}" for name, value in parameters.items())


def _cut_at(metrics: list[Any], positions: list[Any]) -> list[Any]:
    """Repeat each ranking metric for each position."""
    return [
        each
        for metric in metrics
        for each in (
            [f"{metric}@{n}" for n in positions] if metric in ("ndcg", "map") else [metric]
        )
    ]


def _rank(name: str) -> tuple[bool, bool, int, str]:
    return name not in _MAIN_NAMES, name in ("n_estimators", "objective"), len(name), name


def _translate_callbacks(callbacks: Any) -> Change | None:
    """Turn LightGBM's callbacks into parameters."""
    callbacks = callbacks if isinstance(callbacks, list | tuple) else ()
    theirs = [each for each in callbacks if type(each).__module__.startswith("lightgbm.")]
    if not theirs:
        return None
    others = [each for each in callbacks if each not in theirs]
    parameters: dict[str, Any] = {"callbacks": others} if others else {}
    notes, match = [], Match.SAME
    for callback in theirs:
        if hasattr(callback, "stopping_rounds"):
            parameters["early_stopping_rounds"] = max(callback.stopping_rounds, 0)
            if np.any(callback.min_delta):
                parameters["early_stopping_min_delta"] = np.ravel(callback.min_delta)[-1].item()
        elif hasattr(callback, "period"):
            notes.append(f"To print scores, pass verbose={max(callback.period, 0)} to fit.")
        elif hasattr(callback, "eval_result"):
            notes.append("The scores are in evals_result_.")
        else:
            notes.append("For a changing rate, use skboost.boosting.LearningRateScheduler.")
            match = Match.NONE
    return Change(parameters, " ".join(notes), match)
