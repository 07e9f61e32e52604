import numpy as np
import pytest


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(600, 4))


@pytest.fixture
def y(X):
    """A noisy number that the first two columns determine."""
    return 2 * X[:, 0] + np.sin(2 * X[:, 1]) + np.random.default_rng(1).normal(size=len(X)) / 2


@pytest.fixture
def grades(y):
    """Three classes, or grades of relevance."""
    return np.digitize(y, [-1, 1.5])
