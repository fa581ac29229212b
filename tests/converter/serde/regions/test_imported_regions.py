"""Import with `control_flow=regions`, and the way back."""

import csv
import json
import os
from pathlib import Path

import pytest
import tensorflow as tf

from graphdef_ir import (
    InvalidError,
    edit_document,
    export_model,
    import_json,
    import_model,
)
from tests.support import generated, judge
from tests.support.regions import collatz, cond, constant, graph, node, region

pytestmark = pytest.mark.slow


def nested(model):
    """As plain values, having shown that they export exactly."""
    document = import_json(model, control_flow="regions")
    assert (
        export_model(document, force=True).model
        == export_model(import_json(model), force=True).model
    )
    return json.loads(document)


def holder(document):
    return next(node for node in document["graph"]["nodes"] if "regions" in node)


def powers(x, scale):
    def body(i, total):
        return i + 1, tf.cond(i > 0, lambda: total * scale, lambda: total + scale)

    return tf.identity(tf.while_loop(lambda i, _: i < 3, body, [0, x])[1], name="y")


@pytest.fixture(scope="module", params=["traced", "built"])
def loop(request):
    if request.param == "traced":
        spec = tf.TensorSpec([], tf.float32)
        function = tf.function(powers, autograph=False).get_concrete_function(spec, spec)
        return function.graph.as_graph_def(add_shapes=True)
    with tf.Graph().as_default() as built:
        powers(*(tf.compat.v1.placeholder(tf.float32, [], name) for name in ("x", "scale")))
    return built.as_graph_def(add_shapes=True)


def test_captures_have_no_args(loop):
    document = nested(loop)
    outer = holder(document)
    inner = next(node for node in outer["regions"]["body"]["nodes"] if "regions" in node)
    assert document["functions"] == []
    assert "scale" not in outer["inputs"]
    assert not {"T", "cond", "body"} & outer["attrs"].keys()
    assert len(inner["inputs"]) == 1
    assert "args" not in inner["regions"]["then_branch"]
    assert any("scale" in node["inputs"] for node in inner["regions"]["then_branch"]["nodes"])
    judge.assert_same(export_model(document).model, loop)


@pytest.mark.parametrize("keeps_source", [True, False])
def test_a_loop_variable_and_a_capture_can_be_added(loop, keeps_source):
    document = nested(loop)
    outer = holder(document)
    port = len(outer["inputs"])
    outer["inputs"].append("extra")
    for each in outer["regions"].values():
        each["args"].append({"id": "sum"})
        if not keeps_source:
            del each["source"]
    outer["regions"]["body"]["nodes"].append(node("more", "AddV2", "sum", "extra"))
    outer["regions"]["body"]["results"].append({"value": "more"})
    vector = node(
        "extra", "Placeholder", attrs={"dtype": {"type": "int64"}, "shape": {"shape": [2]}}
    )
    document["graph"]["nodes"] += [vector, node("z", "Identity", f"{outer['id']}:{port}")]
    model = export_model(document, fail_on_warnings=True).model
    y, z = judge.run(model, ["y:0", "z:0"], {"x:0": 1, "scale:0": 2, "extra:0": [1, 2]})
    assert (y, z.tolist()) == (12, [4, 8])


def test_a_capture_that_nothing_reads_any_more_goes():
    written = graph(constant("c", 2), cond("y", region(returns=["x"]), region(returns=["c"])))
    model = judge.parse(export_model(written).model)
    model.node[3].attr["_read_only_resource_inputs"].list.i.append(2)
    document = nested(model)
    holder(document)["regions"]["then_branch"]["results"][0]["value"] = "c"
    changed = judge.parse(export_model(document).model).node[3]
    assert changed.input == ["p", "c"]
    assert changed.attr["_read_only_resource_inputs"].list.i == [1]


def flat_cond(*nodes, operands=("x",), **keys):
    """An If whose two functions have `nodes`, an arg for each operand, and return the first."""
    args = [{"id": id, "tfg.type": "float32"} for id in "ab"[: len(operands)]]
    body = {"args": args, "nodes": list(nodes), "results": [{"value": "a"}]}
    attrs = {f"{key}_branch": {"func": {"function": key}} for key in ("then", "else")}
    choice = node("y", "If", "p", *operands, attrs=attrs | {"Tout": {"types": ["float32"]}})
    functions = [body | {"id": "then"}, body | {"id": "else"}]
    return graph(choice, constant("a", 1), constant("b", 1), functions=functions, **keys)


@pytest.mark.parametrize(
    ("document", "inputs"),
    [
        (flat_cond(), []),
        (flat_cond(operands=["a"]), []),
        (flat_cond(node("n", "Neg", "b", colocate_with=["a"]), operands=["b", "a"]), []),
        (flat_cond(constant("x", 1)), ["x"]),
        (flat_cond(node("n", "NoOp", colocate_with=["x"])), ["x"]),
        (flat_cond(node("n", "NoOp", colocate_with=["p"])), []),
        (flat_cond(node("n", "NoOp", control_inputs=["a"])), ["x"]),
        (flat_cond(operands=["x", "b"]), ["b"]),
        (flat_cond(operands=["b", "x"]), ["b", "x"]),
        (flat_cond(node("n", "Neg", "b"), operands=["x", "x"]), ["x"]),
        (flat_cond(node("n", "Print", "a", "a")), []),
    ],
)
def test_an_operand_stays_where_its_id_would_not_do(document, inputs):
    assert holder(nested(export_model(document).model))["inputs"][1:] == inputs


@pytest.mark.parametrize("how", ["call", "gradient", "label"])
def test_a_function_that_something_else_names_stays(how):
    document = flat_cond()
    if how == "call":
        document["graph"]["nodes"].append(node("call", "then", "x"))
    elif how == "gradient":
        document["registered_gradients"] = [{"op_type": "Mine", "gradient": "then"}]
    else:
        document["functions"][1]["attrs"] = {"tf.forward_function_name": {"string": "then"}}
    imported = nested(export_model(document).model)
    assert [function["id"] for function in imported["functions"]] == ["then"]
    assert list(holder(imported)["regions"]) == ["else_branch"]


def test_functions_are_the_default_and_a_mistyped_option_is_refused():
    model = export_model(collatz()).model
    assert len(import_model(model).functions) == 4
    assert not import_model(model, control_flow="regions").functions
    with pytest.raises(InvalidError, match="control_flow"):
        import_model(model, control_flow="region")


@pytest.mark.parametrize("seed", generated.seeds(12))
def test_generated_graphs_come_back_exactly(seed):
    made = generated.generate(seed)
    document = nested(made.graph_def)
    judge.assert_same(export_model(document).model, made.graph_def)
    edits = [{"edit": "dedupe_constants"}, {"edit": "sort"}]
    one, other = (edit_document(each, edits).document for each in (document, made.document))
    assert export_model(one).model == export_model(other).model


@pytest.mark.skipif("GRAPHDEF_IR_CORPUS" not in os.environ, reason="GRAPHDEF_IR_CORPUS is not set")
def test_corpus_files_come_back_exactly():
    folder = Path(os.environ["GRAPHDEF_IR_CORPUS"])
    with_regions = 0
    for row in csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"):
        model = (folder / row["file"]).read_bytes()
        if any(word in model for word in (b"then_branch", b"branches", b"While")):
            with_regions += '"regions"' in json.dumps(nested(model))
    assert with_regions
