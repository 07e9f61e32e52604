"""Feeds damaged XGBoost files to `from_xgboost`. `test_damaged_files` runs it under limits."""

import copy
import json
import random
import resource
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse

from skboost import from_xgboost

SPARE_BYTES = 2**30
VALUES = [
    *(None, True, [], {}, [[]], [None], "", "c", "-1", "0", "1", "2", "7", "1e9", "nan", "[1,2]"),
    *(-1, 0, 1, 2, 5, 0.5, 2**20 - 1, 2**31 - 1, -(2**31), 2**64, 10**400, 3e38, 1e300),
    *(float("nan"), float("inf"), "65536", "1000000", "9" * 12, "9" * 5000, "\ud800", "²"),
    *("reg:quantileerror", "multi:softmax", "binary:logistic", "reg:gamma", "rank:map", "dart"),
]


def list_places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from list_places(node[key])


def mutate_structure(text, rng):
    document = json.loads(text)
    for _ in range(rng.choice([1, 1, 2, 4])):
        places = list(list_places(document))
        # Half of all changes go to keys, which the entries of long lists would crowd out.
        keyed = [place for place in places if isinstance(place[1], str)]
        if not keyed:
            break
        parent, key = rng.choice(rng.choice([places, keyed]))
        other, other_key = rng.choice(places)
        match rng.randrange(6):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case _:
                parent[key] = copy.deepcopy(rng.choice(VALUES))
    return json.dumps(document).encode()


def mutate_bytes(text, rng):
    content, place = text.encode(), rng.randrange(len(text))
    insert = rng.choice([b"", b"9" * 12, b"-", b"[" * 5000, b'"', rng.randbytes(1)])
    return content[:place] + insert + content[place + rng.choice([0, 1, 1, 20, len(text)]) :]


def try_file(path):
    try:
        model = from_xgboost(path)
    except ValueError:
        return "refused"
    width = model.n_features_in_
    rows = sparse.eye_array(3, width, format="csr")
    assert np.isfinite(model.model_.predict_margins(rows)).all()
    return "loaded"


def cap_memory():
    n_pages = int(Path("/proc/self/statm").read_text().split()[0])
    limit = n_pages * resource.getpagesize() + SPARE_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def main(folder, n_mutants, seed):
    warnings.simplefilter("error")
    originals = sorted(folder.glob("original*.json"))
    assert {try_file(path) for path in originals} == {"loaded"}
    cap_memory()
    rng, outcomes = random.Random(seed), Counter()
    texts, mutant = [path.read_text() for path in originals], folder / "mutant.json"
    for _ in range(n_mutants):
        mutate = mutate_bytes if rng.random() < 0.2 else mutate_structure
        mutant.write_bytes(mutate(rng.choice(texts), rng))
        outcomes[try_file(mutant)] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
