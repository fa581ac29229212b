"""Input past `max_nodes` is refused before it is built, and small input stays small."""

import json
import tracemalloc

import msgspec
import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import saved_model_pb2

from graphdef_ir import GraphDefError, Limits, TooLargeError, export_model, import_json
from graphdef_ir.converter.api import requests
from graphdef_ir.converter.protos.reading import read_model
from graphdef_ir.schemas.edit_options import EditOptions, MergeOptions
from tests.support import judge

LIMITS = Limits(max_nodes=1000)
EMPTY = '{"ir_version":1,"graph":{}}'
ROUTES = {
    "export": (lambda body, limits: export_model(body, limits=limits), "%s"),
    "edit": (
        lambda body, limits: requests.run_edit(body, EditOptions(limits=limits)),
        '{"edits":[],"document":%s}',
    ),
    "merge": (
        lambda body, limits: requests.run_merge(body, MergeOptions(limits=limits)),
        '{"parts":[{"prefix":"a","document":%s}]}',
    ),
    "diff": (requests.run_diff, f'{{"after":%s,"before":{EMPTY}}}'),
}


def document(count):
    nodes = ",".join(f'{{"id":"n{index}","op":"NoOp"}}' for index in range(count))
    return f'{{"ir_version":1,"graph":{{"nodes":[{nodes}]}}}}'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("route", ROUTES)
def test_too_many_nodes_are_refused_before_they_are_built(route, encoding):
    answer, envelope = ROUTES[route]
    assert answer((envelope % document(1000)).encode(encoding), LIMITS)
    text = envelope % document(20_000)
    body = text.encode(encoding)
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="20,000 nodes"):
            answer(body, LIMITS)
        assert tracemalloc.get_traced_memory()[1] < 6 * len(text)
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("body", "code", "pointer"),
    [
        (f'{{"edits":[],"document":{EMPTY},"document":{EMPTY}}}', "repeated-key", ""),
        (f'{{"edits":[],"document":{EMPTY},"more":1}}', "unknown-key", "/more"),
        (f'{{"edits":[],"document":{EMPTY},"after":{EMPTY}}}', "unknown-key", "/after"),
        ('{"edits":[],"document":{"ir_version":1,"graph":1}}', "invalid-value", "/document/graph"),
        ('{"edits":[],"document":{"ir_version":2}}', "unsupported-version", "/document/ir_version"),
    ],
)
def test_a_fault_in_a_request_has_its_place(body, code, pointer):
    with pytest.raises(GraphDefError) as raised:
        requests.run_edit(body.encode(), EditOptions(limits=LIMITS))
    assert [(d.code, d.pointer or "") for d in raised.value.diagnostics] == [(code, pointer)]


def model(count):
    nodes = [{"name": f"n{index}", "op": "NoOp", "input": ["^a"] * 3} for index in range(count)]
    graph = {"node": nodes[:400], "library": {"function": [{"node_def": nodes[400:]}]}}
    return saved_model_pb2.SavedModel(meta_graphs=[{"graph_def": graph}] * 2)


@pytest.mark.parametrize("inner", [lambda m: m, lambda m: m.meta_graphs[0].graph_def])
@pytest.mark.parametrize(
    "encode",
    [
        lambda message: message,
        lambda message: message.SerializeToString(),
        lambda message: str(message).encode(),
        lambda message: json_format.MessageToJson(message).encode(),
    ],
    ids=["message", "binary", "text", "json"],
)
def test_a_model_is_counted_as_it_is_read(encode, inner):
    assert read_model(encode(inner(model(1000))), limits=LIMITS)
    with pytest.raises(TooLargeError, match="max_nodes"):
        read_model(encode(inner(model(1001))), limits=LIMITS)


def test_import_stops_at_the_first_node_too_many():
    with pytest.raises(TooLargeError, match="more than 1,000 nodes"):
        import_json(model(2000).SerializeToString(), limits=LIMITS)


@pytest.mark.parametrize("oddity", ["", "version_number: 1"])
def test_a_long_string_that_repeats_is_written_once(oddity):
    long = "w" * 10_000
    tensor = f'dtype: DT_STRING tensor_shape {{ dim {{ size: 256 }} }} string_val: ["a", "{long}"]'
    attrs = f'attr {{ key: "value" value {{ tensor {{ {tensor} {oddity} }} }} }}'
    message = judge.parse(f'node {{ name: "c" op: "Const" {attrs} }}')
    imported = import_json(message)
    assert len(imported) < 3 * len(long)
    # A document may also have every element spelled out, beside the same hints.
    spelled = json.loads(imported)
    held = spelled["graph"]["nodes"][0]["attrs"]["value"]["tensor"]
    held["values"] += [held.pop("fill")] * 255
    held.setdefault("hints", {"stored": 2})
    for source in (imported, msgspec.json.encode(spelled)):
        assert tf.compat.v1.GraphDef.FromString(export_model(source, force=True).model) == message
