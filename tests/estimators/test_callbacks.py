import io
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skboost
from skboost import SKBoostRegressor
from skboost.boosting import Checkpoint, LearningRateScheduler, Progress, callbacks, display


def test_a_callback_stops_the_fit_and_later_ones_see_that_round(X, y):
    seen = []
    callbacks = [lambda progress: progress.iteration == 2, lambda p: seen.append(p.iteration)]
    assert SKBoostRegressor(n_estimators=9, callbacks=callbacks).fit(X, y).n_iter_ == 3
    assert seen == [0, 1, 2]


@pytest.mark.parametrize(("answer", "n_rounds"), [(np.True_, 1), (False, 3), (12, 3)])
def test_only_true_stops_a_fit(X, y, answer, n_rounds):
    model = SKBoostRegressor(n_estimators=3, callbacks=[lambda progress: answer])
    assert model.fit(X, y).n_iter_ == n_rounds


@pytest.mark.parametrize("rates", [[0.5, 0.5, 0.1], lambda index: 0.5 if index < 2 else 0.1])
def test_a_schedule_sets_every_rate(X, y, rates):
    scheduled = SKBoostRegressor(n_estimators=3, callbacks=[LearningRateScheduler(rates)])
    stepwise = SKBoostRegressor(n_estimators=2, learning_rate=0.5, warm_start=True).fit(X, y)
    stepwise.set_params(n_estimators=3, learning_rate=0.1).fit(X, y)
    assert scheduled.fit(X, y).model_ == stepwise.model_


@pytest.mark.parametrize(("rates", "cause"), [([0.1], "has 1 rates"), ([0.1, np.nan], "round 1")])
def test_a_bad_schedule_is_refused(X, y, rates, cause):
    with pytest.raises(ValueError, match=cause):
        SKBoostRegressor(n_estimators=2, callbacks=[LearningRateScheduler(rates)]).fit(X, y)


def test_a_fit_resumes_from_its_checkpoint(X, y, tmp_path):
    def crash(progress):
        if progress.iteration == 5:
            raise MemoryError

    path, params = tmp_path / "model.json", {"n_estimators": 8, "subsample": 0.5}
    with pytest.raises(MemoryError):
        SKBoostRegressor(callbacks=[Checkpoint(path, interval=2), crash], **params).fit(X, y)
    model = skboost.load_model(path)
    assert model.n_iter_ == 6
    model.set_params(warm_start=True, callbacks=model.callbacks[:1]).fit(X, y)
    assert skboost.load_model(path).n_iter_ == 8
    assert_array_equal(model.predict(X), SKBoostRegressor(**params).fit(X, y).predict(X))


def test_default_checkpoints_keep_to_their_share_of_the_time(monkeypatch):
    clock, saved = SimpleNamespace(now=0.0), []

    def save_model(path):
        saved.append(progress.iteration + 1)
        clock.now += 1e-4 * saved[-1]

    monkeypatch.setattr(callbacks, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monitor = SimpleNamespace(n_rounds=0, outcome=lambda: None)
    progress = Progress(monitor, 50_000, 0.1, lambda _: SimpleNamespace(save_model=save_model))
    for progress.iteration in range(50_000):
        clock.now += 0.01
        Checkpoint("unused")(progress)
    assert saved[:5] == [100, 200, 300, 400, 500]
    assert 1.15 * saved[-1] > 50_000
    assert 1e-4 * sum(saved) < 0.13 * 0.01 * 50_000


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def show_fit(X, y, monkeypatch):
    """Fit with some stream as stderr and every fit counting as long, and return what it got."""

    def show(stream, verbose=None, **params):
        monkeypatch.setattr(sys, "stderr", stream)
        SKBoostRegressor(n_estimators=3, **params).fit(X, y, verbose=verbose)
        return stream.getvalue()

    monkeypatch.setattr(display, "_QUIET_SECONDS", 0)
    return show


def test_a_long_fit_in_a_terminal_shows_a_bar_with_the_score(show_fit):
    assert "train-rmse:" in show_fit(Terminal())
    assert "validation_0-rmse:" in show_fit(Terminal(), early_stopping_rounds=5)


def test_the_bar_stays_away_from_logs_workers_and_short_fits(show_fit, monkeypatch):
    assert show_fit(io.StringIO()) == ""
    assert show_fit(Terminal(), verbosity=0) == show_fit(Terminal(), verbose=False) == ""
    shown = []
    worker = threading.Thread(target=lambda: shown.append(show_fit(Terminal())))
    worker.start()
    worker.join()
    assert shown == [""]
    with monkeypatch.context() as patch:
        patch.setattr(display.multiprocessing, "parent_process", object)
        assert show_fit(Terminal()) == ""
    monkeypatch.setattr(display, "_QUIET_SECONDS", 3600)
    assert show_fit(Terminal()) == ""


def test_verbose_prints_every_so_many_rounds_and_the_last(X, y, capsys):
    model = SKBoostRegressor(n_estimators=5).fit(X, y, eval_set=[(X, y)], verbose=3)
    scores = model.evals_result_["validation_0"]["rmse"]
    expected = [f"[{index}]\tvalidation_0-rmse:{scores[index]:.6g}" for index in (0, 3, 4)]
    assert capsys.readouterr().out.splitlines() == expected
