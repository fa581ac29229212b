import pytest

from tests.support.snapshots import SNAPSHOTS
from tests.support.tools import ROOT


@pytest.mark.parametrize("path", SNAPSHOTS)
def test_the_snapshot_is_current(path):
    current = (ROOT / path).read_text(encoding="utf-8") == SNAPSHOTS[path]()
    assert current, "If the change breaks no program, run `make snapshots` and commit the result."
