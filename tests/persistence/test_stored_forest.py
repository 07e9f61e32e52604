import json

import numpy as np
import pytest

from skboost import SKBoostRegressor
from skboost.storage.stored_forest import read_forest, write_forest
from tests.model.forests import MIXTURES, mixed_forest, random_forest


@pytest.mark.parametrize(
    "options",
    [{"n_leaves": [60] * 6, "n_outputs": 3}, {"n_leaves": [1001], "chain": True}, {"n_leaves": []}],
)
def test_a_forest_comes_back_from_strict_json_with_the_same_bits(options):
    forest = random_forest(**options)
    text = json.dumps(write_forest(forest), allow_nan=False)
    assert read_forest(json.loads(text)) == forest


@pytest.mark.parametrize("kinds", MIXTURES)
def test_weights_vectors_and_terms_come_back(kinds):
    forest = mixed_forest(*kinds)
    assert read_forest(json.loads(json.dumps(write_forest(forest)))) == forest
    assert read_forest(write_forest(forest, for_pickle=True)) == forest


@pytest.mark.parametrize(
    ("index", "change", "cause"),
    [
        (0, {"round": 2**62}, "count from 0"),
        (0, {"output": 3}, "not among"),
        (0, {"weight": "1"}, "weight must hold numbers"),
        (0, {"terms": {"leaf": [1]}}, "terms lacks the key"),
        (2, {"vectors": [1.0]}, "as many numbers for each of 39 nodes"),
        (2, {"vectors": []}, "a row for each node"),
    ],
)
def test_a_wrong_place_or_leaf_is_refused(index, change, cause):
    data = write_forest(mixed_forest("vectors", "terms"))
    data["trees"][index] |= change
    with pytest.raises(ValueError, match=cause):
        read_forest(data)


def test_sets_that_were_grown_with_spare_words_come_back_equal():
    codes = np.arange(400) % 100
    model = SKBoostRegressor(n_estimators=1, categorical_features=[0], target_statistics=False)
    forest = model.fit(codes[:, None], codes).model_
    assert read_forest(write_forest(forest)) == forest
