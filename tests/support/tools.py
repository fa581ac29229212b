"""What some tests need beyond Python packages."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Whoever asks for more seeds also gets the largest public files in every sweep.
IS_DEEP_RUN = "GRAPHDEF_IR_SEEDS" in os.environ


def require(program):
    """The program's path. Without it the test is skipped, except in CI, where it fails."""
    # Debian puts nginx in a folder that is only on root's PATH.
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    if path is None:
        if os.environ.get("GRAPHDEF_IR_REQUIRE_TOOLS") == "1":
            pytest.fail(f"{program} is not installed, and GRAPHDEF_IR_REQUIRE_TOOLS is set")
        pytest.skip(f"{program} is not installed")
    return path


def environment(**variables):
    """The environment for a subprocess: this Python's commands first, and none of our settings."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("GRAPHDEF_IR_")}
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    direct = ",".join(filter(None, ["127.0.0.1", "localhost", os.environ.get("no_proxy")]))
    return kept | {"PATH": path, "no_proxy": direct} | variables
