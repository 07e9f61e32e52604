import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold

from skboost import SKBoostRanker

QID = np.arange(600) % 40


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_it_ranks_unseen_queries(X, grades, objective, tree_method):
    relevant, seen = grades // 2, QID < 30
    model = SKBoostRanker(n_estimators=10, objective=objective, tree_method=tree_method)
    model.fit(X[seen], relevant[seen], qid=QID[seen])
    assert model.score(X[~seen], relevant[~seen], qid=QID[~seen]) > 0.93


def test_queries_may_be_unsorted_named_or_given_by_size(X, grades):
    model, order = SKBoostRanker(n_estimators=3), np.argsort(QID)
    by_size = clone(model).fit(X[order], grades[order], group=[15] * 40)
    assert model.fit(X, grades, qid=[f"q{code}" for code in QID]).model_ == by_size.model_


def test_the_score_is_the_mean_ndcg(X, grades):
    model = SKBoostRanker(n_estimators=2, max_depth=2).fit(X, grades, qid=QID)
    by_query = [array.reshape(15, 40).T for array in (2**grades - 1, model.predict(X))]
    assert model.score(X, grades, qid=QID) == pytest.approx(ndcg_score(*by_query))


def test_absent_queries_are_refused_with_the_remedy(X, grades):
    model = SKBoostRanker(n_estimators=1)
    with pytest.raises(ValueError, match="pass qid"):
        model.fit(X, grades)
    with pytest.raises(ValueError, match=r"pass eval_qid\[0\]"):
        model.fit(X, grades, qid=QID, eval_set=[(X, grades)])
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        model.fit(X, grades, qid=QID).score(X, grades)


def test_an_objective_that_ignores_queries_is_refused(X, grades):
    with pytest.raises(ValueError, match="ignores queries"):
        SKBoostRanker(objective="reg:squarederror").fit(X, grades, qid=QID)


def test_early_stopping_holds_out_whole_queries(X, grades):
    # Each query has its own column that gives its grades away, and says nothing of the others.
    telltales = np.eye(40)[QID] * (grades + 1)[:, None]
    model = SKBoostRanker(
        n_estimators=100, min_child_weight=0, early_stopping_rounds=3, validation_fraction=0.25
    )
    scores = model.fit(telltales, grades, qid=QID).evals_result_["validation_0"]["ndcg@32"]
    assert len(set(scores)) == 1
    model.fit(X, grades, qid=QID)
    assert model.best_score == max(model.evals_result_["validation_0"]["ndcg@32"]) > scores[0]


def test_a_grid_search_by_group_gets_the_queries(X, grades):
    search = GridSearchCV(SKBoostRanker(), {"n_estimators": [0, 5]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(X, grades, groups=QID, qid=QID)
    assert search.best_params_ == {"n_estimators": 5}
    assert search.best_score_ > 0.9


def test_pairwise_ranking_of_any_relevance_is_scored_by_its_pairs(X, y, capsys):
    model = SKBoostRanker(objective="rank:pairwise").fit(X, y, qid=QID, verbose=True)
    assert "train-auc" in capsys.readouterr().out
    assert np.corrcoef(model.predict(X), y)[0, 1] > 0.8


def test_a_column_qid_holds_the_queries_and_is_no_feature(X, grades):
    features = pd.DataFrame(X, columns=list("abcd"))
    frame, model = features.assign(qid=QID), SKBoostRanker(n_estimators=3)
    expected = clone(model).fit(
        features, grades, qid=QID, X_val=features[:200], y_val=grades[:200], qid_val=QID[:200]
    )
    model.fit(frame, grades, eval_set=[(frame[:200], grades[:200])])
    assert (model.model_, model.evals_result_) == (expected.model_, expected.evals_result_)
    assert_array_equal(model.predict(frame), model.predict(features))
    assert model.score(frame, grades) == expected.score(features, grades, qid=QID)
    assert model.score(frame.to_dict("records"), grades) == model.score(frame, grades)
    assert model.fit(frame, grades, qid=QID).model_ == expected.model_


def test_a_search_needs_no_routing_for_a_column_qid(X, grades):
    search = GridSearchCV(SKBoostRanker(), {"n_estimators": [0, 5]}, cv=GroupKFold(2))
    search.fit(pd.DataFrame(X, columns=list("abcd")).assign(qid=QID), grades, groups=QID)
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    ("queries", "validation"),
    [
        ({"qid": 7 * np.sort(QID)}, "eval_qid"),
        ({"qid": QID}, "eval_qid"),
        ({"group": [0, 30, *[15] * 38]}, "eval_group"),
    ],
)
def test_a_weight_for_each_query_is_repeated_over_its_rows(X, grades, queries, validation):
    ((name, value),) = queries.items()
    codes = np.repeat(range(40), value) if name == "group" else np.unique_inverse(value)[1]
    weights = np.arange(40) % 4

    def fit(weights):
        extras = {"sample_weight_eval_set": [weights], validation: [value]}
        model = SKBoostRanker(n_estimators=3)
        return model.fit(X, grades, weights, eval_set=[(-X, grades)], **queries, **extras)

    by_query, by_row = fit(weights), fit(weights[codes])
    assert (by_query.model_, by_query.evals_result_) == (by_row.model_, by_row.evals_result_)
    assert by_row.score(X, grades, weights, qid=QID) == by_row.score(
        X, grades, weights[QID], qid=QID
    )


def test_weights_that_cannot_be_matched_to_queries_are_refused(X, grades):
    with pytest.raises(ValueError, match="unclear which is whose"):
        SKBoostRanker().fit(X, grades, np.arange(40), qid=QID[::-1])
    with pytest.raises(ValueError, match="600 rows or of the 40 queries, but has 39"):
        SKBoostRanker().fit(X, grades, np.arange(39), qid=QID)
