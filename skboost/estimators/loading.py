"""Functions that make an estimator of whichever class a stored model calls for."""

from typing import Any

from skboost.estimators.classifier import SKBoostClassifier
from skboost.estimators.ranker import SKBoostRanker
from skboost.estimators.regressor import SKBoostRegressor
from skboost.model.json_file import PathLike
from skboost.storage.model_file import read_model

ESTIMATORS = {cls._kind: cls for cls in (SKBoostClassifier, SKBoostRegressor, SKBoostRanker)}


def load_model(path: PathLike) -> Any:
    """Read a file that ``save_model`` wrote. No code in the file is run, and all of it is checked.

    Parameters
    ----------
    path : str or path-like
        The file. If its name ends in ".gz", it is taken to be compressed.

    Returns
    -------
    SKBoostClassifier, SKBoostRegressor or SKBoostRanker
        Fitted, with the saved parameters. Its predictions have the same bits as the original's.

    Raises
    ------
    ValueError
        If the file is damaged, past a limit, or in a newer format. The message names the cause.
    """
    estimator, estimator._state = read_model(path, ESTIMATORS)
    return estimator
