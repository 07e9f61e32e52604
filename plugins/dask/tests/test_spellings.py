"""What one partition leaves open, the whole table settles."""

import numpy as np
import pandas as pd
import pytest

from plugins.dask.tests.layouts import N_ROWS, check_same_fit, classifier, regressor, spread

pytestmark = pytest.mark.usefixtures("client")

ROWS = np.arange(N_ROWS)
TARGET = pd.Series(np.sin(ROWS / 200))


def test_partitions_settle_a_spelling_together():
    days, amounts = pd.date_range("2024-01-01", periods=N_ROWS), (ROWS + 1234) * 500
    clean = pd.DataFrame({"day": days, "amount": amounts})
    text = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "amount": map("{:,}".format, amounts)})
    model = check_same_fit(regressor(), text, TARGET)
    expected = model.to_local().fit(clean, TARGET).predict(clean)
    assert np.array_equal(model.predict(spread(text)).compute(), expected)


def test_integer_labels_must_match():
    frame = pd.DataFrame({2023: ROWS, 2024: ROWS % 7})
    model = check_same_fit(regressor(), frame, TARGET)
    with pytest.raises(ValueError, match="same order"):
        model.predict(spread(frame[[2024, 2023]]))


def test_a_partition_without_weight_still_names_its_class():
    labels, weights = np.where(ROWS == 0, 2, ROWS > 1000), (ROWS > 0).astype(float)
    model = check_same_fit(classifier(), ROWS[:, None] / 2, labels, sample_weight=weights)
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(spread(ROWS[:, None] / 2), spread(labels), spread(weights)) > 0.9
