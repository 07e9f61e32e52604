"""The search's estimator."""

import copy
import numbers
import time
import warnings
from collections.abc import Iterator
from typing import Any, Self

import joblib
import numpy as np
from sklearn import get_config
from sklearn.base import clone, is_classifier
from sklearn.callback import with_callbacks
from sklearn.model_selection import GridSearchCV, check_cv
from sklearn.utils import Tags, assert_all_finite, get_tags, indexable
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.parallel import Parallel, delayed

from skboost.boosting.display import is_in_worker
from skboost.estimators.search.candidates import Family, group_candidates, list_candidates
from skboost.estimators.search.folds import Evaluation, OneFold, Scores
from skboost.estimators.search.results import merge_results, report_failures
from skboost.inputs.frames import as_frame_if_labelled
from skboost.parameters.rules import integer

_QUIET_SECONDS = 2.0


class SKBoostSearchCV(GridSearchCV):
    """A grid or randomised search that does once what its candidates have in common.

    For each fold it fits a pipeline's earlier steps once, bins the rows once, and takes all values
    of `n_estimators` from the longest fit. The scores, attributes and methods are those of
    `sklearn.model_selection.GridSearchCV`, bit for bit. The times are those really spent.

    Parameters
    ----------
    estimator : estimator
        One of skboost's, or a `Pipeline` that ends in one. Any other is searched the plain way.
    param_grid : dict or list of dict
        For each parameter, a list of values or a SciPy distribution.
    n_iter : int, optional
        The number of candidates to draw, as `RandomizedSearchCV` does. By default every point of a
        grid, and 10 if there are distributions.
    random_state : int or RandomState, optional
        The seed of those draws.
    scoring, n_jobs, refit, cv, pre_dispatch, error_score, return_train_score
        As for `GridSearchCV`.
    verbose : int, default=0
        Above 0, always show the progress bar, and below, never. With 0, a long search shows it in a
        terminal or a notebook.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from skboost import SKBoostRegressor, SKBoostSearchCV
    >>> grid = {"n_estimators": [1, 10, 300], "max_depth": [2, 6]}
    >>> SKBoostSearchCV(SKBoostRegressor(), grid).fit(*load_diabetes(return_X_y=True)).best_params_
    {'max_depth': 2, 'n_estimators': 10}
    """

    __module__ = "skboost"

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        n_iter: int | None = None,
        random_state: Any = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = np.nan,
        return_train_score: bool = False,
    ) -> None:
        super().__init__(
            estimator,
            param_grid,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )
        self.n_iter = n_iter
        self.random_state = random_state

    @with_callbacks
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Score every candidate on every fold, and fit the best on all rows.

        Parameters
        ----------
        X, y
            The rows and their targets.
        **params : dict
            For the estimator, the splitter and the scorers, as in `GridSearchCV.fit`.

        Returns
        -------
        self
        """
        if self.n_iter is not None:
            integer(1).check("n_iter", self.n_iter)
        if isinstance(self.scoring, list | tuple | dict):
            self._check_refit(list(self.scoring))
        self._check_target(y)
        X, y = indexable(as_frame_if_labelled(X), y)
        split_params, fit_params = self._route(params)
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = splitter.split(X, y, **split_params)
        folds = [OneFold(splitter, index, rows) for index, rows in enumerate(splits)]
        candidates = list_candidates(self.param_grid, self.n_iter, self.random_state)
        if not (folds and candidates):
            raise ValueError("There is nothing to fit: cv gives no folds, or param_grid is empty.")

        task = {"estimator": self, "X": X, "y": y}
        context = self._init_callback_context(max_subtasks=None).call_on_fit_task_begin(**task)
        scores = []
        for each in self._evaluate(X, y, params, folds, candidates):
            scores.append(each)
            context.subcontext("family").call_on_fit_task_begin(**task).call_on_fit_task_end(**task)
        report_failures(scores, self.error_score)
        self.cv_results_ = merge_results(scores, candidates, len(folds), self.error_score)
        self.scorer_ = next(each.scorer for each in scores if each.scorer is not None)
        self.n_splits_ = len(folds)
        self._choose_best()
        if self.refit:
            self._refit(X, y, fit_params)
        context.call_on_fit_task_end(**task)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = (
            copy.copy(inner.input_tags),
            copy.copy(inner.target_tags),
        )
        return tags

    def _check_target(self, y: Any) -> None:
        """Say what is wrong with y, before a splitter stumbles over it."""
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError("This search requires y to be passed, but the target y is None.")
        if y is not None and is_classifier(self.estimator):
            assert_all_finite(y, input_name="y")

    def _route(self, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the metadata for the splitter, and that for the last fit."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", **params)
            return routed.splitter.split, routed.estimator.fit
        fit_params = dict(params)
        return {"groups": fit_params.pop("groups", None)}, fit_params

    def _evaluate(
        self,
        X: Any,
        y: Any,
        metadata: dict[str, Any],
        folds: list[OneFold],
        candidates: list[dict[str, Any]],
    ) -> Iterator[Scores]:
        groups = group_candidates(self.estimator, candidates)
        for family in (family for group in groups for family in group):
            # Refuse an unknown parameter before any work, rather than report it as a failed fit.
            clone(self.estimator).set_params(**clone(candidates[family.indices[0]], safe=False))
        options = ("scoring", "error_score", "return_train_score")
        evaluation = Evaluation(
            estimator=self.estimator,
            X=X,
            y=y,
            metadata=metadata,
            options={name: getattr(self, name) for name in options},
        )
        with _open_bar(len(folds) * len(candidates), self.verbose) as bar:
            for batch in self._dispatch(evaluation, folds, groups):
                for scores in batch:
                    bar.update(len(scores.family.indices))
                    yield scores

    def _dispatch(
        self, evaluation: Evaluation, folds: list[OneFold], groups: list[list[Family]]
    ) -> Any:
        """Yield the scores in batches, each of which has shared its work."""
        n_workers = joblib.effective_n_jobs(self.n_jobs)
        if n_workers == 1:
            return (evaluation.run(fold, group) for fold in folds for group in groups)
        # Smaller batches share less work, but that costs less than an idle worker.
        n_parts = -(-2 * n_workers // (len(folds) * len(groups)))
        batches = [group[part::n_parts] for group in groups for part in range(n_parts)]
        parallel = Parallel(self.n_jobs, pre_dispatch=self.pre_dispatch, return_as="generator")
        return parallel(
            delayed(evaluation.run_all)(fold, batch) for fold in folds for batch in batches if batch
        )

    def _check_refit(self, metrics: list[str]) -> None:
        if not (self.refit is False or callable(self.refit) or self.refit in metrics):
            raise ValueError(
                f"With several scores, refit must name one of {metrics}, be a callable or be "
                f"False, not {self.refit!r}."
            )

    def _choose_best(self) -> None:
        results, prefix = self.cv_results_, "rank_test_"
        metrics = [key.removeprefix(prefix) for key in results if key.startswith(prefix)]
        self.multimetric_ = isinstance(self.scorer_, dict) or metrics != ["score"]
        if self.multimetric_:
            self._check_refit(metrics)
            if not self.refit:
                return
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not isinstance(self.best_index_, numbers.Integral):
                raise TypeError(f"refit must return an integer, not {self.best_index_!r}.")
            if not 0 <= int(self.best_index_) < len(results["params"]):
                raise IndexError(f"refit returned {self.best_index_}, which is no candidate.")
        else:
            metric = self.refit if self.multimetric_ else "score"
            self.best_index_ = results[prefix + metric].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        best = clone(self.estimator).set_params(**clone(self.best_params_, safe=False))
        start = time.perf_counter()
        best.fit(X, y, **fit_params)
        self.best_estimator_, self.refit_time_ = best, time.perf_counter() - start
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(best, "feature_names_in_"):
            self.feature_names_in_ = best.feature_names_in_


def _open_bar(n_fits: int, verbose: int) -> Any:
    # Without ipywidgets, tqdm warns and then draws a text bar, which serves as well.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm

    if verbose:
        return tqdm(total=n_fits, unit="fit", disable=verbose < 0)
    return tqdm(
        total=n_fits, unit="fit", disable=is_in_worker() or None, delay=_QUIET_SECONDS, leave=False
    )
