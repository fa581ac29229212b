"""Short ways to write documents and to look at what export makes of them."""

import json
import subprocess
from pathlib import Path

import pytest

from graphdef_ir import (
    InvalidError,
    check_document,
    dump_document,
    edit_document,
    export_model,
    import_json,
)

EXAMPLES = Path(__file__).parents[2] / "examples"
_NODE_SCRIPT = """
const lines = require("fs").readFileSync(0, "utf8").split("\\0");
for (const line of lines) console.log(JSON.stringify(JSON.parse(line)));
"""


def imported(model, **options):
    """The document as plain JSON values."""
    return json.loads(import_json(model, **options))


def exported(document, **options):
    return export_model(json.dumps(document).encode(), **options)


def checked(document, **options):
    return check_document(json.dumps(document).encode(), **options)


def found(document, severity="error", **options):
    """The code and pointer of each diagnostic."""
    diagnostics = checked(document, **options).diagnostics
    return [(d.code, d.pointer) for d in diagnostics if d.severity == severity]


def graph(*nodes, functions=(), **keys):
    return {"ir_version": 1, "graph": {"nodes": list(nodes), **keys}, "functions": list(functions)}


def node(id, op, *inputs, **keys):
    return {"id": id, "op": op, "inputs": list(inputs), **keys}


def placeholder(id, dtype="float32", **keys):
    return node(id, "Placeholder", attrs={"dtype": {"type": dtype}}, **keys)


def constant(id, values, dtype="float32", shape=None, **keys):
    is_list = isinstance(values, list)
    shape = ([len(values)] if is_list else []) if shape is None else shape
    tensor = {"dtype": dtype, "shape": shape, "values": values if is_list else [values]}
    return node(id, "Const", attrs={"value": {"tensor": tensor}}, **keys)


def function(id, *nodes, returns, args=("x",), **keys):
    """Of float32 args, with one result `y`."""
    return {
        "id": id,
        "args": [{"id": arg, "tfg.type": "float32"} for arg in args],
        "nodes": list(nodes),
        "results": [{"value": returns, "tfg.name": "y"}],
        **keys,
    }


def without_hints(value):
    if isinstance(value, dict):
        return {key: without_hints(item) for key, item in value.items() if key != "hints"}
    return [without_hints(item) for item in value] if isinstance(value, list) else value


def through_jq(documents):
    """Each document after jq, which also sorts the keys."""
    run = subprocess.run(
        ["jq", "-cS", "."], input=b"".join(documents), capture_output=True, check=True
    )
    return run.stdout.splitlines()


def through_node(documents):
    command = ["node", "-e", _NODE_SCRIPT]
    run = subprocess.run(command, input=b"\0".join(documents), capture_output=True, check=True)
    return run.stdout.splitlines()


def edited(document, *edits):
    """The document after `edits`, as plain JSON values."""
    return json.loads(dump_document(edit_document(document, edits).document))


def refused(call, *args):
    """The first diagnostic of a library call that must be refused."""
    with pytest.raises(InvalidError) as caught:
        call(*args)
    return caught.value.diagnostics[0]


def by_id(body):
    return {member["id"]: member for member in body["nodes"]}
