"""Large tensors go through pybase64, and must be written, read and refused as small ones are."""

import base64
import json

import msgspec
import pytest

from graphdef_ir import GraphDefError, dump_document, export_model, import_json, load_document
from tests.support.documents import graph, node

# Its base64 has `+`, `/` and two `=`, and is too long to be decoded as a small tensor's.
DATA = bytes(range(256)) * 16
TEXT = base64.b64encode(DATA).decode()


def constant(id, text, shape=(4096,), **more):
    tensor = {"dtype": "uint8", "shape": shape, "data": text}
    attrs = {"dtype": {"type": "uint8"}, "value": {"tensor": tensor}}
    return node(id, "Const") | {"attrs": attrs, **more}


def document(text):
    return json.dumps(graph(constant("c", text))).encode()


def data_of(body):
    return load_document(body).graph.nodes[0].attrs["value"].tensor.data


def test_each_constant_is_written_with_its_own_data():
    other = base64.b64encode(DATA[::-1]).decode()
    like_a_mark = {"data": "\x000\x00"}
    given = graph(constant("a", TEXT, metadata=like_a_mark), constant("b", other))
    typed = load_document(json.dumps(given).encode())
    assert typed == load_document(given)
    assert json.loads(dump_document(typed)) == json.loads(msgspec.json.encode(typed))
    assert typed.graph.nodes[0].attrs["value"].tensor.data == DATA


def test_constants_of_one_size_keep_their_shapes():
    shapes = [[4096], [64, 64], [32, 128], [128, 32], [32, 128]]
    given = graph(*(constant(f"c{index}", TEXT, shape) for index, shape in enumerate(shapes)))
    nodes = json.loads(import_json(export_model(given).model))["graph"]["nodes"]
    tensors = [each["attrs"]["value"]["tensor"] for each in nodes]
    assert tensors == [{"dtype": "uint8", "shape": shape, "data": TEXT} for shape in shapes]


def test_long_data_is_kept_wherever_it_lies():
    listed = constant("listed", TEXT)
    listed["attrs"] = {"_more": {"tensors": [listed["attrs"]["value"]["tensor"]]}}
    for other in (listed, node("noted", "NoOp") | {"metadata": {"data": TEXT}}):
        given = graph(constant("c", TEXT), other)
        assert load_document(json.dumps(given).encode()) == load_document(given)


def test_a_repeated_data_key_is_refused():
    once = f'"data": "{TEXT}"'.encode()
    with pytest.raises(GraphDefError, match="data"):
        data_of(document(TEXT).replace(once, once + b", " + once))


def test_escaped_slashes_are_read():
    assert data_of(document(TEXT).replace(b"/", rb"\/")) == data_of(document(TEXT)) == DATA


@pytest.mark.parametrize(
    "text",
    [
        TEXT.rstrip("="),
        TEXT + "====",
        TEXT + TEXT,
        TEXT.replace("+", "-"),
        TEXT[:400] + "\n\n\n\n" + TEXT[400:],
        TEXT[:400] + "    " + TEXT[400:],
        TEXT[:400] + "éé" + TEXT[400:],
        [TEXT],
    ],
    ids=["unpadded", "overpadded", "inner padding", "url", "lines", "spaces", "not ASCII", "list"],
)
def test_only_standard_base64_is_read(text):
    with pytest.raises(GraphDefError) as raised:
        data_of(document(text))
    assert raised.value.diagnostics[0].pointer == "/graph/nodes/0/attrs/value/tensor/data"
