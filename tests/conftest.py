import gc
import os
from pathlib import Path

import pytest

from graphdef_ir.converter.rewrite.runner import OBSERVERS
from tests.support.server import running_server
from tests.support.verifier import verify_after_pass

# On some processors TensorFlow swaps in oneDNN's kernels by default. They fuse ops, which changes
# last digits, and some abort on bad input. The judge must be the same on every machine.
os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def pytest_configure():
    OBSERVERS.append(verify_after_pass)


def pytest_collection_modifyitems(items):
    """The slow files start first, so that all processes end at about the same time."""

    def rank(item):
        is_slow = item.getparent(pytest.Module).get_closest_marker("slow")
        # The files at the top run the manual's examples, and take longest.
        return not is_slow, item.path.parent != Path(__file__).parent

    items.sort(key=rank)


def pytest_collection_finish():
    """TensorFlow's modules hold a million objects, which every full collection would walk."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(scope="module", autouse=True)
def freeze_survivors():
    """TensorFlow's caches and late imports outlive a file, and would slow later collections."""
    yield
    gc.collect()
    gc.freeze()


@pytest.fixture
def no_child(monkeypatch):
    """Models run in this process's TensorFlow, since a child takes seconds to import its own."""
    from graphdef_ir.converter.run.child import Sessions
    from graphdef_ir.converter.run.engines import Engines

    sessions = Sessions()
    monkeypatch.setattr(Engines, "_exchange", lambda _, *asked: sessions.answer(*asked))


@pytest.fixture(scope="session")
def server():
    """A real server with the default limits. Tests that disturb a server start their own."""
    with running_server("--workers", 2) as running:
        yield running
