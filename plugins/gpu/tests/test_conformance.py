"""gpu_hist keeps the contract of a tree method."""

from skboost.testing import check_tree_method


def test_the_conformance_kit_passes(device_type):
    results = check_tree_method("gpu_hist")
    assert {result.status for result in results} == {"passed"}
