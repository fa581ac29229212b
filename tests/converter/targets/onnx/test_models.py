"""Whole models give in ONNX Runtime what they give in TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from graphdef_ir import InvalidError, freeze_model
from tests.support import freezing, generated, keras_models, saving
from tests.support.onnx_judge import assert_same, run, session
from tests.support.public_models import MODELS, folders, signature_names

pytestmark = pytest.mark.slow
v1 = tf.compat.v1


@pytest.mark.parametrize("name", keras_models.SMALL)
def test_keras_3(name):
    model = keras_models.saved(name)
    frozen = freeze_model(model.folder, encoding="onnx")
    assert frozen.diagnostics == []
    for size in (1, 3):
        inputs = {key: x[:size] for key, x in model.inputs.items()}
        assert_same(run(frozen, inputs), {key: y[:size] for key, y in model.outputs.items()}, 1e-4)


def test_tf_keras(tmp_path):
    import tf_keras

    layers, x = tf_keras.layers, tf_keras.Input((6, 6, 3), name="x")
    y = layers.BatchNormalization()(layers.SeparableConv2D(4, 3, activation="gelu")(x))
    y = layers.LayerNormalization()(layers.Reshape((-1, 4))(y))
    y = layers.GlobalMaxPooling1D()(layers.MultiHeadAttention(2, 2)(y, y))
    model = tf_keras.Model(x, layers.Dense(3, "softmax")(y))
    serve = tf.function(lambda x: {"y": model(x)}, autograph=False)
    held = tf.train.Checkpoint(weights=model.weights)
    tf.saved_model.save(held, str(tmp_path), serve.get_concrete_function(tf.TensorSpec(x.shape)))
    frozen = freeze_model(tmp_path, encoding="onnx")
    for image in (saving.numbers(1, 6, 6, 3), saving.numbers(3, 6, 6, 3)):
        assert_same(run(frozen, {"x": image}), {"y": model(image).numpy()}, 1e-4)


@pytest.mark.parametrize("seed", generated.seeds(14))
def test_generated_graphs(seed):
    state = ("resource_variables", "ref_variables", "in_place_ops", "written_constants")
    sample = generated.generate(seed, **dict.fromkeys(state, False))
    frozen = freeze_model(sample.graph_def, extract=sample.outputs, encoding="onnx")
    runner = session(frozen.model)
    for batch in (1, 3):
        inputs = {key: sample.feeds(batch)[f"{key}:0"] for key in frozen.inputs}
        wanted = dict(zip(sample.outputs, sample.run(batch=batch)[0], strict=True))
        assert_same(run(frozen, inputs, runner), wanted, 1e-3)


@pytest.mark.parametrize("folder", folders(), ids=lambda p: p.name)
def test_every_signature_of_the_public_models(folder):
    """Only those that write to a variable or parse tf.Examples are refused."""
    meta = parse_saved_model(str(folder)).meta_graphs[0]
    with v1.Session(graph=tf.Graph(), config=v1.ConfigProto(allow_soft_placement=True)) as judge:
        v1.saved_model.load(judge, meta.meta_info_def.tags, str(folder))
        for key in signature_names(folder, meta):
            signature = meta.signature_def[key]
            fed = {k: judge.graph.get_tensor_by_name(i.name) for k, i in signature.inputs.items()}
            takes_text = any(x.dtype == tf.string for x in fed.values())
            if (takes_text and "Table" not in folder.name) or (
                "counter" in key and key != "get_counter"
            ):
                with pytest.raises(InvalidError, match=r"writes to 'counter'|parse tf\.Examples"):
                    freeze_model(folder, signature=key, encoding="onnx")
                continue
            frozen = freeze_model(folder, signature=key, encoding="onnx")
            fetches = {k: info.name for k, info in signature.outputs.items()}
            # This one broadcasts its batch against a constant of 10 rows.
            for batch in (1, 10 if folder.name.endswith("mkl") else 3):
                inputs = {
                    k: sample_for(x, frozen.signature.inputs[k].shape, batch)
                    for k, x in fed.items()
                }
                wanted = judge.run(fetches, {fed[k]: value for k, value in inputs.items()})
                assert_same(run(frozen, inputs), wanted, 1e-4)


@pytest.mark.parametrize("path", sorted(MODELS.glob("*/*.json")), ids=lambda p: p.parent.name)
def test_public_tensorflow_js_models(path):
    plain, frozen = freeze_model(path), freeze_model(path, encoding="onnx")
    ends = plain.signature.inputs.items()
    inputs = {key: saving.numbers(*np.abs(info.shape)) for key, info in ends}
    assert_same(run(frozen, inputs), freezing.run(plain, inputs), 1e-3)


def sample_for(tensor, shape, batch):
    sizes = [batch] if shape == "unknown" else [batch if size < 0 else size for size in shape]
    if tensor.dtype == tf.string:
        return np.resize(np.array([b"bar", b"foo", b"?"], object), sizes)
    return np.random.default_rng(0).uniform(1, 5, sizes).astype(tensor.dtype.as_numpy_dtype)
