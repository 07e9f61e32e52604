"""Time default fits on generated text, and the prediction of one row.

The fits are beside scikit-learn's TF-IDF followed by XGBoost, all on one thread and in CPU seconds.
"""

import argparse
import time
import timeit
from typing import Any

import numpy as np
import pandas as pd
from report import markdown_table
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

from skboost import SKBoostClassifier

N_WORDS, WORDS_IN_DOCUMENT, N_TEST_ROWS = 100_000, 50, 5000


def make_documents(n_rows: int) -> tuple[pd.Series, np.ndarray]:
    """Draw words by Zipf's law. One in ten of them moves the odds of the label."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (N_WORDS, 6))
    words = np.array(list(map("".join, letters)), object)
    effects = rng.normal(size=N_WORDS) * (rng.random(N_WORDS) < 0.1)
    odds = 1 / np.arange(1, N_WORDS + 1)
    drawn = rng.choice(N_WORDS, (n_rows, WORDS_IN_DOCUMENT), p=odds / odds.sum())
    margins = effects[drawn].sum(axis=1)
    y = margins - margins.mean() > rng.logistic(size=n_rows)
    return pd.Series(list(map(" ".join, words[drawn])), name="text"), y


def fit(model: Any, X: Any, y: np.ndarray) -> str:
    start = time.process_time()
    model.fit(X[N_TEST_ROWS:], y[N_TEST_ROWS:])
    seconds = time.process_time() - start
    loss = log_loss(y[:N_TEST_ROWS], model.predict_proba(X[:N_TEST_ROWS]))
    return f"{seconds:.3g} ({loss:.3f})"


def time_one_row() -> None:
    """Compare two models of four columns, of which the first is a category or a text."""
    text, y = make_documents(5000)
    others = np.random.default_rng(0).choice(list("abcdefgh"), (3, len(y)))
    categories = pd.DataFrame(dict(zip("xyz", others, strict=True)))
    calls = []
    for first in (text.str[:1], text):
        X = categories.assign(first=first)
        model = SKBoostClassifier(n_estimators=100, n_jobs=1).fit(X, y)
        row = X.iloc[0].to_dict() | {"first": first[0][:69]}
        calls.append(lambda model=model, row=row: model.predict_proba(row))
    rounds = [[timeit.timeit(call, number=200) / 200 for call in calls] for _ in range(50)]
    of_categories, of_text = 1e6 * np.min(rounds, axis=0)
    print(f"\nOne row: {of_text:.1f} µs with ten words, {of_categories:.1f} µs with a category.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[20_000, 200_000])
    parser.add_argument("--alone", action="store_true", help="Leave out the peer.")
    options = parser.parse_args()

    text, y = make_documents(N_TEST_ROWS + 2000)
    fit(SKBoostClassifier(n_jobs=1), text.to_frame(), y)  # This loads the kernels.
    print(markdown_table([["Seconds (log loss)", "skboost", "TF-IDF and XGBoost"]]), end="")
    for n_rows in options.rows:
        text, y = make_documents(N_TEST_ROWS + n_rows)
        own = fit(SKBoostClassifier(n_jobs=1), text.to_frame(), y)
        peer = make_pipeline(TfidfVectorizer(), XGBClassifier(n_jobs=1))
        print(f"| {n_rows:,} | {own} | {'' if options.alone else fit(peer, text, y)} |", flush=True)
    time_one_row()


if __name__ == "__main__":
    main()
