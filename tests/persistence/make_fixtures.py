"""Write the fixtures of the current format: `python tests/persistence/make_fixtures.py`.

They stand for the files that users have, so once a format is released they are never made again.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from skboost import SKBoostClassifier
from skboost.estimators.persistence import FORMAT_VERSION

FOLDER = Path(__file__).parent / "fixtures"


def make_table(n_rows=240):
    """Return columns of every kind, and labels. No random generator can change them."""
    row = np.arange(n_rows)
    X = pd.DataFrame(
        {
            "größe[0]<1": np.where(row % 7 == 0, np.nan, row * 37 % 101 / 10),
            'city:"x"': np.array(["Oslo", "Łódź", "東京", "a,b", "nan", None])[row * 5 % 6],
            "since": pd.Timestamp("2024-01-01") + pd.to_timedelta(row * 13 % 50, unit="D"),
        }
    )
    level = (
        (X.iloc[:, 0] > 5) * 1 + X.iloc[:, 1].isin(["Łódź", "東京"]) + (X["since"] > "2024-02-01")
    )
    return X, np.array(["low", "mid", "hög"])[level.clip(0, 2)]


def make_model():
    X, y = make_table()
    model = SKBoostClassifier(
        n_estimators=3,
        learning_rate=0.5,
        max_depth=3,
        early_stopping_rounds=2,
        eval_metric=["merror", "mlogloss"],
        class_weight={"low": 2.0},
        target_statistics=True,
        interaction_constraints=[(0, 1, 2)],
        random_state=2**62 + 1,
    )
    return model.fit(X[40:], y[40:], X_val=X[:40], y_val=y[:40])


if __name__ == "__main__":
    model, stem = make_model(), FOLDER / f"format-{FORMAT_VERSION}"
    model.save_model(stem.with_suffix(".json"))
    stem.with_suffix(".pickle").write_bytes(pickle.dumps(model, protocol=4))
    margins = model.decision_function(make_table(12)[0])
    stem.with_suffix(".margins.json").write_text(json.dumps(margins.tolist()) + "\n")
