"""The library works under settings that are common on the machines of TensorFlow's users."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from graphdef_ir import export_model, import_json

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[3] / "examples" / "dense.pbtxt"

UNDER_PURE_PYTHON = r"""
import sys
from graphdef_ir import GraphDefError, export_model, import_json

print(export_model(import_json(sys.argv[1]), encoding="text").model.decode())
with_nan = b"\n\x12\n\x01n\x12\x01N*\n\n\x01f\x12\x05%"
for model in (b"\n\3\n\1\xff", with_nan + b"\1\0\xc0\xff", with_nan + b"\0\0\xc0\x7f"):
    try:
        print(export_model(import_json(model), force=True).model == model)
    except GraphDefError as error:
        print(error.diagnostics[0].code)
"""
UNDER_A_MEMORY_LIMIT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4_000_000 * 1024,) * 2)
from graphdef_ir import draw_document, import_json

print(draw_document(import_json(sys.argv[1])))
"""


def printed(program, **variables):
    command = [sys.executable, "-c", program, EXAMPLE]
    return subprocess.check_output(command, env=os.environ | variables, text=True)


def test_protobufs_python_classes_are_exact_or_refuse():
    text = export_model(import_json(EXAMPLE), encoding="text").model.decode()
    found = printed(UNDER_PURE_PYTHON, PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION="python")
    assert found == f"{text}\nnot-a-model\nunsupported-format\nTrue\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the limit")
def test_drawing_needs_little_address_space():
    assert "<svg" in printed(UNDER_A_MEMORY_LIMIT)
