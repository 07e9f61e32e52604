from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skboost.backend.contract import GrownTree, TreeParams
from skboost.backend.margins import Targets
from skboost.boosting.margins import HostMargins, choose_gradient_grids
from skboost.losses import make_loss
from skboost.metrics import make_metrics
from skboost.model.tree import TreeBuilder
from skboost.runtime.numerics.random import fill_uniform

N_CLASSES = {
    "reg:squarederror": None,
    "binary:logistic": 2,
    "multi:softprob": 3,
    "count:poisson": None,
    "reg:pseudohubererror": None,
}
each_objective = pytest.mark.parametrize("objective", N_CLASSES)


def make_table(objective, n_rows=1000, weights=None):
    rng = np.random.default_rng(0)
    loss = make_loss(objective, n_classes=N_CLASSES.get(objective))
    table = {
        "y": rng.integers(loss.n_classes or 9, size=n_rows),
        "initial_margins": rng.normal(size=(n_rows, loss.n_outputs)),
    }
    if weights:
        draws = rng.uniform(1, 5, n_rows)
        table["weights"] = np.floor(draws) if weights == "integer" else draws
    return loss, table


def take(table, rows):
    return {name: column[rows] for name, column in table.items()}


def host_margins(loss, table, n_threads=1, **fields):
    return HostMargins(Targets(loss=loss, **table, **fields), TreeParams(n_threads=n_threads))


def stack(gradients):
    return np.stack([output.pairs for output in gradients], axis=1)


def first_pairs(loss, table, **options):
    return stack(host_margins(loss, table, **options).compute_gradients(0))


def make_stump():
    builder = TreeBuilder()
    root, left, right = (builder.add_leaf(value, 1.0) for value in (0.0, -1.0, 3.0))
    builder.split(root, feature=0, left=left, right=right, gain=1.0, missing_go_to_left=True)
    return builder.build()


@each_objective
@pytest.mark.parametrize("weights", [None, "integer", "real"])
def test_gradients_lie_on_their_grids_and_add_exactly(objective, weights):
    for output in host_margins(*make_table(objective, weights=weights)).compute_gradients(0):
        assert np.all(output.pairs % [output.gradient_grid, output.hessian_grid] == 0)
        assert output.hessian.min() > 0
        for column in (np.abs(output.gradient), output.hessian):
            assert Fraction(np.cumsum(column)[-1]) == sum(map(Fraction, column))


@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic", "multi:softprob"])
def test_weights_multiply_gradients(objective):
    loss, table = make_table(objective, weights="real")
    weighted, weights = first_pairs(loss, table), table.pop("weights")
    assert_allclose(weighted, first_pairs(loss, table) * weights[:, None, None], atol=1e-9)


@pytest.mark.parametrize("objective", ["binary:logistic", "multi:softprob"])
def test_class_weights_multiply_gradients(objective):
    loss, table = make_table(objective)
    factors = np.linspace(0.5, 3, loss.n_classes)
    expected = first_pairs(loss, table) * factors[table["y"], None, None]
    assert_allclose(first_pairs(loss, table, class_weights=factors), expected, atol=1e-9)


@each_objective
def test_integer_weights_equal_repeated_rows(objective):
    loss, table = make_table(objective, weights="integer")
    weighted, counts = first_pairs(loss, table), table.pop("weights").astype(int)
    repeated = take(table, np.repeat(np.arange(len(counts)), counts))
    assert_array_equal(first_pairs(loss, repeated).sum(axis=0), weighted.sum(axis=0))
    assert_array_equal(
        Targets(loss=loss, **repeated).estimate_intercept(),
        Targets(loss=loss, **table, weights=counts).estimate_intercept(),
    )


@each_objective
def test_neither_threads_nor_row_order_change_a_bit(objective):
    loss, table = make_table(objective, 300_001, "real")
    order = np.random.default_rng(1).permutation(300_001)
    plain, shuffled = host_margins(loss, table), host_margins(loss, take(table, order), 2)
    assert np.array_equal(
        stack(shuffled.compute_gradients(0)), stack(plain.compute_gradients(0))[order]
    )
    [metric] = make_metrics(None, loss)
    assert shuffled.score(metric) == plain.score(metric)


@each_objective
def test_partitions_reproduce_the_whole_table(objective):
    loss, table = make_table(objective, weights="real")
    whole = Targets(loss=loss, **table)
    summary = loss.summarize(whole.rows, table["initial_margins"].T, 1)
    weighting = whole.rows.weighting
    parts = [
        host_margins(loss, take(table, slice(start, stop)), first_row=start, weighting=weighting)
        for start, stop in [(0, 1), (1, 1), (1, 333), (333, 1000)]
    ]
    guess = [1.0] * 2 * loss.n_outputs
    largest = np.max([part.write_gradients(guess, summary, 0.5, 7)[1] for part in parts], axis=0)
    grids = choose_gradient_grids(largest, weighting.total, 0)
    pieces = [stack(part.write_gradients(grids, summary, 0.5, 7)[0]) for part in parts]
    expected = host_margins(loss, table).compute_gradients(0, 0.5, 7)
    assert_array_equal(np.concatenate(pieces), stack(expected))


@each_objective
def test_gradients_depend_on_the_margins_and_not_on_earlier_rounds(objective):
    loss, table = make_table(objective)
    margins = host_margins(loss, table)
    margins.compute_gradients(0)
    margins.add_tree(0, GrownTree(make_stump(), np.arange(1000) % 2 + 1), 5.0)
    resumed = first_pairs(loss, table | {"initial_margins": margins.to_host()})
    assert_array_equal(stack(margins.compute_gradients(1)), resumed)


def test_subsampling_zeroes_the_rows_that_the_hash_leaves_out():
    loss, table = make_table("multi:softprob")
    fill_uniform(5, 0, draws := np.empty(1000))
    sampled = stack(host_margins(loss, table).compute_gradients(0, 0.3, 5))
    assert_array_equal(sampled, first_pairs(loss, table) * (draws < 0.3)[:, None, None])


@pytest.mark.parametrize(("scale", "cause"), [(1e200, "too large"), (1e-200, "too small")])
def test_gradients_whose_gains_cannot_be_represented_are_refused(scale, cause):
    with pytest.raises(ValueError, match=f"round 0 are {cause} to square"):
        first_pairs(make_loss("reg:squarederror"), {"y": np.array([scale, -scale])})


def test_adding_a_tree_scales_a_copy_and_moves_one_output():
    loss, table = make_table("multi:softprob")
    margins, stump, leaves = host_margins(loss, table), make_stump(), np.arange(1000) % 2 + 1
    stored = margins.add_tree(1, GrownTree(stump, leaves), 0.1)
    assert_array_equal(stump.nodes["value"], [0, -1, 3])
    assert_array_equal(stored.nodes["value"], 0.1 * stump.nodes["value"])
    table["initial_margins"][:, 1] += stored.nodes["value"][leaves]
    assert_array_equal(margins.to_host(), table["initial_margins"])


@pytest.mark.parametrize("objective", ["reg:squarederror", "reg:absoluteerror"])
@pytest.mark.parametrize(
    "leaves",
    [
        *(np.array([1, 2, position], np.int32) for position in (0, 3, -1, 2**31 - 1)),
        np.array([1, 2, 2**32 + 1]),
        np.array([1, 2]),
        np.array([1.0, 2.0, 1.0]),
    ],
    ids=str,
)
def test_a_wrong_leaf_map_is_refused(objective, leaves):
    margins = host_margins(*make_table(objective, 3))
    margins.compute_gradients(0)
    with pytest.raises(ValueError, match=r"GrownTree\.leaves"):
        margins.add_tree(0, GrownTree(make_stump(), leaves), 0.1)


def test_refitted_leaves_are_weighted_quantiles_of_the_sampled_residuals():
    _, table = make_table("reg:quantileerror", weights="integer")
    margins = host_margins(make_loss("reg:quantileerror", quantile_alpha=0.8), table)
    sampled = margins.compute_gradients(0, 0.5, 1)[0].hessian > 0
    leaves = np.arange(1000) % 2 + 1
    stored = margins.add_tree(0, GrownTree(make_stump(), leaves), 1.0)
    residuals = table["y"] - table["initial_margins"][:, 0]
    for leaf in (1, 2):
        counts = table["weights"].astype(int) * sampled * (leaves == leaf)
        expected = np.quantile(np.repeat(residuals, counts), 0.8, method="averaged_inverted_cdf")
        assert stored.nodes["value"][leaf] == pytest.approx(expected, rel=1e-15)


def test_margins_of_too_few_rows_are_not_scored():
    targets = Targets(loss=make_loss("rank:ndcg"), y=np.ones(9), groups=np.zeros(9, int))
    with pytest.raises(ValueError, match=r"must have shape \(9, 1\)"):
        targets.score(*make_metrics("ndcg", targets.loss), np.zeros((2, 1)))
