from skboost.testing import parametrize_with_tree_method_checks


@parametrize_with_tree_method_checks(["hist", "exact"])
def test_keeps_the_contract(method, check):
    check(method)
