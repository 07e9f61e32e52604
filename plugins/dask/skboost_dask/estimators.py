"""The estimators: skboost's own, with their rows on a cluster."""

import copy
import functools
import numbers
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.estimators import Arguments, FitData, ReadRequest
from skboost_dask.blocks import is_collection
from skboost_dask.prediction import map_rows
from skboost_dask.reading import read_on_cluster
from skboost_dask.scoring import score_on_cluster

Rounds = tuple[int, int] | None


class _OnCluster:
    """What the estimators share."""

    _local_class: ClassVar[type]
    _check_scored_targets: Callable[[Any], None]
    n_jobs: int | None
    base_margin_column: str | None

    def __skboost_read__(self, request: ReadRequest) -> AbstractContextManager[FitData]:
        return read_on_cluster(self, request)

    def to_local(self) -> Any:
        """Return the ordinary estimator with these parameters and this fit. It needs no Dask.

        Returns
        -------
        SKBoostClassifier, SKBoostRegressor or SKBoostRanker
        """
        local = self._local_class()
        vars(local).update(vars(self))
        return local

    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        base_margin: Any = None,
        iteration_range: Rounds = None,
    ) -> Any:
        """Predict each row's target, lazily. The parameters are the ordinary estimator's.

        Returns
        -------
        Dask array, Series or DataFrame
            An array for an array. For a DataFrame, a Series or a DataFrame with its index. If X
            is not a Dask collection, the ordinary estimator's result.
        """
        options = {"output_margin": output_margin, "iteration_range": iteration_range}
        return self._map("predict", X, base_margin, options)

    def apply(self, X: Any, *, iteration_range: Rounds = None) -> Any:
        """Find each row's leaf in each tree, lazily, as `predict` does."""
        return self._map("apply", X, None, {"iteration_range": iteration_range})

    def shap_values(
        self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None
    ) -> Any:
        """Share each row's margin among the features, lazily, as `predict` does.

        Returns
        -------
        Dask array or DataFrame
            With several outputs, always an array of shape (n_rows, n_outputs, n_features + 1).
        """
        fitted = copy.copy(self)  # Another thread may refit between the names and the values.
        names = getattr(fitted, "feature_names_in_", getattr(X, "columns", ()))
        columns = [*names, "expected_margin"]
        return fitted._map(
            "shap_values", X, base_margin, {"iteration_range": iteration_range}, columns
        )

    def staged_predict(self, X: Any, **options: Any) -> Iterator[Any]:
        """Yield what `predict` gives after each round, for rows that are not on a cluster."""
        return self._stage("staged_predict", X, options)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, base_margin: Any = None) -> float:
        """Return the ordinary estimator's score. Dask collections are scored on the workers."""
        if not is_collection(X):
            return self.to_local().score(X, y, sample_weight, base_margin=base_margin)
        self._check_scored_targets(y)
        given = Arguments(X, y, sample_weight, base_margin)
        return score_on_cluster(self._for_workers(), given, self.n_jobs)

    def _map(
        self, name: str, X: Any, base_margin: Any, options: dict[str, Any], columns: Any = None
    ) -> Any:
        if isinstance(base_margin, numbers.Real) or not (base_margin is None or is_collection(X)):
            options, base_margin = options | {"base_margin": base_margin}, None
        if not is_collection(X):
            return getattr(self.to_local(), name)(X, **options)
        # Dask already runs a block on each of a worker's threads.
        method = functools.partial(getattr(self._for_workers(), name), **options)
        return map_rows(method, X, base_margin, columns, self.base_margin_column)

    def _stage(self, name: str, X: Any, options: dict[str, Any]) -> Iterator[Any]:
        if is_collection(X):
            raise TypeError(f"{name} does not take Dask collections. Use iteration_range instead.")
        return getattr(self.to_local(), name)(X, **options)

    def _for_workers(self) -> Any:
        return self.to_local().set_params(n_jobs=1, callbacks=None)


class DaskSKBoostClassifier(_OnCluster, SKBoostClassifier):
    """`skboost.SKBoostClassifier` for Dask arrays and DataFrames, on the current `Client`.

    The parameters, the fitted attributes and the model's bits are those of the ordinary estimator.
    Every table passed to `fit` is a Dask collection, and `n_jobs` limits each worker's threads.
    """

    _local_class = SKBoostClassifier

    def predict_proba(
        self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None
    ) -> Any:
        """Predict the probability of each class, lazily. A DataFrame's columns are `classes_`."""
        fitted, options = copy.copy(self), {"iteration_range": iteration_range}
        return fitted._map("predict_proba", X, base_margin, options, fitted.classes_)

    def decision_function(
        self, X: Any, *, base_margin: Any = None, iteration_range: Rounds = None
    ) -> Any:
        """Compute the margins, lazily, as `predict` does."""
        fitted, options = copy.copy(self), {"iteration_range": iteration_range}
        return fitted._map("decision_function", X, base_margin, options, fitted.classes_)

    def staged_predict_proba(self, X: Any, **options: Any) -> Iterator[Any]:  # type: ignore[override]
        """Yield what `predict_proba` gives after each round, as `staged_predict` does."""
        return self._stage("staged_predict_proba", X, options)

    def staged_decision_function(self, X: Any, **options: Any) -> Iterator[Any]:  # type: ignore[override]
        """Yield what `decision_function` gives after each round, as `staged_predict` does."""
        return self._stage("staged_decision_function", X, options)


class DaskSKBoostRegressor(_OnCluster, SKBoostRegressor):
    """`skboost.SKBoostRegressor` for Dask arrays and DataFrames, on the current `Client`.

    The parameters, the fitted attributes and the model's bits are those of the ordinary estimator.
    Every table passed to `fit` is a Dask collection, and `n_jobs` limits each worker's threads.
    """

    _local_class = SKBoostRegressor


class DaskSKBoostRanker(_OnCluster, SKBoostRanker):
    """`skboost.SKBoostRanker` for Dask arrays and DataFrames, on the current `Client`.

    The parameters, the fitted attributes and the model's bits are those of the ordinary estimator.
    Each query's training rows lie in one partition, or else follow each other.
    """

    _local_class = SKBoostRanker

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        qid: Any = None,
        base_margin: Any = None,
    ) -> float:
        """Return the mean NDCG of the queries. Dask collections are scored on the workers."""
        if not is_collection(X):
            return self.to_local().score(X, y, sample_weight, qid=qid, base_margin=base_margin)
        if qid is None and "qid" in getattr(X, "columns", ()):
            qid = X["qid"]
        given = Arguments(X, y, sample_weight, base_margin, qid)
        return score_on_cluster(self._for_workers(), given, self.n_jobs)
