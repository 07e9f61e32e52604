import itertools
from functools import partial

import numpy as np
import pytest
import xgboost
from sklearn import metrics

from skboost.backend.margins import Targets
from skboost.losses import make_loss
from skboost.metrics import make_metric, make_metrics
from skboost.metrics.eval_metric import METRIC_REGISTRY

N_ROWS = 600
RANKING = ["ndcg", "ndcg@3", "ndcg@3-", "map", "map@3", "map@3-"]
NAMES = {
    "reg:gamma": [
        *("rmse", "rmsle", "mae", "mape", "mphe", "quantile", "poisson-nloglik"),
        *("poisson-deviance", "gamma-nloglik", "gamma-deviance", "tweedie-nloglik"),
        *("tweedie-nloglik@1.2", "tweedie-deviance", "tweedie-deviance@1.2"),
    ],
    "reg:logistic": ["logloss", "loss"],
    "binary:logistic": ["logloss", "error", "error@0.7", "auc", "aucpr"],
    "multi:softprob": ["mlogloss", "merror", "auc", "aucpr"],
    "rank:map": [*RANKING, "auc"],
}
CASES = [(objective, name) for objective, names in NAMES.items() for name in names]


def make_table(objective):
    """Return a loss, some columns of `Targets`, and margins with ties."""
    rng = np.random.default_rng(0)
    n_classes = {"binary:logistic": 2, "multi:softprob": 3}.get(objective)
    loss = make_loss(objective, n_classes=n_classes, quantile_alpha=0.8)
    margins = rng.normal(size=(N_ROWS, loss.n_outputs))
    noisy = margins + rng.normal(size=margins.shape)
    y = {
        "reg:gamma": np.exp(noisy[:, 0]),
        "reg:logistic": rng.random(N_ROWS),
        "multi:softprob": noisy.argmax(axis=1),
    }.get(objective, noisy[:, 0] > 1)
    table = {"y": y, "weights": rng.lognormal(size=N_ROWS)}
    if loss.needs_groups:
        groups = np.arange(N_ROWS) // 6
        return loss, table | {"groups": groups, "weights": table["weights"][groups]}, margins
    return loss, table, margins[np.arange(N_ROWS) // 2 * 2]


def score(name, loss, table, margins):
    return Targets(loss=loss, **table).score(make_metric(name, loss), margins)


def test_these_tests_cover_every_metric():
    of_survival = {"aft-nloglik", "concordance", "cox-nloglik", "interval-regression-accuracy"}
    built_in = set(filter(METRIC_REGISTRY.is_built_in, METRIC_REGISTRY.names()))
    assert {name.split("@")[0] for _, name in CASES} == built_in - of_survival


@pytest.mark.parametrize(
    ("objective", "name", "reference"),
    [
        ("reg:gamma", "rmse", metrics.root_mean_squared_error),
        ("reg:gamma", "rmsle", metrics.root_mean_squared_log_error),
        ("reg:gamma", "mae", metrics.mean_absolute_error),
        ("reg:gamma", "mape", metrics.mean_absolute_percentage_error),
        ("reg:gamma", "quantile", partial(metrics.mean_pinball_loss, alpha=0.8)),
        ("reg:gamma", "poisson-deviance", metrics.mean_poisson_deviance),
        ("reg:gamma", "gamma-deviance", metrics.mean_gamma_deviance),
        ("reg:gamma", "tweedie-deviance", partial(metrics.mean_tweedie_deviance, power=1.5)),
        ("reg:gamma", "tweedie-deviance@1.2", partial(metrics.mean_tweedie_deviance, power=1.2)),
        ("binary:logistic", "logloss", metrics.log_loss),
        ("binary:logistic", "error", metrics.zero_one_loss),
        ("binary:logistic", "auc", metrics.roc_auc_score),
        ("multi:softprob", "mlogloss", metrics.log_loss),
        ("multi:softprob", "merror", metrics.zero_one_loss),
        (
            "multi:softprob",
            "auc",
            partial(metrics.roc_auc_score, multi_class="ovr", average="weighted"),
        ),
    ],
)
def test_weighted_scores_and_directions_match_scikit_learn(objective, name, reference):
    loss, table, margins = make_table(objective)
    expected = score(reference, loss, table, margins)
    assert score(name, loss, table, margins) == pytest.approx(expected, rel=1e-11)
    named, function = make_metrics([name, reference], loss)
    assert named.greater_is_better == function.greater_is_better == (name == "auc")


@pytest.mark.parametrize(
    ("objective", "name"),
    [
        *(("reg:gamma", name) for name in ("mphe", "poisson-nloglik", "tweedie-nloglik@1.2")),
        *(("reg:gamma", name) for name in ("gamma-nloglik", "gamma-deviance")),
        ("reg:logistic", "logloss"),
        *(("binary:logistic", name) for name in ("error@0.7", "aucpr")),
        *(("multi:softprob", name) for name in ("auc", "aucpr")),
        *(("rank:map", name) for name in RANKING),
    ],
)
def test_weighted_scores_match_xgboost(objective, name):
    loss, table, margins = make_table(objective)
    if name in ("ndcg", "ndcg@3"):
        # XGBoost forgets the weight of a query without relevant rows, which shows only here.
        table["weights"] = np.ones(N_ROWS)
    data = xgboost.DMatrix(
        np.zeros((N_ROWS, 1)),
        table["y"],
        base_margin=margins,
        qid=table.get("groups"),
        weight=table["weights"][:: 6 if loss.needs_groups else 1],
    )
    params = {"objective": objective, "eval_metric": name, "eta": 0, "nthread": 1}
    if loss.n_outputs > 1:
        params["num_class"] = loss.n_outputs
    expected = float(xgboost.train(params, data, 1).eval(data).rpartition(":")[2])
    assert score(name, loss, table, margins) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("objective", "name"), CASES)
def test_shuffling_the_rows_changes_no_bit(objective, name):
    loss, table, margins = make_table(objective)
    margins, order = margins.round(1), np.random.default_rng(1).permutation(N_ROWS)
    shuffled = {field: column[order] for field, column in table.items()}
    assert score(name, loss, shuffled, margins[order]) == score(name, loss, table, margins)


@pytest.mark.parametrize(("objective", "name"), [case for case in CASES if case[0] != "rank:map"])
def test_integer_weights_equal_repeated_rows(objective, name):
    loss, table, margins = make_table(objective)
    counts = np.ceil(table["weights"]).astype(int)
    rows = np.repeat(np.arange(N_ROWS), counts)
    repeated = score(name, loss, {"y": table["y"][rows]}, margins[rows])
    assert score(name, loss, table | {"weights": counts}, margins) == repeated


@pytest.mark.parametrize("name", ["ndcg", "ndcg@3", "map", "map@3", "auc"])
def test_tied_rows_score_their_average_over_every_order(name):
    loss, table = make_loss("rank:map"), {"y": np.array([0, 1, 1, 0, 1]), "groups": np.zeros(5)}
    margins = np.array([[9.0], [0], [0], [0], [0]])
    untied = [
        score(name, loss, table, margins + np.reshape([0, *order], (5, 1)))
        for order in itertools.permutations(range(4))
    ]
    assert score(name, loss, table, margins) == pytest.approx(np.mean(untied))


@pytest.mark.parametrize("n_grades", [2, 5, 1000])
def test_the_auc_of_a_query_is_its_share_of_pairs_in_order(n_grades):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=600)
    y, margins = rng.integers(n_grades, size=600) - 0.5, rng.integers(40, size=600).astype(float)
    shares = []
    for rows in (groups == group for group in range(3)):
        signs = np.sign(np.subtract.outer(margins[rows], margins[rows]))
        shares.append((signs[np.greater.outer(y[rows], y[rows])].mean() + 1) / 2)
    loss, table = make_loss("rank:pairwise"), {"y": y, "groups": groups}
    assert score("auc", loss, table, margins[:, None]) == pytest.approx(np.mean(shares))


def test_the_auc_of_a_ranker_averages_its_queries():
    loss, table, margins = make_table("rank:map")
    y = np.tile([0, 1, 0, 0, 1, 0], 100)
    expected = np.mean(list(map(metrics.roc_auc_score, y.reshape(-1, 6), margins.reshape(-1, 6))))
    table = {"y": y, "groups": table["groups"]}
    assert score("auc", loss, table, margins) == pytest.approx(expected)


def test_several_targets_labels_or_quantiles_are_averaged():
    y, margins = np.random.default_rng(0).normal(size=(2, 50, 3))
    loss = make_loss("reg:squarederror", n_targets=3)
    assert score("rmse", loss, {"y": y}, margins) == pytest.approx(
        np.mean((y - margins) ** 2) ** 0.5
    )

    loss = make_loss("binary:logistic", n_classes=2, n_targets=3)
    expected = metrics.roc_auc_score(y > 0, margins)
    assert score("auc", loss, {"y": y > 0}, margins) == pytest.approx(expected)

    loss = make_loss("reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.8])
    losses = [
        metrics.mean_pinball_loss(y[:, 0], column, alpha=level)
        for level, column in zip(loss.quantile_alpha, np.sort(margins).T, strict=True)
    ]
    assert score("quantile", loss, {"y": y[:, 0]}, margins) == pytest.approx(np.mean(losses))


def test_a_sure_and_wrong_prediction_has_a_finite_log_loss():
    loss = make_loss("binary:logistic", n_classes=2)
    value = score("logloss", loss, {"y": np.array([0, 1])}, np.array([[1e4], [-1e4]]))
    assert value == pytest.approx(-np.log(1e-16))


@pytest.mark.parametrize(
    ("objective", "eval_metric", "message"),
    [
        ("reg:gamma", "rmse@2", "Unknown eval_metric 'rmse@2'"),
        ("reg:gamma", 3, "Unknown eval_metric 3"),
        ("reg:gamma", [], "empty list"),
        ("reg:gamma", ["mae", "mae"], "twice"),
        ("reg:gamma", "tweedie-nloglik@2", "below 2"),
        ("binary:logistic", "mlogloss", "Use 'logloss'"),
        ("multi:softprob", "error", "Use 'merror'"),
        ("multi:softprob", "ndcg", "one output"),
        ("rank:map", "aucpr", "ignores queries"),
    ],
)
def test_a_metric_that_does_not_suit_the_objective_is_refused(objective, eval_metric, message):
    with pytest.raises(ValueError, match=message):
        make_metrics(eval_metric, make_table(objective)[0])


@pytest.mark.parametrize(
    ("name", "y", "message"),
    [
        ("rmsle", [1, -3], "greater than -1, but y holds -3"),
        ("gamma-deviance", [1, 0], "positive"),
        ("auc", [1, 2], "0 or 1"),
        ("auc", [1, 1], "two classes"),
        ("ndcg", [1, -1], "relevance"),
    ],
)
def test_targets_that_a_metric_cannot_score_are_refused(name, y, message):
    with pytest.raises(ValueError, match=message):
        score(name, make_loss("reg:squarederror"), {"y": np.array(y)}, np.ones((2, 1)))
