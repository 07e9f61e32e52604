"""Hypothesis strategies for a table, a target and parameters that suit one another."""

from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st

from skboost import SKBoostClassifier, SKBoostRanker, SKBoostRegressor

EXTREMES = [-np.inf, -3e38, -1e-45, -0.0, 0.0, 1e-45, 1.0, 1 + 2**-23, 3e38, np.inf]
COLUMNS = {
    "normal": lambda rng, n_rows: rng.normal(scale=30, size=n_rows),
    "few values": lambda rng, n_rows: rng.integers(-2, 3, n_rows),
    "mostly zero": lambda rng, n_rows: rng.normal(size=n_rows) * (rng.random(n_rows) < 0.1),
    "constant": lambda rng, n_rows: np.full(n_rows, 7),
    "extreme": lambda rng, n_rows: rng.choice(EXTREMES, n_rows),
    "few categories": lambda rng, n_rows: rng.integers(3, size=n_rows),
    "many categories": lambda rng, n_rows: rng.integers(90, size=n_rows),
}
# Each makes y from a signal between 0 and 1.
TASKS = {
    "reg:squarederror": (SKBoostRegressor, lambda signal: np.c_[signal, signal**2] * 1e3),
    "reg:absoluteerror": (SKBoostRegressor, lambda signal: signal - 5),
    "reg:quantileerror": (SKBoostRegressor, lambda signal: signal * 1e-3),
    "reg:pseudohubererror": (SKBoostRegressor, lambda signal: 10 * signal),
    "count:poisson": (SKBoostRegressor, lambda signal: np.floor(4 * signal)),
    "reg:gamma": (SKBoostRegressor, lambda signal: 0.1 + signal),
    "reg:tweedie": (SKBoostRegressor, lambda signal: np.maximum(signal - 0.4, 0)),
    "binary:logistic": (SKBoostClassifier, lambda signal: np.where(signal > 0.5, "yes", "no")),
    "multi:softprob": (SKBoostClassifier, lambda signal: (3.9 * signal).astype(int)),
    "rank:ndcg": (SKBoostRanker, lambda signal: (3.9 * signal).astype(int)),
}


@dataclass(frozen=True)
class Problem:
    """A fit. A failing example prints the fields from which the arrays follow."""

    seed: int
    shape: tuple[int, int]
    columns: list[str]
    missing_share: float
    dtype: str
    weighting: str
    params: dict
    X: np.ndarray = field(repr=False)
    y: np.ndarray = field(repr=False)
    weights: np.ndarray | None = field(repr=False)

    def estimator(self, **params):
        return TASKS[self.params["objective"]][0](**self.params | params)

    def fit(self, model, X=None, *, rows=slice(None), weighted=True):
        arguments = {}
        if weighted and self.weights is not None:
            arguments["sample_weight"] = self.weights[rows]
        if isinstance(model, SKBoostRanker):
            arguments["qid"] = np.arange(len(self.y))[rows] % 7
        return model.fit(self.X[rows] if X is None else X, self.y[rows], **arguments)


def _often(usual, *others):
    return st.sampled_from([usual] * len(others) + list(others))


_FRACTION = _often(1.0, 0.6, 0.01)
_PARAMETERS = {
    "n_estimators": st.integers(2, 4),
    "learning_rate": st.sampled_from([0.3, 1.0]),
    "max_depth": st.sampled_from([6, 0, 1, 2, 40]),
    "max_leaves": _often(0, 1, 2, 5, 33),
    "grow_policy": st.sampled_from(["depthwise", "lossguide"]),
    "min_child_weight": _often(0.0, 1.0, 6.0),
    "gamma": _often(0.0, 0.05),
    "reg_lambda": _often(1.0, 0.0, 50.0),
    "reg_alpha": _often(0.0, 0.2),
    "max_delta_step": _often(None, 0.0, 0.25),
    "max_bin": _often(256, 2, 3, 17, 1024),
    "subsample": _FRACTION,
    "colsample_bytree": _FRACTION,
    "colsample_bylevel": _FRACTION,
    "colsample_bynode": _FRACTION,
    "extra_trees": _often(False, True),
    "max_cat_to_onehot": _often(4, 1, 100),
    "max_cat_threshold": _often(64, 1, 5),
    "target_statistics": st.booleans(),
    "random_state": st.integers(0, 2**32),
}


@st.composite
def problems(draw, objectives=tuple(TASKS), weightings=("none", "counts", "real"), constrain=False):
    """Draw a `Problem`. With `constrain`, its first column has a monotone constraint."""
    seed, n_rows = draw(st.integers(0, 2**32)), draw(st.integers(30, 600) | st.integers(1, 300))
    columns = ["normal"] * constrain + draw(st.lists(st.sampled_from([*COLUMNS]), min_size=1))
    columns *= draw(_often(1, 1, 9))
    missing_share = draw(_often(0.0, 0.1, 0.9))
    dtype = draw(st.sampled_from(["float64", "float32", "float16", "int16"]))
    weighting = draw(st.sampled_from(weightings))

    rng = np.random.default_rng(seed)
    X = np.column_stack([COLUMNS[kind](rng, n_rows) for kind in columns]).astype(np.float64)
    signal = np.sin(np.clip(X[:, :3], -99, 99) / 9).sum(axis=1) + rng.normal(size=n_rows) / 2
    X[rng.random(X.shape) < missing_share] = np.nan
    with np.errstate(over="ignore", under="ignore"):
        X = (np.nan_to_num(X.clip(-999, 999)) if dtype == "int16" else X).astype(dtype)
    weights = {"counts": rng.integers(4, size=n_rows), "real": rng.lognormal(0, 2, n_rows)}
    weights["counts"][0] = 1

    params = draw(st.fixed_dictionaries(_PARAMETERS))
    # Monotone constraints are refused for several classes.
    allowed = [each for each in objectives if not (constrain and each.startswith("multi:"))]
    params["objective"] = draw(st.sampled_from(allowed))
    is_categorical = np.array(["categories" in kind for kind in columns])
    params["categorical_features"] = np.flatnonzero(is_categorical).tolist()
    if constrain or (draw(st.booleans()) and not params["objective"].startswith("multi:")):
        directions = rng.integers(-1, 2, len(columns)) * ~is_categorical
        directions[: int(constrain)] = rng.choice([-1, 1])
        params["monotone_constraints"] = directions.tolist()
    if draw(st.booleans()):
        groups = (np.unique(rng.integers(len(columns), size=3)) for _ in range(2))
        params["interaction_constraints"] = [group.tolist() for group in groups]

    y = TASKS[params["objective"]][1]((1 + np.tanh(signal)) / 2)
    return Problem(
        seed,
        X.shape,
        columns,
        missing_share,
        dtype,
        weighting,
        params,
        X,
        y,
        weights.get(weighting),
    )
