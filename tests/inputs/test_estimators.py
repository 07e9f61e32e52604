"""Missing values, categories and containers, from `fit` to `predict`."""

import io
from string import ascii_letters

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skboost import SKBoostClassifier, SKBoostRegressor, load_model, plot_importance, plot_tree

N_ROWS = 300


@pytest.fixture
def booster(tree_method):
    def booster(**params):
        return SKBoostRegressor(**{"n_estimators": 3, "tree_method": tree_method} | params)

    return booster


@pytest.fixture
def memoriser(booster):
    """One tree whose leaves are the means of their rows."""
    return booster(n_estimators=1, learning_rate=1, reg_lambda=0, min_child_weight=0, max_depth=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plain(rng):
    """A frame of float64 and object columns with missing values, and a target that uses all."""
    X = pd.DataFrame(
        {
            "count": rng.integers(0, 20, N_ROWS).astype(float),
            "size": rng.normal(size=N_ROWS),
            "flag": rng.integers(0, 2, N_ROWS).astype(float),
            "word": pd.Series(rng.choice([*"abcdef"], N_ROWS), dtype=object),
        }
    )
    y = X["count"] / 8 + X["size"] + 2 * X["flag"] + 2 * X["word"].isin(["a", "e"])
    return X.mask(rng.random(X.shape) < 0.1), y.to_numpy()


def test_a_split_on_missingness_sends_every_present_value_one_way(memoriser):
    X = np.tile([[1], [2], [np.nan]], (10, 1))
    memoriser.fit(X, np.isnan(X[:, 0]))
    rows = [[-np.inf], [-1e6], [1], [1.5], [2], [1e6], [np.inf], [np.nan]]
    assert_allclose(memoriser.predict(rows), [0] * 7 + [1], atol=1e-12)


@pytest.mark.parametrize("values", [[1.0, 2.0], ["a", "b"]])
@pytest.mark.parametrize("heavier", [0, 1])
def test_a_missing_value_never_seen_in_fit_follows_the_heavier_child(memoriser, values, heavier):
    memoriser.fit(pd.DataFrame({"x": values}), [0, 1], sample_weight=np.eye(2)[heavier] + 1)
    assert_allclose(memoriser.predict(pd.DataFrame({"x": [np.nan]})), [heavier], atol=1e-12)


def sparse_forms(dense):
    csr = sparse.csr_array(dense)
    yield from (csr, sparse.csr_matrix(dense), csr.tocsc(), csr.tocoo(), csr.tolil())

    stored_zeros = sparse.csr_array(np.ones(dense.shape))
    stored_zeros.data[:] = dense.ravel()
    yield stored_zeros

    for wide in (csr.copy(), csr.tocsc()):
        wide.indices, wide.indptr = wide.indices.astype(np.int64), wide.indptr.astype(np.int64)
        yield wide

    mirrored = sparse.csr_array(dense[:, ::-1])
    unsorted = (mirrored.data, dense.shape[1] - 1 - mirrored.indices, mirrored.indptr)
    yield sparse.csr_array(unsorted, dense.shape)

    halves = (csr.data.repeat(2) / 2, csr.indices.repeat(2), csr.indptr * 2)
    yield sparse.csr_array(halves, dense.shape)


@pytest.mark.parametrize("params", [{}, {"missing": 0}, {"categorical_features": [1]}])
def test_every_sparse_form_gives_the_dense_model(booster, rng, params):
    dense = rng.integers(-4, 5, (N_ROWS, 4)) * (rng.random((N_ROWS, 4)) < 0.4) * 1.0
    y = dense.sum(axis=1) + 3 * (dense[:, 0] == 0)
    dense[rng.random(dense.shape) < 0.05] = np.nan
    expected = booster(**params).fit(dense, y)
    for X in sparse_forms(dense):
        before = X.copy()
        assert booster(**params).fit(X, y).model_ == expected.model_
        assert_array_equal(expected.predict(X), expected.predict(dense))
        if X.format in ("csr", "csc"):
            assert_array_equal(X.indices, before.indices)
            assert_array_equal(X.data, before.data)


def test_categories_are_matched_by_value_in_prediction_and_validation(memoriser):
    X = pd.DataFrame({"x": pd.Categorical([*"abc"])})
    other = pd.DataFrame({"x": pd.Categorical([*"cb"] * 20, categories=[*"cb"])})
    memoriser.fit(X, [1, 2, 4], eval_set=[(other, [4, 2] * 20)])
    assert_allclose(memoriser.predict(other), [4, 2] * 20)
    assert_allclose(memoriser.predict(other[:2]), [4, 2])
    assert memoriser.evals_result_["validation_0"]["rmse"][0] < 1e-12


def test_an_unseen_category_is_missing(memoriser):
    memoriser.set_params(categorical_features=[0]).fit([[0], [1], [2], [np.nan]], [1, 2, 4, 8])
    assert_allclose(memoriser.predict([[-1], [256], [1e9], [0.5], [np.inf]]), 8)
    memoriser.fit([["a"], ["b"], [None]], [1, 2, 8])
    assert_allclose(memoriser.predict([["z"], [""], [3]]), 8)


def test_in_fit_any_value_that_is_not_missing_is_a_category(memoriser):
    X, y = np.array([[-1, 256, 1e9, 0.5, np.inf, np.nan]]).T, [1, 2, 4, 8, 16, 32]
    assert_allclose(memoriser.set_params(categorical_features=[0]).fit(X, y).predict(X), y)


def test_an_ordered_dtype_is_split_by_rank(memoriser):
    sizes = pd.CategoricalDtype(["XS", "S", "M", "L", "XL"], ordered=True)
    X = pd.DataFrame({"size": sizes.categories}, dtype=sizes)
    memoriser.set_params(monotone_constraints={"size": 1}).fit(X[1:4], [1, 2, 4])
    assert_allclose(memoriser.predict(X), [1, 1, 2, 4, 4])
    assert_allclose(memoriser.predict(X.astype(str)), [1, 1, 2, 4, 4])


def test_dates_after_those_of_a_csv_file_predict_as_its_last(memoriser):
    memoriser.fit(pd.read_csv(io.StringIO("day\n2024-01-01\n2024-01-02\n2024-01-03")), [1, 2, 4])
    assert_allclose(memoriser.predict(pd.DataFrame({"day": ["2023-05-05", "2025-01-01"]})), [1, 4])


def test_a_warm_start_learns_new_categories(booster, rng):
    effects = dict(zip("mnopabyz", rng.permutation(8), strict=True))
    old, new = (pd.DataFrame({"x": [*cells] * 20}) for cells in ("mnop", "mnopabyz"))
    model = booster(n_estimators=5, learning_rate=0.5, warm_start=True)
    before = model.fit(old, old["x"].map(effects)).predict(new)
    model.set_params(n_estimators=25).fit(new, new["x"].map(effects))
    assert model.score(new, new["x"].map(effects)) > 0.98
    assert_array_equal(model.predict(new, iteration_range=(0, 5)), before)


def test_a_classifier_refuses_thousands_of_labels_of_a_few_rows_each():
    with pytest.raises(ValueError, match=r"30,000 distinct labels.*SKBoostRegressor"):
        SKBoostClassifier().fit(np.zeros((300_000, 1)), np.arange(300_000) % 30_000)


def test_ten_thousand_distinct_strings(booster, rng):
    codes = np.r_[np.arange(10_000), rng.integers(0, 20, 4000)]
    X = pd.DataFrame({"user": [f"user {code}" for code in codes]})
    y = np.where(codes < 20, codes % 2 * 2 - 1, 0)
    model = booster(n_estimators=10).fit(X, y)
    assert model.model_.schema.n_categories[0] == 10_000
    assert_allclose(model.predict(X)[-4000:], y[-4000:], atol=0.1)


def test_strings_in_any_script_mixed_with_none_and_nan(memoriser):
    cells = ["é", "e", "東京", "Москва", "🙂", "", "nan", None, np.nan, pd.NA]
    y = [1, 2, 4, 8, 16, 32, 64, 128, 128, 128]
    for X in (np.array(cells, object)[:, None], pd.DataFrame({"x": cells}, dtype=object)):
        assert_allclose(memoriser.fit(X, y).predict(X), y)


# Before pandas 3, "str" turns NaN into the word "nan".
STRING = "string" if pd.__version__.startswith("2.") else "str"
CONTAINERS = {
    "nullable": lambda X: X.astype(
        {"count": "Int64", "size": "Float64", "flag": "boolean", "word": STRING}
    ),
    "arrow-backed": lambda X: CONTAINERS["nullable"](X).convert_dtypes(dtype_backend="pyarrow"),
    "category": lambda X: X.astype({"word": pd.CategoricalDtype([*"zfedcba"])}),
    "objects": lambda X: X.astype(object),
    "polars": lambda X: pl.from_pandas(CONTAINERS["nullable"](X)),
    "polars categorical": lambda X: pl.from_pandas(X).cast({"word": pl.Categorical}),
    "polars enum": lambda X: pl.from_pandas(X).cast({"word": pl.Enum([*ascii_letters[::-1]])}),
    "pyarrow": lambda X: pa.table(CONTAINERS["nullable"](X)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_frame_gives_the_model_of_the_plain_one(booster, plain, container):
    X, y = plain
    expected, other = booster().fit(X, y), CONTAINERS[container](X)
    assert expected.feature_importances_.all()
    assert booster().fit(other, y).model_ == expected.model_
    assert_array_equal(expected.predict(other), expected.predict(X))
    assert_array_equal(expected.predict(other[:20]), expected.predict(X)[:20])


@pytest.mark.parametrize("kind", ["datetime64", "timedelta64"])
def test_times_are_ordered_as_instants_and_nat_is_missing(memoriser, kind):
    times = pd.Series(np.array([1_700_000_000, 1_700_000_001, "NaT"], f"{kind}[s]"))
    memoriser.fit(times.to_frame("when"), [1, 2, 4])
    later = times.dt.as_unit("ns") + pd.Timedelta(milliseconds=600)
    if kind == "datetime64":
        later = later.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    assert_allclose(memoriser.predict(times.dt.as_unit("ms").to_frame("when")), [1, 2, 4])
    assert_allclose(memoriser.predict(later.to_frame("when")), [2, 2, 4])


@pytest.mark.parametrize(
    ("change", "names"),
    [
        (
            lambda X: X[["size", "count", "flag", "word"]],
            r"- size\n- count\n.*X\[model.feature_names",
        ),
        (lambda X: X.drop(columns="flag"), "missing:\n- flag"),
        (lambda X: X.assign(extra=0), "unseen at fit time:\n- extra"),
        (lambda X: X.assign(size="12,5"), "'size' held numbers.*'12,5'"),
    ],
)
def test_changed_columns_are_named_in_prediction_and_validation(booster, plain, change, names):
    X, y = plain
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match=names):
            booster().fit(X, y).predict(change(rows))
    with pytest.raises(ValueError, match=names):
        booster().fit(X, y, eval_set=[(change(X), y)])


@pytest.mark.parametrize("is_empty_at_first", [False, True])
def test_strings_in_a_numeric_column_of_an_array_are_named(booster, is_empty_at_first):
    X = np.arange(600.0).reshape(-1, 2)
    X[: 280 * is_empty_at_first, 1] = np.nan
    with pytest.raises(ValueError, match=r"Column 1 held numbers.*'b'"):
        booster().fit(X, X[:, 0]).predict([[1, "b"], [1, "c"]])


def test_any_column_name_works_in_constraints_files_and_plots(booster, plain, tmp_path):
    from matplotlib.figure import Figure

    X, y = plain
    X.columns = names = ["a[0]<1", 'b:"x"', "$c^$", "größe"]
    model = booster(monotone_constraints={names[0]: 1}, interaction_constraints=[names]).fit(X, y)
    model.save_model(tmp_path / "model.json")
    loaded = load_model(tmp_path / "model.json")
    assert loaded.feature_names_in_.tolist() == names
    assert_array_equal(loaded.predict(X), model.predict(X))
    figure = Figure()
    bars, tree = figure.subplots(2)
    plot_importance(loaded, ax=bars)
    plot_tree(loaded, ax=tree)
    figure.savefig(io.BytesIO())
    assert {label.get_text() for label in bars.get_yticklabels()} == set(names)


def memory_mapped(values, folder):
    path = folder / f"{len(list(folder.iterdir()))}.npy"
    np.save(path, values)
    return np.load(path, mmap_mode="r")


def unaligned(values, _):
    return np.frombuffer(b"\0" + values.tobytes(), values.dtype, offset=1).reshape(values.shape)


LAYOUTS = {
    "writable": lambda values, _: values.copy(),
    "strided": lambda values, _: values.repeat(2, axis=-1)[..., ::2],
    "reversed": lambda values, _: values[::-1].copy()[::-1],
    "fortran": lambda values, _: np.asfortranarray(values),
    "read-only": lambda values, _: np.broadcast_to(values, values.shape),
    "memory-mapped": memory_mapped,
    "unaligned": unaligned,
    "big-endian": lambda values, _: values.astype(">f8"),
    "float16": lambda values, _: values.astype(np.float16),
    "longdouble": lambda values, _: values.astype(np.longdouble),
    "uint8": lambda values, _: values.astype(np.uint8),
    "bool": lambda values, _: values.astype(bool),
    "object": lambda values, _: values.astype(object),
    "list": lambda values, _: values.tolist(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_or_dtype_equals_a_clean_copy_and_is_left_alone(booster, rng, layout, tmp_path):
    top = 2 if layout == "bool" else 9
    X, weights = rng.integers(0, top, (N_ROWS, 4)) * 1.0, rng.integers(0, top, N_ROWS) * 1.0
    clean = X, X[:, 0] * (X[:, 1] > 0), weights
    given = [LAYOUTS[layout](values, tmp_path) for values in clean]
    params = {"categorical_features": [1], "missing": 3}
    model, expected = booster(**params).fit(*given), booster(**params).fit(*map(np.copy, clean))
    assert model.model_ == expected.model_
    assert_array_equal(model.predict(given[0]), expected.predict(X))
    for values, original in zip(given, clean, strict=True):
        assert_array_equal(values, original)


def test_a_csv_file_with_a_stray_cell_and_an_empty_column(tree_method):
    prices = [*range(200), '"1,234"']
    text = "price,notes,label\n" + "".join(f"{p},,{'ab'[i >= 100]}\n" for i, p in enumerate(prices))
    X = pd.read_csv(io.StringIO(text))
    y = X.pop("label")
    with pytest.warns(UserWarning, match="'price'.*'1,234'") as caught:
        model = SKBoostClassifier(n_estimators=3, tree_method=tree_method).fit(X, y)
    assert [warning.filename for warning in caught] == [__file__]
    later = pd.read_csv(io.StringIO("price,notes\n10.5,call back\n150.5,\n"))
    assert model.predict(later).tolist() == ["a", "b"]


@pytest.mark.parametrize("n_rows", [2, 600])
def test_codes_in_place_of_words_are_refused(n_rows):
    X = pd.DataFrame({"city": pd.Categorical(["Lima", "Oslo", "Pune"] * 200)})
    codes = X["city"].cat.codes
    model = SKBoostRegressor(n_estimators=1).fit(X, codes)
    with pytest.raises(ValueError, match="'city' held categories such as 'Lima'"):
        model.predict(X.assign(city=codes)[:n_rows])
    assert np.ptp(model.predict(X.assign(city=np.nan)[:n_rows])) == 0
