import pandas as pd
import pytest
import sklearn

from skboost import SKBoostRegressor

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture
def model(X, y):
    frame = pd.DataFrame(X, columns=[NAME, "wave", "noise", "unused"]).assign(unused=0)
    model = SKBoostRegressor(n_estimators=99, early_stopping_rounds=2)
    return model.fit(frame[:400], y[:400], eval_set=(frame[400:], y[400:]))


def test_a_notebook_shows_the_rounds_the_scores_and_the_leading_features(model):
    for page in (model._repr_html_(), model._repr_mimebundle_()["text/html"]):
        summary = page.rpartition("</script>")[2]
        assert f"<th>rounds</th><td>{model.n_iter_}</td>" in summary
        assert f"rmse</th><td>{model.best_score:.5g}</td>" in summary
        assert summary.index("&lt;img") < summary.index("wave")
        assert "unused" not in summary
        assert "<img src=x" not in page


def test_there_is_no_summary_before_a_fit_or_for_plain_text(model):
    assert "<caption>" not in SKBoostRegressor()._repr_html_()
    with sklearn.config_context(display="text"):
        assert not hasattr(model, "_repr_html_")
        assert list(model._repr_mimebundle_()) == ["text/plain"]
