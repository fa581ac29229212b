"""A document is read as it looks, or refused with the place."""

import json

import numpy as np
import pytest

from graphdef_ir import (
    GraphDefError,
    Limits,
    TooLargeError,
    dump_document,
    export_model,
    import_json,
    import_model,
    load_document,
)
from tests.support import judge
from tests.support.documents import EXAMPLES, exported, graph, node

DOCUMENT = import_json(EXAMPLES / "arg_retval.pbtxt")
MODEL = export_model(DOCUMENT).model


def refused(document, **options):
    with pytest.raises(GraphDefError) as raised:
        export_model(document, **options)
    return raised.value.diagnostics


@pytest.mark.parametrize(
    "saved",
    [
        DOCUMENT.decode().encode("utf-8-sig"),
        DOCUMENT.decode().encode("utf-16"),
        DOCUMENT.replace(b"\n", b"\r\n"),
        DOCUMENT.replace(b"2474", b"2474.0"),
        DOCUMENT.decode(),
        json.loads(DOCUMENT),
        load_document(DOCUMENT),
    ],
    ids=["BOM", "UTF-16", "CRLF", "a whole float", "str", "dict", "typed"],
)
def test_every_form_of_a_document_exports_alike(saved):
    assert export_model(saved).model == MODEL


def test_one_node_to_a_line():
    lines = [line for line in DOCUMENT.decode().splitlines() if '"op"' in line]
    assert [json.loads(line.rstrip(",")) for line in lines] == json.loads(DOCUMENT)["graph"][
        "nodes"
    ]


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (b"", "not-a-document", "empty"),
        (MODEL, "not-a-document", "Import a model first"),
        ((EXAMPLES / "arg_retval.pbtxt").read_bytes(), "not-a-document", "Import a model first"),
        (b'{"node": []}', "not-a-document", "protobuf's own JSON"),
        (b'{"ir_version": 1,\n "graph": {]}', "syntax-error", "Line 2, column 12"),
        (b'{"ir_version": 1, "metadata": NaN}', "syntax-error", 'the string "NaN"'),
        (b'{"ir_version": 1, "metadata": "\xe9"}', "syntax-error", "save it as UTF-8"),
        (b'{"ir_version": 1, "graph": {}, "graph": {}}', "repeated-key", "'graph' stands twice"),
        (b'{"graph": {}}', "missing-key", "'ir_version'"),
        (
            b'{"ir_version": 2, "new": 1}',
            "unsupported-version",
            "2, and this release reads version 1",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_is_no_document(body, code, words):
    with pytest.raises(GraphDefError) as raised:
        load_document(body)
    [diagnostic] = raised.value.diagnostics
    assert diagnostic.code == code
    assert words in diagnostic.message


def test_every_wrong_key_and_value_is_reported_at_once():
    attrs = {"a/b": {"i": 1}, "padding": "SAME", "n": {"int": True}}
    diagnostics = refused(graph(node("n", "NoOp", devise="/cpu:0", attrs=attrs)))
    assert [(d.code, d.node, d.pointer.removeprefix("/graph/nodes/0")) for d in diagnostics] == [
        ("unknown-key", "n", "/devise"),
        ("unknown-key", "n", "/attrs/a~1b/i"),
        ("invalid-value", "n", "/attrs/padding"),
        ("invalid-value", "n", "/attrs/n/int"),
    ]
    assert diagnostics[0].message.endswith("Did you mean 'device'?")
    assert diagnostics[1].message.endswith("Did you mean 'int'?")


def test_a_typed_document_is_validated_and_left_unchanged():
    document = import_model(MODEL)
    document.graph.nodes[0].name = "not legal"
    document.graph.nodes[0].attrs["value"].tensor.values = np.float32([3])
    assert judge.run(export_model(document).model, "not_legal:0") == 3
    assert (document.graph.nodes[0].name, document.graph.nodes[1].inputs[1]) == ("not legal", "two")
    document.graph.nodes[1].inputs = "two"
    assert [d.pointer for d in refused(document)] == ["/graph/nodes/1/inputs"]


def test_metadata_is_kept_and_not_exported():
    document = json.loads(DOCUMENT) | {"metadata": {"by": ["me", None]}}
    assert json.loads(dump_document(load_document(document))) == document
    assert exported(document).model == MODEL


def test_the_node_limit_holds_both_ways():
    for convert, source in [(import_json, MODEL), (export_model, DOCUMENT)]:
        with pytest.raises(TooLargeError, match=r"the limit is 1 .*GRAPHDEF_IR_MAX_NODES"):
            convert(source, limits=Limits(max_nodes=1))


@pytest.mark.parametrize("depth", [40, 100_000])
def test_the_nesting_limit(depth):
    func = '{"func": {"function": "", "attrs": {"f": ' * depth + '{"int": 1}' + "}}}" * depth
    body = json.dumps(graph(node("n", "NoOp", attrs={"f": "…"}))).replace(r'"\u2026"', func)
    [diagnostic] = refused(body)
    assert (diagnostic.code, "max_nesting" in diagnostic.message) == ("too-deep", True)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"op":"Mul"', b'"op":"Add","op":"Mul"'),
        (b'"name":"mul","op":"Mul"', b'"op":"Add","op":"Mul"'),
        (b'{"T":{"type":"float32"}}', b'{"T":{"type":"int32"},"T":{"type":"float32"}}'),
    ],
)
def test_a_repeated_key_in_what_import_wrote_is_refused(old, new):
    [diagnostic] = refused(import_json(EXAMPLES / "arg_retval.pbtxt").replace(old, new))
    assert diagnostic.code == "repeated-key"
