"""What a fit with no parameters spends."""

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.boosting import loop
from skboost.fitting.runs import Runner
from skboost.methods import Hist
from skboost.tuning import effort

X, Y = make_friedman1(4000, noise=1, random_state=0)
X_NEW, Y_NEW = make_friedman1(2000, noise=0, random_state=1)


class Slow(Hist):
    is_slow = True


@pytest.fixture
def pilots(monkeypatch):
    """The rows and the rounds of each pilot's run."""
    runs, trace_loss = [], Runner.trace_loss

    def watch(runner, *arguments):
        losses = trace_loss(runner, *arguments)
        runs.append((runner.features.rows, len(losses) - 1))
        return losses

    monkeypatch.setattr(Runner, "trace_loss", watch)
    return runs


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(effort, "_QUICK", effort._QUICK._replace(pilot_rows=1000))


@pytest.mark.parametrize("n_rows", [300, 772])
def test_a_slow_method_grows_far_fewer_trees_and_still_fits_well(n_rows, pilots):
    def fit(method):
        pilots.clear()
        model = SKBoostRegressor(tree_method=method).fit(X[:n_rows], Y[:n_rows])
        return model.model_.n_trees + sum(n for _, n in pilots), model.score(X_NEW, Y_NEW)

    (n_slow, slow_score), (n_usual, _) = fit(Slow()), fit(Hist())
    assert n_slow <= min(500, n_usual / 2)
    xgboost_like = SKBoostRegressor(n_estimators=100).fit(X[:n_rows], Y[:n_rows])
    assert slow_score > xgboost_like.score(X_NEW, Y_NEW)


def test_high_effort_gives_a_slow_method_the_usual_plan():
    model = SKBoostRegressor(tree_method=Slow(), effort="high", derived_columns=False)
    assert model.fit(X[:600], Y[:600]).model_ == SKBoostRegressor().fit(X[:600], Y[:600]).model_


@pytest.mark.usefixtures("small_samples")
def test_pilots_of_a_large_table_run_on_a_sample_and_the_model_on_all_rows(pilots):
    model = SKBoostRegressor().fit(X, Y)
    assert all(900 < rows.n_rows < 1100 for rows, _ in pilots)
    assert model.model_.n_trees <= 600
    assert model.score(X_NEW, Y_NEW) > 0.97
    assert SKBoostRegressor(**model.chosen_params_).fit(X, Y).model_ == model.model_


@pytest.mark.usefixtures("small_samples")
def test_a_table_on_disk_has_the_sample_of_one_in_memory(tmp_path):
    pandas, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow.dataset")
    frame = pandas.DataFrame(X).add_prefix("x")
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=333)
    on_disk = SKBoostRegressor().fit(arrow.dataset(tmp_path / "rows.parquet"), Y)
    assert on_disk.model_ == SKBoostRegressor().fit(frame, Y).model_


@pytest.mark.usefixtures("small_samples")
def test_a_sample_holds_whole_queries(pilots):
    SKBoostRanker().fit(X, np.digitize(Y, [15, 20]), qid=np.arange(len(Y)) // 10)
    counts = np.bincount(pilots[0][0].part.queries)
    assert set(counts) == {0, 10}


@pytest.mark.usefixtures("small_samples")
def test_a_rare_class_keeps_all_rows_for_the_pilots(pilots):
    SKBoostClassifier().fit(X, np.quantile(Y, 0.99) < Y)
    assert {rows.n_rows for rows, _ in pilots} == {len(Y)}


def test_a_hundred_classes_share_their_trees():
    rows, labels = make_classification(
        1500, 12, n_informative=10, n_classes=100, n_clusters_per_class=1, random_state=0
    )
    model = SKBoostClassifier().fit(rows, labels)
    assert all(tree.vectors is not None for tree in model.model_.trees)


def test_rounds_past_a_pilots_stop_change_no_model(monkeypatch):
    expected = SKBoostRegressor().fit(X[:600], Y[:600]).model_
    for n_rounds in (1, 50):
        monkeypatch.setattr(loop, "_LEAST_STRETCH_OF_SCORES", n_rounds)
        assert SKBoostRegressor().fit(X[:600], Y[:600]).model_ == expected
