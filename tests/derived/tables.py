"""Tables whose targets hide in dates, words and tags."""

import numpy as np
import pandas as pd

from skboost import SKBoostRegressor

FILLERS = [f"w{number}" for number in range(300)]
GENRES = ["Action", "Comedy", "Drama", "Film Noir", "Horror", "Musical", "War", "Western"]


def regressor(**parameters):
    return SKBoostRegressor(**{"n_estimators": 30, "max_depth": 4, "n_jobs": 1} | parameters)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def make_times(n_rows, rng, n_days=200):
    seconds = rng.integers(n_days * 86_400, size=n_rows)
    return pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"))


def make_sentences(n_rows, rng):
    return [" ".join(rng.choice(FILLERS, rng.integers(8, 20))) for _ in range(n_rows)]


def make_orders(n_rows=900, seed=0):
    """Return a frame with a column of each kind, and a target to which each adds."""
    rng = np.random.default_rng(seed)
    placed, amount = make_times(n_rows, rng), rng.normal(size=n_rows)
    moods = rng.integers(3, size=n_rows)
    verdicts = np.array(["Awful!", "fine", "Superb."])[moods]
    has_genre = rng.random((n_rows, len(GENRES))) < 0.3
    X = pd.DataFrame(
        {
            "placed": placed,
            "review": list(map("{} {}".format, make_sentences(n_rows, rng), verdicts)),
            "genres": ["|".join(np.compress(row, GENRES)) for row in has_genre],
            "amount": amount,
            "shop": rng.choice(["north", "south", "east"], n_rows),
        }
    )
    y = (
        2.0 * (placed.dt.day_of_week >= 5)
        + 1.5 * (placed.dt.hour >= 18)
        + moods
        + has_genre[:, 3] * 2
    )
    return X, (y + amount + rng.normal(scale=0.2, size=n_rows)).to_numpy()


def make_measurements(n_rows=800, seed=0):
    """Return numbers, and a target that is a dense linear function and a step in a ratio."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 12))).add_prefix("band ")
    y = X.sum(axis=1).to_numpy() / 2
    X["debt"], X["income"] = rng.lognormal(size=(2, n_rows))
    return X, y + 6.0 * (X["debt"] > X["income"]).to_numpy() + rng.normal(scale=0.1, size=n_rows)
