import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.callback import ProgressBar
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostRegressor


class Recorder:
    """Notes the hooks and each task's score, and stops after a round if asked to."""

    max_propagation_depth = None

    def __init__(self, last_round=None):
        self.events, self.scores, self.last_round = [], [], last_round

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append(f"begin {context.task_name}")

    def on_fit_task_end(self, estimator, context, *, X=None, y=None, fitted_estimator=None):
        self.events.append(f"end {context.task_name}")
        if isinstance(fitted_estimator, SKBoostRegressor):
            self.scores.append(fitted_estimator.score(X, y))
        return context.task_name == "round" and context.task_id == self.last_round


def test_each_round_is_a_task_with_its_fitted_estimator(X, y):
    recorder, own = Recorder(), []
    model = SKBoostRegressor(n_estimators=2, callbacks=[own.append]).set_callbacks(recorder)
    stages = [r2_score(y, stage) for stage in model.fit(X, y).staged_predict(X)]
    rounds = ["begin round", "end round"] * 2
    assert recorder.events == ["setup", "begin fit", *rounds, "end fit", "teardown"]
    assert recorder.scores == [*stages, stages[-1]]
    assert (len(own), len(model.callbacks)) == (2, 1)


def test_a_callback_stops_a_clone_and_the_model_still_pickles(X, y):
    model = clone(SKBoostRegressor().set_callbacks(Recorder(last_round=2))).fit(X, y)
    assert pickle.loads(pickle.dumps(model)).n_iter_ == 3
    assert model.set_callbacks().fit(X, y).n_iter_ > 3


def test_a_failed_fit_tears_the_callbacks_down(X, y):
    recorder = Recorder()
    with pytest.raises(ValueError, match="NaN"):
        SKBoostRegressor().set_callbacks(recorder).fit(X, y * np.nan)
    assert recorder.events[-1] == "teardown"


def test_callbacks_propagate_from_a_search_through_a_pipeline(X, y):
    recorder, pipeline = Recorder(), make_pipeline(StandardScaler(), SKBoostRegressor())
    search = GridSearchCV(pipeline, {"skboostregressor__n_estimators": [3]}, cv=2)
    search.set_callbacks(recorder).fit(X, y)
    assert recorder.events.count("end round") == 3 * 3


def test_scikit_learns_progress_bar_follows_a_fit(X, y, capsys):
    SKBoostRegressor(n_estimators=3).set_callbacks(ProgressBar()).fit(X, y)
    assert "100%" in capsys.readouterr().out
