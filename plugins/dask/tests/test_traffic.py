"""Rows stay on their workers, and trees take few round trips."""

import tracemalloc

import dask.array as da
import numpy as np

from plugins.dask.tests.layouts import classifier, make_numbers, regressor, spread


def measure_growing(client, model, X, y):
    """Return what the trees after the first took, which also pays for setting up."""
    events = []
    for n_rounds in (1, 6):
        model.set_params(n_estimators=n_rounds).fit(X, y)
        events.append(client.get_events("skboost")[-1][1])
    assert [event["action"] for event in events] == ["grow", "grow"]
    return {key: events[1][key] - events[0][key] for key in events[0] if key != "action"}


def test_a_round_takes_one_trip_from_the_client_and_one_a_level_among_the_workers(client):
    X, y = make_numbers()
    taken = measure_growing(
        client, classifier(max_depth=3), spread(X), spread(np.digitize(y, [0, 1]))
    )
    assert (taken["trees"], taken["client_round_trips"]) == (15, 5)
    # A round whose gradients need a new grid repeats its first trip.
    assert 5 * 3 <= taken["worker_round_trips"] <= 5 * 4


def test_trees_send_no_more_for_more_rows(client):
    taken = []
    # With fewer rows some bins are empty, and those are not sent.
    for n_rows in (30_000, 300_000):
        X, y = (spread(each, [n_rows // 3] * 3) for each in make_numbers(n_rows))
        taken.append(measure_growing(client, regressor(max_depth=3), X, y))
    for key in ("client_bytes", "worker_bytes"):
        assert 0 < taken[1][key] < 1.2 * taken[0][key]


def test_the_client_holds_nothing_for_each_row(client):
    def peak_bytes(n_rows):
        X = da.random.default_rng(0).random((n_rows, 2), chunks=(n_rows // 3, 2))
        tracemalloc.start()
        try:
            classifier(n_estimators=1, early_stopping_rounds=1).fit(X, X[:, 0] > 0.5)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # The scheduler shares this process, and now and then a table of its own or of Python's grows.
    # That can only add to a peak, whereas rows on the client would show every time.
    baseline = min(peak_bytes(3_000) for _ in range(3))
    assert any(peak_bytes(1_500_000) - baseline < 1_500_000 / 2 for _ in range(5))
