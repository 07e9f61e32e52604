"""A column is known by its label, of whatever type and in whatever container."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from numpy.testing import assert_array_equal
from pyarrow import feather, parquet

from skboost import SKBoostClassifier, SKBoostRegressor
from skboost.inputs.survival import read_survival_targets

VALUES = np.random.default_rng(0).normal(size=(80, 3))
FRAME = pd.DataFrame(VALUES, columns=[*"abc"])
Y = VALUES @ [1, 2, 3]


def fit(X, y=Y, **parameters):
    return SKBoostRegressor(n_estimators=3, **parameters).fit(X, y)


def test_a_record_batch_is_a_table():
    batch = pa.RecordBatch.from_pandas(FRAME)
    model = fit(batch, base_margin_column="c")
    assert model.model_ == fit(FRAME, base_margin_column="c").model_
    assert_array_equal(model.predict(batch), model.predict(FRAME))
    with pytest.raises(ValueError, match="same order"):
        model.predict(batch.select([*"bac"]))


@pytest.mark.parametrize(
    "labels",
    [
        pd.MultiIndex.from_tuples([("a", "min"), ("a", "max"), ("b", "min")]),
        pd.RangeIndex(3),
        [2022, 2023, 2024],
        [2, 0, 1],
        [0.5, 1.5, ("a", 1)],
        pd.date_range("2024-01-01", periods=3),
    ],
)
def test_labels_that_are_not_strings_must_match_too(labels):
    X = pd.DataFrame(VALUES, columns=labels)
    model = pickle.loads(pickle.dumps(fit(X)))
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(X), model.predict(VALUES))
    swapped = X.iloc[:, [1, 0, 2]]
    for rows in (swapped, swapped[:1]):
        with pytest.raises(ValueError, match="same order"):
            model.predict(rows)
    with pytest.raises(ValueError, match="same order"):
        SKBoostRegressor(n_estimators=1).fit(X, Y, eval_set=[(swapped, Y)])
    with pytest.raises(ValueError, match="same order"):
        SKBoostRegressor(n_estimators=1).fit(swapped, Y, xgb_model=model)


def test_rows_that_carry_labels_are_read_by_them():
    model, swapped = fit(FRAME), FRAME[[*"bac"]]
    for rows in (list(swapped.itertuples()), [row for _, row in swapped.iterrows()]):
        assert_array_equal(model.predict(rows), model.predict(FRAME))
    with pytest.raises(ValueError, match="same order"):
        model.predict(pl.from_pandas(swapped).to_struct())


def test_targets_have_labels_and_stored_indexes_too():
    targets = FRAME[["a", "b"]]
    assert fit(FRAME, pa.table(targets.set_index(Y))).model_ == fit(FRAME, targets).model_
    with pytest.raises(ValueError, match=r"\['b', 'a'\].*same order"):
        SKBoostRegressor(n_estimators=1).fit(FRAME, targets, X_val=FRAME, y_val=FRAME[["b", "a"]])


def test_other_labels_are_refused_but_a_frame_made_of_an_array_has_none():
    model = fit(pd.DataFrame(VALUES, columns=[2022, 2023, 2024]))
    with pytest.raises(ValueError, match="unseen at fit time:\n- 2025"):
        model.predict(pd.DataFrame(VALUES, columns=[2023, 2024, 2025]))
    assert_array_equal(model.predict(pd.DataFrame(VALUES)), model.predict(VALUES))


def test_integer_labels_are_found_in_a_file():
    model = fit(pd.DataFrame(VALUES, columns=[7, 8, 9]))
    on_disk = ds.dataset(pa.table(dict(zip("987", VALUES.T[::-1], strict=True))))
    assert_array_equal(model.predict(on_disk), model.predict(VALUES))


@pytest.mark.parametrize("index_names", [[None], ["id"], ["id", None]])
@pytest.mark.parametrize(
    ("write", "read"),
    [
        (parquet.write_table, ds.dataset),
        (parquet.write_table, parquet.read_table),
        (parquet.write_table, lambda path: parquet.read_table(path).to_batches()[0]),
        (feather.write_feather, lambda path: ds.dataset(path, format="feather")),
    ],
)
def test_a_stored_index_is_no_feature(tmp_path, index_names, write, read):
    ranks = pd.Series(Y.argsort().argsort())
    write(pa.table(FRAME.set_index([ranks.rename(name) for name in index_names])), tmp_path / "f")
    model, expected = fit(read(tmp_path / "f")), fit(FRAME)
    assert model.model_ == expected.model_
    assert_array_equal(expected.predict(read(tmp_path / "f")), expected.predict(FRAME))


@pytest.mark.parametrize("read", [pl.read_parquet, pl.scan_parquet])
def test_polars_shows_an_index_without_a_name_as_a_column_but_it_is_no_feature(tmp_path, read):
    FRAME.set_index(Y.argsort()).to_parquet(tmp_path / "f")
    assert fit(read(tmp_path / "f")).model_ == fit(FRAME).model_


def test_only_some_files_may_store_an_index(tmp_path):
    FRAME[:40].set_index(Y[:40].argsort()).to_parquet(tmp_path / "0")
    FRAME[40:].to_parquet(tmp_path / "1")
    assert fit(ds.dataset(tmp_path)).model_ == fit(FRAME).model_


def test_a_stored_index_is_read_where_it_is_asked_for():
    model, table = fit(FRAME), pa.table(FRAME.set_index("c"))
    for X in (table, ds.dataset(table)):
        assert_array_equal(model.predict(X), model.predict(FRAME))
    assert fit(ds.dataset(table), "c").model_ == fit(FRAME[["a", "b"]], FRAME["c"]).model_


def test_a_dataset_is_read_with_its_options(tmp_path):
    days = np.datetime64("1500-01-01", "ms") + (Y.argsort().argsort() * 4000).astype("m8[D]")
    table = pa.table({"day": days})
    parquet.write_table(table, tmp_path / "f", use_deprecated_int96_timestamps=True)
    options = ds.ParquetReadOptions(coerce_int96_timestamp_unit="ms")
    dataset = ds.dataset(tmp_path / "f", format=ds.ParquetFileFormat(read_options=options))
    assert fit(dataset).model_ == fit(table).model_


def outcomes(name, flags):
    return read_survival_targets(pd.DataFrame({"time": [3.0, 5.0], name: flags}))


@pytest.mark.parametrize("name", ["censored", "is_censored", "isCensored", "RIGHT_CENSORED"])
def test_an_indicator_of_censoring_is_read_by_its_name(name):
    assert_array_equal(outcomes(name, [0, 1]), outcomes("event", [1, 0]))


@pytest.mark.parametrize("name", ["status", "dead", "uncensored", "not_censored", "license_ended"])
def test_other_indicators_mark_the_event(name):
    assert_array_equal(outcomes(name, [True, False]), [[3, 3], [5, -1]])


@pytest.mark.parametrize(
    "name", ["cens", "censor", "CNSR", "left_censored", "alive", "Survived", "no_event", "isActive"]
)
def test_an_indicator_that_may_mean_the_opposite_is_refused(name):
    with pytest.raises(ValueError, match=f"'{name}'.*Name it 'event'"):
        outcomes(name, [0, 1])


def test_a_labelled_mask_of_categorical_features_is_read_by_its_labels():
    mask = pd.Series({"c": True, "b": False, "a": False})
    model = fit(FRAME.round(), categorical_features=mask)
    assert model.model_.schema.kinds == ("number", "number", "category")


def test_the_stored_index_of_groups_is_no_label():
    groups = pa.Table.from_pandas(FRAME[["a"]].round().sample(frac=1, random_state=0))
    model = SKBoostRegressor(n_estimators=20, early_stopping_rounds=2)
    assert (
        model.fit(FRAME, Y, groups=groups).model_ == model.fit(FRAME, Y, groups=groups["a"]).model_
    )


@pytest.mark.parametrize("estimator", [SKBoostRegressor, SKBoostClassifier])
def test_targets_and_offsets_keep_the_order_of_fit(estimator):
    targets = (FRAME[["a", "b"]] > 0).astype(float)
    swapped = targets[["b", "a"]]
    model = estimator(n_estimators=2).fit(FRAME, targets, base_margin=targets)
    model = pickle.loads(pickle.dumps(model))
    indexed = pa.Table.from_pandas(targets, preserve_index=True)
    expected = model.score(FRAME, targets.to_numpy(), base_margin=0)
    assert model.score(FRAME, indexed, base_margin=0) == pytest.approx(expected)
    for call in (
        lambda: model.score(FRAME, swapped, base_margin=0),
        lambda: model.score(FRAME, pl.from_pandas(swapped), base_margin=0),
        lambda: model.predict(FRAME, base_margin=swapped),
        lambda: estimator(n_estimators=2).fit(FRAME, targets, base_margin=swapped),
        lambda: estimator(n_estimators=2).fit(FRAME, swapped, base_margin=0, xgb_model=model),
    ):
        with pytest.raises(ValueError, match=r"\['b', 'a'\].*same order"):
            call()


def test_offsets_that_are_labelled_by_class_keep_the_order_of_the_classes():
    model = SKBoostClassifier(n_estimators=2).fit(FRAME, FRAME.idxmax(axis=1))
    assert_array_equal(
        model.predict(FRAME, base_margin=FRAME), model.predict(FRAME, base_margin=VALUES)
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(FRAME, base_margin=FRAME[[*"cba"]])
