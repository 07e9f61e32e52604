"""Merged summaries of a table's partitions give the schema of the whole."""

import functools

import numpy as np
import pandas as pd
import pytest

from skboost.inputs import TableSummary, extend_table, learn_table, summarize_table


def summarize_partitions(partitions, **options):
    summaries = (summarize_table(partition, **options) for partition in partitions)
    return functools.reduce(TableSummary.merge, summaries)


@pytest.mark.parametrize("cut", [1, 2, 3])
def test_any_cut_gives_the_schema_of_the_whole_table(cut):
    frame = pd.DataFrame(
        {
            "late": [np.nan, np.nan, 1.5, 2.5],
            "never": np.nan,
            "word": ["a", None, None, "b"],
            "level": pd.Categorical([3, 1, None, 2]),
            "code": [7, 5, 5, 9],
            "day": pd.to_datetime([None, "2020-01-01", None, None]),
            "stamp": ["n/a", "2020-01-01", None, "2020-01-02T10:00"],
            "tag": ["2020-01-01", "new", "old", "stale"],
            "size": pd.Categorical([None, "S", "L", None], ["S", "M", "L"], ordered=True),
        }
    )
    partitions, options = [frame[:cut], frame[cut:]], {"categorical_features": ["code"]}
    incomplete = summarize_partitions(partitions, **options).incomplete
    assert incomplete == ({6, 7} if cut == 1 else set())
    summary = summarize_partitions(partitions, needs_values=incomplete, **options)
    assert summary.to_schema().kinds[6:] == ("datetime", "category", "ordered")
    assert summary.to_schema() == learn_table(frame, categorical_features=["code"])[0]


def test_numbers_beside_another_partitions_text_are_collected_on_request():
    X = np.array([[1], [2], ["a"], ["b"]], object)
    incomplete = summarize_partitions([X[:2], X[2:]]).incomplete
    summary = summarize_partitions([X[:2], X[2:]], needs_values=incomplete)
    assert summary.to_schema().categories == ((1, 2, "a", "b"),)


@pytest.mark.parametrize(
    ("other", "cause"),
    [({"b": [1.0]}, "different columns"), ({"a": pd.to_datetime(["2020"])}, "some partitions")],
)
def test_partitions_that_disagree_are_refused(other, cause):
    with pytest.raises(ValueError, match=cause):
        summarize_partitions([pd.DataFrame({"a": [1.0]}), pd.DataFrame(other)])


def test_dates_as_text_in_one_partition_and_as_dates_in_another():
    days = pd.DataFrame({"day": ["2020-01-01"]})
    summary = summarize_partitions([days, days.astype("datetime64[s]")])
    assert summary.to_schema().kinds == ("datetime",)


def ranked(*orders):
    return [pd.DataFrame({"x": pd.Categorical([*o], [*o], ordered=True)}) for o in orders]


@pytest.mark.parametrize(
    ("orders", "levels"), [(["SM", "ML"], "SML"), (["SL", "SML"], "SML"), (["ac", "bc"], "abc")]
)
def test_partitions_that_know_some_levels_each_give_one_order(orders, levels):
    assert summarize_partitions(ranked(*orders)).to_schema().levels == {0: tuple(levels)}


@pytest.mark.parametrize("orders", [["SM", "MS"], ["SM", "SL"]])
def test_orders_that_conflict_or_leave_a_rank_open_are_refused(orders):
    with pytest.raises(ValueError, match="'x' is ordered differently"):
        summarize_partitions(ranked(*orders)).to_schema()


def test_partitions_extend_a_schema_as_the_whole_table_does():
    earlier, _ = learn_table(pd.DataFrame({"a": ["m"], "b": [5]}), categorical_features=["b"])
    later = pd.DataFrame({"a": ["z", "m", "a"], "b": [9, 1, 5]})
    summary = summarize_partitions([later[:1], later[1:]], needs_values=earlier.lookups)
    assert summary.extend(earlier) == extend_table(later, earlier)[0] != earlier
