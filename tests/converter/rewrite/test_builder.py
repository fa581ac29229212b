"""The builder adds nodes that TensorFlow runs where and when it runs the node they belong to."""

import pytest
import tensorflow as tf

from graphdef_ir.converter.rewrite.builder import Builder
from tests.support import judge
from tests.support.core import document_of, module_of
from tests.support.documents import exported, graph, imported, node, placeholder
from tests.support.saving import v1_session


def run(module, feeds):
    return judge.run(exported(document_of(module)).model, "y:0", feeds)


def negation(**keys):
    module = module_of(graph(placeholder("x"), node("w", "NoOp"), node("y", "Neg", "x", **keys)))
    y = module.graph.by_id["y"]
    return module, Builder(y), y.inputs[0]


def test_numbers_become_constants_of_the_right_dtype_and_attrs_are_plain():
    module, b, x = negation()
    rows = b.Reshape(b.LeakyRelu(b.Mul(x, b.const(2)), alpha=0.5), [1, -1])
    b.become("Cast", b.ConcatV2(rows, b.AddV2(0.5, rows), 0), DstT="float64")
    result = run(module, {"x:0": [-1, 2]})
    assert (result.dtype, result.tolist()) == ("float64", [[-1, 4], [-0.5, 4.5]])


def test_new_nodes_have_the_device_and_wait_for_the_control_inputs():
    module, b, x = negation(device="/device:CPU:0", control_inputs=["w"])
    product = b.Mul(x, 2).producer
    assert {product.device, product.inputs[1].producer.device} == {"/device:CPU:0"}
    assert [*product.control_inputs] == [module.graph.by_id["w"]]


def loop(x):
    return tf.while_loop(lambda x: x < 10, lambda x: tf.square(x), [x])


def branch(x):
    return tf.cond(x > 0, lambda: tf.square(x), lambda: -x)


@pytest.mark.parametrize(("flow", "expected"), [(loop, {2: 12, 11: 11}), (branch, {2: 12, -1: 1})])
def test_constants_lie_in_the_v1_loop_or_branch(flow, expected):
    with v1_session() as session:
        result = flow(tf.compat.v1.placeholder(tf.float32, [], name="x"))
        tf.identity(tf.nest.flatten(result)[0], name="y")
    module = module_of(imported(session.graph_def.SerializeToString()))
    [square] = [one for one in module.graph.nodes if one.op == "Square"]
    Builder(square).become("Mul", Builder(square).const(3), 4)
    assert {x: run(module, {"x:0": x}) for x in expected} == expected
