"""Which tests are slow. `make test` leaves them out, `make test-all` and plain pytest do not."""

from collections.abc import Sequence

import pytest

SLOW = (
    # Builds and installs
    "tests/precompile/",
    "tests/testing/test_installed_faults.py",
    "tests/testing/test_new_plugin.py::test_a_generated_project_passes_its_tests",
    "tests/testing/test_new_plugin.py::test_its_models_load_and_predict_where_it_is_absent",
    "tests/testing/test_new_plugin.py::test_the_tutorial_runs",
    "tests/testing/test_objective_kit.py::test_generated_projects_pass_their_tests",
    # Empty caches
    "tests/estimators/test_processes.py::test_a_parallel_search_works_on_an_empty_cache",
    "tests/runtime/test_cache.py",
    # Clusters
    "plugins/dask/",
    "tests/test_docs.py::test_the_blocks_of_a_page_run_in_order[docs/dask.md]",
    # Emulation
    "plugins/gpu/",
)
"""Beginnings of the tests' IDs."""

QUICK = (
    "plugins/dask/tests/test_in_one_process.py",
    "plugins/dask/tests/test_packing.py",
    "plugins/dask/tests/test_quantiles.py",
    "plugins/gpu/tests/test_long_tails.py",
    "plugins/gpu/tests/test_same_model.py::test_fits_that_run_every_kernel",
    "tests/runtime/test_cache.py::test_a_kernel_is_cached_until_a_helper_in_another_file_changes",
)
"""Exceptions, so that `make test` covers these features too."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: Sequence[pytest.Item]) -> None:
    for item in items:
        if item.nodeid.startswith(SLOW) and not item.nodeid.startswith(QUICK):
            item.add_marker(pytest.mark.slow)
