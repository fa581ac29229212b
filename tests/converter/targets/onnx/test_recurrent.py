"""Keras' recurrent layers become LSTM and GRU where they match, and else stay a Loop."""

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf_keras

from graphdef_ir import freeze_model
from tests.support.onnx_judge import assert_same, check, op_types, run, session

pytestmark = pytest.mark.slow
RANDOM = np.random.default_rng(0)
ALL = {"return_sequences": True, "return_state": True}


def native_layers(layers, x, state):
    # With a dropout, tf-keras multiplies for each gate, and Keras 3 writes to its seed.
    dropout = {"recurrent_dropout": 0.5} if layers is tf_keras.layers else {"implementation": 1}
    return [
        layers.Bidirectional(layers.LSTM(4, **ALL))(x),
        layers.LSTM(4, "relu", use_bias=False, **dropout)(x, initial_state=[state, state]),
        layers.GRU(4, go_backwards=True, **ALL)(x, initial_state=state),
        layers.GRU(2, reset_after=False)(layers.GRU(5, **dropout, return_sequences=True)(x)),
    ]


def other_layers(layers, x, state):
    return [
        layers.LSTM(4, **ALL)(x, [state, state], mask=x[:, :, 0] > 0),
        layers.GRU(2, "softplus")(x),
        layers.SimpleRNN(2, return_sequences=True)(x),
    ]


@pytest.mark.parametrize(
    ("library", "build", "counts"),
    [
        (keras, native_layers, [3, 3, 0]),
        (tf_keras, native_layers, [3, 3, 0]),
        (keras, other_layers, [0, 0, 3]),
    ],
)
def test_layers(library, build, counts, tmp_path):
    inputs = [library.Input((None, 3)), library.Input((4,))]
    model = library.Model(inputs, tf.nest.flatten(build(library.layers, *inputs)))
    model.set_weights([RANDOM.normal(0, 0.5, w.shape) for w in model.get_weights()])
    served = tf.function(lambda x, state: {f"y{i}": y for i, y in enumerate(model([x, state]))})
    specs = tf.TensorSpec([None, None, 3], name="x"), tf.TensorSpec([None, 4], name="state")
    concrete, module = served.get_concrete_function(*specs), tf.Module()
    module.weights = list(concrete.variables)
    tf.saved_model.save(module, str(tmp_path), concrete)
    frozen = freeze_model(tmp_path, encoding="onnx")
    runner = session(frozen.model)
    for batch, length in [(2, 5), (1, 1), (3, 2), (0, 2)]:
        x, state = (np.float32(RANDOM.normal(size=s)) for s in [(batch, length, 3), (batch, 4)])
        x[:1, -1] = 0
        assert_same(run(frozen, {"x": x, "state": state}, runner), concrete(x, state))
    nodes = onnx.load_from_string(frozen.model).graph.node
    types = [n.op_type for n in nodes if n.op_type != "Loop" or not n.input[0]]
    assert [types.count(op) for op in ("LSTM", "GRU", "Loop")] == counts


W, R = (np.float32(RANDOM.normal(size=(3, 9))) for _ in range(2))
CHANGES = {
    "none": {},
    "late start": {"start": 1},
    "early end": {"spare": 1},
    "every other step": {"stride": 2},
    "another blend": {"one": 2.0},
    "two kinds of gate": {"reset": tf.tanh},
    "another output": {"output": tf.negative},
}


def gru(x, h, start=0, spare=0, stride=1, one=1.0, reset=tf.sigmoid, output=tf.identity):
    count = tf.shape(x)[0]
    rows = tf.TensorArray(tf.float32, count).unstack(x)

    def step(i, h, outputs):
        (xz, xr, xh), (hz, hr, hh) = tf.split(rows.read(i) @ W, 3, 1), tf.split(h @ R, 3, 1)
        z = tf.sigmoid(xz + hz)
        h = tf.tanh(hh * reset(hr + xr) + xh) * (one - z) + h * z
        return i + stride, h, outputs.write(i, output(h))

    limit, blank = (
        count - spare if spare else count,
        tf.TensorArray(tf.float32, count, element_shape=h.shape),
    )
    _, h, outputs = tf.while_loop(lambda i, *_: i < limit, step, [start, h, blank])
    return h, outputs.stack()


@pytest.mark.parametrize("change", CHANGES)
def test_only_an_exact_match_counts(change):
    x, h = (np.float32(RANDOM.normal(size=size)) for size in [(4, 2, 3), (2, 3)])
    shapes, others = [[None, 2, 3], [2, 3]], [[x[:1], h], [x[:0], h]]
    model = check(lambda *xs: gru(*xs, **CHANGES[change]), x, h, shapes=shapes, others=others)
    assert ("GRU" in op_types(model)) == (change == "none")
