"""`float16`, `int8` and Dequantize, judged by the runtime of each target."""

import itertools
from pathlib import Path

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphdef_ir as g
from tests.support import judge, onnx_judge, tfjs, trained_models
from tests.support.command import run

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)
IMAGE = RANDOM.normal(size=(1, 4, 4, 16)).astype("f")


def kernel(*shape, axis=-1):
    """Its channels differ a thousandfold, so that one scale for all would lose some."""
    scales = np.geomspace(1e-3, 1, shape[axis]).reshape(
        -1, *[1] * (len(shape) - axis % len(shape) - 1)
    )
    return (RANDOM.normal(size=shape) * scales).astype("f")


def graph_of(function, x):
    graph, _, outputs = onnx_judge.traced(function, x)
    return graph.as_graph_def(), outputs


def computed(graph, outputs, x, target, folder, **options):
    """The frozen model, and what its runtime gives."""
    form = {"kind": target} if target in ("graph_def", "saved_model") else {"encoding": target}
    frozen = g.freeze_model(graph, extract=outputs, **form, **options)
    feeds = dict.fromkeys(frozen.inputs, x)
    if target == "onnx":
        return frozen, onnx_judge.run(frozen, feeds)
    if target == "graph_def":
        return frozen, judge.run(frozen.model, frozen.outputs, {"x0:0": x} if feeds else {})
    frozen.save(f"{folder}/")
    if target == "tfjs":
        return frozen, tfjs.run(folder, feeds)
    np.testing.assert_equal(
        found := trained_models.by_objects(folder, feeds), trained_models.by_session(folder, feeds)
    )
    return frozen, found


@pytest.fixture(scope="module")
def network():
    conv, dense, flipped = kernel(3, 3, 16, 128), kernel(256, 64), kernel(64, 256, axis=0)
    depthwise, rows, large = kernel(3, 3, 128, 1, axis=2), kernel(64, 128, axis=0), kernel(256, 256)

    def layers(x):
        flat = tf.reshape(x, [1, 256])
        return [
            tf.nn.conv2d(x, conv, 1, "SAME"),
            tf.nn.depthwise_conv2d(tf.tile(x, [1, 1, 1, 8]), depthwise, [1] * 4, "SAME"),
            flat @ dense,
            tf.matmul(flat, flipped, transpose_b=True),
            tf.transpose(tf.gather(rows, tf.range(64) + tf.cast(x[0, 0, 0, 0] * 0, tf.int32))),
            flat @ large,
        ]

    graph, outputs = graph_of(layers, IMAGE)
    return graph, outputs, judge.run(graph, {y: f"{y}:0" for y in outputs}, {"x0:0": IMAGE})


@pytest.mark.parametrize("target", ["graph_def", "saved_model", "tfjs", "onnx"])
@pytest.mark.parametrize(
    ("option", "share", "noise"), [("float16", 0.5, 2e-3), ("int8", 0.25, 0.05)]
)
def test_the_file_shrinks_and_every_channel_stays_close(
    network, target, option, share, noise, tmp_path
):
    graph, outputs, wanted = network
    frozen, found = computed(graph, outputs, IMAGE, target, tmp_path, **{option: True})
    report = frozen.quantized
    assert report.rounded == 6
    assert share * report.bytes_before <= report.bytes_after < len(frozen.model)
    assert len(frozen.model) < (share + 0.04) * graph.ByteSize()
    for key, y in wanted.items():
        channels = y.shape[-1]
        scaled = np.abs(found[key] - y).reshape(-1, channels) / np.geomspace(1e-3, 1, channels)
        assert 0 < scaled.max() < noise * 16, key


@pytest.mark.parametrize("option", ["float16", "int8"])
def test_the_reported_error_is_the_true_one(option):
    w, x = kernel(64, 32), np.eye(64, dtype="f")
    graph, outputs = graph_of(lambda x: x @ tf.constant(w, name="w"), x)
    frozen, found = computed(graph, outputs, x, "graph_def", None, **{option: True})
    assert frozen.quantized.largest_error == np.abs(found["y0"] - w).max()
    assert frozen.quantized.node == "w"


def test_onnx_convolves_with_the_dequantized_weight_itself():
    graph, outputs = graph_of(lambda x: tf.nn.conv2d(x, kernel(3, 3, 16, 8), 1, "SAME"), IMAGE)
    model = g.freeze_model(graph, extract=outputs, encoding="onnx", int8=True).model
    nodes = onnx.load_from_string(model).graph.node
    makers = {node.output[0]: node for node in nodes}
    weight = makers[next(node for node in nodes if node.op_type == "Conv").input[1]]
    assert (weight.op_type, weight.attribute[0].i) == ("DequantizeLinear", 0)


@pytest.mark.parametrize(
    "flow", [tf.compat.v1.enable_control_flow_v2, tf.compat.v1.disable_control_flow_v2]
)
@pytest.mark.parametrize("target", ["graph_def", "tfjs"])
def test_a_weight_in_a_loop(flow, target, tmp_path):
    w, x = RANDOM.normal(size=(32, 32)).astype("f") / 6, IMAGE.reshape(8, 32)
    flow()
    try:
        graph, outputs = graph_of(
            lambda x: tf.while_loop(lambda i, _: i < 2, lambda i, h: (i + 1, h @ w), (0, x))[1], x
        )
    finally:
        tf.compat.v1.enable_control_flow_v2()
    for option in ("float16", "int8"):
        frozen, found = computed(graph, outputs, x, target, tmp_path / option, **{option: True})
        assert frozen.quantized.rounded == 1
        np.testing.assert_allclose(found["y0"], x @ w @ w, atol=0.05)


def test_small_and_sensitive_tensors_stay():
    w, x = RANDOM.normal(size=(32, 32)).astype("f"), IMAGE.reshape(8, 32)
    unscaled = w * np.float32([1e-9] + [1] * 31)[:, None]
    for build, rounded in [
        (lambda x: x @ w, 1),
        (lambda x: x @ w[:, :4], 0),
        (lambda x: x @ unscaled, 0),
        (lambda x: x @ np.where(w > 2, np.float32(1e5), w), 0),
        (lambda x: x[0] > w, 0),
        (lambda x: x[0] - w, 0),
    ]:
        graph, _ = graph_of(build, x)
        assert g.export_model(graph, float16=True, int8=True).quantized.rounded == rounded


def test_the_command_and_the_service_report(network, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("full.pb").write_bytes(body := network[0].SerializeToString())
    report = g.check_document(body, int8=True).quantized
    assert f"error is {report.largest_error:.2g}" in run("edit full.pb --int8 -o small.pb").output
    answer = server.post("/export?int8=true", body)
    assert answer.content == Path("small.pb").read_bytes()
    assert answer.headers["Graphdef-Weight-Bytes"] == str(report.bytes_after)


def test_variables_must_be_frozen_first(tmp_path):
    trained_models.tensorflow1(tmp_path / "saved")
    assert g.freeze_model(tmp_path / "saved", kind="saved_model", float16=True).quantized.kept
    with pytest.raises(g.InvalidError, match="Use `freeze`"):
        g.export_model(tmp_path / "saved", float16=True)


def dequantized(x):
    ranges = [(-1.3, 2.1, -1), (0.5, 4.0, -1), (2.0, 2.0, -1), ([-1.0, -8, 0], [3.0, 1, 0.5], 0)]
    dtypes, modes = (
        [tf.qint8, tf.quint8, tf.qint16, tf.quint16, tf.qint32],
        ["MIN_COMBINED", "MIN_FIRST", "SCALED"],
    )
    for dtype, mode, (low, high, axis), narrow in itertools.product(
        dtypes, modes, ranges, [False, True]
    ):
        if (mode != "MIN_FIRST" or axis == -1) and (mode == "SCALED" or not narrow):
            limits = np.iinfo(dtype.name[1:])
            # TensorFlow overflows on the very largest qint32.
            held = (
                np.linspace(limits.min, min(limits.max, 2**30), 6)
                .astype(limits.dtype)
                .reshape(3, 2)
            )
            yield x + tf.raw_ops.Dequantize(
                input=tf.constant(held, dtype),
                min_range=low,
                max_range=high,
                mode=mode,
                axis=axis,
                narrow_range=narrow,
            )


@pytest.mark.parametrize("target", ["tfjs", "onnx"])
def test_dequantize_in_each_mode(target, tmp_path):
    x = np.zeros((3, 2), "f")
    graph, outputs = graph_of(lambda x: [*dequantized(x)], x)
    wanted = judge.run(graph, {y: f"{y}:0" for y in outputs}, {"x0:0": x})
    tfjs.assert_close(computed(graph, outputs, x, target, tmp_path)[1], wanted, 2e-6)


@pytest.mark.parametrize("target", ["tfjs", "onnx"])
def test_eight_bits_stay_eight_bits_and_give_the_same(network, target, tmp_path):
    graph, outputs, _ = network
    small, wanted = computed(graph, outputs, IMAGE, "graph_def", None, int8=True)
    frozen, found = computed(small.model, outputs, IMAGE, target, tmp_path)
    assert len(frozen.model) < 1.1 * len(small.model)
    tfjs.assert_close(found, wanted, 1e-4)
