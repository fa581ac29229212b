"""Changes through `graphdef_ir.ir` that could look right, and then be wrong in TensorFlow."""

import warnings

import msgspec
import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import InvalidError, ir
from tests.converter.api.test_ir import SWISH, exported, placeholder, traced
from tests.support import judge, models

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def v1_flow():
    """`y` is 8x by a loop, and `z` is 1 for a positive x, and else 2x."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [], name="x")
            loop = tf.compat.v1.while_loop(
                lambda i, _: i < 3, lambda i, a: (i + 1, tf.multiply(a, 2.0, name="m")), [0, x]
            )
            cond = tf.compat.v1.cond(
                x > 0, lambda: tf.constant(1.0, name="one"), lambda: tf.multiply(x, 2.0, name="m")
            )
            tf.identity(loop[1], name="y")
            tf.identity(cond, name="z")
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return graph.as_graph_def()


def calling(outer, shape=()):
    """A model whose graph is `outer(f, x)`, and the function f, which negates."""
    inner = tf.function(lambda x: -x, autograph=False)
    model = ir.load(
        traced(tf.autograph.experimental.do_not_convert(lambda x: outer(inner, x)), shape)
    )
    return model, model.find("Neg")[0].graph


def test_a_constant_in_a_v1_loop_or_branch_can_be_replaced(v1_flow):
    model = ir.load(v1_flow)
    for name in ("while/m/y", "cond/one"):
        model.graph.node(name).replace_with(model.graph.add("Const", [], {"value": 3.0}))
    assert judge.run(exported(model), ["y:0", "z:0"], {"x:0": 1}) == [27, 3]
    assert judge.run(exported(model), "z:0", {"x:0": -1}) == -2


BROKEN_FLOW = {
    "'cond/Merge' reads would lie": lambda g: setattr(g.node("cond/one"), "control_inputs", []),
    "not lie in the same loop": lambda g: setattr(g.node("while/m/y"), "control_inputs", []),
    "opposite branches": lambda g: g.add("AddV2", [g.node("cond/one"), g.node("cond/m")]),
    "'y' reads would lie": lambda g: setattr(g.node("while/Exit_1"), "op_type", "Identity"),
    "another loop": lambda g: g.node("while/Enter_1").attributes.update(frame_name="other"),
    "would lie in another": lambda g: g.node("cond/switch_t").replace_with(g.node("cond/pred_id")),
    "needs the NextIteration": lambda g: setattr(g.find("NextIteration")[1], "op_type", "Neg"),
    "needs the NextIteration 'while/NextIteration_1'": lambda g: g.node(
        "while/NextIteration_1"
    ).replace_with(g.node("while/m")),
    "cycle": lambda g: (n := g.node("while/NextIteration")).replace_input_with(0, n),
}


@pytest.mark.parametrize("message", BROKEN_FLOW)
def test_a_change_that_breaks_v1_flow_is_refused(v1_flow, message):
    model = ir.load(v1_flow)
    with pytest.raises(InvalidError, match=message):
        BROKEN_FLOW[message](model.graph)
    judge.assert_same(exported(model), v1_flow)


def test_the_attributes_of_one_node_serve_for_another_without_its_recorded_shapes():
    model = ir.load(traced(lambda x: x @ tf.ones([2, 3]), [1, 2]))
    [old] = model.find("MatMul")
    old.replace_with(model.graph.add("MatMul", [old.inputs[0], np.ones((2, 5))], old.attributes))
    assert judge.run(exported(model), "Identity:0", {"x0:0": [[1, 1]]}).shape == (1, 5)
    [new] = model.find("MatMul")
    with pytest.raises(InvalidError, match="is recorded as"):
        new.attributes["_output_shapes"] = [(1, 3)]
    new.attributes["_output_shapes"] = [(1, 5)]


def test_an_op_with_fewer_outputs_is_not_held_to_the_old_record():
    model = ir.load(traced(lambda x: tf.unique_with_counts(x)[0], [3]))
    model.find("UniqueWithCounts")[0].op_type = "Unique"
    assert judge.run(exported(model), "Identity:0", {"x0:0": [1, 2, 1]}).tolist() == [1, 2]


def test_an_attr_of_a_custom_op_keeps_its_kind():
    attrs = {"T": {"type": "float32"}, "gain": {"float": 0.5}}
    model = ir.load(
        {"ir_version": 1, "graph": {"nodes": [{"id": "a", "op": "My", "attrs": attrs}]}}
    )
    model.graph.node("a").attributes.update(T="float16", gain=1)
    written = judge.parse(exported(model)).node[0].attr
    assert (written["T"].type, written["gain"].f) == (tf.float16.as_datatype_enum, 1)


def test_an_edit_takes_a_node_of_a_function_for_that_node():
    model, function = calling(lambda f, x: f(x))
    outer, inner = model.graph.node("Identity"), function.node("Identity")
    model.edit("rename", from_=inner, to="z")
    assert (outer.name, inner.name) == ("Identity", "z")
    with pytest.raises(InvalidError, match="does not work inside a function"):
        model.edit("extract", outputs=[inner])
    with pytest.raises(InvalidError, match="lies in"):
        model.edit("replace_uses", from_=model.graph.inputs[0], to=inner)


def test_an_edit_takes_names_shapes_and_arrays_as_the_rest_does():
    model = ir.load(SWISH)
    old = model.graph.node("y")
    old.name = "Neg"
    model.graph.add("Neg", [model.graph.add("Neg", [old])], name="y")
    model.edit("extract", outputs=["y"])
    assert len({node.name for node in model.graph}) == len(model.graph) == 7
    model.edit("set_shape", node="x", shape=(None, np.int64(2)))
    model.edit("set_value", node="x", tensor=np.zeros((1, 2), np.float32))
    assert judge.run(exported(model), "y:0").tolist() == [[0, 0]]


def test_an_assert_that_is_added_to_a_function_runs():
    model, function = calling(lambda f, x: tf.function(lambda x: f(x), autograph=False)(x))
    [x] = function.inputs
    function.add("Assert", [function.add("Greater", [x, 0]), x])
    assert judge.run(exported(model), "Identity:0", {"x0:0": 1}) == -1
    assert "assertion failed" in judge.refusal(exported(model), ["Identity:0"], {"x0:0": -1})
    with pytest.raises(InvalidError, match="Nothing can feed"):
        placeholder(function, "p", [])


def test_a_new_call_of_a_function_with_state_is_stateful():
    model, function = calling(lambda f, x: f(x))
    function.add("RandomUniform", [[1]], {"dtype": "float32"})
    call = model.graph.add("PartitionedCall", model.graph.inputs, {"f": function})
    assert call.op_type == "StatefulPartitionedCall"


@pytest.mark.parametrize(("op", "keeps_records"), [("Neg", True), ("Unique", False)])
def test_a_change_does_not_weaken_an_ensure_shape(op, keeps_records):
    model, _ = calling(lambda f, x: tf.ensure_shape(f(x), [3]), [None])
    [x] = model.graph.inputs
    x.replace_all_uses_with(model.graph.add(op, [x]).outputs[0])
    assert ("_output_shapes" in model.graph.node("Identity").attributes) == keeps_records
    assert judge.refusal(exported(model), ["Identity:0"], {"x0:0": [1, 2, 3]}) is None
    assert judge.refusal(exported(model), ["Identity:0"], {"x0:0": [1, 2]})


def test_a_node_is_not_replaced_by_the_wrong_output_of_its_input():
    graph = ir.load(traced(lambda x: -tf.identity(tf.split(x, 2)[1], name="i"), [2])).graph
    with pytest.raises(InvalidError, match="reads 'split:1'"):
        graph.node("i").replace_with(graph.node("split"))


def test_a_fault_in_another_function_does_not_refuse_a_call():
    model, function = calling(lambda f, x: f(x))
    document = graphdef_ir.load_document(graphdef_ir.dump_document(model.to_document()))
    tensor = graphdef_ir.AttrValue(tensor=graphdef_ir.Tensor.from_numpy(np.float32(1)))
    nodes = [
        graphdef_ir.Node(id="one", op="Const", attrs={"value": tensor}),
        graphdef_ir.Node(id="bad", op="MatMul", inputs=["one", "one"]),
    ]
    document.functions.append(graphdef_ir.Function(id="broken", name="broken", nodes=nodes))
    model = ir.load(document)
    assert model.graph.add(function.name, model.graph.inputs).outputs[0].shape == ()


def test_a_saved_model_stays_usable_or_says_why_not(tmp_path):
    module = tf.Module()
    module.f = tf.function(tf.nn.relu, input_signature=[tf.TensorSpec([None, 2])], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "saved"), module.f)
    model = ir.load(tmp_path / "saved")
    [relu] = model.find("Relu")
    with pytest.raises(InvalidError, match=r"saved_model.load` holds it to \[-1, 2\]"):
        relu.outputs[0].replace_all_uses_with(relu.graph.add("Sum", [relu, 1]))
    relu.outputs[0].replace_all_uses_with(relu.graph.add("Cumsum", [relu, 1]))
    with warnings.catch_warnings(action="error"):
        ir.save(model, tmp_path / "summed")
    assert tf.saved_model.load(str(tmp_path / "summed")).f([[1.0, 2.0]])[0, 1] == 3
    [x] = model.graph.inputs
    x.replace_all_uses_with(placeholder(model.graph, "other", x.shape))
    with pytest.raises(InvalidError, match="needs the input 'other'"):
        ir.save(model, tmp_path / "unfed")


def test_a_node_with_effects_keeps_one_control_result_when_it_is_replaced(tmp_path):
    models.save_tf2_model(tmp_path / "saved")
    model = ir.load(tmp_path / "saved")
    old = model.find("AssignVariableOp")[-1]
    old.replace_with(old.graph.add(old.op_type, old.inputs, old.attributes))
    ir.save(model, tmp_path / "copy")
    assert tf.saved_model.load(str(tmp_path / "copy")).signatures
    document = model.to_document()
    function = next(each for each in document.functions if each.control_results)
    twin = msgspec.structs.replace(function.control_results[0], name="twin")
    function.control_results = [*function.control_results, twin]
    with pytest.raises(InvalidError, match="several control results"):
        graphdef_ir.export_model(document)
    forced = graphdef_ir.export_model(document, force=True).model
    (tmp_path / "copy/saved_model.pb").write_bytes(forced)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Repeated control output"):
        tf.saved_model.load(str(tmp_path / "copy"))


@pytest.mark.parametrize(
    "attrs", [{"shape": [2**70]}, {"_note": "\ud800"}, {"_count": 2**70}, {1: 2}], ids=ascii
)
def test_an_attr_that_no_proto_holds_is_refused(attrs):
    graph = ir.Model().graph
    with pytest.raises(InvalidError):
        graph.add("Placeholder", [], {"dtype": "float32", **attrs})
    assert placeholder(graph, "x", tf.TensorShape(None)).outputs[0].shape is None
