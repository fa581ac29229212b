"""Conds and loops, each as functions and as v1 Switches and Merges."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from graphdef_ir import InvalidError, freeze_model
from tests.support.onnx_judge import assert_same, check, op_types, run, traced, v1

pytestmark = pytest.mark.slow
raw = tf.raw_ops
X = np.arange(6, dtype=np.float32).reshape(2, 3) - 2
FREE = [[None, 3], []]
COUNTS = [[X[:1], 0], [X[:0], 1], [-X, -1], [np.tile(X, [2, 1]), 4]]


@pytest.fixture(params=["v1", "v2"])
def version(request):
    if request.param == "v1":
        v1.disable_control_flow_v2()
    yield request.param
    v1.enable_control_flow_v2()


def check_counts(function, ops=""):
    others = [[x, np.int32(n)] for x, n in COUNTS]
    return check(function, X, np.int32(3), shapes=FREE, others=others, ops=ops)


def refusal(function, *inputs):
    graph, _, outputs = traced(function, *map(np.asarray, inputs))
    with pytest.raises(InvalidError) as caught:
        freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
    return " ".join(diagnostic.message for diagnostic in caught.value.diagnostics)


def test_conds(version):
    def conds(x, n):
        p, q = n > 0, n > 2
        pair = tf.cond(p, lambda: (x + 1, n), lambda: (x[:, :1], tf.constant(7)))
        nested = tf.cond(p, lambda: tf.cond(q, lambda: x * 2, lambda: x), lambda: -x)
        same = tf.cond(p, lambda: tf.cond(p, lambda: nested * 3, lambda: x), lambda: nested)
        chosen = tf.cond(tf.cond(q, lambda: p, lambda: n < 0), lambda: "yes", lambda: "no")
        # The branch that is not taken would fail.
        lazy = tf.cond(tf.shape(x)[0] > 1, lambda: tf.gather(x, 1), lambda: tf.zeros(3))
        return pair, nested, same, chosen, lazy

    check_counts(conds, "Switch Merge" if version == "v1" else "StatelessIf")


def test_loops(version):
    def loops(x, n):
        def inner(i, y):
            step = lambda j, z: (j + 1, tf.cond(j % 2 > 0, lambda: z + x, lambda: z * 0.5))  # noqa: E731
            return i + 1, tf.while_loop(lambda j, _: j <= i, step, [0, y])[1]

        def doubled(i, y):
            return i + 1, tf.concat([y, y + 1], 0)

        free = [tf.TensorShape([]), tf.TensorShape([None, 3])]
        nested = tf.while_loop(lambda i, _: i < n, inner, [0, x])
        growing = tf.while_loop(lambda i, _: i < n, doubled, [0, x], free)
        swapped = tf.while_loop(lambda i, *_: i < n, lambda i, a, b: (i + 1, b, a), [0, x, -x])
        capped = tf.while_loop(lambda _: True, lambda y: [y * 2], [x], maximum_iterations=n)
        inside = tf.cond(
            n > 1, lambda: tf.while_loop(lambda i, _: i < n, inner, [1, x])[1], lambda: x
        )
        return nested, growing, swapped, capped, inside

    check_counts(loops, "Enter" if version == "v1" else "StatelessWhile")


def test_map_and_scan(version):
    def mapped(x, n):
        rows = tf.map_fn(lambda row: tf.map_fn(tf.square, row) + tf.cast(n, tf.float32), x)
        signs = tf.map_fn(lambda row: row > 0, x, fn_output_signature=tf.bool)
        sums = tf.scan(tf.add, x, tf.ones(3), reverse=True)
        return rows, signs, sums, tf.foldl(tf.subtract, x, tf.zeros(3))

    v1_ops = "TensorArrayV3 TensorArrayScatterV3 TensorArrayReadV3 TensorArrayWriteV3"
    v2_ops = "TensorListFromTensor TensorListReserve TensorListGetItem TensorListSetItem"
    check_counts(mapped, v1_ops if version == "v1" else v2_ops)


def test_a_list_that_is_only_stacked_needs_no_sequence():
    def partly_filled(x, n):
        blank = tf.TensorArray(tf.string, 4, element_shape=[3])
        step = lambda i, a: (i + 1, a.write(i, tf.as_string(tf.range(i, i + 3) * n)))  # noqa: E731
        return tf.while_loop(lambda i, _: i < n, step, [0, blank])[1].stack()

    assert "Sequence" not in str(check_counts(partly_filled))


def test_arrays_that_grow_or_hold_items_of_several_shapes(version):
    def arrays(x, n):
        def filled(item, **options):
            array = tf.TensorArray(tf.float32, 0, dynamic_size=True, **options)
            step = lambda i, a: (i + 1, a.write(i, item(i)))  # noqa: E731
            return tf.while_loop(lambda i, _: i <= tf.abs(n), step, [0, array])[1]

        even, ragged = (
            filled(lambda i: x * tf.cast(i, tf.float32)),
            filled(lambda i: x[:i], infer_shape=False),
        )
        pieces = tf.TensorArray(tf.float32, 2, infer_shape=False).split(tf.transpose(x), [1, 2])
        return even.stack(), even.size(), ragged.concat(), pieces.read(1)

    v1_ops = "TensorArrayGatherV3 TensorArraySizeV3 TensorArrayConcatV3 TensorArraySplitV3"
    v2_ops = "TensorListStack TensorListLength TensorListConcatV2 TensorListSplit"
    check_counts(arrays, v1_ops if version == "v1" else v2_ops)


def test_a_branch_draws_its_random_numbers_once(version):
    def twice(p):
        def drawn():
            noise = tf.random.uniform([5])
            return noise + 1, noise - 1

        return tf.cond(p, drawn, lambda: (tf.ones(5), tf.ones(5)))

    graph, _, outputs = traced(twice, np.array(True))
    frozen = freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
    found = run(frozen, {"x0": True})
    np.testing.assert_allclose(found["y0"] - found["y1"], 2, 1e-6)


def test_a_case_takes_its_last_branch_for_any_other_index():
    def case(x, n):
        return tf.switch_case(n, [lambda k=k: x + k for k in range(4)]), tf.switch_case(
            n, [lambda: x]
        )

    check_counts(case, "StatelessCase")
    check_counts(lambda x, n: tf.switch_case(n * 13, [lambda k=k: x * k for k in range(40)]))


def test_what_tensorflow_has_taken_apart_while_freezing():
    @tf.function(
        input_signature=[tf.TensorSpec([None, 3], name="x"), tf.TensorSpec([], "int32", "n")]
    )
    def lowered(x, n):
        def step(i, y):
            return i + 1, tf.switch_case(
                i, [lambda: y + 1, lambda: x, lambda: tf.map_fn(tf.sin, y)]
            )

        return tf.while_loop(lambda i, _: i < n, step, [0, x])[1]

    graph_def = convert_variables_to_constants_v2(
        lowered.get_concrete_function()
    ).graph.as_graph_def()
    assert {"_SwitchN", "Enter"} <= {node.op for node in graph_def.node}
    frozen = freeze_model(graph_def, extract=["Identity"], encoding="onnx")
    for x, n in COUNTS:
        assert_same(run(frozen, {"x": x, "n": np.int32(n)}), {"Identity": lowered(x, n)})


def test_stateful_forms_and_conditions_that_are_no_bools():
    def forms(x, n):
        def traced_for(function, *args):
            return tf.function(function).get_concrete_function(
                *map(tf.TensorSpec.from_tensor, args)
            )

        plus, minus = traced_for(lambda y: y + 1, x), traced_for(lambda y: y - 1, x)
        test, step = traced_for(lambda i: i, n), traced_for(lambda i: i // 2, n)
        text, types = tf.gather(["", "a"], n % 2), [tf.float32]
        ifs = [
            raw.If(cond=c, input=[x], Tout=types, then_branch=plus, else_branch=minus)
            for c in (n, x, text)
        ]
        case = raw.Case(branch_index=n, input=[x], Tout=types, branches=[plus, minus])
        return ifs, case, raw.While(input=[tf.abs(n)], cond=test, body=step), raw.ToBool(input=x)

    check_counts(forms, "If Case While ToBool")


def test_calls():
    @tf.function(jit_compile=True)
    def compiled(x):
        return x * 2

    def calls(x, n):
        f = tf.function(lambda y: y + 1).get_concrete_function(tf.TensorSpec([None, 3]))
        stateful = raw.StatefulPartitionedCall(args=[x], Tout=[tf.float32], f=f)
        return stateful, tf.cond(n > 0, lambda: compiled(x), lambda: x)

    check_counts(calls, "PartitionedCall StatefulPartitionedCall")


def test_recursion_is_refused():
    graph, _, outputs = traced(tf.function(lambda x: tf.function(lambda y: y + 1)(x) * 2), X)
    graph_def = graph.as_graph_def()
    assert freeze_model(graph_def, extract=outputs, encoding="onnx").model
    for function in graph_def.library.function:
        for call in (node for node in function.node_def if "f" in node.attr):
            call.attr["f"].func.name = function.signature.name
    with pytest.raises(InvalidError, match="recursion"):
        freeze_model(graph_def, extract=outputs, encoding="onnx")


def test_a_merge_tells_which_input_was_live():
    def merged(x, n):
        no, yes = raw.Switch(data=x, pred=n > 0)
        return raw.Merge(inputs=[yes + 1, no])

    assert op_types(check_counts(merged)).count("If") == 1


def test_a_switch_without_a_merge_is_refused():
    assert "no part of a whole v1 cond" in refusal(
        lambda x, p: raw.Switch(data=x, pred=p)[1], X, True
    )


def test_a_refusal_names_the_node_inside_the_loop(version):
    def loop(x):
        step = lambda y: [tf.ensure_shape(raw.MatrixSquareRoot(input=y, name="inside"), y.shape)]  # noqa: E731
        return tf.while_loop(lambda y: y[0, 0] < 9, step, [x])

    assert "inside" in refusal(loop, X[:, :2])


@pytest.mark.parametrize("version", ["v1"], indirect=True)
def test_a_write_that_only_a_control_edge_orders_is_refused(version):
    def racing(x):
        array = tf.TensorArray(tf.float32, 1, element_shape=x.shape)
        write = raw.TensorArrayWriteV3(handle=array.handle, index=0, value=x, flow_in=array.flow)
        with tf.control_dependencies([write]):
            return array.read(0)

    assert "control edge" in refusal(racing, X)


def test_dropped_checks_are_reported(version):
    def checked(x):
        with tf.control_dependencies([tf.Assert(x[0, 0] < 0, [x])]):
            return v1.Print(tf.debugging.check_numerics(x, "bad"), [x], first_n=0) + 1

    def warnings(function):
        graph, _, outputs = traced(function, X)
        frozen = freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
        return [d.message for d in frozen.diagnostics if d.code == "onnx-dropped-check"]

    check(checked, X, ops="Assert CheckNumerics Print")
    [message] = warnings(checked)
    assert "Assert" in message and "CheckNumerics" in message
    assert not warnings(tf.negative)
