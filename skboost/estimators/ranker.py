"""The ranker."""

from collections.abc import Callable, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from skboost.backend import Targets
from skboost.estimators.base import BaseBooster
from skboost.estimators.docstrings import lists_shared_sections
from skboost.inputs import check_queries, check_regression_targets, check_weights
from skboost.inputs.arguments import Arguments, gather_validation
from skboost.losses import Loss, make_loss
from skboost.metrics import make_metric
from skboost.parameters.declaration import declares_parameters
from skboost.runtime.compile import Array

_ROUTING = (
    "In a search or a cross-validation, call sklearn.set_config(enable_metadata_routing=True) and "
    "pass qid to its fit; each fold's share then reaches fit and score."
)


@lists_shared_sections
@declares_parameters
class SKBoostRanker(BaseBooster):
    """Gradient-boosted trees that order the rows of each query, by LambdaMART.

    Parameters
    ----------
    objective : str or callable, default="rank:ndcg"
        Or "rank:map" for 0/1 relevance, "rank:pairwise", or a function
        ``(y_true, margins) -> (gradient, hessian)``.
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from skboost import SKBoostRanker
    >>> X = np.random.default_rng(0).random((200, 3))
    >>> y, qid = (3 * X[:, 0]).astype(int), np.arange(200) % 20
    >>> SKBoostRanker(n_estimators=10).fit(X, y, qid=qid).score(X, y, qid=qid) > 0.95
    True
    """

    objective: str | Callable[..., Any] | None = "rank:ndcg"

    __metadata_request__fit = {"qid": True, "qid_val": True}  # noqa: RUF012
    __metadata_request__score = {"qid": True}  # noqa: RUF012

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        qid_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        base_margin_val: ArrayLike | None = None,
        eval_set: Sequence[tuple[Any, ArrayLike]] | None = None,
        eval_qid: Sequence[ArrayLike] | None = None,
        eval_group: Sequence[ArrayLike] | None = None,
        sample_weight_eval_set: Sequence[ArrayLike | None] | None = None,
        base_margin_eval_set: Sequence[ArrayLike | None] | None = None,
        verbose: bool | int | None = None,
    ) -> Self:
        """Grow the trees. Parameters not listed here are those of `SKBoostRegressor.fit`.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            Each row's relevance; higher is better.
        sample_weight : array-like of shape (n_rows,), optional
            A weight for each row, not for each query.
        qid : array-like of shape (n_rows,), optional
            Each row's query, in any order. Pass this or `group`.
        group : array-like of shape (n_queries,), optional
            The sizes of the queries, whose rows then follow each other.
        qid_val : array-like, optional
            The queries of `X_val`.
        eval_qid, eval_group : list, optional
            The queries of each set of `eval_set`.

        Returns
        -------
        self
        """
        if qid is None and group is None:
            raise ValueError(f"SKBoostRanker.fit needs each row's query: pass qid. {_ROUTING}")
        validation = gather_validation(
            X_val=X_val,
            y_val=y_val,
            qid_val=qid_val,
            sample_weight_val=sample_weight_val,
            base_margin_val=base_margin_val,
            eval_set=eval_set,
            eval_qid=eval_qid,
            eval_group=eval_group,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        for each in validation:
            if each.qid is None and each.group is None:
                raise ValueError(f"{each.name('X')} needs its queries: pass {each.name('qid')}.")
        given = Arguments(X, y, sample_weight, base_margin, qid, group)
        return self._train(given, validation, verbose)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
    ) -> float:
        """Return the mean NDCG of the queries. The parameters are those of `fit`.

        Returns
        -------
        float
            From 0 to 1, over all positions, with a gain of 2^y - 1.
        """
        if qid is None:
            raise ValueError(f"SKBoostRanker.score needs each row's query: pass qid. {_ROUTING}")
        scores = self.predict(X, base_margin=base_margin)
        scores, y, sample_weight, qid = map(self._to_host, (scores, y, sample_weight, qid))
        n_rows = len(scores)
        weights, queries = check_weights(sample_weight, n_rows), check_queries(qid, None, n_rows)
        assert queries is not None
        keep = slice(None) if weights is None else weights > 0
        targets = Targets(
            loss=make_loss("rank:ndcg"),
            y=check_regression_targets(y, n_rows)[keep],
            weights=None if weights is None else weights[keep],
            groups=queries[keep],
        )
        return targets.score(make_metric("ndcg", targets.loss), scores[keep, None])

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        if n_targets > 1:
            raise ValueError(f"SKBoostRanker takes one column of y, not {n_targets}.")
        loss = make_loss(
            "rank:ndcg" if self.objective is None else self.objective,
            max_delta_step=self.max_delta_step,
        )
        if not (loss.needs_groups or callable(self.objective)):
            raise ValueError(
                f"Objective {loss.name!r} ignores queries. Use 'rank:ndcg', 'rank:map' or "
                "'rank:pairwise', or another estimator."
            )
        return loss
