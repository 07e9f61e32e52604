"""What a cluster cannot fit is refused, with the cause."""

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from skboost_dask import binning, refusals

from plugins.dask.tests.layouts import (
    N_ROWS,
    classifier,
    in_thirds,
    make_frame,
    make_numbers,
    regressor,
)
from skboost.methods import Hist

X, Y = make_numbers()


def with_value(values, row, value):
    values = np.array(values, float)
    values[row] = value
    return values


def test_a_fit_needs_a_client():
    with pytest.raises(RuntimeError, match="no Dask client"):
        regressor().fit(da.from_array(X), da.from_array(Y))


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (regressor(objective=lambda y, m: (m - y / y.std() - y.sum(), y + 1)), "rows beside it"),
        (regressor(objective=lambda y, m: (m - Y, y + 1)), "In round 0 the objective failed"),
        (classifier(tree_method="exact"), "Exact cannot run on a cluster"),
        (classifier(tree_method=Hist(histogram_cache_bytes=-1)), "histogram_cache_bytes"),
        (classifier(tree_method=Hist(), device="cuda"), "device='cuda' cannot run"),
        (classifier(max_depth=-2), "max_depth"),
    ],
    ids=["not row by row", "closure", "exact", "cache", "device", "depth"],
)
def test_parameters_are_refused_by_name(client, model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(da.from_array(X, 1000), da.from_array((Y > 0) * 1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"y": Y[:-1]}, "X has 3000 rows, but y has 2999"),
        ({"X": X[:0], "y": Y[:0]}, "X has 0 samples"),
        ({"X": X[:, 0]}, "X cannot have 1 dimension"),
        ({"y": with_value(Y, 2005, np.nan)}, "from its row 2000: .* NaN, first in row 5"),
        ({"sample_weight": np.zeros(N_ROWS)}, "sample_weight is all zero"),
        ({"sample_weight": with_value(Y * Y, 3, -1)}, "must not be negative"),
        ({"X_val": X[:, :2], "y_val": Y}, "In X_val.* 2 features"),
        ({"X_val": X, "y_val": Y[:9]}, "X_val has 3000 rows, but y_val has 9"),
        ({"y": Y * 1e200}, "round 0 are too large"),
    ],
)
def test_bad_rows_are_refused(client, arguments, cause):
    arguments = {"X": X, "y": Y} | arguments
    with pytest.raises(ValueError, match=cause):
        regressor().fit(**{name: da.from_array(each, 1000) for name, each in arguments.items()})


def test_rows_in_memory_are_refused(client):
    with pytest.raises(TypeError, match="y must be a Dask array, DataFrame or Series, not ndarray"):
        regressor().fit(da.from_array(X), Y)


def test_a_parameter_that_the_plugin_does_not_know_is_refused(monkeypatch):
    monkeypatch.setattr(refusals, "_KNOWN_PARAMETERS", {"n_estimators"})
    with pytest.raises(ValueError, match="cannot fit with gamma=2"):
        regressor(gamma=2).fit(da.from_array(X), da.from_array(Y))


def test_a_table_whose_bins_would_dwarf_its_values_is_refused(client):
    # Each row joins two neighbours, so no features can share a column.
    rows, columns = np.arange(N_ROWS).repeat(2), (np.arange(2 * N_ROWS) + 1) // 2 % 1000
    wide = sparse.csr_array((np.ones(2 * N_ROWS), (rows, columns)))
    client.run(setattr, binning, "_MOST_CELLS", 0)
    try:
        with pytest.raises(ValueError, match=r"too sparse for a cluster: a row stores 2\.0 values"):
            regressor().fit(in_thirds(wide), in_thirds(Y))
    finally:
        client.run(setattr, binning, "_MOST_CELLS", binning._MOST_CELLS)


def test_a_workers_warning_reaches_the_user_once(client):
    frame, target = make_frame()
    frame["a"] = frame["a"].round(2).astype(str).mask(frame.index % 100 == 0, "?")
    with pytest.warns(UserWarning, match="'a' is read as numbers") as caught:
        regressor().fit(in_thirds(frame), in_thirds(target))
    assert [warning.category for warning in caught].count(UserWarning) == 1
