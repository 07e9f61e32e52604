"""The same data and parameters give the same bits."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import SkipTest

import numpy as np

from skboost.backend import Capability, Grower, Margins, Targets, Tree, TreeMethod
from skboost.boosting import HostMargins
from skboost.losses import make_loss
from skboost.testing.cases import Case, numeric_case, numeric_table, subsampled, with_missing
from skboost.testing.failure import ConformanceError
from skboost.testing.trials import grow, grow_next, grow_round, prepared, require_same


def check_determinism(method: TreeMethod) -> None:
    """Two fits give the same tree."""
    rule = "Equal arguments must give the same tree: derive random choices from Sample.key."
    for seed in range(3):
        case = numeric_case(seed=seed)
        require_same(rule, grow(method, case), grow(method, case), case)


def check_independent_rounds(method: TreeMethod) -> None:
    """A tree owes nothing to earlier ones, so a warm start equals a single fit."""
    first = numeric_case()
    second = subsampled(first).but("after other trees of the same grower", key=2)
    with prepared(method, first) as grower:
        kept = grow_next(grower, first)
        original = copy.deepcopy(kept)
        later = grow_next(grower, second)
        require_same("A tree must not change once it is returned.", original, kept, first)
        together = grow_round(grower, [first, second])
    rule = "A tree must not depend on the trees that its grower grew before."
    require_same(rule, grow(method, second), later, second)
    for alone, in_round in zip((kept, later), together, strict=True):
        require_same(
            "grow_round must equal a call of grow for each output.", alone, in_round, first
        )


def check_thread_counts(method: TreeMethod) -> None:
    """The number of threads does not change the tree."""
    case = subsampled(numeric_case(40_000), 0.9)
    if Capability.MISSING_VALUES in method.capabilities:
        case = with_missing(case, [0, 1])
    serial = grow(method, case)
    for threaded in (case.using(n_threads=2), case.using(n_threads=3)):
        rule = "A tree must be the same for any n_threads."
        require_same(rule, serial, grow(method, threaded), threaded)


def check_row_order(method: TreeMethod) -> None:
    """Shuffling the rows does not change the tree."""
    case = numeric_case()
    order = np.random.default_rng(0).permutation(len(case.X))
    shuffled = case.but("in two orders of the rows", X=case.X[order], pairs=case.pairs[order])
    rule = "A tree must be the same for any order of the rows."
    require_same(rule, grow(method, case), grow(method, shuffled), shuffled)


def check_sample_weights(method: TreeMethod) -> None:
    """Integer weights equal repeated rows."""
    case = numeric_case(200).using(max_bin=8)
    weights = np.where(case.X[:, 0] > 0.5, 6, 1) + (case.X[:, 1] > 0)
    pairs = case.pairs * weights[:, np.newaxis]
    weighted = case.but("weights from 1 to 7", pairs=pairs, weights=weights)
    repeated = case.but(
        "repeated rows", X=case.X.repeat(weights, axis=0), pairs=case.pairs.repeat(weights, axis=0)
    )
    rule = "Integer weights must equal repeated rows: place bins by TrainingData.weights."
    require_same(rule, grow(method, weighted), grow(method, repeated), weighted)


def check_concurrent_fits(method: TreeMethod) -> None:
    """Fits that share one method do not disturb each other."""
    rule = "Fits that overlap must give the trees that they give alone."
    cases = [numeric_case(400 + 50 * seed, seed).but("beside other fits") for seed in range(4)]
    alone = [grow(method, case) for case in cases]
    # Whatever the scheduler does, every fit is prepared before any grows a tree.
    all_prepared = threading.Barrier(len(cases))

    def fit(case: Case) -> list[Tree]:
        try:
            with prepared(method, case) as grower:
                all_prepared.wait()
                return [grow_next(grower, case) for _ in range(3)]
        except ConformanceError as error:
            all_prepared.abort()
            raise ConformanceError(rule, f"{error.rule} {error.finding}", error.input) from error

    with ThreadPoolExecutor(len(cases)) as pool:
        futures = [pool.submit(fit, case) for case in cases]
    errors = [error for future in futures if (error := future.exception())]
    if errors:
        raise min(errors, key=lambda error: "BrokenBarrierError" in str(error))
    for case, expected, future in zip(cases, alone, futures, strict=True):
        for tree in future.result():
            require_same(rule, expected, tree, case)


def check_kept_margins(method: TreeMethod) -> None:
    """Margins that a grower keeps itself give the model that the host's give."""
    rule = "The margins of Grower.keep_margins must equal the host's, bit for bit."
    case, (_, signal) = numeric_case(400), numeric_table(400)
    tasks = {
        "reg:squarederror": (None, signal),
        "binary:logistic": (2, (signal > 0).astype(np.int32)),
        "multi:softprob": (3, np.digitize(signal, [-0.5, 1])),
    }
    n_kept = 0
    for objective, (n_classes, y) in tasks.items():
        targets = Targets(loss=make_loss(objective, n_classes=n_classes), y=y)
        about = case.but(f"objective {objective!r} with subsample=0.8")
        with prepared(method, about) as grower:
            if (kept := grower.keep_margins(targets)) is None:
                continue
            trees, margins = _boost(grower, kept, case), np.array(kept.to_host())
        n_kept += 1
        host = HostMargins(targets, case.params)
        with prepared(method, about) as grower:
            for tree, expected in zip(trees, _boost(grower, host, case), strict=True):
                require_same(rule, tree, expected, about)
        if not np.array_equal(margins, host.to_host()):
            raise ConformanceError(rule, "The trees are equal, but to_host() is not.", str(about))
    if n_kept == 0:
        raise SkipTest("The method leaves the margins on the host.")


def _boost(grower: Grower, margins: Margins, case: Case) -> list[Tree]:
    trees, (_, sample) = [], case.make_arguments()
    for index in range(2):
        gradients = margins.compute_gradients(index, 0.8, index)
        grown = grower.grow_round(gradients, [sample] * len(gradients))
        trees += [margins.add_tree(output, each, 0.5) for output, each in enumerate(grown)]
    return trees
