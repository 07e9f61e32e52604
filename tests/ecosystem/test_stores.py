"""skops and joblib, read back by a process that has imported nothing."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
import skops.io
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline

from skboost.methods import Hist
from tests.persistence.make_fixtures import make_model, make_table

LOADERS = {
    "joblib": "import joblib; model = joblib.load('model')",
    "skops": "import skops.io; model = skops.io.load('model', trusted=TRUSTED)",
}
TRUSTED = ["skboost.SKBoostClassifier", "skboost.methods.Hist"]


@pytest.mark.parametrize("store", LOADERS)
def test_a_fresh_process_predicts_the_same_bits(store, tmp_path):
    model, X = make_pipeline(make_model().set_params(tree_method=Hist())), make_table()[0]
    {"joblib": joblib, "skops": skops.io}[store].dump(model, tmp_path / "model")
    if store == "skops":
        assert skops.io.get_untrusted_types(file=tmp_path / "model") == TRUSTED
    X.to_pickle(tmp_path / "rows")
    script = f"""
TRUSTED = {TRUSTED}
{LOADERS[store]}
import numpy, pandas
numpy.save("predicted", model.predict_proba(pandas.read_pickle("rows")))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True, timeout=600)
    assert_array_equal(np.load(tmp_path / "predicted.npy"), model.predict_proba(X))
