import itertools

import pytest
import tensorflow as tf

from graphdef_ir import freeze_model
from tests.support.onnx_images import assert_refused, check_images, noise
from tests.support.onnx_judge import assert_same, check, op_types, run, traced

pytestmark = pytest.mark.slow
raw = tf.raw_ops
PADDINGS = ("SAME", "VALID")
EXPLICIT = [[0, 0], [3, 0], [1, 2], [0, 0]]
VOLUME = (2, 5, 6, 7, 2)


def test_conv2d_with_each_window_and_padding():
    windows = [((1, 1), 1, 1), ((1, 1), 2, 1), ((2, 3), 1, 2), ((3, 2), 2, 1), ((2, 2), [3, 4], 1)]
    check_images(
        lambda x: [
            tf.nn.conv2d(x, noise(*kernel, 4, 3), stride, padding, dilations=rate)
            for kernel, stride, rate in [*windows, ((3, 3), 2, 2)]
            for padding in (*PADDINGS, EXPLICIT)
        ]
    )


def test_grouped_and_depthwise_convolutions():
    def build(x):
        yield raw.Conv2D(input=x, filter=noise(3, 3, 2, 6), strides=[1] * 4, padding="SAME")
        for times, step, padding in itertools.product((1, 3), (1, 2), PADDINGS):
            yield raw.DepthwiseConv2dNative(
                input=x, filter=noise(2, 3, 4, times), strides=[1, step, step, 1], padding=padding
            )
        yield tf.nn.depthwise_conv2d(x, noise(3, 3, 4, 2), [1] * 4, EXPLICIT)

    check_images(lambda x: [*build(x)], empty=False)


def test_one_and_three_spatial_axes():
    cases = [*itertools.product((1, 2), PADDINGS)]
    check_images(lambda x: [tf.nn.conv1d(x, noise(3, 2, 4), *case) for case in cases], (2, 9, 2))
    check_images(
        lambda x: [
            raw.Conv3D(input=x, filter=noise(2, 3, 1, 2, 3), strides=[1, n, 1, n, 1], padding=p)
            for n, p in cases
        ],
        VOLUME,
    )


def test_the_convolution_of_any_rank():
    check_images(
        lambda x: raw.Conv(input=x, filter=noise(2, 3, 4, 2), strides=[1, 2, 1, 1], padding="SAME")
    )


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(
    ("shape", "convolve"),
    [
        ((2, 11, 2), lambda x, p: tf.nn.convolution(x, noise(3, 2, 3), 1, p, dilations=3)),
        ((2, 7, 8, 4), lambda x, p: tf.nn.atrous_conv2d(x, noise(3, 2, 4, 3), 2, p)),
        (
            (2, 7, 8, 4),
            lambda x, p: tf.nn.depthwise_conv2d(x, noise(2, 3, 4, 2), [1] * 4, p, None, [3, 2]),
        ),
        (VOLUME, lambda x, p: tf.nn.convolution(x, noise(2, 2, 2, 2, 3), 1, p, dilations=2)),
    ],
)
def test_a_convolution_between_space_and_batch_is_a_dilated_one(shape, convolve, padding):
    for model in check_images(lambda x: convolve(x, padding), shape, empty=False):
        [conv] = [node for node in model.graph.node if node.op_type == "Conv"]
        assert max(max(a.ints) for a in conv.attribute if a.name == "dilations") > 1


def test_a_strided_convolution_between_space_and_batch_stays_there():
    def build(x):
        x = tf.space_to_batch(x, [2, 2], [[1, 0], [0, 0]])
        y = tf.nn.conv2d(x, noise(2, 2, 4, 3), 2, "VALID")
        return tf.batch_to_space(y, [2, 2], [[0, 1], [0, 0]])

    check(build, noise(2, 7, 8, 4), shapes=[[None, 7, 8, 4]])


def transposed(x, kernel, stride, padding, extra=0, rate=1, op=raw.Conv2DBackpropInput):
    """`extra` picks among the sizes that a convolution takes to those of `x`."""
    shape, weights = tf.shape(x), noise(*kernel, 3, x.shape[-1])
    sizes = [shape[axis + 1] * stride - extra for axis in range(len(kernel))]
    if padding == "VALID":
        sizes = [size + (n - 1) * rate for size, n in zip(sizes, kernel, strict=True)]
    return op(
        input_sizes=tf.stack([shape[0], *sizes, 3]),
        filter=weights,
        out_backprop=x,
        strides=[1, *[stride] * len(kernel), 1],
        dilations=[1, *[rate] * len(kernel), 1],
        padding=padding,
    )


def test_transposed_convolutions_to_each_size():
    kernels, steps = [(1, 1), (2, 3), (4, 5)], [(1, 0), (2, 0), (2, 1), (3, 0), (3, 2)]
    cases = [*itertools.product(kernels, steps, PADDINGS)]
    check_images(lambda x: [transposed(x, k, n, p, extra) for k, (n, extra), p in cases])


def test_transposed_convolutions_of_other_kinds():
    check_images(
        lambda x: [transposed(x, (2, 3, 1), 2, p, op=raw.Conv3DBackpropInputV2) for p in PADDINGS],
        VOLUME,
    )
    check_images(
        lambda x: raw.DepthwiseConv2dNativeBackpropInput(
            input_sizes=tf.shape(x) * [1, 2, 2, 1] // [1, 1, 1, 2],
            filter=noise(3, 3, 2, 2),
            out_backprop=x,
            strides=[1, 2, 2, 1],
            padding="SAME",
        )
    )

    def build(x):
        weights = noise(3, 3, 2, 4)
        yield tf.nn.conv2d_transpose(x, weights, [2, 12, 14, 2], 2, EXPLICIT)
        yield tf.nn.conv2d_transpose(x, weights, [14, 15], 2, "SAME")
        yield tf.nn.atrous_conv2d_transpose(x, weights, [2, 7, 8, 2], 2, "SAME")
        yield tf.nn.conv1d_transpose(x[:, 0], weights[0], [2, 16, 2], 2, "SAME")

    check(lambda x: [*build(x)], noise(2, 7, 8, 4), shapes=[[2, 7, 8, 4]])


@pytest.mark.parametrize("shape", [[2, 7, 8, 4], [None, None, None, 4]])
@pytest.mark.parametrize("padding", PADDINGS)
def test_a_dilated_transposed_convolution(shape, padding):
    """Only XLA computes this on a CPU."""

    def build(x):
        return transposed(x, (3, 2), 1, padding, rate=2)

    x = noise(2, 7, 8, 4)
    graph, _, outputs = traced(build, x, shapes=[shape])
    frozen = freeze_model(graph.as_graph_def(), extract=outputs, encoding="onnx")
    assert_same(run(frozen, {"x0": x}), {"y0": tf.function(build, jit_compile=True)(x)})


def test_a_filter_that_is_an_input_and_an_image_of_unknown_rank():
    x, weights = noise(2, 5, 6, 2), noise(3, 3, 2, 2)
    check(
        lambda x, w: [tf.nn.conv2d(x, w, 2, "SAME"), tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME")],
        *(x, weights),
        shapes=[None, weights.shape],
    )
    assert_refused("filter", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), x, weights)


def test_a_bias_joins_its_convolution_unless_another_node_reads_that():
    def convolve(x):
        return tf.nn.conv2d(x, noise(3, 3, 4, 2), 1, "SAME")

    for model in check_images(lambda x: raw.BiasAdd(value=convolve(x), bias=noise(2))):
        assert op_types(model) == ["Transpose", "Conv", "Transpose"]
    for model in check_images(lambda x: [y := convolve(x), raw.BiasAddV1(value=y, bias=noise(2))]):
        assert op_types(model).count("Conv") == 1
    check(lambda x: tf.nn.bias_add(x, noise(3), "NCHW"), noise(2, 3, 4, 5))


def test_half_floats():
    weights = noise(2, 2, 4, 3, dtype="float16") / 4
    check_images(lambda x: tf.nn.conv2d(x, weights, 2, "SAME"), dtype="float16")
