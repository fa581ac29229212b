"""`graphdef_ir.ir`. The recipes of its manual page are run in test_docs.py."""

import copy
import random
import warnings

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import AttrValue, InvalidError, ir
from graphdef_ir.converter.passes.surgery import editor, live_shapes
from tests.support import generated, judge, models
from tests.support.tools import ROOT
from tests.support.verifier import verify

pytestmark = pytest.mark.slow

SWISH, DENSE = ROOT / "examples/swish.pbtxt", ROOT / "examples/dense.pbtxt"


def exported(model):
    verify(model._workspace.module)
    return graphdef_ir.export_model(model.to_document()).model


def placeholder(graph, name, shape, dtype="float32"):
    return graph.add("Placeholder", [], {"dtype": dtype, "shape": shape}, name=name)


def traced(function, *shapes):
    specs = [tf.TensorSpec(shape, name=f"x{i}") for i, shape in enumerate(shapes)]
    return tf.function(function).get_concrete_function(*specs).graph.as_graph_def(add_shapes=True)


def test_a_model_that_is_only_looked_at_comes_out_as_it_went_in():
    source = traced(lambda x: tf.cond(x[0] > 0, lambda: x * 2, lambda: -x), [3])
    model = ir.load(source)
    for node in model.find():
        assert repr(node)
        assert all(map(repr, [node.attributes, *node.outputs, *node.predecessors()]))
    judge.assert_same(exported(model), source)


def test_walking():
    model = ir.load(DENSE)
    graph, activate = model.graph, model.functions["activate"]
    assert repr(model) == "<Model graph_def: 8 nodes, 1 function>"
    assert (repr(graph), repr(activate)) == ("<Graph main: 7 nodes>", "<Function activate: 1 node>")
    assert [value.name for value in (*graph.inputs, *graph.outputs)] == ["x:0", "Identity:0"]
    assert activate.callers() == [graph.node("hidden")]
    [arg], [relu] = activate.inputs, activate
    assert (arg.producer(), arg.shape, arg.dtype) == (None, (1, 2), "float32")
    assert arg.uses() == [ir.Usage(relu, 0)]
    assert activate.outputs == relu.outputs
    assert relu.outputs[0].uses() == []
    assert graph.value("kernel:0").uses() == [(graph.node("dense"), 1)]
    assert [node.name for node in model.find(name="sca*")] == ["scale", "scaled"]
    assert model.find("Conv2D") == []
    assert ("dense" in graph, relu in graph, relu in activate) == (True, False, True)
    assert graph.value("x").const_value is None
    assert graph.value("scale").const_value.numpy() == 2
    assert "dense" in model._repr_svg_()
    assert "relu" in activate._repr_svg_()


def test_attrs_are_plain_values():
    graph = ir.Model().graph
    x = placeholder(graph, "x", tf.TensorShape([None, 8, 8, 3]), np.float16)
    given = {"strides": np.array([1, 2, 2, 1]), "padding": "SAME", "_note": ["a", b"\xff"]}
    conv = graph.add("Conv2D", [x, np.ones((3, 3, 3, 4))], given)
    assert dict(x.attributes) == {"dtype": "float16", "shape": (None, 8, 8, 3)}
    assert conv.attributes["_note"] == [b"a", b"\xff"]
    assert (conv.attributes["T"], conv.attributes["data_format"]) == ("float16", "NHWC")
    assert conv.outputs[0].shape == (None, 4, 4, 4)
    conv.attributes["strides"].append(7)
    conv.attributes["padding"] = "VALID"
    assert conv.outputs[0].shape == (None, 3, 3, 4)
    leaky = graph.add("LeakyRelu", [conv], {"alpha": 1})
    leaky.attributes["_shape"] = AttrValue(shape=[2])
    del leaky.attributes["alpha"]
    assert (leaky.attributes["alpha"], leaky.attributes["_shape"]) == (0.2, (2,))


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("Const", [], {"value": [1, 2]}, np.int32([1, 2])),
        ("Const", [], {"value": 2**40}, np.int64(2**40)),
        ("Const", [], {"value": [1, 2], "dtype": tf.float64}, np.float64([1, 2])),
        ("Const", [], {"value": ["é"]}, np.array(["é".encode()], object)),
        ("AddV2", [0.5, 1], {}, np.float32(1.5)),
        ("AddV2", [np.float64(0.5), 1], {}, np.float64(1.5)),
        ("ConcatV2", [[1.0], [2], [3], 0], {}, np.float32([1, 2, 3])),
        ("Fill", [[2], True], {}, np.array([True, True])),
        ("Reshape", [[7], []], {}, np.int32(7)),
    ],
)
def test_python_values_get_the_dtypes_that_tensorflow_gives(op, inputs, attrs, expected):
    model = ir.Model()
    model.graph.add(op, inputs, attrs, name="y")
    np.testing.assert_array_equal(judge.run(exported(model), "y:0"), expected, strict=True)


MISTAKES = {
    "Did you mean 'Relu'": lambda g: g.add("relu", [g.value("x")]),
    "Did you mean 'Sigmoid'": lambda g: g.find("Sigmod"),
    "Did you mean 'dense'": lambda g: g.node("dens"),
    "takes 2 inputs": lambda g: g.add("MatMul", [g.value("x")]),
    "needs the attr 'DstT'": lambda g: g.add("Cast", [g.value("x")]),
    "defines no attr 'transpose'": lambda g: g.add("Relu", [g.value("x")], {"transpose": True}),
    "takes a bool": lambda g: g.node("dense").attributes.update(transpose_a=1),
    "No dtype 'float'": lambda g: g.add("Cast", [g.value("x")], {"DstT": "float"}),
    "A shape is a list": lambda g: placeholder(g, "p", 3),
    "int32 cannot hold 1.5": lambda g: g.add("AddV2", [1, 1.5]),
    "takes float32, and .* is int32": lambda g: g.add(
        "Mul", [g.value("x"), graphdef_ir.Tensor.from_numpy(np.int32(1))]
    ),
    r"\[\?, 2\].*\[3, 3\]": lambda g: g.add("MatMul", [g.value("x"), np.eye(3)], name="new"),
    r"\[\?, 2\].*\[3, 2\]": lambda g: setattr(g.value("kernel"), "const_value", np.eye(3, 2)),
    r"\[\?, 5\].*\[2, 2\]": lambda g: g.node("x").attributes.update(shape=[None, 5]),
    r"\[\?, 2\].*\[3\]": lambda g: g.node("y").replace_input_with(1, [1, 2, 3]),
    "is read as float32, and would be bool": lambda g: setattr(g.node("gate"), "op_type", "IsNan"),
    "would be int32": lambda g: g.node("x").attributes.update(dtype="int32"),
    "already has the name": lambda g: setattr(g.node("gate"), "name", "dense"),
    "Const already has the name": lambda g: g.add("NoOp", name="kernel"),
    "refuses the name": lambda g: g.add("NoOp", name="a b"),
    "is not a device": lambda g: setattr(g.node("gate"), "device", "gpu0"),
    "would make a cycle": lambda g: g.node("dense").replace_input_with(0, g.node("y")),
    "make a cycle": lambda g: setattr(g.node("dense"), "control_inputs", [g.node("y")]),
    "'y' depends on 'gate'": lambda g: g.node("gate").replace_with(g.node("y")),
    "still used by 'y'": lambda g: g.remove(g.node("gate")),
    "Nothing reads 'y'": lambda g: g.value("y").replace_all_uses_with(g.value("x")),
    "not a Const": lambda g: g.value("dense").numpy(),
    "has 1 output": lambda g: g.value("dense:1"),
    "lies in another model": lambda g: g.add("Neg", [ir.load(SWISH).graph.value("x")]),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_raises_at_once_and_changes_nothing(message):
    model = ir.load(SWISH)
    before = model.to_document()
    with pytest.raises(InvalidError, match=message):
        MISTAKES[message](model.graph)
    assert model.to_document() == before
    model.graph.add("Neg", [model.graph.value("y")], name="new")
    assert model.graph.value("new").shape == (None, 2)
    assert judge.run(exported(model), "new:0", {"x:0": [[0, 0]]}).tolist() == [[0, 0]]


def test_python_mistakes_are_type_errors():
    model = ir.load(SWISH)
    graph = model.graph
    for mistake in (
        lambda: graph.add("Neg", graph.value("x")),
        lambda: graph.remove("y"),
        lambda: graph.value("x").replace_all_uses_with("y"),
        lambda: copy.deepcopy(model),
        ir.Node,
    ):
        with pytest.raises(TypeError):
            mistake()
    with pytest.raises(AttributeError):
        graph.node("y").op = "AddV2"


def test_another_op_does_not_drop_what_an_attr_says():
    model = ir.load(SWISH)
    dense = model.graph.node("dense")
    dense.attributes["transpose_b"] = True
    with pytest.raises(InvalidError, match="has no attr 'transpose_b'"):
        dense.op_type = "BatchMatMulV2"
    dense.attributes["transpose_b"] = False
    dense.op_type = "BatchMatMulV2"
    assert judge.run(exported(model), "dense:0", {"x:0": [[1, 1]]}).tolist() == [[3, -3]]


def test_a_removed_node_says_so_and_frees_its_name():
    model = ir.load(SWISH)
    graph, y = model.graph, model.graph.node("y")
    value = y.outputs[0]
    graph.remove([graph.node("gate"), y])
    assert (repr(y), repr(value)) == ("<removed Node y>", "<removed Value y:0>")
    with pytest.raises(InvalidError, match="no longer in its model"):
        graph.add("Neg", [value])
    graph.add("Neg", [graph.value("dense")], name="y")
    assert judge.run(exported(model), "y:0", {"x:0": [[1, 1]]}).tolist() == [[-3, 3]]


def test_handles_outlive_an_edit_and_a_refused_one_changes_nothing():
    model = ir.load(DENSE)
    graph, activate = model.graph, model.functions["activate"]
    dense, scaled, x = graph.value("dense"), graph.node("scaled"), graph.node("x")
    before = model.to_document()
    with pytest.raises(InvalidError, match="cannot run"):
        model.edit("set_shape", node=x, shape=[1, 5])
    assert model.to_document() == before
    assert model.edit("set_shape", node=x, shape=[7, 2])
    assert dense.shape == (7, 2)
    assert graph.value("dense") is dense
    model.edit("rename", from_=dense, to="out")
    model.edit("extract", outputs=[dense])
    assert (dense.name, repr(scaled)) == ("out:0", "<removed Node scaled>")
    assert repr(activate) == "<removed Function activate>"


def test_recorded_shapes_behind_a_change_of_shape_are_dropped():
    model = ir.load(traced(lambda x: tf.shape(tf.nn.relu(x) @ tf.ones([2, 3])), [1, 2]))
    model.find("Relu")[0].op_type = "Relu6"
    assert all("_output_shapes" in node.attributes for node in model.graph)
    model.find("MatMul")[0].replace_input_with(1, np.ones((2, 5)))
    assert "_output_shapes" not in model.find("MatMul")[0].attributes
    shape = model.graph.add("Shape", [model.find("MatMul")[0]], name="shape")
    assert judge.run(exported(model), shape.outputs[0].name, {"x0:0": [[1, 1]]}).tolist() == [1, 5]


def test_a_constant_that_spells_a_shape_is_followed():
    graph = ir.Model().graph
    sizes = graph.add("Const", [], {"value": [2, 3]})
    flat = graph.add("Reshape", [placeholder(graph, "x", [6]), graph.add("Identity", [sizes])])
    sizes.outputs[0].const_value = [3, 2]
    assert flat.outputs[0].shape == (3, 2)
    with pytest.raises(InvalidError, match="Reshape"):
        sizes.attributes["value"] = [4, 2]


@pytest.mark.parametrize("shape", [[None, 4], None])
def test_changes_that_keep_shapes_do_not_infer_everything_again(monkeypatch, shape):
    model = ir.Model()
    graph, runs = model.graph, []
    last = placeholder(graph, "x", shape)
    for module in (editor, live_shapes):
        infer = module.Shapes
        monkeypatch.setattr(module, "Shapes", lambda *a, f=infer, **k: runs.append(1) or f(*a, **k))
    for _ in range(20):
        last = graph.add("Relu", [graph.add("BiasAdd", [last, np.ones(4)])])
    for node in model.find("Relu")[:-1]:
        node.op_type = "Relu6"
        node.outputs[0].replace_all_uses_with(graph.add("Neg", [node]))
    for node in model.find("Const"):
        node.outputs[0].const_value = np.zeros(4)
    assert not runs
    graph.node("x").attributes["shape"] = [2, 4]
    assert runs


def test_a_random_op_makes_its_function_and_the_calls_stateful():
    inner = tf.function(lambda x: x + 0.0)
    model = ir.load(traced(lambda x: inner(x) - inner(x), [50]))
    [add] = model.find("AddV2")
    add.replace_input_with(1, add.graph.add("RandomUniform", [[50]], {"dtype": "float32"}))
    assert len(model.find("StatefulPartitionedCall")) == 2
    assert judge.run(exported(model), "Identity:0", {"x0:0": np.zeros(50)}).any()


def test_calls_are_added_by_op_or_with_their_types_filled_in():
    model = ir.load(DENSE)
    model.edit("strip_devices")
    graph, activate = model.graph, model.functions["activate"]
    call = graph.add("PartitionedCall", [graph.add("activate", [[-1, 2]])], {"f": activate})
    assert call.attributes["f"] is activate
    assert len(activate.callers()) == 3
    assert judge.run(exported(model), call.outputs[0].name).tolist() == [0, 2]
    with pytest.raises(InvalidError, match="would call itself"):
        activate.add("activate", activate.inputs)
    with pytest.raises(InvalidError, match="do not fit what it calls"):
        graph.add("PartitionedCall", [], {"f": activate})


@pytest.mark.parametrize("seed", generated.seeds(6))
def test_generated_graphs_compute_the_same_with_nodes_put_in_everywhere(seed):
    """Inside functions, v1 branches and v1 loops too."""
    case, chance = generated.generate(seed), random.Random(seed)
    model, changed = ir.load(case.graph_def), 0
    for node in model.find():
        for value in node.outputs[:1] if chance.random() < 0.5 else ():
            is_flow = node.op_type in ("Enter", "NextIteration", "Merge", "Switch")
            if value.dtype == "float32" and value.uses() and not is_flow:
                value.replace_all_uses_with(node.graph.add("Mul", [value, 1]))
                changed += 1
    for node in model.find("Tanh"):
        node.replace_with(node.graph.add("Tanh", node.inputs))
    assert changed
    case.assert_same_numbers(exported(model))


def test_saving(tmp_path):
    models.save_tf2_model(tmp_path / "saved")
    model = ir.load(tmp_path / "saved")
    for name in ("copy", "saved"):
        ir.save(model, tmp_path / name)
        assert graphdef_ir.diff_models(tmp_path / name, tmp_path / "saved").same
        assert tf.saved_model.load(str(tmp_path / name)).signatures
    with pytest.raises(InvalidError, match="Not saved"):
        ir.save(model, tmp_path / "saved/variables/variables.index")
    for name in ("swish.pb", "swish.pbtxt", "swish.json"):
        ir.save(ir.load(SWISH), tmp_path / name)
        assert graphdef_ir.diff_models(tmp_path / name, SWISH).same
    assert graphdef_ir.load_document(tmp_path / "swish.json").graph


def test_detached_tensors_come_from_weights(tmp_path):
    source = traced(lambda x: x * np.arange(3000, dtype=np.float32), [3000])
    document = graphdef_ir.import_model(source, weights="detach")
    with pytest.raises(InvalidError, match="weights"):
        ir.load(document).find("Const")[0].outputs[0].numpy()
    model = ir.load(document, weights=source)
    assert model.find("Const")[0].outputs[0].numpy()[-1] == 2999
    with warnings.catch_warnings(action="error"):
        ir.save(model, tmp_path / "model.pb")
    judge.assert_same((tmp_path / "model.pb").read_bytes(), source)
