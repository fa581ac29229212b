import pytest

from graphdef_ir.converter.run.child import Sessions
from graphdef_ir.converter.run.engines import Engines


@pytest.fixture(autouse=True)
def tensorflow_in_this_process(request, monkeypatch):
    """A child takes seconds to import TensorFlow, so only the tests that ask for one get it."""
    if "real_child" not in request.fixturenames:
        sessions = Sessions()
        monkeypatch.setattr(Engines, "_exchange", lambda _, *asked: sessions.answer(*asked))


@pytest.fixture
def real_child():
    pass
