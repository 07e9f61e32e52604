import numpy as np
import optuna
import pytest
from scipy import stats
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.pipeline import make_pipeline

from skboost import SKBoostClassifier, SKBoostRegressor, search_space
from skboost.boosting import OptunaPruning
from skboost.methods import Hist

X, Y = make_friedman1(400, random_state=0)


def test_a_trial_draws_from_the_search_space():
    class Tunable(Hist):
        def search_space(self):
            return {"histogram_cache_bytes": [0, 2**20]}

    pipeline = make_pipeline(SKBoostRegressor(n_estimators=1, tree_method=Tunable()))
    trial = optuna.create_study().ask()
    params = search_space(pipeline, trial)
    assert params == trial.params
    assert params.keys() == search_space(pipeline).keys()
    ranges = {name.rpartition("__")[2]: each for name, each in trial.distributions.items()}
    assert ranges["max_depth"] == optuna.distributions.IntDistribution(2, 10)
    assert ranges["reg_lambda"] == optuna.distributions.FloatDistribution(0.3, 30, log=True)
    assert ranges["subsample"] == optuna.distributions.FloatDistribution(0.6, 1)
    assert ranges["histogram_cache_bytes"].choices == (0, 2**20)
    assert pipeline.set_params(**params).fit(X, Y)[-1].n_iter_ == 1


def test_a_distribution_that_optuna_lacks_is_refused():
    class Tunable(Hist):
        def search_space(self):
            return {"histogram_cache_bytes": stats.poisson(9)}

    with pytest.raises(ValueError, match="histogram_cache_bytes from a poisson"):
        search_space(SKBoostRegressor(tree_method=Tunable()), optuna.create_study().ask())


@pytest.mark.parametrize("direction", ["minimize", "maximize"])
@pytest.mark.parametrize("metric", ["logloss", "auc"])
def test_only_the_worse_trial_is_pruned_in_either_direction(direction, metric):
    labels, columns = np.median(Y) < Y, iter([[0, 1], [7, 8], [0, 1, 3, 4]])

    def objective(trial):
        rows = X[:, next(columns)]
        model = SKBoostClassifier(n_estimators=8, max_depth=3, eval_metric=metric)
        model = clone(model.set_params(callbacks=[OptunaPruning(trial)]))
        model.fit(rows[:250], labels[:250], eval_set=(rows[250:], labels[250:]))
        return 0

    pruner = optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=3)
    study = optuna.create_study(direction=direction, pruner=pruner)
    study.optimize(objective, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
    assert [len(trial.intermediate_values) for trial in study.trials] == [8, 4, 8]


def test_pruning_without_a_validation_set_is_refused():
    model = SKBoostRegressor(n_estimators=2, callbacks=[OptunaPruning(optuna.create_study().ask())])
    with pytest.raises(ValueError, match="Pass X_val and y_val"):
        model.fit(X, Y)


def test_the_objective_can_be_called_again_with_the_best_trial():
    def objective(trial):
        depth = trial.suggest_int("max_depth", 1, 3)
        model = SKBoostRegressor(n_estimators=3, max_depth=depth, callbacks=[OptunaPruning(trial)])
        return model.fit(X[:250], Y[:250], eval_set=(X[250:], Y[250:])).score(X[250:], Y[250:])

    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.NopPruner())
    study.optimize(objective, n_trials=2)
    assert objective(study.best_trial) == study.best_value
    assert objective(optuna.trial.FixedTrial(study.best_params)) == study.best_value
