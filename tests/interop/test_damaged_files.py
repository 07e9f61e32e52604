import gzip
import json
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import xgboost

from skboost import from_xgboost
from tests.interop.tables import fit_task, make_frame

BOOSTER = ("learner", "gradient_booster", "model")
PARAMETERS = ("learner", "learner_model_param")
TREE = (*BOOSTER, "trees", 0)


def fit_on_codes():
    X = np.arange(40.0)[:, None] % 4
    model = xgboost.XGBRegressor(
        n_estimators=1, max_depth=1, feature_types=["c"], enable_categorical=True
    )
    return model.fit(X, X[:, 0] == 2)


@pytest.fixture
def document():
    return json.loads(fit_on_codes().get_booster().save_raw("json"))


def find(document, path):
    for key in path:
        document = document[key]
    return document


def assert_refused_cheaply(content, message, folder, name="model.json"):
    (folder / name).write_bytes(content)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message):
            from_xgboost(folder / name)
        assert tracemalloc.get_traced_memory()[1] < 32 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("path", "key", "value", "message"),
    [
        (PARAMETERS, "num_feature", "1000000000", "'num_feature' must be a count of at most"),
        (PARAMETERS, "num_class", "1000000000", "'num_class' must be a count of at most"),
        (PARAMETERS, "num_target", "9" * 5000, "'num_target' must be a count of at most"),
        (PARAMETERS, "base_score", "[nan]", "'base_score' must hold finite"),
        ((*BOOSTER, "gbtree_model_param"), "num_trees", "1000000000", "'num_trees' is not"),
        (BOOSTER, "tree_info", [1], "'tree_info'"),
        (BOOSTER, "iteration_indptr", [0, 0, 1], "'iteration_indptr'"),
        ((*TREE, "tree_param"), "num_nodes", "2000000000", "must have 2,000,000,000 entries"),
        (TREE, "left_children", [3, -1, -1], "out of range"),
        (TREE, "left_children", [0, -1, -1], "cycle"),
        (TREE, "left_children", [2, -1, -1], "two parents"),
        (TREE, "split_indices", [2**32, 0, 0], "feature is out of range"),
        (TREE, "split_conditions", [0, 1e300, 0], "value must be finite"),
        (TREE, "categories_sizes", [2**31 - 1], "'categories' must have"),
        (
            ("learner",),
            "attributes",
            {"scikit_learn": "", "best_iteration": "5"},
            "'best_iteration'",
        ),
    ],
)
def test_a_damaged_field_is_named(document, path, key, value, message, tmp_path):
    find(document, path)[key] = value
    assert_refused_cheaply(json.dumps(document).encode(), message, tmp_path)


@pytest.mark.parametrize(("code", "n_trees"), [(2**31 - 1, 1), (2**20 - 1, 1100)])
def test_large_category_codes_cannot_inflate_a_small_file(document, code, n_trees, tmp_path):
    booster = find(document, BOOSTER)
    booster["trees"][0] |= {"categories": [code], "categories_sizes": [1]}
    booster |= {"trees": booster["trees"] * n_trees, "tree_info": [0] * n_trees}
    booster["gbtree_model_param"]["num_trees"] = str(n_trees)
    booster["iteration_indptr"] = [0, n_trees]
    assert_refused_cheaply(json.dumps(document).encode(), "category codes", tmp_path)


def test_cut_nested_and_packed_files_are_refused(document, tmp_path):
    assert_refused_cheaply(json.dumps(document).encode()[:-9], "cut short", tmp_path)
    assert_refused_cheaply(b"[" * 10**6, "nested", tmp_path)
    assert_refused_cheaply(gzip.compress(b" " * 2**20) * 200, "unpacks", tmp_path, "model.gz")


@pytest.mark.skipif(sys.platform != "linux", reason="The cap on memory reads /proc.")
def test_a_mutated_file_gives_a_model_or_a_value_error(tmp_path):
    models = [
        fit_task(task, xgboost, "XGB", *make_frame(60)) for task in ("multiclass", "quantile")
    ]
    for index, model in enumerate([*models, fit_on_codes()]):
        booster = model.get_booster()[:1]
        booster.set_attr(best_iteration="0", best_score="0.5")
        booster.save_model(tmp_path / f"original{index}.json")
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("mutations.py"), tmp_path, "1200", "0"],
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert result.returncode == 0, result.stderr
    outcomes = json.loads(result.stdout)
    assert min(outcomes["loaded"], outcomes["refused"]) > 200
