"""skboost and its peers, set to grow the same trees as far as each allows.

Each function returns an unfitted estimator, or None if the library cannot run the workload. All get
a learning rate of 0.1, an L2 penalty of 1, 256 bins, a least child hessian of 1 where they have
one, no least number of rows, and no sampling.
"""

from collections.abc import Callable
from typing import Any

from scipy import sparse
from workloads import Data, Workload

LEARNING_RATE = 0.1


def _xgboost_style(workload: Workload, n_threads: int) -> dict[str, Any]:
    return {
        "n_estimators": workload.n_trees,
        "learning_rate": LEARNING_RATE,
        "max_depth": workload.max_depth,
        "max_leaves": workload.max_leaves,
        "grow_policy": "lossguide" if workload.max_leaves else "depthwise",
        "tree_method": "exact" if workload.exact else "hist",
        "max_bin": 256,
        "reg_lambda": 1.0,
        "min_child_weight": 1.0,
        "colsample_bynode": 1.0,
        "n_jobs": n_threads,
    }


def skboost(workload: Workload, data: Data, n_threads: int) -> Any:
    from skboost import SKBoostClassifier, SKBoostRegressor

    kind = SKBoostClassifier if data.n_classes else SKBoostRegressor
    return kind(**_xgboost_style(workload, n_threads), target_statistics=False, verbosity=0)


def xgboost(workload: Workload, data: Data, n_threads: int) -> Any:
    from xgboost import XGBClassifier, XGBRegressor

    kind = XGBClassifier if data.n_classes else XGBRegressor
    return kind(**_xgboost_style(workload, n_threads), enable_categorical=workload.categorical)


def lightgbm(workload: Workload, data: Data, n_threads: int) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    if workload.exact:
        return None
    return (LGBMClassifier if data.n_classes else LGBMRegressor)(
        n_estimators=workload.n_trees,
        learning_rate=LEARNING_RATE,
        max_depth=workload.max_depth or -1,
        num_leaves=workload.max_leaves or 2**workload.max_depth,
        max_bin=255,
        reg_lambda=1.0,
        min_child_weight=1.0,
        min_child_samples=1,
        n_jobs=n_threads,
        verbose=-1,
    )


def scikit_learn(workload: Workload, data: Data, n_threads: int) -> Any:
    """Its threads are set through threadpoolctl, by the caller."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    if workload.exact or sparse.issparse(data.X):
        return None
    return (HistGradientBoostingClassifier if data.n_classes else HistGradientBoostingRegressor)(
        max_iter=workload.n_trees,
        learning_rate=LEARNING_RATE,
        max_depth=workload.max_depth or None,
        max_leaf_nodes=workload.max_leaves or None,
        l2_regularization=1.0,
        min_samples_leaf=1,
        early_stopping=False,
    )


def catboost(workload: Workload, data: Data, n_threads: int) -> Any:
    """It keeps its symmetric trees, which are its fastest, except under lossguide."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    if workload.exact:
        return None
    options: dict[str, Any] = {"depth": workload.max_depth}
    if workload.max_leaves:
        options = {"grow_policy": "Lossguide", "max_leaves": workload.max_leaves, "depth": 16}
    if workload.categorical:
        options["cat_features"] = list(data.X.select_dtypes("category"))
    return (CatBoostClassifier if data.n_classes else CatBoostRegressor)(
        iterations=workload.n_trees,
        learning_rate=LEARNING_RATE,
        border_count=254,
        l2_leaf_reg=1.0,
        bootstrap_type="No",
        boosting_type="Plain",
        random_strength=0,
        leaf_estimation_iterations=1,
        thread_count=n_threads,
        allow_writing_files=False,
        verbose=False,
        **options,
    )


def bonsai(workload: Workload, data: Data, n_threads: int) -> Any:
    from bonsai import BonsaiClassifier, BonsaiRegressor

    if workload.exact or workload.categorical or sparse.issparse(data.X):
        return None
    return (BonsaiClassifier if data.n_classes else BonsaiRegressor)(
        n_iters=workload.n_trees,
        learning_rate=LEARNING_RATE,
        max_depth=workload.max_depth or 255,
        max_leaves=workload.max_leaves or 2**workload.max_depth,
        grower="leafwise" if workload.max_leaves else "depthwise",
        n_threads=n_threads,
        params={"tree.min_data_in_leaf": 1},
    )


def hessboost(workload: Workload, data: Data, n_threads: int) -> Any:
    from hessboost.sklearn import HessboostClassifier, HessboostRegressor

    kind = HessboostClassifier if data.n_classes else HessboostRegressor
    return kind(**_xgboost_style(workload, n_threads))


BOOSTERS: dict[str, Callable[[Workload, Data, int], Any]] = {
    "skboost": skboost,
    "XGBoost": xgboost,
    "LightGBM": lightgbm,
    "scikit-learn": scikit_learn,
    "CatBoost": catboost,
    "bonsai-gbt": bonsai,
    "hessboost": hessboost,
}
