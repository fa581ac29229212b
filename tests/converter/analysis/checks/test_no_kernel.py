"""The warning of an op that TensorFlow defines and cannot run."""

import pytest
import tensorflow as tf

from graphdef_ir import check_document, import_model
from tests.support import judge

raw = tf.raw_ops


def graph_of(function):
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.constant([1.0, 2.0])), "y")
    return graph.as_graph_def().SerializeToString()


def codes(model):
    return [(d.severity, d.code) for d in check_document(import_model(model)).diagnostics]


def test_an_op_without_a_kernel_is_a_warning():
    model = graph_of(
        lambda x: raw.BoostedTreesBucketize(float_values=[x], bucket_boundaries=[x])[0]
    )
    assert codes(model) == [("warning", "no-kernel")]
    with pytest.raises(tf.errors.OpError, match="No OpKernel"):
        judge.run(model, ["y:0"])


def segment_sum(x):
    return raw.SegmentSumV2(data=x, segment_ids=[0, 0], num_segments=1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: raw.AccumulateNV2(inputs=[x, x], shape=[2]),
        tf.function(segment_sum, jit_compile=True, autograph=False),
    ],
)
def test_an_op_that_runs_without_a_kernel_is_none(function):
    model = graph_of(function)
    assert codes(model) == []
    assert judge.run(model, ["y:0"])[0].sum() in (3, 6)


def test_nor_is_one_for_a_tpu():
    assert codes(graph_of(lambda x: raw.TPUReplicatedInput(inputs=[x]))) == []
