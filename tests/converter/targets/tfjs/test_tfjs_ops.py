"""What export writes gives TensorFlow's numbers in TensorFlow.js, or export refuses it."""

import importlib.util

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from tests.support import judge, tfjs
from tests.support.documents import edited
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

raw, v1 = tf.raw_ops, tf.compat.v1
X = np.random.default_rng(0).uniform(-2, 2, (2, 4, 4, 2)).astype(np.float32)
FILTER = np.random.default_rng(1).uniform(-1, 1, (2, 2, 2, 2)).astype(np.float32)
SCALAR = np.zeros(0, np.int32)
ONES = [1, 1, 1, 1]


def ints(x):
    return tf.cast(x * 9, tf.int32)


def square(x):
    return x[0, :, :, 0]


def waiting(x, build):
    with tf.control_dependencies([tf.negative(x)]):
        return build()


def batch_norm(x, training):
    pair = tf.constant([0.5, 2.0])
    return raw.FusedBatchNormV3(
        x=x, scale=pair, offset=pair, mean=pair, variance=pair, is_training=training
    )


def new_list():
    return raw.TensorListReserve(element_shape=SCALAR, num_elements=1, element_dtype=tf.float32)


def put(held, x):
    return raw.TensorListSetItem(input_handle=held, index=0, item=tf.reduce_sum(x))


def stacked(held):
    return raw.TensorListStack(input_handle=held, element_shape=SCALAR, element_dtype=tf.float32)


def two_writers(held, x):
    first = put(held, x)
    second = stacked(put(held, stacked(first) + 1))
    late = tf.cast(second[0] * 0, tf.int32)
    item = raw.TensorListGetItem(
        input_handle=first, index=late, element_shape=SCALAR, element_dtype=tf.float32
    )
    return item, second


def loop_with_a_list(x):
    def body(i, found):
        return i + 1, found.write(i, x[0, i] * tf.cast(i, tf.float32))

    return tf.while_loop(lambda i, _: i < 4, body, [0, tf.TensorArray(tf.float32, 4)])[1].stack()


def list_filled_at_depth(x):
    def inner(j, found):
        found = tf.cond(
            j > 0, lambda: found.write(j, x[0, j] * 2), lambda: found.write(j, -x[1, j])
        )
        return j + 1, found

    def outer(i, found):
        return tf.while_loop(lambda j, _: j < i + 2, inner, [i, found])

    return tf.while_loop(lambda i, _: i < 4, outer, [0, tf.TensorArray(tf.float32, 4)])[1].stack()


def nested(x):
    def body(i, y):
        return i + 1, tf.cond(i % 2 > 0, lambda: y * 2.0, lambda: y + 3.0)

    return tf.while_loop(lambda i, _: i < 4, body, [0, x])[1]


def constant_branches(x):
    return [
        tf.cond(x[0, 0, 0, 0] > at, lambda: tf.constant(1.0), lambda: -tf.constant(2.0))
        for at in (-9, 9)
    ]


def second_output_in_a_branch(x):
    return tf.cond(x[0, 0, 0, 0] > -9, lambda: [*tf.math.top_k(x, 2)], lambda: [x, ints(x)])


def name_of_a_weight_in_a_branch(x):
    y = x + tf.constant(5.0, name="same")
    return tf.cond(x[0, 0, 0, 0] > -9, lambda: tf.negative(y, name="same") * 2.0, lambda: y * 3.0)


def idle_wait_in_a_branch(x):
    def branch():
        with tf.control_dependencies([tf.no_op()]):
            return x + 1

    return tf.cond(x[0, 0, 0, 0] > -9, branch, lambda: x)


def table(x):
    pairs = tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([3, 4], tf.int64))
    held = v1.lookup.StaticHashTable(pairs, -1)
    return [x, *(held.lookup(tf.constant(keys)) for keys in ("a", ["b", "c"], [["b"], ["c"]]))]


def loop_that_is_handed_a_weight(x):
    def body(i, y):
        weight = tf.constant(5.0)
        return i + 1, tf.cond(i % 2 > 0, lambda: y + x[0, 0, 0, 0], lambda: weight)

    return tf.while_loop(lambda i, _: i < 4, body, [0, 0.0])[1]


def respelled_in_a_loop(x):
    def body(i, y):
        return i + 1, tf.linalg.band_part(tf.cumsum(tf.nn.softsign(y), -1), -1, 0)

    return tf.while_loop(lambda i, _: i < 2, body, [0, square(x)])[1]


def labels(x):
    return tf.gather(["a b", "b,c"], tf.argmax(x[0]) % 2)


CONTROL_FLOW = [loop_with_a_list, nested, constant_branches, respelled_in_a_loop]
RUNS = {
    **{build.__name__: build for build in CONTROL_FLOW},
    "list_filled_at_depth": list_filled_at_depth,
    "second_output_in_a_branch": second_output_in_a_branch,
    "name_of_a_weight_in_a_branch": name_of_a_weight_in_a_branch,
    "idle_wait_in_a_branch": idle_wait_in_a_branch,
    "table": table,
    "new_list_with_two_writers": lambda x: two_writers(new_list(), x),
    "sum_that_waits": lambda x: waiting(x, lambda: tf.add_n([x, x * 2])),
    "concat_that_waits": lambda x: waiting(x, lambda: tf.concat([x, x], 2)),
    "outputs_of_one_node": lambda x: [*tf.split(x, 2, 1), x, x],
    "ensure_shape": lambda x: tf.ensure_shape(x, [2, None, 4, 2]),
    "batch_norm": lambda x: batch_norm(x, False)[0],
    "conv": lambda x: tf.nn.conv2d(x, FILTER, 1, [[0, 0], [1, 2], [0, 1], [0, 0]]),
    "dilated_conv": lambda x: tf.nn.conv2d(x, FILTER, 1, "SAME", dilations=2),
    "depthwise": lambda x: tf.nn.depthwise_conv2d(x, FILTER, [1, 2, 2, 1], "SAME"),
    "transposed_conv": lambda x: tf.nn.conv2d_transpose(x, FILTER, [2, 8, 8, 2], 2),
    "conv3d": lambda x: tf.nn.conv3d(x[None], FILTER[None], [1] * 5, "SAME"),
    "pools": lambda x: [pool(x, 3, 2, "SAME") for pool in (tf.nn.avg_pool2d, tf.nn.max_pool2d)],
    "dilation": lambda x: tf.nn.dilation2d(x, FILTER[0], ONES, "SAME", "NHWC", [1, 2, 2, 1]),
    "lrn": lambda x: tf.nn.lrn(x),
    "leaky_relu": lambda x: [tf.nn.leaky_relu(x), tf.nn.leaky_relu(x, 0.0)],
    "gather": lambda x: tf.gather(x, tf.constant([[1], [3]], tf.int64), axis=1, batch_dims=1),
    "batch_dims": lambda x: raw.GatherV2(params=x, indices=[[1], [3]], axis=1, batch_dims=-1),
    "slices": lambda x: [x[..., None, ::-1], x[-1, 1:, :-1], x[:, 1:1], x[:, ::-2, None, 1:]],
    "reductions": lambda x: [tf.reduce_sum(x, []), tf.reduce_mean(x, -1), tf.reduce_max(x)],
    "arg_max": lambda x: tf.argmax(x, 1),
    "squeeze": lambda x: [tf.squeeze(x[:1, :1]), tf.squeeze(x[:1, :1], [1])],
    "range": lambda x: [tf.range(tf.shape(x)[1]), tf.range(0.0, 1.0, 0.25)],
    "integers": lambda x: [ints(x) // 4, ints(x) % 4, ints(x) // -4, tf.abs(ints(x)), ints(x) ** 2],
    "rounding": lambda x: [
        tf.round(tf.cast(ints(x), tf.float32) / 2),
        tf.sign(x),
        tf.cast(x, tf.bool),
    ],
    "one_hot": lambda x: tf.one_hot(tf.argmax(x, 1), 4, 2.0, -1.0),
    "where": lambda x: [tf.where(x > 0, x, 0.0), v1.where(x > 0, x, -x), tf.where(x > 1)],
    "einsum": lambda x: tf.einsum("abcd,abed->ace", x, x),
    "resize": lambda x: [tf.image.resize(x, (7, 5), how) for how in ("bilinear", "nearest")],
    "pads": lambda x: [
        tf.pad(x, [[1, 0]] * 4, "REFLECT"),
        tf.pad(x, [[0, 1]] * 4, constant_values=2),
    ],
    "cumsum": lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True),
    "axes_from_the_end": lambda x: [tf.math.cumprod(x, -2), tf.transpose(x, [0, -1, 1, 2])],
    "one_hot_on_the_last_axis": lambda x: tf.one_hot(tf.argmax(square(x), 1), 4, axis=1),
    "band": lambda x: [tf.linalg.band_part(x, *bounds) for bounds in ((1, 1), (-1, 0), (2, -1))],
    "gelu": lambda x: x * tf.math.erfc(-x),
    "channels_first_batch_norm": lambda x: raw.FusedBatchNormV3(
        x=x[:, :2],
        **dict.fromkeys(("scale", "offset", "mean", "variance"), FILTER[0, 0, 0] ** 2),
        data_format="NCHW",
        is_training=False,
    )[0],
    "channels_first_bias": lambda x: tf.nn.bias_add(x[:, :2], [1.0, 2.0], "NCHW"),
    "broadcast_batches": lambda x: [
        raw.BatchMatMulV2(x=a, y=b, adj_y=True) for a, b in ((x, x[:, :1]), (x[:, :1], x[0]))
    ],
    "pointwise_3d": lambda x: [
        tf.nn.conv3d(x[None], FILTER[None, :1, :1], [1, 2, 2, 2, 1], "SAME"),
        tf.nn.max_pool3d(x[None], 1, 2, "SAME"),
        tf.nn.max_pool3d(x[None], 2, [1, 1, 4], "SAME"),
    ],
    "strings": lambda x: tf.strings.regex_replace(labels(x), r"(?:a|,)\s?", "$"),
    "spectrum": lambda x: tf.abs(tf.signal.rfft(square(x))),
    "constants": lambda x: [
        *(tf.constant([True, False]), tf.constant(["", "é"]), tf.zeros((0, 3))),
        *(
            tf.constant(7, tf.int64, (300,)),
            tf.constant([200], tf.uint8),
            tf.constant(0.5, tf.half),
        ),
        tf.abs(tf.constant([3 + 4j], tf.complex64)),
    ],
}
REFUSED = {
    "is_training": lambda x: batch_norm(x, True)[0],
    "outputs from 1 on": lambda x: raw.Merge(inputs=[x])[1],
    "explicit padding": lambda x: tf.nn.max_pool2d(x, 2, 1, [[0, 0], [1, 1], [1, 1], [0, 0]]),
    "across the batch or the channels": lambda x: tf.nn.max_pool(
        x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"
    ),
    "in groups": lambda x: tf.nn.conv2d(x, FILTER[:, :, :1], 1, "SAME"),
    "axis other than -1": lambda x: tf.one_hot(tf.argmax(square(x), 1), 4, axis=0),
    "as an Identity": lambda x: tf.quantization.fake_quant_with_min_max_vars(x, -1.0, 1.0),
    "an index and a step": lambda x: x[1, ::-1],
    "whole rows": lambda x: v1.where([True, False, False, True], square(x), -square(x)),
    "no scalars": lambda x: raw.ClipByValue(t=x, clip_value_min=X - 1, clip_value_max=X + 1),
    "bounds differ": lambda x: tf.linalg.band_part(square(x), -1, ints(x * 0)[0, 0, 0, 0]),
    "pad or crop": lambda x: tf.abs(raw.RFFT(input=square(x), fft_length=[2])),
    "Div of integers": lambda x: raw.Div(x=ints(x), y=4),
    "Mean of integers": lambda x: tf.reduce_mean(ints(x), 1),
    "as a FloorMod": lambda x: raw.Mod(x=ints(x), y=4),
    "Cast to uint8": lambda x: tf.cast(ints(x), tf.uint8),
    "Mul to uint8": lambda x: tf.cast(tf.abs(x) * 9, tf.uint8) * 99,
    "type int16": lambda x: tf.cast(x, tf.int16),
    "equation": lambda x: tf.einsum("...c,...c->...", x, x),
    "lower case": lambda x: tf.strings.regex_replace(["Aa"], "A", "b"),
    "in place": lambda x: two_writers(put(new_list(), -x), x),
    "no op 'Lgamma'": lambda x: tf.math.lgamma(x),
    "equation 'ab,cb->c'": lambda x: tf.einsum("ab,cb->c", square(x), square(x)),
    "smaller than its stride": lambda x: tf.nn.avg_pool3d(x[None], [1, 1, 3], [1, 1, 4], "SAME"),
    "strides and dilations": lambda x: raw.Conv2D(
        input=x, filter=FILTER, strides=[1, 2, 2, 1], dilations=[1, 2, 2, 1], padding="SAME"
    ),
    "a height and a width": lambda x: raw.Conv2DBackpropInput(
        input_sizes=[4, 4], filter=FILTER, out_backprop=x, strides=ONES, padding="SAME"
    ),
    "more than its boxes": lambda x: raw.NonMaxSuppressionV4(
        boxes=square(x),
        scores=square(x)[0],
        max_output_size=6,
        iou_threshold=0.5,
        score_threshold=0.0,
        pad_to_max_output_size=True,
    )[0],
    "depth 1": lambda x: tf.one_hot(ints(x), 1),
    "neither 2 nor 3": lambda x: tf.signal.irfft(tf.signal.rfft(x[0, 0, :, 0])),
    "BitwiseAnd": lambda x: tf.bitwise.bitwise_and(ints(x), ints(-x)),
    "element shape": lambda x: tf.TensorArray(tf.float32, 2).unstack(x).concat(),
    "Transpose of strings": lambda x: tf.transpose(labels(x)),
    "the pattern": lambda x: tf.strings.regex_replace(["a,"], "[[:punct:]]", ""),
    "the rewrite": lambda x: tf.strings.regex_replace(["ab"], "(a)", r"\1\1"),
}


def model_of(build, *, is_v1=False):
    """A meta graph without default attrs, and what TensorFlow computes."""
    with tf.Graph().as_default(), pytest.MonkeyPatch.context() as patch:
        util = importlib.import_module("tensorflow.python.ops.control_flow_util")
        patch.setattr(util, "ENABLE_CONTROL_FLOW_V2", not is_v1)
        x = v1.placeholder(tf.float32, X.shape, "x")
        outputs = {f"out{i}": y for i, y in enumerate(tf.nest.flatten(build(x)))}
        with v1.Session() as session:
            session.run(v1.tables_initializer())
            wanted = session.run(outputs, {x: X})
        meta = v1.train.export_meta_graph(strip_default_attrs=True)
        meta.ClearField("collection_def")
        signature = v1.saved_model.predict_signature_def({"in": x}, outputs)
        meta.signature_def["serving_default"].CopyFrom(signature)
    return graphdef_ir.import_model(meta), wanted


def run(document, folder, **options):
    model = graphdef_ir.export_model(document, encoding="tfjs", **options).model
    return tfjs.run(tfjs.unpacked(model, folder), {"in": X}, runs=2)


@pytest.mark.parametrize("name", RUNS)
def test_it_gives_tensorflows_numbers(name, tmp_path):
    document, wanted = model_of(RUNS[name])
    tfjs.assert_close(run(document, tmp_path / "first"), wanted)
    again = graphdef_ir.import_model(tmp_path / "first")
    tfjs.assert_close(run(again, tmp_path / "second"), wanted)
    assert size(tmp_path / "second") <= size(tmp_path / "first")


def size(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


@pytest.mark.parametrize("build", CONTROL_FLOW)
def test_v1_control_flow_gives_tensorflows_numbers(build, tmp_path):
    document, wanted = model_of(build, is_v1=True)
    assert any(node.op == "Switch" for node in document.graph.nodes)
    tfjs.assert_close(run(document, tmp_path), wanted)


@pytest.mark.parametrize("build", [*CONTROL_FLOW, list_filled_at_depth, second_output_in_a_branch])
def test_written_functions_come_back_to_tensorflow(build, tmp_path):
    document, wanted = model_of(build)
    read = graphdef_ir.import_model(graphdef_ir.export_model(document, encoding="tfjs").model)
    outputs = read.signatures["serving_default"].outputs
    fetches = {key: i.value if ":" in i.value else f"{i.value}:0" for key, i in outputs.items()}
    graph = graphdef_ir.export_model(read, kind="graph_def").model
    tfjs.assert_close(judge.run(graph, fetches, {"x:0": X}), wanted)


def test_a_loop_frees_no_weight_once_the_identities_are_gone(tmp_path):
    document, wanted = model_of(loop_that_is_handed_a_weight)
    tfjs.assert_close(run(edited(document, {"edit": "simplify"}), tmp_path), wanted)


def test_it_says_that_erfc_is_less_exact():
    document, _ = model_of(RUNS["gelu"])
    [warning] = graphdef_ir.export_model(document, encoding="tfjs").diagnostics
    assert (warning.code, warning.node) == ("tfjs-narrowed", "Erfc")


@pytest.mark.parametrize("said", REFUSED)
def test_it_refuses_only_what_would_go_wrong(said, tmp_path):
    document, wanted = model_of(REFUSED[said])
    with pytest.raises(graphdef_ir.InvalidError, match=said):
        graphdef_ir.export_model(document, encoding="tfjs")
    tfjs.installed()
    with pytest.raises((AssertionError, tfjs.TfjsError)):
        tfjs.assert_close(run(document, tmp_path, force=True), wanted)


@pytest.mark.parametrize("edge", ["nowhere", "idle"])
def test_force_writes_a_function_with_a_broken_edge(edge):
    document, _ = model_of(loop_with_a_list)
    [(body, node)] = [(f, n) for f in document.functions for n in f.nodes if "SetItem" in n.op]
    body.nodes.append(graphdef_ir.Node(id="idle", op="NoOp"))
    node.inputs[2] = edge
    assert graphdef_ir.export_model(document, encoding="tfjs", force=True).errors


def test_the_list_of_ops_is_that_of_the_package():
    spec = importlib.util.spec_from_file_location("ops", ROOT / "scripts/regenerate_tfjs_ops.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    assert script.listing(tfjs.installed()) == script.TARGET.read_text()
