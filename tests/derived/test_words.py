import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostSurvival
from skboost.features.derived import vocabulary, words
from skboost.inputs import learn_table
from skboost.inputs.wording import TextRequest
from skboost.model.derived import terms
from skboost.model.derived.terms import MOST_CHARACTERS, cut_cells, hash_words, spell
from tests.derived.tables import FILLERS, GENRES, make_orders, make_sentences, regressor, rmse

RNG = np.random.default_rng(0)


def list_words(cell, separator=""):
    (cut,) = cut_cells([cell], separator, True)
    spelled = [spell(cut.text, *span) for span in cut.spans]
    assert_array_equal(hash_words([*filter(None, spelled)]), cut.keys[np.array(spelled) != ""])
    return [*filter(None, spelled)]


def combine(pattern, *choices, n_rows=400):
    return [pattern.format(*map(RNG.choice, choices)) for _ in range(n_rows)]


@pytest.fixture(scope="module")
def orders():
    X, y = make_orders()
    return X, y, regressor().fit(X, y)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("  Don\u2019t\n BUY!", ["don't", "buy", "don't buy", "!", "buy!"]),
        ("no no no", ["no", "no no"]),
        ("Cafe\u0301 \uff21", ["café", "a", "café a"]),
        ("很好吃", ["很", "好", "很好", "吃", "好吃"]),
        ("बहुत अच्छा।", ["बहुत", "अच्छा", "बहुत अच्छा", "।", "अच्छा।"]),
        ("ok👍", ["ok", "👍", "ok👍"]),
        ("\ud800", ["?"]),
        ("", []),
    ],
)
def test_text_is_cut_into_words_and_pairs(cell, expected):
    assert list_words(cell) == expected


def test_tags_are_a_set():
    assert list_words("War| film  noir ||war\x1fSci-Fi", "|") == ["film noir", "sci-fi", "war"]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (make_sentences(30, RNG) * 10, ""),
        (combine("{} {}", FILLERS, FILLERS[:9]), ""),
        (combine("{}{}{}{}", *[list("这个产品很好不错太差了")] * 4), ""),
        (combine("{}|{}", GENRES, GENRES), "|"),
        (combine("{}, {}, {}", GENRES, GENRES, GENRES), ","),
        (combine("{} {}", FILLERS[:10], FILLERS[:10], n_rows=2000), None),
        (combine("{}, {}", FILLERS[:60], ["TX"], n_rows=2000), None),
        (combine("user {}", range(10_000)), None),
        (combine("{}.{}@example.org", FILLERS, FILLERS), None),
        (combine("{}", ["I do not agree with this at all", "I agree with this in full"]), None),
        (pd.Categorical(make_sentences(100, RNG)), None),
    ],
)
def test_cells_decide_what_is_text_or_tags(cells, separator):
    schema, _ = learn_table(pd.DataFrame({"cells": cells}), text=TextRequest(True))
    assert schema.text_columns.get(0) == separator


def test_parameters_overrule_the_cells(orders):
    X, y, _ = orders
    for name in ("categorical_features", "target_statistics"):
        assert regressor(**{name: ["review"]}).fit(X, y).model_.schema.kinds[1] == "category"
    model = regressor(text_features=["shop"]).fit(X, y + 9 * (X["shop"] == "east"))
    assert next(iter(model.telling_words("shop"))) == "east"


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"text_features": ["amount"]}, "numbers or times"),
        ({"text_features": ["placed"]}, "numbers or times"),
        ({"text_features": "review"}, "a list of column names"),
        ({"text_features": ["nothing"]}, "X has only"),
        ({"text_features": [1], "categorical_features": [1]}, "also as categorical"),
        ({"text_features": [1], "derived_columns": False}, "needs derived columns"),
        ({"monotone_constraints": {"review": 1}}, "is text"),
        ({"derived_columns": "dates"}, "not valid"),
    ],
)
def test_parameters_that_cannot_hold_are_refused(orders, parameters, message):
    with pytest.raises(ValueError, match=message):
        regressor(**parameters).fit(*orders[:2])


def test_words_and_tags_are_learned(orders):
    X, y = make_orders(seed=1)
    assert rmse(orders[2], X, y) < 0.55
    assert rmse(regressor(derived_columns=False).fit(*orders[:2]), X, y) > 1.3


def test_telling_words_come_first_with_their_signs(orders):
    model = orders[2]
    told = model.telling_words("review", 6)
    assert told["superb"] > 0.2 > -0.2 > told["awful"]
    assert model.telling_words(2, 1) == {"film noir": pytest.approx(1, abs=0.1)}
    with pytest.raises(ValueError, match="not read as text"):
        model.telling_words("shop")


def test_effects_approach_those_of_ridge_regression(monkeypatch):
    monkeypatch.setattr(words, "_N_STEPS", 40)
    monkeypatch.setattr(words, "_PENALTY_WITHOUT_EVIDENCE", 1e-9)
    X, y = make_orders(400)
    (fitted,) = [
        each
        for each in regressor().fit(X[["genres"]], y).model_.schema.derived
        if each.knows_targets
    ]
    (cut,) = cut_cells(X["genres"], "|", False)
    keys = np.r_[hash_words(fitted.words), fitted.keys]
    A = np.array([np.isin(keys, row) for row in np.split(cut.keys, cut.ends[:-1])], float)
    A /= np.sqrt(np.maximum(A.sum(axis=1, keepdims=True), 1))
    ridge = np.linalg.solve(A.T @ A + np.eye(len(keys)), A.T @ (y - y.mean()))
    scale = fitted.effects[0] / ridge[0]
    assert_allclose(fitted.effects, scale * ridge, atol=2)
    assert_allclose(fitted.apply(X["genres"])[:, 0], A @ fitted.effects / 10_000, atol=1e-6)


def test_a_script_without_spaces_is_learned():
    characters = [chr(0x4E00 + number) for number in range(200)]
    cells = ["".join(RNG.choice(characters, 20)) for _ in range(600)]
    y = RNG.integers(2, size=600)
    X = pd.DataFrame(
        {"t": [c[:9] + ["不好", "很好"][k] + c[9:] for c, k in zip(cells, y, strict=True)]}
    )
    assert SKBoostClassifier(n_estimators=10).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_text_of_noise_is_left_out(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=1000), "note": make_sentences(1000, rng)})
    y = X["x"] + rng.normal(size=1000)
    model = regressor().fit(X, y)
    assert (model.derived_columns_, model.ignored_features_) == ([], ["note"])
    assert model.telling_words("note") == {}
    assert_array_equal(model.predict(X), regressor().fit(X[["x"]], y).predict(X[["x"]]))


def test_a_dominant_column_hides_no_words():
    rng = np.random.default_rng(0)
    drawn, effects = rng.integers(len(FILLERS), size=(2000, 9)), rng.normal(size=len(FILLERS)) / 3
    X = pd.DataFrame({"x": rng.integers(5, size=2000), "t": map(" ".join, np.take(FILLERS, drawn))})
    y = 20 * X["x"] + effects[drawn].sum(axis=1)
    assert rmse(regressor().fit(X[:1500], y[:1500]), X[1500:], y[1500:]) < 0.5


def test_no_row_sees_its_own_target():
    """Words that five rows hold would explain much of the noise in those rows."""
    rng = np.random.default_rng(0)
    signal = rng.integers(2, size=5000)
    cells = [
        " ".join([f"s{each}", *map("r{}".format, rng.integers(2000, size=20))]) for each in signal
    ]
    X, y = pd.DataFrame({"t": cells}), signal + rng.normal(size=5000)
    losses = [
        rmse(regressor(n_estimators="auto").fit(each[:1000], y[:1000]), each[1000:], y[1000:])
        for each in (X, signal[:, None])
    ]
    assert losses[0] < 1.02 * losses[1]


def test_a_model_holds_no_rare_word_and_no_whole_cell(tmp_path):
    X, y = make_orders()
    X.loc[:3, "review"] += " zanzibar"
    X.loc[4:8, "review"] += " madagascar"
    X.loc[10:40, "review"] = common = "a sentence that many people have pasted"
    model = regressor().fit(X, y + 3 * (X.index < 4), sample_weight=1 + 9 * (X.index < 4))
    model.save_model(tmp_path / "model.json")
    for stored in ((tmp_path / "model.json").read_bytes(), pickle.dumps(model)):
        assert b"madagascar" in stored
        assert not re.search(f"zanzibar|{common}|{X['review'][99].lower()}".encode(), stored)


def test_the_vocabulary_is_bounded(monkeypatch, orders):
    monkeypatch.setattr(words, "_MOST_TERMS", 20)
    monkeypatch.setattr(vocabulary, "_COUNTED_CHARACTERS", 10_000)
    model = regressor().fit(*orders[:2])
    assert "superb" in model.telling_words("review", None)
    assert len(model.telling_words("review", None)) <= 20


def test_chunks_change_nothing(monkeypatch, orders):
    X, y, model = orders
    monkeypatch.setattr(terms, "_CHUNK_CHARACTERS", 500)
    monkeypatch.setattr(words, "_WORK_OF_A_CALL", 500)
    assert regressor().fit(X, y).model_ == model.model_


def test_any_cell_predicts_and_alone_as_in_a_batch(orders):
    X, _, model = orders
    long = "w1 " * MOST_CHARACTERS
    cells = ["", " ", None, np.nan, 7, "unseen wörds", "\ufdfa" * 10**5, long, long + "superb"]
    batch = X[: 4 * len(cells)].assign(review=pd.Series(cells * 4, dtype=object))
    batch["genres"] = batch["review"]
    alone = [model.predict(row)[0] for row in batch.to_dict("records")]
    assert_array_equal(model.predict(batch), alone)
    assert np.isfinite(alone).all()
    row = X.iloc[0].to_dict()
    assert model.predict(row | {"review": long}) == model.predict(row | {"review": long + "superb"})
    assert model.predict(X[:0]).shape == (0,)
    assert model.predict(pd.DataFrame(np.nan, range(40), X.columns)).shape == (40,)


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda X: pa.Table.from_pandas(X).to_pandas(),
        lambda X: pa.Table.from_pandas(X).to_pandas(types_mapper=pd.ArrowDtype),
        lambda X: X.assign(genres=X["genres"].map(set)),
    ],
)
def test_lists_are_tags(orders, convert):
    X, y, joined = orders
    lists = X.assign(genres=[cell.split("|")[::-1] if cell else [] for cell in X["genres"]])
    model = regressor().fit(convert(lists), y)
    assert model.derived_columns_ == joined.derived_columns_
    assert rmse(model, convert(lists), y) < 0.45
    assert_array_equal(joined.predict(convert(lists)), joined.predict(X))
    assert_array_equal(joined.predict(lists[:3].to_dict("records")), joined.predict(X[:3]))


def test_lists_that_cannot_be_tags_are_refused(orders):
    X, y, model = orders
    with pytest.raises(ValueError, match="holds lists"):
        regressor(derived_columns=False).fit(X.assign(genres=X["genres"].str.split("|")), y)
    with pytest.raises(TypeError, match="'amount' cannot be read"):
        regressor().fit(X.assign(amount=[[each, 0.5] for each in X["amount"]]), y)
    with pytest.raises(ValueError, match="now holds lists"):
        model.predict(X.assign(shop=X["shop"].str.split()))


def squared_error(y, margins):
    return margins - y, np.ones_like(y)


@pytest.mark.parametrize(
    "objective", ["reg:absoluteerror", "reg:quantileerror", "count:poisson", squared_error]
)
def test_every_objective_gets_derived_columns(orders, objective):
    X, y, _ = orders
    options = {"quantile_alpha": [0.2, 0.8]} if objective == "reg:quantileerror" else {}
    model = regressor(objective=objective, n_estimators=2, **options).fit(X, y - y.min())
    assert {"placed: weekday", "review: words", "genres: tags"} <= set(model.derived_columns_)


def test_classes_rankings_and_survival_get_derived_columns(orders):
    X, y, _ = orders
    grades = np.digitize(y, [1.5, 3.5])
    classifier = SKBoostClassifier(n_estimators=2).fit(X, grades)
    assert {"placed: weekday", "review: words 2"} <= set(classifier.derived_columns_)
    assert np.argmax(classifier.telling_words("review")["superb"]) == 2
    ranker = SKBoostRanker(n_estimators=2).fit(X, grades, qid=np.arange(len(y)) // 10)
    survival = SKBoostSurvival(n_estimators=2).fit(X, np.exp(np.c_[y, y]))
    for model in (ranker, survival):
        assert {"placed: weekday", "review: words"} <= set(model.derived_columns_)


@pytest.mark.parametrize(
    ("field", "value"),
    [("effects", [1]), ("n_flags", 10**6), ("sources", [3]), ("sources", [9]), ("kind", "code")],
)
def test_a_damaged_file_is_refused(orders, tmp_path, field, value):
    orders[2].save_model(path := tmp_path / "model.json")
    text = path.read_text("utf-8")
    derivation = next(e for e in orders[2].model_.schema.derived if e.knows_targets).to_dict()
    data = json.loads(text, object_hook=lambda d: d | {field: value} if d == derivation else d)
    path.write_text(json.dumps(data))
    with pytest.raises(ValueError, match="derivation"):
        regressor().load_model(path)


def test_keys_never_change():
    """Stored models hold them."""
    (cut,) = cut_cells(["Très bon!"], "", True)
    assert cut.keys[[0, 5, -1]].tolist() == [6418916292645492, 7821370731845044, 7398167034147400]
