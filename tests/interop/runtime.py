"""Running an ONNX model on a table."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

DTYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}


def run(proto, X, **more):
    onnx.checker.check_model(proto, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    feed = {}
    for tensor in session.get_inputs():
        cells = more.get(tensor.name, X)
        if isinstance(cells, pd.DataFrame) and tensor.name in cells:
            cells = cells[[tensor.name]]
        if tensor.type == "tensor(string)":
            feed[tensor.name] = cells.astype(object).fillna("").to_numpy()
        else:
            feed[tensor.name] = np.asarray(cells, DTYPES[tensor.type])
    return session.run(None, feed)


def assert_agrees(proto, model, X):
    outputs = run(proto, X)
    if is_classifier(model):
        assert_array_equal(outputs[0], model.predict(X))
        assert_allclose(outputs[1], model.predict_proba(X), atol=1e-6)
    else:
        assert_allclose(outputs[0], model.predict(X).reshape(len(X), -1), rtol=1e-5, atol=1e-5)
