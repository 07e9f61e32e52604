import json

import numpy as np
import pytest

from skboost import SKBoostRegressor
from skboost.model.stored_forest import read_forest, write_forest
from tests.model.forests import random_forest


@pytest.mark.parametrize(
    "options",
    [{"n_leaves": [60] * 6, "n_outputs": 3}, {"n_leaves": [1001], "chain": True}, {"n_leaves": []}],
)
def test_a_forest_comes_back_from_strict_json_with_the_same_bits(options):
    forest = random_forest(**options)
    text = json.dumps(write_forest(forest), allow_nan=False)
    assert read_forest(json.loads(text)) == forest


def test_sets_that_were_grown_with_spare_words_come_back_equal():
    codes = np.arange(400) % 100
    model = SKBoostRegressor(n_estimators=1, categorical_features=[0], target_statistics=False)
    forest = model.fit(codes[:, None], codes).model_
    assert read_forest(write_forest(forest)) == forest
