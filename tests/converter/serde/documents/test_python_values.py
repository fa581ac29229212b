"""Whatever a caller passes, the library answers or raises one of its own errors."""

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import GraphDefError, InvalidError
from tests.support.documents import graph, node

SOUND = graph(node("n", "NoOp"))
TAKERS = {
    "export": graphdef_ir.export_model,
    "load": graphdef_ir.load_document,
    "inspect": graphdef_ir.inspect_model,
    "draw": graphdef_ir.draw_document,
    "edit": lambda document: graphdef_ir.edit_document(document, []),
    "diff": lambda document: graphdef_ir.diff_documents(SOUND, document),
    "merge": lambda document: graphdef_ir.merge_documents([{"document": document}]),
}


@pytest.mark.parametrize("taker", TAKERS)
@pytest.mark.parametrize(
    ("attrs", "below", "words"),
    [
        ({"a": {"string": "\ud800"}}, "/a/string", "surrogate"),
        ({"\udc80": {"int": 1}}, "", "is not text"),
        ({(1, 2): {"int": 1}}, "", "is not text"),
        ({"a": {"type": np.float32}}, "/a/type", 'such as "float32"'),
        ({"a": {"type": np.dtype("float32")}}, "/a/type", 'such as "float32"'),
        ({"a": {"types": ["bool", tf.float32]}}, "/a/types/1", 'such as "float32"'),
        ({"a": {"float": np.complex64(1)}}, "/a/float", "complex64"),
        ({"a": {"int": object()}}, "/a/int", "object"),
    ],
)
def test_a_value_that_no_document_holds_is_located(taker, attrs, below, words):
    assert TAKERS[taker](graph(node("n", "NoOp", attrs={"_a": {"int": np.int64(1)}})))
    with pytest.raises(InvalidError, match=words) as raised:
        TAKERS[taker](graph(node("n", "NoOp", attrs=attrs)))
    assert raised.value.diagnostics[0].pointer.endswith(f"/graph/nodes/0/attrs{below}")


def test_dumping_locates_it_too():
    document = graphdef_ir.load_document(SOUND)
    document.metadata = np.arange(2)
    assert b'"metadata": [0,1]' in graphdef_ir.dump_document(document)
    document.graph.nodes[0].name = "\ud800"
    with pytest.raises(InvalidError, match=r"/graph/nodes/0/name: .*surrogate"):
        graphdef_ir.dump_document(document)


@pytest.mark.parametrize(
    ("function", "args", "options"),
    [
        ("merge_documents", [[None]], {}),
        ("merge_documents", [None], {}),
        ("merge_documents", [{"document": SOUND}], {}),
        ("merge_documents", [[{"document": None}]], {}),
        ("merge_documents", [[{"document": SOUND, "prefix": "\ud800"}]], {}),
        ("merge_documents", [[{"document": SOUND}], None], {}),
        ("merge_documents", [[{"document": SOUND}], [None]], {}),
        ("edit_document", [SOUND, None], {}),
        ("edit_document", [SOUND, [None]], {}),
        ("edit_document", [SOUND, {"edit": "sort"}], {}),
        ("edit_document", [SOUND, [{"edit": "extract", "outputs": ["\ud800"]}]], {}),
        ("export_model", ['{"ir_version": 1, "metadata": "\ud800"}'], {}),
        ("export_model", [r'{"ir_version": 1, "metadata": "\ud800"}'], {}),
        ("export_model", [object()], {}),
        ("export_model", [SOUND], {"limits": None}),
        ("export_model", [SOUND], {"limits": graphdef_ir.Limits(max_nodes="1")}),
        ("export_model", [SOUND], {"weights": 1}),
        ("import_model", [None], {}),
        ("import_model", [tf.compat.v1.GraphDef], {}),
        ("import_model", ["a\0b"], {}),
        ("import_model", ["\ud800"], {}),
        ("import_model", [rb'{"node": [{"name": "\ud800"}]}'], {}),
        ("import_model", [rb'{"node": [{"\ud800": 1}]}'], {}),
        ("import_model", [b"graph_def {}"], {"tags": ["serve"]}),
        ("import_model", [b"graph_def {}"], {"limits": {"max_nodes": 1}}),
        ("inspect_model", ["a\0b"], {}),
        ("export_model", [SOUND], {"kind": "function_def", "function": 1}),
        ("draw_document", [SOUND], {"function": []}),
        ("draw_document", [SOUND], {"expand": None}),
        ("draw_document", [SOUND], {"expand": [None]}),
        ("op_definition", [None], {}),
        ("op_definition", ["\ud800"], {}),
        ("dump_document", [SOUND], {}),
    ],
)
def test_a_wrong_argument_is_refused(function, args, options):
    with pytest.raises(GraphDefError) as raised:
        getattr(graphdef_ir, function)(*args, **options)
    assert str(raised.value).encode()


def test_none_stands_for_no_input_shapes():
    assert graphdef_ir.infer_shapes(SOUND, input_shapes=None) == graphdef_ir.infer_shapes(SOUND)
