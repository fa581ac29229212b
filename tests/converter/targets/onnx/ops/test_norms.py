import pytest
import tensorflow as tf

from graphdef_ir import freeze_model
from tests.support import judge
from tests.support.documents import exported, graph, node, placeholder
from tests.support.onnx_images import check_images, noise
from tests.support.onnx_judge import assert_same, run

raw = tf.raw_ops
SCALE, OFFSET, MEAN, VARIANCE = noise(4, 4) ** [[1], [1], [1], [2]]
WEIGHTS = {"scale": SCALE, "offset": OFFSET, "mean": MEAN, "variance": VARIANCE}
WEIGHTS = {name: array.astype("float32") for name, array in WEIGHTS.items()}


@pytest.mark.parametrize("is_training", [False, True])
def test_batch_norms_in_both_layouts(is_training):
    count = 5 if is_training else 3

    def build(x):
        options = {**WEIGHTS, "is_training": is_training, "epsilon": 0.01}
        yield raw.FusedBatchNorm(x=x, **options)[:count]
        yield raw.FusedBatchNormV2(x=x, exponential_avg_factor=0.25, **options)[:count]
        yield raw.FusedBatchNormV3(x=tf.transpose(x, [0, 3, 1, 2]), data_format="NCHW", **options)[
            0
        ]
        yield raw.FusedBatchNormV3(x=tf.nn.max_pool2d(x, 2, 1, "SAME"), **options)[:count]
        yield raw.FusedBatchNormV3(x=x[:, None], data_format="NDHWC", **options)[0]
        yield raw.FusedBatchNormV3(x=tf.cast(x, tf.half), **options)[0]

    check_images(lambda x: [*build(x)], empty=False, tolerance=1e-4)


def test_a_batch_norm_of_an_empty_batch():
    def build(x):
        return raw.FusedBatchNormV3(
            x=tf.nn.max_pool2d(x, 2, 1, "SAME"), **WEIGHTS, is_training=False
        )

    check_images(lambda x: build(x).y)


@pytest.mark.parametrize("scales", [False, True])
def test_the_batch_norm_of_graphs_before_version_9(scales):
    arrays = {"x": noise(2, 3, 1, 4)} | {
        n: WEIGHTS[n] for n in ("mean", "variance", "offset", "scale")
    }
    attrs = {"variance_epsilon": {"float": 0.01}, "scale_after_normalization": {"bool": scales}}
    norm = node("y", "BatchNormWithGlobalNormalization", *arrays, attrs=attrs)
    model = exported(graph(*map(placeholder, arrays), norm) | {"versions": {"producer": 8}}).model
    wanted = judge.run(model, {"y": "y:0"}, {f"{name}:0": x for name, x in arrays.items()})
    assert_same(run(freeze_model(model, extract=["y"], encoding="onnx"), arrays), wanted)


def test_local_response_norms():
    cases = [(1, 1.0, 1.0, 0.5), (0, 2.0, 0.1, 0.75), (5, 1.0, 1.0, 1.0), (1, 9.0, -0.1, -1.0)]
    check_images(
        lambda x: [
            raw.LRN(input=x, depth_radius=radius, bias=bias, alpha=alpha, beta=beta)
            for radius, bias, alpha, beta in cases
        ]
    )
