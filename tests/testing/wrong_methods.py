"""Tree methods that are `hist` but for one fault each."""

import itertools
import os
import threading
from dataclasses import replace

import numpy as np
from scipy import sparse

from skboost.backend import LEAF, Grower, GrownTree, TreeMethod, TreeParams
from skboost.boosting import HostMargins
from skboost.methods import Hist

# What the leaking methods never give back.
hoard = []


def release_hoard():
    while hoard:
        if isinstance(held := hoard.pop(), threading.Event):
            held.set()
        elif isinstance(held, int):
            os.close(held)


class Faithful(TreeMethod):
    """Passes everything on to `hist`. A subclass overrides one step."""

    contract_version = 1
    capabilities = Hist.capabilities

    def prepare(self, data, params):
        return Relay(self, data, Hist().prepare(self.alter_data(data), self.alter_params(params)))

    def alter_data(self, data):
        return data

    def alter_params(self, params):
        return params

    def grow(self, relay, gradients, sample):
        return relay.inner.grow(gradients, sample)


class Relay(Grower):
    def __init__(self, method, data, inner):
        self.method, self.data, self.inner = method, data, inner

    def grow(self, gradients, sample):
        return self.method.grow(self, gradients, sample)


def ignoring(parameter):
    class Ignores(Faithful):
        def alter_params(self, params):
            return replace(params, **{parameter: getattr(TreeParams(), parameter)})

    return Ignores()


def editing(edit):
    class Edits(Faithful):
        def grow(self, relay, gradients, sample):
            grown = super().grow(relay, gradients, sample)
            edit(grown.tree.nodes, grown.tree.nodes["feature"] != LEAF)
            return grown

    return Edits()


def make_cycle(nodes, is_split):
    nodes["left"][np.flatnonzero(is_split)[-1]] = 0


def shrink_values(nodes, is_split):
    nodes["value"] *= 0.3


def halve_gains(nodes, is_split):
    nodes["gain"] /= 2


def flip_missing(nodes, is_split):
    nodes["missing_go_to_left"][is_split] ^= 1


def round_thresholds(nodes, is_split):
    nodes["threshold"] = nodes["threshold"].astype(np.float32)


class GrowsOneLevelTooMany(Faithful):
    def alter_params(self, params):
        return replace(params, max_depth=params.max_depth + 1)


class CapsUnlimitedDepth(Faithful):
    def alter_params(self, params):
        return replace(params, max_depth=params.max_depth or 6)


class NeverSplits(Faithful):
    def alter_params(self, params):
        return replace(params, gamma=np.inf)


class BinsWithoutWeights(Faithful):
    def alter_data(self, data):
        return replace(data, weights=None)


class CountsRowsInsteadOfWeights(Faithful):
    def grow(self, relay, gradients, sample):
        pairs = np.column_stack([gradients.gradient, gradients.hessian > 0])
        return super().grow(relay, replace(gradients, pairs=pairs), sample)


class IgnoresSampledColumns(Faithful):
    def grow(self, relay, gradients, sample):
        sample = replace(sample, features=np.ones_like(sample.features))
        return super().grow(relay, gradients, sample)


class ForgetsUnsampledRows(Faithful):
    def grow(self, relay, gradients, sample):
        grown = super().grow(relay, gradients, sample)
        return GrownTree(grown.tree, np.where(gradients.hessian > 0, grown.leaves, 0))


class SharesOneLeafMap(Faithful):
    def grow(self, relay, gradients, sample):
        grown = super().grow(relay, gradients, sample)
        shared = vars(relay).setdefault("leaves", grown.leaves)
        shared[:] = grown.leaves
        return GrownTree(grown.tree, shared)


class OrdersCategories(Faithful):
    def alter_data(self, data):
        return replace(data, n_categories=np.zeros_like(data.n_categories))


class ReadsAbsentAsMissing(Faithful):
    def alter_data(self, data):
        return replace(data, absent_is_missing=sparse.issparse(data.X))


class WritesToGradients(Faithful):
    def grow(self, relay, gradients, sample):
        gradients.pairs[:, 0] *= -1


class WritesToTheTableUnnoticed(Faithful):
    def grow(self, relay, gradients, sample):
        # Compiled code does not see the read-only flag.
        relay.data.X.flags.writeable = True
        relay.data.X[0, 0] = 0
        return super().grow(relay, gradients, sample)


def _without_one_column(sample, draw):
    return replace(sample, features=sample.features & (np.arange(len(sample.features)) != draw % 2))


class DrawsFromAStream(Faithful):
    draws = itertools.count()

    def grow(self, relay, gradients, sample):
        return super().grow(relay, gradients, _without_one_column(sample, next(self.draws)))


class CountsItsTrees(Faithful):
    def grow(self, relay, gradients, sample):
        draw = next(vars(relay).setdefault("draws", itertools.count()))
        return super().grow(relay, gradients, _without_one_column(sample, draw))


class DependsOnThreads(Faithful):
    def alter_params(self, params):
        return replace(params, max_bin=params.max_bin // params.n_threads)


class BinsByTheFirstRow(Faithful):
    def prepare(self, data, params):
        return super().prepare(data, replace(params, max_bin=20 + int(100 * data.X[0, 0]) % 200))


class KeepsItsFit(Faithful):
    def prepare(self, data, params):
        self.relay = super().prepare(data, params)
        return self.relay


class SharesScratchSpace(Faithful):
    def prepare(self, data, params):
        relay = super().prepare(data, params)
        type(self).latest, type(self).lock = relay, threading.Lock()
        return relay

    def grow(self, relay, gradients, sample):
        with self.lock:
            return super().grow(self.latest, gradients, sample)


class ConvertsItsOption(Faithful):
    def __init__(self, *, columns=(0, 1)):
        self.columns = list(columns)


class HoldsALock(Faithful):
    def __init__(self):
        self._lock = threading.Lock()


class LeaksMemory(Faithful):
    def prepare(self, data, params):
        hoard.append(data.X.copy())
        return super().prepare(data, params)


class LeaksAThread(Faithful):
    def prepare(self, data, params):
        released = threading.Event()
        hoard.append(released)
        threading.Thread(target=released.wait, daemon=True).start()
        return super().prepare(data, params)


class LeaksAFile(Faithful):
    def prepare(self, data, params):
        hoard.append(os.open(os.devnull, os.O_RDONLY))
        return super().prepare(data, params)


class LeavesItsFileToTheCollector(Faithful):
    class Spill:
        def __init__(self):
            self.descriptor = os.open(os.devnull, os.O_RDONLY)

        def __del__(self):
            os.close(self.descriptor)

    def prepare(self, data, params):
        relay = super().prepare(data, params)
        relay.spill = self.Spill()
        return relay


class SwallowsErrors(Faithful):
    class Silent(Relay):
        def __exit__(self, *exception):
            return True

    def prepare(self, data, params):
        return self.Silent(self, data, Hist().prepare(data, params))


class CacheChangesTrees(Faithful):
    def __init__(self, *, histogram_cache_bytes=2**28):
        self.histogram_cache_bytes = histogram_cache_bytes

    def alter_params(self, params):
        return params if self.histogram_cache_bytes else replace(params, max_depth=3)


class SizesByDepth(Faithful):
    def prepare(self, data, params):
        np.empty(2**params.max_depth)
        return super().prepare(data, params)


class Recurses(Faithful):
    def grow(self, relay, gradients, sample):
        grown = super().grow(relay, gradients, sample)
        nodes = grown.tree.nodes

        def visit(node):
            if nodes["feature"][node] != LEAF:
                for child in (nodes["left"][node], nodes["right"][node]):
                    visit(child)

        visit(0)
        return grown


class KeepsMarginsAtAnotherRate(Faithful):
    class Hasty(HostMargins):
        def add_tree(self, output, grown, learning_rate):
            return super().add_tree(output, grown, learning_rate * (1 + 2.0**-50))

    def prepare(self, data, params):
        relay = super().prepare(data, params)
        relay.keep_margins = lambda targets: self.Hasty(targets, params)
        return relay


class NeedsSeveralRows(Faithful):
    def alter_data(self, data):
        if data.n_rows < 2:
            raise IndexError("index 1 is out of bounds")
        return data


class StatesNoVersion(Faithful):
    contract_version = None
