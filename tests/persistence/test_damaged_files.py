import functools
import json
import operator
import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from skboost import load_model
from tests.persistence.make_fixtures import FOLDER

TREE = ("state", "forest", "trees", 0)
SCHEMA = ("state", "forest", "schema")
CLASSES = ("state", "classes")
DELETED = ...  # Its text, unlike an object's, gives a test one name in every process.


@pytest.mark.parametrize(
    ("keys", "value", "cause"),
    [
        (("format",), "other", "not a model file"),
        (("format_version",), 4, "format 4, which is newer .* Upgrade"),
        (("format_version",), 0, "no format 0"),
        (("format_version",), "1", "format_version must be of type int"),
        (("learner",), {}, "XGBoost model: use skboost.from_xgboost"),
        (("estimator",), "os.system", "holds a os.system, not a classifier or"),
        (("parameters", "later"), 1, "unknown key 'later'"),
        (("parameters", "n_jobs"), "all", "n_jobs='all' is not valid"),
        (("parameters", "objective"), {"pickle": ""}, "parameter objective cannot be"),
        (("state", "later"), 1, "unknown key 'later'. If a newer skboost"),
        (("state", "link"), DELETED, "lacks the key 'link'"),
        (("state", "link"), "probit", "link 'probit' is not one of"),
        (("state", "link"), "logit", "3 classes do not suit"),
        (("state", "best_iteration"), 3, "best_iteration is not one of the 3 rounds"),
        (("state", "seed"), "9" * 19, "below 2.63"),
        (("state", "baseline_hazard"), {"shape": [2, 2], "values": [1, 2, 3]}, "cannot reshape"),
        (("state", "baseline_hazard"), {"shape": [2, 2], "values": [1, 2, 4, 3]}, "never fall"),
        (("state", "noise_columns"), [0], "among the encoded_columns"),
        (CLASSES, None, "0 classes do not suit"),
        (("estimator",), "ranker", "unknown key 'class_weight'"),
        ((*CLASSES, "values", 0), "mid", "must be distinct"),
        ((*CLASSES, "dtype"), "<U999999999", "cannot be of the type"),
        ((*CLASSES, "values"), ["x" * 10**5, *map(str, range(10**4))], "more than 67,108,864"),
        ((*SCHEMA, "names"), ["a"], "3 distinct strings"),
        (("state", "forest", "intercept"), [0, 0], "whole rounds"),
        ((*TREE, "left", 0), 99, "Tree 0: Node 0 .* index is out of range"),
        ((*TREE, "left", 0), 0, "rules out cycles"),
        ((*TREE, "left", 0), 2**32 + 1, "left holds a number that is out of range"),
        ((*TREE, "left", 0), 1.5, "left must hold integers, not 1.5"),
        ((*TREE, "feature", 0), 3, "feature is out of range"),
        ((*TREE, "value", 0), "1", "value must hold numbers"),
        ((*TREE, "value", 0), {"number": "inf"}, "value must be finite"),
        ((*TREE, "cover"), [1], "cover has 1 entries"),
        ((*TREE, "categories", 0), "xy", "hexadecimal"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_wrong_entry_is_refused_by_its_cause(keys, value, cause, tmp_path):
    document = json.loads((FOLDER / "format-1.json").read_bytes())
    parent = functools.reduce(operator.getitem, keys[:-1], document)
    if value is DELETED:
        del parent[keys[-1]]
    else:
        parent[keys[-1]] = value
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=rf"Cannot load .*model\.json.*{cause}"):
        load_model(tmp_path / "model.json")


def test_a_parameter_that_is_nested_too_deeply_is_refused(tmp_path):
    text = (FOLDER / "format-1.json").read_text()
    text = text.replace('"callbacks":null', '"callbacks":' + "[" * 800 + "]" * 800)
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ValueError, match=r"nested too deeply|callbacks=.* is not valid"):
        load_model(tmp_path / "model.json")


def test_an_oversized_count_of_columns_is_refused(tmp_path):
    document = json.loads((FOLDER / "format-1.json").read_bytes())
    document["state"]["forest"]["schema"] |= {"n_features": 10**12, "names": None}
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="1 to 16,777,216 columns"):
        load_model(tmp_path / "model.json")


def test_columns_that_a_file_only_counts_take_little_memory(tmp_path):
    document = json.loads((FOLDER / "format-1.json").read_bytes())
    document["state"]["forest"]["schema"] |= {"n_features": 2**24, "names": None}
    (tmp_path / "model.json").write_text(json.dumps(document))
    load_model(FOLDER / "format-1.json")
    tracemalloc.start()
    try:
        assert load_model(tmp_path / "model.json").n_features_in_ == 2**24
        # Four of these are zeros that nothing writes to, and so only address space.
        assert tracemalloc.get_traced_memory()[1] < 5 * 2**24
    finally:
        tracemalloc.stop()


def test_a_pickle_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.json").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="not JSON"):
        load_model(tmp_path / "model.json")
    assert not (tmp_path / "ran").exists()


def test_a_mutated_file_is_refused_or_gives_a_working_model():
    command = [sys.executable, Path(__file__).with_name("fuzz.py"), "1000"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=1200)
    assert run.returncode == 0, run.stderr[-3000:]
    outcomes = json.loads(run.stdout)
    assert min(outcomes["loaded"], outcomes["refused"]) > 50
