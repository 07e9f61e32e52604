"""Tables, gradients and a slow, obvious tree grower for the tests of the tree methods."""

import heapq
import itertools

import numpy as np
from scipy import sparse

from skboost.backend import Gradients, Sample, TrainingData, TreeParams

GRID = 2.0**-24


def make_table(n_rows, seed=0, *, decimals=None):
    """Return six numeric columns of several kinds, two categorical ones, and a noisy signal."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 8))
    if decimals is not None:
        X = X.round(decimals)
    X[:, 3] *= random.random(n_rows) < 0.2
    X[:, 4] = random.random(n_rows) < 0.1
    X[:, 5] = random.integers(-1, 2, n_rows)
    X[:, 6], X[:, 7] = random.integers(0, 3, n_rows), random.integers(0, 7, n_rows)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + X[:, 4] * X[:, 5]
    signal += (X[:, 6] == 1) * X[:, 0] + X[:, 7] % 3 + random.normal(size=n_rows) / 2
    for column in (1, 3, 7):
        X[random.random(n_rows) < 0.15, column] = np.nan
    n_categories = np.array([0] * 6 + [3, 7], np.int32)
    return TrainingData(X=X, n_categories=n_categories), signal


def as_sparse(data):
    return TrainingData(X=sparse.csr_array(data.X), n_categories=data.n_categories)


def make_gradients(signal, seed=0, subsample=1.0):
    random = np.random.default_rng(seed)
    pairs = np.column_stack([signal.mean() - signal, random.uniform(0.5, 1.5, len(signal))])
    pairs[:, 0] += random.normal(size=len(signal)) / 4
    pairs[random.random(len(signal)) >= subsample] = 0
    return Gradients(pairs=np.round(pairs / GRID) * GRID, gradient_grid=GRID, hessian_grid=GRID)


def grow(method, data, gradients, key=1, **params):
    sample = Sample(features=np.ones(data.n_features, bool), key=key)
    with method.prepare(data, TreeParams(**params)) as grower:
        return grower.grow(gradients, sample)


def assert_same_bits(first, second):
    assert first.tree.nodes.tobytes() == second.tree.nodes.tobytes()
    np.testing.assert_array_equal(first.tree.category_bits, second.tree.category_bits)
    np.testing.assert_array_equal(first.leaves, second.leaves)


def walk(tree, X):
    """Return each row's leaf, by the documented meaning of a node."""
    leaves = np.zeros(len(X), int)
    for position, node in enumerate(tree.nodes):
        if node["left"] >= 0:
            here = leaves == position
            x = X[here, node["feature"]]
            left = x <= node["threshold"]
            if node["category_words"]:
                left = np.isin(x, tree.left_categories(position))
            left[np.isnan(x)] = node["missing_go_to_left"]
            leaves[here] = np.where(left, node["left"], node["right"])
    return leaves


def grow_slowly(data, gradients, **params):
    """Return each row's leaf value in the tree that trying every split of every node gives."""
    params, pairs = TreeParams(**params), gradients.pairs

    def value(rows):
        gradient, hessian = pairs[rows].sum(axis=0)
        shrunk = np.sign(gradient) * max(abs(gradient) - params.reg_alpha, 0)
        return -shrunk / (hessian + params.reg_lambda)

    def score(rows):
        return value(rows) ** 2 * (pairs[rows, 1].sum() + params.reg_lambda)

    def is_allowed(rows):
        is_heavy = pairs[rows, 1].sum() >= params.min_child_weight
        return is_heavy and np.count_nonzero(pairs[rows, 1]) >= params.min_child_samples

    def best_split(rows):
        best = (0.0, None, None)
        for x, n_categories in zip(data.X[rows].T, data.n_categories, strict=True):
            for present in _left_sets(x, n_categories):
                for left in (present, present | np.isnan(x)):
                    sides = rows[left], rows[~left]
                    if all(map(is_allowed, sides)):
                        gain = score(sides[0]) + score(sides[1]) - score(rows)
                        if gain > best[0] and gain >= params.gamma:
                            best = (gain, *sides)
        return best

    values, queue, ticket = np.empty(data.n_rows), [], itertools.count()

    def add_leaf(rows, depth):
        values[rows] = value(rows)
        if depth < (params.max_depth or np.inf) and (split := best_split(rows))[0] > 0:
            priority = -split[0] if params.grow_policy == "lossguide" else 0
            heapq.heappush(queue, (priority, next(ticket), depth, split[1:]))

    add_leaf(np.arange(data.n_rows), 0)
    for _ in range((params.max_leaves or data.n_rows) - 1):
        if queue:
            *_, depth, sides = heapq.heappop(queue)
            for side in sides:
                add_leaf(side, depth + 1)
    return values


def _left_sets(x, n_categories):
    levels = np.unique(x[~np.isnan(x)])
    if n_categories == 0:
        return [x <= level for level in levels]
    sizes = range(1, len(levels) + 1)
    return [np.isin(x, left) for size in sizes for left in itertools.combinations(levels, size)]
