import datetime
import zoneinfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from dateutil import tz
from numpy.testing import assert_array_equal

from skboost.features.derived.calendar import list_cycles
from skboost.inputs.zones import choose_zone, name_zone, tabulate_zone
from skboost.model.derived import Calendar
from skboost.model.derived.calendar import DAY, PARTS
from tests.derived.tables import make_times, regressor, rmse


def make_calendar(zone):
    changes, offsets = tabulate_zone(zone)
    return Calendar(sources=(0,), parts=PARTS, changes=changes, offsets=offsets)


def make_evenings(zone, n_rows=1000):
    """Return times in a zone, and a target that steps at 18:00 there, summer and winter."""
    times = make_times(n_rows, np.random.default_rng(0), 360).dt.tz_localize("UTC")
    times = times.dt.tz_convert(zone)
    return pd.DataFrame({"at": times}), 1.0 * (times.dt.hour >= 18).to_numpy()


@pytest.mark.parametrize("zone", ["+00:00", "-03:30", "Europe/Oslo", "Australia/Lord_Howe"])
def test_parts_are_those_of_the_local_time(zone):
    changes = tabulate_zone(zone)[0]
    seconds = np.random.default_rng(0).integers(-2e9, 4e9, 5000)
    seconds = np.r_[seconds, changes, changes - 1, 951_782_400 + DAY * np.arange(-2, 3)]
    times = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(zone)
    leap_days = [datetime.date(2000, time.month, time.day).timetuple().tm_yday for time in times]
    expected = [
        times.hour + times.minute // 15 / 4,
        times.day_of_week,
        times.day,
        leap_days,
        times.month,
    ]
    assert_array_equal(make_calendar(zone).apply(seconds[:, None] + 0.5).T, expected)


def test_every_day_of_four_centuries_has_its_date():
    days = np.arange("1799-01-01", "2201-01-01", dtype="datetime64[D]")
    months = days.astype("datetime64[M]")
    parts = make_calendar("+00:00").apply(days.astype(np.float64)[:, None] * DAY)
    assert_array_equal(parts[:, 2], (days - months).astype(int) + 1)
    assert_array_equal(parts[:, 4], months.astype(int) % 12 + 1)


def test_missing_and_absurd_times_have_missing_parts():
    assert np.isnan(make_calendar("+00:00").apply(np.array([[np.nan], [np.inf], [-1e300]]))).all()


@pytest.mark.parametrize(
    ("step", "n_steps", "parts"),
    [
        (3600, 20, []),
        (3600, 100, ["hour"]),
        (DAY, 30, ["weekday"]),
        (DAY, 365, ["weekday", "day of month"]),
        (7 * DAY, 100, ["day of month", "day of year", "month"]),
    ],
)
def test_a_part_must_vary_and_come_round(step, n_steps, parts):
    cycles = list_cycles(0, np.arange(n_steps) * float(step), "+00:00")
    assert [part for cycle in cycles for part in cycle.parts] == parts


def test_a_forecast_sees_weekends():
    days = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=400)})
    y = 10.0 * (days["day"].dt.day_of_week >= 5) + np.random.default_rng(0).normal(size=400)
    model = regressor(n_estimators="auto").fit(days[:300], y[:300])
    assert model.derived_columns_ == ["day: weekday"]
    assert rmse(model, days[300:], y[300:]) < 1.3
    assert rmse(regressor(derived_columns=False).fit(days[:300], y[:300]), days[300:], y[300:]) > 4


def test_a_trend_hides_no_weekday():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1000)})
    noise = np.random.default_rng(0).normal(size=1000)
    y = np.arange(1000) / 10 + 3.0 * (days["day"].dt.day_of_week >= 5) + noise
    assert regressor().fit(days, y).derived_columns_ == ["day: weekday"]


def test_a_part_that_matters_only_with_another_column_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"at": make_times(3000, rng), "side": rng.choice([-1, 1], 3000)})
    y = X["side"] * np.where(X["at"].dt.hour < 12, 1, -1) + rng.normal(scale=0.3, size=3000)
    assert "at: hour" in regressor().fit(X, y).derived_columns_


def test_dates_of_noise_give_the_model_without_parts():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"at": make_times(1000, rng, 900), "x": rng.normal(size=1000)})
    y = X["x"] + rng.normal(size=1000)
    assert regressor().fit(X, y).model_ == regressor(derived_columns=False).fit(X, y).model_


def test_the_same_instant_predicts_the_same_however_it_arrives():
    X, y = make_evenings("America/New_York")
    model = regressor().fit(X, y)
    assert rmse(model, X, y) < 0.01
    utc = X["at"].dt.tz_convert("UTC")
    tokyo = utc.dt.tz_convert("Asia/Tokyo")
    for times in (utc, tokyo, utc.dt.tz_localize(None), tokyo.map(pd.Timestamp.isoformat)):
        assert_array_equal(model.predict(times.to_frame()), model.predict(X))
        assert_array_equal(model.predict([{"at": times[0]}]), model.predict(X)[:1])


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: X.astype(object),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.assign(at=X["at"].dt.tz_convert(tz.gettz("America/New_York"))),
    ],
)
def test_every_container_keeps_the_zone(convert):
    X, y = make_evenings("America/New_York")
    assert regressor().fit(convert(X), y).model_ == regressor().fit(X, y).model_


def test_text_with_an_offset_is_read_in_that_offset():
    X, y = make_evenings("+05:30")
    text = X.assign(at=X["at"].map(pd.Timestamp.isoformat))
    assert regressor().fit(text, y).model_ == regressor().fit(X, y).model_


def test_zones_get_names():
    assert name_zone(zoneinfo.ZoneInfo("Etc/GMT+3")) == "-0300"
    assert name_zone(zoneinfo.ZoneInfo("America/Port-au-Prince")) == "America/Port-au-Prince"
    assert choose_zone({"+02:00", "+01:00"}) == "+01:00"
    assert choose_zone({"+09:00", "+01:00"}) == choose_zone({"Asia/Tokyo", "+01:00"}) == "+00:00"
