"""The ranker."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skboost.backend import Targets
from skboost.datasets.disk.source import open_arguments
from skboost.estimators.base import BaseBooster, EvalSet, find_side_columns
from skboost.estimators.docstrings import lists_shared_sections
from skboost.estimators.side_columns import list_columns
from skboost.estimators.spellings import list_pairs
from skboost.fitting.search_cache import SearchCache
from skboost.inputs import check_queries, check_regression_targets, check_weights
from skboost.inputs.arguments import Arguments, gather_validation
from skboost.inputs.vectors import as_array
from skboost.losses import Loss, Objective, make_loss
from skboost.metrics import make_metric
from skboost.parameters.fields import declares_parameters
from skboost.parameters.porting.advice import refuses_foreign_arguments
from skboost.parameters.rules import Rule
from skboost.runtime.compiling.compile import Array
from skboost.storage.state import FitState

_QID = "qid"
_LAMBDARANK_OPTIONS = (
    "lambdarank_pair_method",
    "lambdarank_num_pair_per_sample",
    "lambdarank_normalization",
    "lambdarank_score_normalization",
    "lambdarank_unbiased",
    "lambdarank_bias_norm",
)
_ROUTING = (
    "A column goes through searches and cross-validation; the argument does so after "
    "sklearn.set_config(enable_metadata_routing=True)."
)


@lists_shared_sections
@declares_parameters
class SKBoostRanker(BaseBooster):
    """Gradient-boosted trees that order the rows of each query, by LambdaMART.

    Parameters
    ----------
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

    __module__ = "skboost"
    _kind = "ranker"

    objective: Annotated[
        str | Objective | Callable[..., Any] | None,
        Rule("str, Objective or callable"),
        'Or "rank:map" for 0/1 relevance, "rank:pairwise", a plugin\'s name, an `Objective`, or a '
        "function ``(y_true, margins) -> (gradient, hessian)``.",
    ] = "rank:ndcg"
    ndcg_exp_gain: Annotated[
        bool, Rule("bool"), "Whether the gain of NDCG is 2^y - 1, or y itself."
    ] = True
    lambdarank_pair_method: Annotated[
        str,
        Rule('{"topk", "mean"}'),
        "Use every pair that reaches the top positions, or have each row draw its partners.",
    ] = "topk"
    lambdarank_num_pair_per_sample: Annotated[
        int | None,
        Rule("int"),
        "The number of those positions, by default 32, or of those partners, by default 1.",
    ] = None
    lambdarank_normalization: Annotated[
        bool,
        Rule("bool"),
        'Damp queries with many pairs; with "mean", divide by the number of partners.',
    ] = True
    lambdarank_score_normalization: Annotated[
        bool, Rule("bool"), "Divide a pair's weight by the difference of its scores."
    ] = True
    lambdarank_unbiased: Annotated[
        bool,
        Rule("bool"),
        "Correct clicks for their position. A query's rows must be in the order that was shown.",
    ] = False
    lambdarank_bias_norm: Annotated[
        float, Rule("float"), "The larger it is, the weaker that correction."
    ] = 1.0

    __metadata_request__fit = {"qid": True, "qid_val": True}  # noqa: RUF012
    __metadata_request__score = {"qid": True}  # noqa: RUF012

    @refuses_foreign_arguments
    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        qid: ArrayLike | None = None,
        group: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        base_margin: ArrayLike | None = None,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        qid_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        base_margin_val: ArrayLike | None = None,
        eval_set: EvalSet = None,
        eval_qid: Sequence[ArrayLike] | None = None,
        eval_group: Sequence[ArrayLike] | None = None,
        sample_weight_eval_set: Sequence[ArrayLike | None] | None = None,
        base_margin_eval_set: Sequence[ArrayLike | None] | None = None,
        verbose: bool | int | None = None,
        xgb_model: Any = None,
        search_cache: SearchCache | None = None,
    ) -> Self:
        """Grow the trees. Parameters not listed here are those of `SKBoostRegressor.fit`.

        Parameters
        ----------
        y : array-like of shape (n_rows,)
            Each row's relevance; higher is better.
        sample_weight : array-like of shape (n_rows,) or (n_queries,), optional
            A weight for each row, or for each query if the queries come in sorted order.
        qid : array-like of shape (n_rows,), optional
            Each row's query, in any order. By default, the column "qid" of X, which is never a
            feature.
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
        validation = gather_validation(
            X_val=X_val,
            y_val=y_val,
            qid_val=qid_val,
            sample_weight_val=sample_weight_val,
            base_margin_val=base_margin_val,
            eval_set=list_pairs(eval_set),
            eval_qid=eval_qid,
            eval_group=eval_group,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )
        given = Arguments(X, y, sample_weight, base_margin, qid, group, groups)
        return self._train(given, validation, verbose, xgb_model, search_cache)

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
            From 0 to 1, over all positions, with the gain that `ndcg_exp_gain` chose.
        """
        X, y, sample_weight, base_margin, qid = open_arguments(
            X, y, sample_weight, base_margin, qid
        )
        fitted = self._snapshot()
        state = fitted._fitted_state()
        qid = find_side_columns(state).split(X)[2] if qid is None else qid
        (given,) = self._settle_sets([Arguments(X, y, sample_weight, qid=qid)])
        scores = fitted.predict(X, base_margin=base_margin)
        scores, y, weights, qid = map(self._to_host, (scores, y, given.sample_weight, qid))
        n_rows = len(scores)
        weights, queries = check_weights(weights, n_rows), check_queries(qid, None, n_rows)
        assert queries is not None
        keep = slice(None) if weights is None else weights > 0
        exp_gain = state.objective_options.get("ndcg_exp_gain", self.ndcg_exp_gain)
        targets = Targets(
            loss=make_loss("rank:ndcg", ndcg_exp_gain=exp_gain),
            y=check_regression_targets(y, n_rows)[keep],
            weights=None if weights is None else weights[keep],
            groups=queries[keep],
        )
        return targets.score(make_metric("ndcg", targets.loss), scores[keep, None])

    def _find_qid_column(self, X: Any, earlier: FitState | None) -> str | None:
        if earlier is not None and _QID in (earlier.forest.schema.names or ()):
            return None
        return _QID if _QID in list_columns(X) else None

    def _settle_sets(self, sets: list[Arguments]) -> list[Arguments]:
        for each in sets:
            if each.qid is None and each.group is None:
                raise ValueError(
                    f"The ranker needs the query of each row of {each.name('X')}: pass "
                    f"{each.name('qid')}, or give the frame a column {_QID!r}. {_ROUTING}"
                )
        return [each._replace(sample_weight=self._weigh_rows(each)) for each in sets]

    def _weigh_rows(self, given: Arguments) -> Any:
        """Repeat a weight for each query over its rows. Other weights are left to be checked."""
        name = given.name("sample_weight")
        if given.sample_weight is None or hasattr(given.y, "__dask_graph__"):
            return given.sample_weight
        weights = as_array(self._to_host(given.sample_weight), name)
        n_rows = len(np.atleast_1d(self._to_host(given.y)))
        if weights.ndim != 1 or len(weights) == n_rows:
            return given.sample_weight
        qid, group = self._to_host(given.qid), self._to_host(given.group)
        queries = check_queries(qid, group, n_rows, name=given.name("qid"))
        assert queries is not None
        if group is not None and len(weights) == len(group):
            return np.repeat(weights, np.asarray(group, np.intp))
        first_rows = np.unique(queries, return_index=True)[1]
        if len(weights) != len(first_rows):
            raise ValueError(
                f"{name} must have a weight for each of the {n_rows} rows or of the "
                f"{len(first_rows)} queries, but has {len(weights)}."
            )
        if (np.diff(first_rows) < 0).any():
            raise ValueError(
                f"{name} has a weight for each query, but the queries do not come in sorted order, "
                "so it is unclear which is whose. Give a weight for each row."
            )
        return weights[queries]

    def _make_loss(self, classes: Array | None, n_targets: int) -> Loss:
        if n_targets > 1:
            raise ValueError(f"SKBoostRanker takes one column of y, not {n_targets}.")
        loss = make_loss(
            "rank:ndcg" if self.objective is None else self.objective,
            max_delta_step=self.max_delta_step,
            ndcg_exp_gain=self.ndcg_exp_gain,
            **{name: getattr(self, name) for name in _LAMBDARANK_OPTIONS},
        )
        if not (loss.needs_groups or callable(self.objective)):
            raise ValueError(
                f"Objective {loss.name!r} ignores queries. Use 'rank:ndcg', 'rank:map' or "
                "'rank:pairwise', or another estimator."
            )
        return loss
