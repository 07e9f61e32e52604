"""An Arrow dataset or a polars lazy frame gives the bits of the table in memory."""

import errno
import io
import itertools
import tempfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor
from skboost.backend import TreeMethodError
from skboost.backend.binning import bins
from skboost.datasets.disk import scanner, scratch

N_ROWS = 900
QUICK = {"n_estimators": 4, "max_depth": 3}
READERS = {
    "parquet": ds.dataset,
    "filtered": lambda folder: ds.dataset(folder).filter(ds.scalar(True)),
    "polars": pl.scan_parquet,
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(scanner, "BATCH_CELLS", 1500)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    shops, x = rng.integers(40, size=N_ROWS), rng.normal(size=N_ROWS)
    X = pd.DataFrame(
        {
            "x": np.where(rng.random(N_ROWS) < 0.1, np.nan, x),
            "shop": pd.Series([f"shop {shop}" for shop in shops]).mask(shops == 3),
            "late": np.where(np.arange(N_ROWS) < 600, np.nan, rng.random(N_ROWS)).astype("f4"),
            "count": rng.poisson(3, N_ROWS),
            "day": (np.datetime64("2024-01-01") + rng.integers(300, size=N_ROWS)).astype(str),
        }
    )
    return X.assign(y=np.sin(shops) + x + X["count"] / 3 + rng.random(N_ROWS))


def write(frame, folder, bounds=(0, 1, 420, N_ROWS)):
    folder.mkdir(exist_ok=True)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for number, (start, stop) in enumerate(itertools.pairwise(bounds)):
        pq.write_table(table[start:stop], folder / f"{number}.parquet", row_group_size=170)
    return folder


@pytest.fixture(params=READERS)
def store(request, tmp_path):
    folders = (tmp_path / str(number) for number in itertools.count())
    return lambda frame: READERS[request.param](write(frame, next(folders)))


def split(frame):
    return frame.drop(columns="y"), frame["y"]


@pytest.fixture(scope="module")
def default(frame):
    return SKBoostRegressor().fit(*split(frame))


def test_a_default_fit_predicts_and_scores_as_in_memory(frame, store, default):
    (X, y), stored = split(frame), store(frame)
    model = SKBoostRegressor().fit(stored, "y")
    assert model.chosen_params_ == default.chosen_params_
    assert model.model_ == default.model_
    assert_array_equal(model.predict(stored), default.predict(X))
    assert model.score(stored, "y", "count") == default.score(X, y, X["count"])


@pytest.mark.parametrize("n_cells", [200, 6 * 450, 10**6])
def test_any_batch_size_gives_the_model_of_sampled_bins(frame, tmp_path, monkeypatch, n_cells):
    monkeypatch.setattr(scanner, "BATCH_CELLS", n_cells)
    monkeypatch.setattr(scratch, "MOST_BYTES_IN_MEMORY", 3000)
    monkeypatch.setattr(scratch, "_LEAST_FILE_BYTES", 5000)
    monkeypatch.setattr(bins, "_SAMPLE_ROWS", 100)
    (X, y), weights = split(frame), np.where(np.arange(N_ROWS) < 100, 0, frame["count"] / 3)
    model = SKBoostRegressor(**QUICK, max_bin=8, target_statistics=True, missing=2)
    expected = model.fit(X, y, weights).model_
    assert model.fit(ds.dataset(write(X, tmp_path)), y, weights).model_ == expected


def test_labels_weights_and_validation_rows_by_column_name(frame, store):
    frame = frame.assign(y=np.where(frame["y"] > 1.5, "high", "low"))
    held = frame.sample(frac=1, random_state=0).assign(x=frame["x"].to_numpy() / 2)
    (X, y), (X_val, y_val) = split(frame), split(held)
    weights, model = X.pop("count"), SKBoostClassifier(**QUICK, early_stopping_rounds=2)
    model.fit(X, y, weights, eval_set=[(X_val[X.columns], y_val)])
    expected, scores, chances = model.model_, model.evals_result_, model.predict_proba(X)
    for training in [(store(frame), "y", "count"), (X, y, weights)]:
        model.fit(*training, eval_set=[(store(held), "y")])
        assert (model.model_, model.evals_result_) == (expected, scores)
    assert_array_equal(model.predict_proba(store(frame[frame.columns[::-1]])), chances)


def test_the_training_rows_are_scored_as_in_memory(frame, store):
    model, (X, y) = SKBoostRegressor(**QUICK, target_statistics=True), split(frame)
    expected, stored = model.fit(X, y, eval_set=[(X, y)]).evals_result_, store(frame)
    assert model.fit(stored, "y", eval_set=[(stored, "y")]).evals_result_ == expected


def test_offsets_and_queries_come_from_their_columns(frame, store):
    frame = frame.assign(qid=np.arange(N_ROWS) // 17, y=np.digitize(frame["y"], [1, 2]))
    (X, y), stored = split(frame), store(frame)
    model = SKBoostRanker(**QUICK, base_margin_column="count").fit(X, y)
    expected, score = model.model_, model.score(X, y)
    assert model.fit(stored, "y").model_ == expected
    assert model.score(stored, "y") == score


def test_a_warm_start_learns_new_categories(frame, store):
    X, y = split(frame)
    models = [SKBoostRegressor(**QUICK, warm_start=True).fit(X[:50], y[:50]) for _ in range(2)]
    for model, rows in zip(models, [(X, y), (store(frame), "y")], strict=True):
        model.set_params(n_estimators=8).fit(*rows)
    assert models[0].model_ == models[1].model_
    assert models[1].model_.schema.n_categories[1] == 39


@pytest.mark.parametrize("format", ["parquet", "csv", "feather"])
def test_partitions_are_columns_in_any_format(frame, tmp_path, format):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    ds.write_dataset(
        table, tmp_path, format=format, partitioning=["count"], partitioning_flavor="hive"
    )
    dataset, model = (
        ds.dataset(tmp_path, format=format, partitioning="hive"),
        SKBoostRegressor(**QUICK),
    )
    whole = dataset.to_table()
    for target in ("y", "count"):
        expected = model.fit(whole.drop_columns(target), whole[target]).model_
        assert model.fit(dataset, target).model_ == expected


def test_ordered_categories_keep_their_ranks(frame, tmp_path):
    frame = frame.assign(count=pd.cut(frame["count"], [-1, 1, 3, 10, 50], labels=[*"SMLX"]))
    model = SKBoostRegressor(**QUICK)
    expected = model.fit(*split(frame)).model_
    assert model.fit(ds.dataset(write(frame, tmp_path)), "y").model_ == expected


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("damage", [lambda data: data[:-50], lambda data: bytes(400) + data[400:]])
def test_a_damaged_file_is_refused(frame, tmp_path, read, damage):
    path = write(frame, tmp_path) / "2.parquet"
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match="X cannot be read: a file may be damaged"):
        SKBoostRegressor(**QUICK).fit(read(tmp_path), "y")


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize(
    ("change", "column"),
    [
        (lambda frame: frame.drop(columns="count"), "count"),
        (lambda frame: frame.assign(extra=1), "extra"),
        (lambda frame: frame.assign(late=0.1), "late"),
    ],
)
def test_files_whose_columns_disagree_are_refused(frame, tmp_path, read, change, column):
    change(frame).to_parquet(write(frame, tmp_path) / "3.parquet")
    with pytest.raises(ValueError, match=rf"(?s)(disagree|other columns).*{column}"):
        SKBoostRegressor(**QUICK).fit(read(tmp_path), "y")


@pytest.mark.parametrize(
    ("change", "evidence"),
    [
        (lambda frame: frame[:-1], "now has 899"),
        (lambda frame: pd.concat([frame, frame[:1]]), "now has more"),
        (lambda frame: frame[::-1], "column '.*' differs"),
        (lambda frame: frame.replace("shop 7", "shop 8"), "column 'shop' differs"),
    ],
)
def test_a_file_that_changes_between_passes_is_refused(
    frame, tmp_path, monkeypatch, change, evidence
):
    path, cut, passes = tmp_path / "rows.csv", scanner.Scanner._cut, itertools.count()
    frame.to_csv(path, index=False)

    def change_and_cut(*arguments):
        if next(passes) == 2:
            change(frame).to_csv(path, index=False)
        return cut(*arguments)

    monkeypatch.setattr(scanner.Scanner, "_cut", change_and_cut)
    with pytest.raises(ValueError, match=f"X changed between two passes.*{evidence}"):
        SKBoostRegressor(**QUICK).fit(ds.dataset(path, format="csv"), "y")


def test_a_query_whose_rows_come_in_any_order_is_never_scored(frame, default):
    query = pl.from_pandas(frame).lazy().sort(pl.int_range(pl.len()).shuffle())
    with pytest.raises(ValueError, match="sort them"):
        default.score(query, "y")


def test_temporary_files_have_no_name_while_they_are_in_use(frame, tmp_path, monkeypatch):
    dataset, folder, seen = ds.dataset(write(frame, tmp_path / "rows")), tmp_path / "temp", []
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setattr(scratch, "MOST_BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(scratch, "_LEAST_FILE_BYTES", 0)
    SKBoostRegressor(**QUICK, callbacks=[lambda _: seen.extend(folder.iterdir())]).fit(dataset, "y")
    assert not seen


def test_a_full_disk_is_named(frame, tmp_path, monkeypatch):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    monkeypatch.setattr(scratch, "MOST_BYTES_IN_MEMORY", 0)
    with pytest.raises(OSError, match=r"No space left.*MB in .*TMPDIR"):
        SKBoostRegressor(**QUICK).fit(ds.dataset(write(frame, tmp_path)), "y")


@pytest.mark.parametrize("verbosity", [0, 1])
def test_a_terminal_shows_the_reading(frame, tmp_path, monkeypatch, verbosity):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    monkeypatch.setattr(scanner, "_QUIET_SECONDS", 0)
    SKBoostRegressor(**QUICK, verbosity=verbosity).fit(ds.dataset(write(frame, tmp_path)), "y")
    assert ("Reading X" in terminal.getvalue()) == bool(verbosity)


def test_what_cannot_work_is_refused_by_name(frame, store, default):
    with pytest.raises(ValueError, match="y names the column 'label'"):
        SKBoostRegressor().fit(store(frame), "label")
    with pytest.raises(TreeMethodError, match="cannot fit a table on disk"):
        SKBoostRegressor(tree_method="exact").fit(store(frame), "y")
    with pytest.raises(ValueError, match="now missing:\n- shop"):
        default.predict(store(frame.drop(columns="shop")))


def test_shap_values_and_leaves_are_those_of_the_frame(frame, store, default):
    rows = frame[:20]
    for method in (default.shap_values, default.apply):
        assert np.array_equal(method(store(rows)), method(rows[default.feature_names_in_]))
