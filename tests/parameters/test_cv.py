import json
import pickle

import numpy as np
import pytest
from sklearn.model_selection import KFold

from skboost import SKBoostRegressor, load_model

X = np.random.default_rng(0).random((60, 3))
y = X[:, 0]

SPLITS = {
    "KFold": lambda: KFold(3),
    "list": lambda: list(KFold(3).split(X)),
    "generator": lambda: KFold(3).split(X),
}


@pytest.mark.parametrize("kind", SPLITS)
def test_a_file_keeps_only_the_type_of_cv(kind, tmp_path):
    model = SKBoostRegressor(cv=SPLITS[kind](), n_jobs=1).fit(X, y)
    for _ in range(2):
        model.save_model(tmp_path / "model.json")
        stored = json.loads((tmp_path / "model.json").read_text())
        assert stored["parameters"]["cv"] == {"splitter": kind}
        expected, model = model.predict(X), load_model(tmp_path / "model.json")
        np.testing.assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize("kind", SPLITS)
def test_a_model_with_any_cv_pickles(kind):
    model = SKBoostRegressor(cv=SPLITS[kind](), n_jobs=1).fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_file_keeps_a_number_of_folds(tmp_path):
    SKBoostRegressor(cv=np.int64(3), n_jobs=1).fit(X, y).save_model(tmp_path / "model.json")
    assert load_model(tmp_path / "model.json").cv == 3


@pytest.mark.parametrize("cv", [1, 0.2, True, "3", KFold, {"train": [0]}])
def test_what_is_no_splitter_is_refused(cv):
    with pytest.raises(ValueError, match="Set cv to"):
        SKBoostRegressor(cv=cv).fit(X, y)
