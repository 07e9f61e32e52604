import pytest


@pytest.fixture(params=["hist", "exact"])
def tree_method(request):
    return request.param
