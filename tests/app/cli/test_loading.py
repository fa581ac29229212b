"""A command loads only what it needs, since loading takes most of a small command's time."""

import subprocess
import sys

import pytest

from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
from graphdef_ir.app.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
LIBRARIES = {"fastapi", "ml_dtypes", "onnx", "onnxruntime", "pydantic", "rapidfuzz", "wasmtime"}
FEATURES = {"passes.table", "pipelines.freeze.pipeline", "run", "views.diff", "views.draw"}


def loaded(*arguments):
    command = [sys.executable, "-c", PROGRAM, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    return {name.removeprefix("graphdef_ir.converter.") for name in done.stderr.split()}


def test_inspect_loads_no_pass_and_no_writer():
    modules = loaded("inspect", "examples/dense.pbtxt")
    assert {"numpy", "views.inspect"} <= modules
    assert not modules & {*LIBRARIES, *FEATURES, "passes", "targets.table"}


def test_export_loads_no_other_feature():
    modules = loaded("export", "examples/dense.pbtxt", "--encoding", "text")
    assert "targets.table" in modules
    assert not modules & {*LIBRARIES, *FEATURES}
