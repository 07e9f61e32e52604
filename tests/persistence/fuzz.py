"""Load mutated model files under a cap on memory: `python tests/persistence/fuzz.py COUNT`.

Each must raise ValueError or give a model that works.
"""

import copy
import json
import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from make_fixtures import FOLDER, make_table

from skboost import load_model

VALUES = [
    *[None, True, 0, 1, -1, 2, 5, 64, 2**31, -(2**31) - 1, 2**63, 10**400, 0.5, 1e308, -0.0],
    *["", "x", "ff" * 40, "softmax", "logit", "str", "object", "int8", "datetime64[D]", "code"],
    *["regressor", [], [[]], [0], [["a", []]], {}, {"number": "nan"}, {"number": "-inf"}],
    *[{"number": []}, {"callable": "os.system"}, {"dict": [[[], 1]]}, {"tuple": [1]}],
    {"tree_method": {"name": "hist", "options": {"a__b": 1}}},
]


def places(data):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        yield data, key
        if isinstance(value, dict | list):
            # A few nodes stand for all, or nearly every mutation would hit a tree.
            yield from list(places(value))[:300] if key == "trees" else places(value)


def mutate_data(content, rng):
    document = json.loads(content)
    for _ in range(rng.choice([1, 1, 1, 3])):
        parent, key = rng.choice(list(places(document)))
        if (draw := rng.random()) < 0.15:
            del parent[key]
        elif draw < 0.25 and isinstance(parent, list):
            parent.insert(key, copy.deepcopy(rng.choice(parent)))
        else:
            parent[key] = copy.deepcopy(rng.choice(VALUES))
    return json.dumps(document).encode()


def mutate_bytes(content, rng):
    content = bytearray(content)
    start = rng.randrange(len(content))
    content[start : start + rng.choice([0, 1, 1, 9, 10**6])] = rng.choices(
        b'019e-[]{},"\0\xff', k=1
    )
    return content


def use(model, path):
    rows = np.random.default_rng(0).integers(-1, 9, (9, model.n_features_in_)).astype(float)
    assert model.model_.predict_margins(rows).shape == (9, model.model_.n_outputs)
    model.model_.shap_values(rows)
    model.save_model(path)
    assert load_model(path).model_ == model.model_
    try:
        labels = model.predict(make_table(9)[0])
    except ValueError:
        return  # The mutation changed the columns that the model expects.
    assert len(labels) == len(model.predict_proba(make_table(9)[0])) == 9


def cap_memory(more_bytes):
    if sys.platform == "linux":
        import resource

        size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + more_bytes,) * 2)


def fuzz(count, path):
    content, outcomes = (FOLDER / "format-1.json").read_bytes(), Counter()
    use(load_model(FOLDER / "format-1.json"), path)
    cap_memory(2**29)
    for seed in range(count):
        path.write_bytes((mutate_data if seed % 4 else mutate_bytes)(content, random.Random(seed)))
        print(seed, file=sys.stderr)
        try:
            model = load_model(path)
        except ValueError:
            outcomes["refused"] += 1
        else:
            with warnings.catch_warnings(action="ignore"):
                use(model, path)
            outcomes["loaded"] += 1
    return outcomes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(fuzz(int(sys.argv[1]), Path(folder) / "model.json")))
