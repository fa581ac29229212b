import pytest


@pytest.fixture(autouse=True)
def tensorflow_in_this_process(request):
    """Only the tests that ask for a child get one."""
    if "real_child" not in request.fixturenames:
        request.getfixturevalue("no_child")


@pytest.fixture
def real_child():
    pass
