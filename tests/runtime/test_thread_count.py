import joblib
import pytest
from threadpoolctl import threadpool_limits

from skboost.runtime.threads.pool import count_threads


@pytest.fixture
def n_cores(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    if (n_cores := count_threads(-1)) < 2:
        pytest.skip("OMP_NUM_THREADS allows one thread")
    return n_cores


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="one thread is no limit here")
def test_threadpool_limits_hold_unless_a_number_is_given(n_cores):
    with threadpool_limits(1):
        assert [count_threads(n_jobs) for n_jobs in (None, -1, 3)] == [1, 1, 3]
        with joblib.parallel_config(n_jobs=4):
            assert count_threads(None) == 1
    with threadpool_limits(1, user_api="blas"):
        assert count_threads(None) == n_cores


@pytest.mark.parametrize("options", [{}, {"prefer": "threads"}, {"backend": "threading"}])
def test_joblib_s_configuration_stands_in_for_none(n_cores, options):
    for configured, expected in [(1, 1), (2, 2), (64, n_cores), (-2, n_cores - 1)]:
        with joblib.parallel_config(n_jobs=configured, **options):
            assert [count_threads(None), count_threads(-1)] == [expected, n_cores]
    with joblib.parallel_config(**options):
        assert count_threads(None) == n_cores
