import contextlib
import http.client
import importlib
import json
import socket
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uvicorn
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skboost import SKBoostClassifier, SKBoostRanker
from skboost.boosting import MLflowLogger
from tests.test_docs import run_blocks

# MLflow warns of its own type hints, and of its own use of pandas.
pytestmark = pytest.mark.filterwarnings("ignore:::mlflow.*")

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame({"size": RNG.normal(size=300), "city": RNG.choice(["Lima", "Oslo"], 300)})
LABELS = np.where((FRAME["size"] > 0) & (FRAME["city"] == "Oslo"), "dear", "cheap")


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    """MLflow with a store of its own, and without the usage reports that it sends by default."""
    folder = tmp_path_factory.mktemp("mlflow")
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        yield importlib.import_module("mlflow")


@contextlib.contextmanager
def serve(application):
    server = uvicorn.Server(uvicorn.Config(application, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield connection
        finally:
            connection.close()
            server.should_exit = True
            thread.join()


def test_each_round_is_logged_under_a_name_that_mlflow_takes(mlflow):
    rows, relevance = FRAME.assign(qid=np.arange(300) % 30), LABELS == "dear"
    model = SKBoostRanker(
        n_estimators=4, eval_metric="ndcg@3", callbacks=[MLflowLogger(interval=2)]
    )
    with mlflow.start_run() as run:
        model.fit(rows, relevance, eval_set=(rows[:90], relevance[::-1][:90]))
    history = mlflow.MlflowClient().get_metric_history(run.info.run_id, "validation_0-ndcg_at_3")
    scores = model.evals_result_["validation_0"]["ndcg@3"]
    assert {each.step: each.value for each in history} == {i: scores[i] for i in (0, 2, 3)}


def test_a_pipeline_is_logged_reloaded_and_served(mlflow):
    from mlflow.pyfunc import scoring_server

    columns = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")
    pipeline = make_pipeline(columns, SKBoostClassifier(n_estimators=5)).fit(FRAME, LABELS)
    with mlflow.start_run():
        logged = mlflow.sklearn.log_model(
            pipeline,
            name="model",
            input_example=FRAME[:2],
            pip_requirements=["scikit-boost"],
            skops_trusted_types=["skboost.SKBoostClassifier"],
        )
    reloaded = mlflow.sklearn.load_model(logged.model_uri)
    assert_array_equal(reloaded.predict_proba(FRAME), pipeline.predict_proba(FRAME))

    # This is the application that `mlflow models serve` runs.
    application = scoring_server.init(mlflow.pyfunc.load_model(logged.model_uri))
    request = json.dumps({"dataframe_records": FRAME.to_dict("records")})
    with serve(application) as connection:
        connection.request("POST", "/invocations", request, {"Content-Type": "application/json"})
        answer = json.load(connection.getresponse())
    assert answer == {"predictions": pipeline.predict(FRAME).tolist()}


def test_the_recipes_of_the_manual_run(mlflow):
    run_blocks(Path(__file__).parents[2] / "docs/tools.md", Path.cwd())
