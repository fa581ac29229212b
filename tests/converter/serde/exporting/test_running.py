"""TensorFlow runs what is exported."""

import numpy as np
import pytest

from graphdef_ir import InvalidError, TooLargeError, export_model, import_model
from graphdef_ir.converter.serde.exporting import message as exporting
from tests.support import judge
from tests.support.documents import (
    EXAMPLES,
    constant,
    exported,
    found,
    function,
    graph,
    imported,
    node,
    placeholder,
    without_hints,
)
from tests.support.models import SAMPLES, X

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request):
    return request.param()


def assert_computes(model, sample, rename=lambda tensor: tensor):
    feeds = {rename(tensor): value for tensor, value in sample.feeds.items()}
    np.testing.assert_equal(
        judge.run(model, [*map(rename, sample.fetches)], feeds), sample.expected
    )


@pytest.mark.parametrize("encoding", ["binary", "text", "json"])
def test_each_encoding_comes_back_equal(sample, encoding):
    export = exported(imported(sample.graph_def), encoding=encoding)
    assert export.diagnostics == []
    judge.assert_same(exported(imported(export.model)).model, sample.graph_def)


def test_without_hints_it_computes_the_same(sample):
    assert_computes(exported(without_hints(imported(sample.graph_def))).model, sample)


def test_with_one_name_for_everything_it_computes_the_same(sample):
    document = import_model(sample.graph_def)
    for body in [document.graph, *document.functions]:
        for named in [body, *body.args, *body.nodes, *body.results]:
            named.name = "same"
    model = export_model(document).model
    written = judge.parse(model).node
    names = {old.id: new.name for old, new in zip(document.graph.nodes, written, strict=True)}
    assert len(set(names.values())) == len(names)
    assert_computes(model, sample, lambda t: f"{names[t.split(':')[0]]}:{t.split(':')[1]}")


def test_types_and_counts_are_filled_in():
    document = graph(
        node("joined", "ConcatV2", "sum", "call", "axis"),
        node("call", "twice", "sum"),
        node("sum", "AddN", "x", "x", "x"),
        constant("axis", 0, "int32"),
        placeholder("x"),
        functions=[function("twice", node("add", "AddV2", "x", "x"), returns="add")],
    )
    joined = judge.run(exported(document).model, "joined:0", {"x:0": X})
    np.testing.assert_equal(joined, np.concatenate([3 * X, 6 * X]))


def test_a_graph_becomes_a_function_and_a_graph_again():
    export = exported(imported(EXAMPLES / "arg_retval.pbtxt"), kind="function_def")
    assert [(d.code, d.pointer) for d in export.diagnostics] == [
        ("no-slot", "/graph/args/0/tf.device"),
        ("no-slot", "/graph/results/0/tf_saved_model.index_path"),
    ]
    np.testing.assert_equal(judge.call(export.model, X), [2 * X])

    again = exported(imported(export.model), kind="graph_def").model
    assert [node.op for node in judge.parse(again).node] == ["_Arg", "Const", "Mul", "_Retval"]
    np.testing.assert_equal(judge.run(again, "mul:0", {"x:0": X}), 2 * X)


def test_a_function_becomes_the_graph_with_the_others_as_its_library():
    outer = function("outer", node("call", "inner", "x"), node("n", "Neg", "call"), returns="n")
    inner = function("inner", node("square", "Square", "x"), returns="square")
    document = {"ir_version": 1, "kind": "function_library", "functions": [outer, inner]}
    model = exported(document, kind="graph_def", function="outer").model
    np.testing.assert_equal(judge.run(model, "n:0", {"x:0": X}), -X * X)
    with pytest.raises(InvalidError, match="Did you mean 'outer'"):
        exported(document, kind="function_def", function="outr")
    with pytest.raises(InvalidError, match="Say which"):
        exported(document, kind="graph_def")


def test_placeholders_keep_a_graph_from_being_a_function():
    with pytest.raises(InvalidError, match="`extract` edit"):
        exported(graph(placeholder("x")), kind="function_def", force=True)


def test_a_generic_function_cannot_be_a_graph():
    document = imported(EXAMPLES / "generic_function.pbtxt")
    assert ("not-a-graph", "/functions/0/tfg.func_attrs") in found(document, kind="graph_def")


def test_force_writes_dangling_references_as_they_stand():
    document = graph(node("y", "Neg", "gone:2", control_inputs=["lost"]))
    export = exported(document, force=True)
    assert judge.parse(export.model).node[0].input == ["gone:2", "^lost"]
    assert export.errors == len(found(document)) == 2


@pytest.mark.parametrize("encoding", ["text", "json"])
def test_an_encoding_that_loses_something_says_so(encoding):
    with_unknown_field = judge.parse('node { name: "a" op: "NoOp" }').SerializeToString()
    document = imported(with_unknown_field + b"\xc0\x3e\x07")
    assert found(document, "warning", encoding=encoding) == [("lossy-encoding", "")]


def test_a_result_past_protobufs_limit_names_the_largest_tensor(monkeypatch):
    tensors = [{"dtype": "uint8", "shape": [n], "data": bytes(n)} for n in (2000, 3000, 1000)]
    nodes = [node(f"w{i}", "Const", attrs={"value": {"tensor": t}}) for i, t in enumerate(tensors)]
    size = len(export_model(graph(*nodes)).model)
    assert exporting.MAX_MESSAGE_BYTES < 2**31
    monkeypatch.setattr(exporting, "MAX_MESSAGE_BYTES", size)
    assert len(export_model(graph(*nodes)).model) == size
    monkeypatch.setattr(exporting, "MAX_MESSAGE_BYTES", size - 1)
    with pytest.raises(TooLargeError, match=r"2 GiB.* are 'w1' \(3,000 bytes\), 'w0'"):
        export_model(graph(*nodes))


def test_nothing_recurses_on_a_deep_chain():
    backwards = [node(f"n{i}", "Neg", f"n{i - 1}") for i in range(5000, 0, -1)]
    model = exported(graph(*backwards, placeholder("n0"))).model
    assert judge.parse(model).node[0].attr["T"].type == 1


def test_a_mistyped_option_is_refused():
    with pytest.raises(InvalidError, match="`names` is one of unique, strict"):
        exported(graph(), names="strikt")
