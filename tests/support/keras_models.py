"""Keras 3 SavedModels with sample inputs and what they compute. Each is built once, on disk.

    model = saved("cnn")
    model.folder, model.inputs, model.outputs

The folders are shared between runs, so a test that changes one copies it first.
"""

import inspect
import random
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from tests.support.saving import built_once

_VOCABULARY = 20


class Saved(NamedTuple):
    folder: Path
    inputs: dict
    """A batch for `serving_default`, by key."""
    outputs: dict
    """What TensorFlow gives for it, by key."""


def cnn():
    x = keras.Input((12, 12, 3), name="x")
    y = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(4, 3)(x)))
    y = layers.Conv2D(6, 3, use_bias=False)(layers.MaxPooling2D()(y))
    y = layers.Flatten()(layers.ReLU()(layers.BatchNormalization()(y)))
    return keras.Model(x, layers.Dense(5, activation="softmax")(layers.Dropout(0.2)(y)))


def masked_lstm():
    x = keras.Input((7,), dtype="int32", name="x")
    y = layers.LSTM(6)(layers.Embedding(_VOCABULARY, 4, mask_zero=True)(x))
    return keras.Model(x, layers.Dense(3)(y))


def lstm():
    x = keras.Input((7, 4), name="x")
    return keras.Model(x, layers.Dense(3)(layers.LSTM(6)(x)))


def gru():
    x = keras.Input((7, 4), name="x")
    return keras.Model(x, layers.Dense(3)(layers.GRU(6)(x)))


def bidirectional_gru():
    x = keras.Input((7, 4), name="x")
    y = layers.Bidirectional(layers.GRU(5, return_sequences=True))(x)
    return keras.Model(x, layers.Dense(3)(y))


def transformer():
    x = keras.Input((7,), dtype="int32", name="x")
    y = layers.Embedding(_VOCABULARY, 8)(x)
    for _ in range(2):
        y = layers.LayerNormalization()(y + layers.MultiHeadAttention(2, 4, dropout=0.1)(y, y))
        y = layers.LayerNormalization()(y + layers.Dense(8)(layers.Dense(16, "gelu")(y)))
    return keras.Model(x, layers.Dense(3)(layers.GlobalAveragePooling1D()(y)))


def unet():
    def block(y, filters):
        y = layers.Conv2D(filters, 3, padding="same")(y)
        return layers.ReLU()(layers.BatchNormalization()(y))

    y = x = keras.Input((16, 16, 3), name="x")
    skips = []
    for filters in (4, 8):
        skips.append(block(y, filters))
        y = layers.MaxPooling2D()(skips[-1])
    y = layers.Conv2DTranspose(8, 2, strides=2)(block(y, 16))
    y = block(layers.Concatenate()([layers.BatchNormalization()(y), skips.pop()]), 8)
    y = block(layers.Concatenate()([layers.UpSampling2D()(y), skips.pop()]), 4)
    return keras.Model(x, layers.Conv2D(2, 1, activation="sigmoid")(y))


def several_inputs_and_outputs():
    numbers = keras.Input((4,), name="numbers")
    words = keras.Input((3,), dtype="int32", name="words")
    embedded = layers.Flatten()(layers.Embedding(_VOCABULARY, 2)(words))
    y = layers.BatchNormalization()(layers.Dense(6)(layers.Concatenate()([numbers, embedded])))
    outputs = {"score": layers.Dense(1)(y), "classes": layers.Dense(3, "softmax")(y)}
    return keras.Model({"numbers": numbers, "words": words}, outputs)


def mobilenet_v2():
    x = keras.Input((64, 64, 3), name="x")
    return keras.applications.MobileNetV2(input_tensor=x, weights=None, classes=10)


def efficientnet_b0():
    x = keras.Input((64, 64, 3), name="x")
    return keras.applications.EfficientNetB0(input_tensor=x, weights=None, classes=10)


SMALL = {
    build.__name__: build
    for build in (
        *(cnn, masked_lstm, lstm, gru, bidirectional_gru, transformer, unet),
        several_inputs_and_outputs,
    )
}
BUILDERS = SMALL | {build.__name__: build for build in (mobilenet_v2, efficientnet_b0)}


def saved(name, batch=None):
    """`batch` fixes the signature's batch size. Otherwise it is free, and the sample has 3."""
    recipe = [BUILDERS[name], _build, _give_statistics, _batch]
    parts = [*map(inspect.getsource, recipe), keras.__version__]
    # Keras warns of a lost mask after an LSTM that has used it up.
    with warnings.catch_warnings(action="ignore"):
        home = built_once(f"{name}-{batch}", parts, partial(_build, BUILDERS[name], batch))
    with np.load(home / "inputs.npz") as inputs, np.load(home / "outputs.npz") as outputs:
        return Saved(home / "model", dict(inputs), dict(outputs))


def _build(builder, batch, home):
    keras.backend.clear_session()
    # Keras draws the seeds of its initialisers from here.
    random.seed(0)
    model, numbers = builder(), np.random.default_rng(0)
    _give_statistics(model, numbers)
    specs = keras.tree.map_structure(
        lambda x: tf.TensorSpec((batch, *x.shape[1:]), x.dtype, x.name), model.input
    )
    model.export(home / "model", input_signature=[specs], verbose=False)
    inputs = {x.name: _batch(x, batch or 3, numbers) for x in model.inputs}
    outputs = model(keras.tree.map_structure(lambda x: inputs[x.name], model.input))
    outputs = outputs if isinstance(outputs, dict) else {"output_0": outputs}
    np.savez(home / "inputs.npz", **inputs)
    np.savez(home / "outputs.npz", **{key: value.numpy() for key, value in outputs.items()})


def _give_statistics(model, numbers):
    """With fresh batch norms, the output of a deep net no longer depends on its input."""
    for weight in model.trainable_weights:
        if weight.name in ("bias", "beta", "gamma"):
            weight.assign_add(numbers.uniform(-0.3, 0.3, weight.shape))
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(keras.tree.map_structure(lambda x: _batch(x, 16, numbers), model.input), training=True)


def _batch(x, size, numbers):
    shape = (size, *x.shape[1:])
    if x.dtype == "int32":
        # Each row ends in more zeros than the one before, which a mask takes for padding.
        is_word = np.arange(shape[1]) < shape[1] - np.arange(size)[:, None] % shape[1]
        return (numbers.integers(1, _VOCABULARY, shape) * is_word).astype(np.int32)
    return numbers.uniform(-1, 1, shape).astype(np.float32)
