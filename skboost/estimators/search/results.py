"""From the scores of each family on each fold to ``cv_results_``."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import FitFailedWarning

from skboost.estimators.search.folds import Scores
from skboost.runtime.compiling.compile import Array


def report_failures(scores: list[Scores], error_score: Any) -> None:
    """Issue each distinct warning of the folds. Raise if there is not one score."""
    errors = [each.results for each in scores if isinstance(each.results, ValueError)]
    if len(errors) == len(scores):
        raise errors[0]
    notices = [notice for each in scores for notice in each.notices] + [
        (f"Some candidates get the score {error_score} on a fold. There:{error}", FitFailedWarning)
        for error in errors
    ]
    for message, category in dict.fromkeys(notices):
        warnings.warn(message, category, stacklevel=4)


def merge_results(
    scores: list[Scores], candidates: list[dict[str, Any]], n_folds: int, error_score: Any
) -> dict[str, Any]:
    """Return the ``cv_results_`` that one `GridSearchCV` of all the candidates would have."""
    scored = [(each, each.results) for each in scores if isinstance(each.results, dict)]

    def gather(key: str, absent: Any) -> Array:
        table = np.full((len(candidates), n_folds), absent, np.float64)
        for each, results in scored:
            table[each.family.indices, each.fold] = results[key]
        return table

    merged: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        merged |= _summarize(name, gather(f"mean_{name}", 0))
    for name in dict.fromkeys(name for params in candidates for name in params):
        merged[f"param_{name}"] = _list_values(name, candidates)
    merged["params"] = candidates
    for key in scored[0][1]:
        if key.startswith("split0_"):
            table = gather(key, np.nan if error_score == "raise" else error_score)
            merged |= _describe_scores(key.removeprefix("split0_"), table)
    return merged


def _describe_scores(name: str, table: Array) -> dict[str, Array]:
    from scipy.stats import rankdata  # Slow to import.

    results = {f"split{fold}_{name}": column for fold, column in enumerate(table.T)}
    results |= _summarize(name, table)
    means = results[f"mean_{name}"]
    if not np.isfinite(means).all():
        message = f"One or more of the {name.partition('_')[0]} scores are non-finite: {means}"
        warnings.warn(message, stacklevel=5)
    if name.startswith("test_"):
        losses = np.where(np.isnan(means), np.inf, -means)
        results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results


def _summarize(name: str, table: Array) -> dict[str, Array]:
    return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _list_values(name: str, candidates: list[dict[str, Any]]) -> Array:
    """Return a parameter's value for each candidate, masked for those that do not set it."""
    values = {index: params[name] for index, params in enumerate(candidates) if name in params}
    is_numeric = all(
        isinstance(each, int | float | np.number | np.bool_) for each in values.values()
    )
    dtype = np.array([*values.values()]).dtype if is_numeric else object
    column = np.ma.masked_all(len(candidates), dtype)
    for index, value in values.items():
        column[index] = value
    return column
