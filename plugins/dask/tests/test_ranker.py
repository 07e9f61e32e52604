"""Ranking on a cluster."""

import numpy as np
import pandas as pd
import pytest

from plugins.dask.tests.layouts import N_ROWS, check_same_fit, make_numbers, ranker, spread

pytestmark = pytest.mark.usefixtures("client")

X, Y = make_numbers()
GRADES = np.digitize(Y, [0, 1, 2])
# Queries cross every border between partitions, and one covers a whole partition.
RUNS = (np.arange(N_ROWS) + 7) // 30 * 37 % 101


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_queries_may_go_on_into_the_next_partition(objective):
    y = GRADES > 1 if objective == "rank:map" else GRADES
    # A validation set's queries may lie anywhere.
    validation = {"X_val": X[:300] + 0.1, "y_val": y[:300], "qid_val": np.arange(300) % 10}
    check_same_fit(ranker(objective=objective, subsample=0.8), X, y, qid=RUNS, **validation)


def test_a_partition_may_hold_its_queries_in_any_order():
    qid = np.arange(N_ROWS) % 20 + 20 * np.digitize(np.arange(N_ROWS), [1, 1401, 1403, 2000])
    weights = np.where(qid == 25, 0, 1 + qid / 7)
    check_same_fit(ranker(early_stopping_rounds=2), X, GRADES, qid=qid, sample_weight=weights)


def test_queries_from_a_column_of_text():
    frame = pd.DataFrame(X, columns=list("abcde")).assign(qid=[f"query {each}" for each in RUNS])
    model = check_same_fit(ranker(early_stopping_rounds=2), frame, GRADES)
    assert np.array_equal(model.predict(spread(frame)).compute(), model.predict(frame))
    assert model.score(spread(frame), spread(GRADES)) == model.score(frame, GRADES)


def test_a_query_that_is_scattered_over_partitions_is_refused():
    with pytest.raises(ValueError, match=r"query 0 are in several partitions.*shuffle"):
        ranker().fit(spread(X), spread(GRADES), qid=spread(np.arange(N_ROWS) % 50))


def test_sizes_of_groups_are_refused():
    with pytest.raises(TypeError, match="Pass each row's query as qid"):
        ranker().fit(spread(X), spread(GRADES), group=[1000] * 3)
