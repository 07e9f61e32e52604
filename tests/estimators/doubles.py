"""Stand-ins for plugins: a tree method that declares nothing, and a pretend device."""

import numpy as np

from skboost.backend import (
    Capability,
    DeviceArrays,
    Grower,
    GrownTree,
    TrainingData,
    TreeBuilder,
    TreeMethod,
    load_tree_method,
)


class Stumps(TreeMethod):
    """Splits the first sampled column at its median."""

    contract_version = 1

    def prepare(self, data, params):
        return StumpGrower(data.X)


class StumpGrower(Grower):
    def __init__(self, X):
        self.X = X

    def grow(self, gradients, sample):
        feature = int(sample.features.argmax())
        threshold = np.median(self.X[:, feature])
        leaves = np.where(self.X[:, feature] <= threshold, 1, 2)
        sums, covers = (np.bincount(leaves, column, 3) for column in gradients.pairs.T)
        builder = TreeBuilder()
        builder.add_leaf(0.0, covers.sum())
        for leaf in (1, 2):
            builder.add_leaf(-sums[leaf] / (covers[leaf] + 1), covers[leaf])
        builder.split(
            0, feature=feature, threshold=threshold, left=1, right=2, gain=1, missing_go_to_left=0
        )
        return GrownTree(builder.build(), leaves)


class Remote:
    """An array that says it is on a GPU and that NumPy cannot read."""

    def __init__(self, hidden):
        self.hidden = np.asarray(hidden)
        self.shape = self.hidden.shape

    def __dlpack_device__(self):
        return 2, 0

    def __array__(self, *arguments, **keywords):
        raise TypeError("Implicit conversion to a NumPy array is not allowed.")

    def __getitem__(self, index):
        return Remote(self.hidden[index])


class RemoteArrays(DeviceArrays):
    def __init__(self):
        self.shapes_to_host = []

    def to_host(self, array):
        self.shapes_to_host.append(array.shape)
        return array.hidden.copy()

    def from_host(self, array, like):
        return Remote(array)

    def read_column(self, X, position):
        return X.hidden[:, position].copy()

    def encode(self, X, missing, columns):
        encoded = np.where(X.hidden == missing, np.nan, X.hidden)
        n_added = max(0, max(columns, default=0) + 1 - X.shape[1])
        encoded = np.pad(encoded, [(0, 0), (0, n_added)])
        for position, column in columns.items():
            encoded[:, position] = column
        return Remote(encoded)

    def take_rows(self, X, rows):
        return X[rows]

    def predict_margins(self, forest, X, base_margin):
        return Remote(forest.predict_margins(X.hidden, base_margin=base_margin))


class RemoteHist(TreeMethod):
    """The hist method, behind the device hooks."""

    contract_version = 1
    capabilities = frozenset(Capability)

    def __init__(self, arrays=None):
        self.arrays = arrays

    def device_arrays(self):
        return self.arrays

    def prepare(self, data, params):
        on_host = TrainingData(
            X=data.X.hidden, n_categories=data.n_categories, weights=data.weights
        )
        return load_tree_method("hist").prepare(on_host, params)
