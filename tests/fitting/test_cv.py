"""`cv` has scikit-learn's meaning, for the pilots, early stopping and intervals."""

import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
)

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor, SKBoostSurvival

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = 2 * X[:, 0] + RNG.normal(size=300)
ROWS = np.arange(300)
STOPPING = {"n_estimators": 200, "early_stopping_rounds": 3, "max_depth": 2, "base_score": 0.0}
QUICK = {"max_depth": 2, "extra_trees": False, "reg_lambda": 1.0, "colsample_bynode": 1.0}


def test_a_split_trains_on_its_train_rows_and_is_scored_on_its_test_rows():
    X_coarse, train, test = X.round(1), ROWS[:150], ROWS[200:260]
    model = SKBoostRegressor(**STOPPING, cv=[(train, test)]).fit(X_coarse, Y)
    by_hand = SKBoostRegressor(**STOPPING).fit(
        X_coarse[train], Y[train], X_val=X_coarse[test], y_val=Y[test]
    )
    assert model.predict(X_coarse[train]) == pytest.approx(by_hand.predict(X_coarse[train]))
    assert model.best_score == pytest.approx(by_hand.best_score, rel=0.02)
    assert model.held_out_ == "Early stopping watched a fold of 60 rows. The folds follow cv."


def test_pilots_go_by_the_test_rows_of_cv():
    y = np.where(ROWS < 200, Y, -Y)
    contrary = SKBoostRegressor(**QUICK, cv=[(ROWS[:200], ROWS[200:])]).fit(X, y)
    alike = SKBoostRegressor(**QUICK, cv=[(ROWS[:100], ROWS[100:200])]).fit(X, y)
    assert 5 * contrary.predict(X).var() < alike.predict(X).var()


def test_a_number_a_splitter_a_generator_and_masks_mean_the_same():
    masks = [(np.isin(ROWS, a), np.isin(ROWS, b)) for a, b in KFold(3).split(X)]
    first, *others = (
        SKBoostRegressor(**QUICK, cv=cv).fit(X, Y) for cv in (3, KFold(3), KFold(3).split(X), masks)
    )
    assert first.held_out_.startswith("Pilots were scored on 3 folds of about 100 rows.")
    assert all(each.model_ == first.model_ for each in others)


def test_a_number_stratifies_classes_and_keeps_groups_and_queries_whole():
    labels, groups = np.where(np.sort(Y) > 0, "yes", "no"), ROWS % 7
    for model, y, splitter, arguments in [
        (SKBoostClassifier(), labels, StratifiedKFold(3), {}),
        (SKBoostRegressor(), Y, GroupKFold(3), {"groups": groups}),
        (SKBoostRanker(), Y > 0, GroupKFold(3), {"qid": groups}),
        (SKBoostSurvival(), np.exp(np.c_[Y, Y]), KFold(3), {}),
    ]:
        model.set_params(n_estimators=9, early_stopping_rounds=9)
        by_number = clone(model).set_params(cv=3).fit(X, y, **arguments)
        model.set_params(cv=splitter).fit(X, y, **arguments)
        assert by_number.evals_result_ == model.evals_result_


def test_positions_count_the_rows_of_zero_weight():
    weights, splits = np.r_[np.zeros(50), np.ones(250)], [(ROWS[:200], ROWS[200:])]
    padded = SKBoostRegressor(**STOPPING, cv=splits).fit(X, Y, weights)
    model = SKBoostRegressor(**STOPPING, cv=[(ROWS[:150], ROWS[150:250])]).fit(X[50:], Y[50:])
    assert padded.model_ == model.model_


def test_a_splitter_sees_the_users_frame():
    class BySign:
        def split(self, X, y, groups):
            yield np.flatnonzero(X["b"] < 1), np.flatnonzero(X["b"] >= 1)

    model = SKBoostRegressor(**STOPPING, cv=BySign()).fit(pd.DataFrame(X, columns=[*"abc"]), Y)
    assert f"a fold of {np.sum(X[:, 1] >= 1)} rows" in model.held_out_


def test_a_table_on_disk_gets_the_same_splits(tmp_path):
    frame = pd.DataFrame(X, columns=[*"abc"])
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=70)
    model = SKBoostRegressor(**QUICK, cv=TimeSeriesSplit(2, gap=10))
    on_disk = clone(model).fit(pyarrow.dataset.dataset(tmp_path / "rows.parquet"), Y)
    assert on_disk.model_ == model.fit(frame, Y).model_


def test_cv_chooses_while_a_validation_set_stops():
    model = SKBoostRegressor(**QUICK, cv=2).fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert "2 folds of about 100 rows. Early stopping watched the validation" in model.held_out_


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3),
        ShuffleSplit(1, test_size=0.5, random_state=0),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ],
    ids=["some rows never held out", "one split", "rows held out twice"],
)
def test_intervals_hold_under_any_splitter(cv):
    model = SKBoostRegressor(n_estimators=10, max_depth=2, coverage=0.8, cv=cv).fit(X, Y)
    rng = np.random.default_rng(1)
    X_new = rng.normal(size=(2000, 3))
    y_new = 2 * X_new[:, 0] + rng.normal(size=2000)
    low, high = model.predict_interval(X_new).T
    assert np.mean((low <= y_new) & (y_new <= high)) == pytest.approx(0.8, abs=0.08)
    assert model.held_out_.endswith("The folds follow cv.")


def test_intervals_follow_the_groups_of_cv():
    store = ROWS // 10
    table = np.c_[X, store]
    y = 5 * np.random.default_rng(1).normal(size=30)[store] + Y / 10
    model = SKBoostRegressor(n_estimators=20, coverage=0.8)
    widths = [
        np.diff(model.set_params(cv=list(splits)).fit(table, y).predict_interval(table)).mean()
        for splits in (KFold(3, shuffle=True, random_state=0).split(X), KFold(3).split(X))
    ]
    assert widths[1] > 2 * widths[0]


@pytest.mark.parametrize(
    ("cv", "cause"),
    [
        ([], "no splits"),
        (LeaveOneOut(), "over 100 splits"),
        ([(ROWS[:200], ROWS[100:])], "disjoint"),
        ([(ROWS[:200], ROWS[200:] + 1)], "among the 300 rows"),
        ([(ROWS, ROWS[:0])], "training and test rows"),
        ([1, 2], "a pair"),
        (GroupKFold(), "groups"),
    ],
)
def test_splits_that_cannot_be_honoured_are_refused(cv, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor(cv=cv).fit(X, Y)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_a_split_may_not_cut_a_query():
    with pytest.raises(ValueError, match="one query on both sides"):
        SKBoostRanker(cv=KFold(3)).fit(X, Y > 0, qid=ROWS % 7)


def test_a_fit_that_holds_nothing_out_says_so():
    model = SKBoostRegressor(n_estimators=2, cv=3).fit(X, Y)
    assert model.held_out_ == "No rows were held out."
    assert_array_equal(model.predict(X), SKBoostRegressor(n_estimators=2).fit(X, Y).predict(X))


@pytest.mark.parametrize("groups", [None, ROWS // 10])
def test_a_number_of_folds_treats_rows_of_zero_weight_as_absent(groups):
    is_kept = (ROWS >= 100) & (ROWS % 7 > 0)
    labels, kept_groups = (
        np.where(is_kept, Y > 0, np.nan),
        None if groups is None else groups[is_kept],
    )
    model = SKBoostClassifier(n_estimators=50, early_stopping_rounds=3, cv=3)
    padded = clone(model).fit(X, labels, is_kept, groups=groups)
    assert padded.model_ == model.fit(X[is_kept], labels[is_kept], groups=kept_groups).model_


def test_a_split_whose_test_rows_weigh_nothing_is_left_out():
    weights, splits = ROWS < 200, list(KFold(3).split(X))
    padded = SKBoostRegressor(**STOPPING, cv=splits).fit(X, Y, weights)
    assert padded.model_ == SKBoostRegressor(**STOPPING, cv=splits[:2]).fit(X, Y, weights).model_
    with pytest.raises(ValueError, match="No split of cv"):
        SKBoostRegressor(**STOPPING, cv=splits[2:]).fit(X, Y, weights)


def test_rows_without_a_group_are_held_out_together():
    groups = pd.Series(np.where(ROWS < 120, "known", "other")).where(ROWS < 220)
    model = SKBoostRegressor(**STOPPING, cv=GroupKFold(3))
    expected = clone(model).fit(X, Y, groups=groups.fillna("gap")).model_
    assert model.fit(X, Y, groups=groups).model_ == expected
