"""Random forests and rows, and a slow, obvious way to predict with them."""

from dataclasses import replace

import numpy as np

from skboost.model.forest import Forest
from skboost.model.schema import Schema
from skboost.model.tree import LEAF, TERM, TreeBuilder

N_CATEGORIES = {1: 5, 4: 150}
SCHEMA = Schema.from_columns(
    6,
    categories={1: tuple("abcde"), 4: tuple(range(1000, 1150))},
    names=("a$b$", 'b:"x"', "a[0]<1", "größe", "code", "unused"),
)
TINY = np.finfo(np.float32).smallest_subnormal
EXTREMES = [-np.inf, -1e300, -1e-50, 0.0, float(TINY), 0.1, np.nextafter(0.1, 1), 1e300, np.inf]


def draw_numbers(rng, size):
    """Draw from few enough values that rows often sit exactly on a threshold."""
    ordinary = rng.integers(-1000, 1000, size) / 256
    return np.where(rng.random(size) < 0.1, rng.choice(EXTREMES, size), ordinary)


def random_tree(rng, n_leaves, *, chain=False, features=(0, 1, 2, 3, 4)):
    builder = TreeBuilder()
    leaves = [(builder.add_leaf(rng.normal(), 100.0), 100.0)]
    for _ in range(n_leaves - 1):
        node, cover = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        share = rng.uniform(0.02, 0.2) if chain else rng.uniform(0.05, 0.95)
        covers = cover * share, cover * (1 - share)
        left, right = (builder.add_leaf(rng.normal(), part) for part in covers)
        leaves += zip((left, right), covers, strict=True)
        feature = rng.choice(features)
        if feature in N_CATEGORIES:
            n_codes = rng.integers(1, N_CATEGORIES[feature] + 1)
            rule = {"categories": np.flatnonzero(rng.random(n_codes) < (0.01 if chain else 0.5))}
        else:
            rule = {"threshold": rng.uniform(-4, -3.8) if chain else draw_numbers(rng, ())}
        builder.split(
            node,
            feature=feature,
            left=left,
            right=right,
            gain=rng.random(),
            missing_go_to_left=rng.random() < (0.01 if chain else 0.5),
            **rule,
        )
    return builder.build()


def random_forest(n_leaves=(8, 1, 20, 2, 13, 40), n_outputs=1, seed=0, **options):
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, count, **options) for count in n_leaves]
    return Forest(trees, rng.normal(size=n_outputs), SCHEMA)


def mixed_forest(*kinds, seed=0):
    """Return weighted trees of three outputs in uneven rounds, some with "vectors" or "terms"."""
    rng = np.random.default_rng(seed)
    trees = [random_tree(rng, count) for count in (8, 1, 20, 2, 13, 5, 9, 4, 6, 7, 3)]
    outputs = np.array([2, 2, 0, 0, 2, 1, 2, 0, 2, 2, 0])
    if "vectors" in kinds:
        for index, width in ((2, 3), (5, 2), (7, 3)):
            vectors = rng.normal(size=(len(trees[index].nodes), width))
            trees[index] = replace(trees[index], vectors=vectors)
    if "terms" in kinds:
        for index in (0, 1, 3, 9):
            terms = np.zeros(12, TERM)
            leaves = np.flatnonzero(trees[index].nodes["feature"] == LEAF)
            terms["leaf"], terms["feature"] = np.sort(rng.choice(leaves, 12)), [0, 2, 3, 5] * 3
            terms["slope"], terms["center"] = rng.normal(size=(2, 12))
            terms["low"], terms["high"] = np.sort(rng.normal(0, 3, (2, 12)), axis=0)
            trees[index] = replace(trees[index], terms=terms)
    rounds, weights = [0, 0, 0, 1, 2, 2, 2, 2, 3, 3, 3], rng.uniform(-1, 2, len(trees))
    return Forest(trees, rng.normal(size=3), SCHEMA, rounds, outputs, weights)


MIXTURES = [(), ("vectors",), ("terms",), ("vectors", "terms")]


def random_rows(n_rows, dtype=np.float64, seed=1):
    rng = np.random.default_rng(seed)
    X = draw_numbers(rng, (n_rows, SCHEMA.n_features))
    for column, count in N_CATEGORIES.items():
        is_code = rng.random(n_rows) < 0.9
        X[is_code, column] = rng.integers(0, count + 50, is_code.sum())
    X[rng.random(X.shape) < 0.1] = np.nan
    X[rng.random(X.shape) < 0.1] = 0
    with np.errstate(over="ignore"):
        return X.astype(dtype)


def go_left(tree, node, x):
    """Route a column of values."""
    record, x = tree.nodes[node], np.asarray(x, np.float64)
    if record["category_words"]:
        left = np.isin(np.floor(x), tree.left_categories(node))
    else:
        left = x <= record["threshold"]
    return np.where(np.isnan(x), bool(record["missing_go_to_left"]), left)


def find_leaves(tree, X):
    at = np.zeros(len(X), int)
    for node, record in enumerate(tree.nodes):
        if record["feature"] != LEAF:
            left = go_left(tree, node, X[at == node, record["feature"]])
            at[at == node] = np.where(left, record["left"], record["right"])
    return at


def add_leaves(forest, X, start=None):
    margins = np.zeros((len(X), forest.n_outputs)) + (forest.intercept if start is None else start)
    for tree, first, weight in zip(
        forest.trees, forest.tree_outputs, forest.tree_weights, strict=True
    ):
        leaves = find_leaves(tree, X)
        values = weight * tree.values[leaves]
        for term in () if tree.terms is None else tree.terms:
            x = np.asarray(X[:, term["feature"]], np.float64).clip(term["low"], term["high"])
            rows = (leaves == term["leaf"]) & ~np.isnan(x)
            values[rows, 0] += weight * term["slope"] * (x[rows] - term["center"])
        margins[:, first : first + values.shape[1]] += values
    return margins
