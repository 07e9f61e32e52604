"""Merged summaries of a table's partitions give the schema of the whole."""

import functools

import numpy as np
import pandas as pd
import pytest

from skboost.inputs import TableSummary, learn_table, summarize_table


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
        }
    )
    summary = summarize_partitions([frame[:cut], frame[cut:]], categorical_features=["code"])
    assert not summary.incomplete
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
