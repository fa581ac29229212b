"""A frozen graph gives, in a fresh session, what TensorFlow gives for the model."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from graphdef_ir import InvalidError, freeze_model
from tests.support import judge, keras_models, saving, stateful_models, tfjs, training_run
from tests.support.freezing import assert_close, assert_flat, ops, run
from tests.support.public_models import MODELS, folders, sample, signature_names
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
CASES = ROOT / "tests" / "cases" / "reports"
NOT_TRAINING = {"edit": "set_value", "node": "is_training", "text": "false"}


@pytest.mark.parametrize("name", ["cnn", "masked_lstm", "bidirectional_gru", "transformer"])
def test_keras_models(name):
    model = keras_models.saved(name)
    frozen = freeze_model(model.folder)
    assert (frozen.inputs, frozen.outputs) == ({"x": "x:0"}, {"output_0": "output_0:0"})
    assert_flat(frozen)
    assert_close(run(frozen, model.inputs), model.outputs)


@pytest.mark.parametrize("name", stateful_models.BUILDERS)
def test_every_kind_of_state(name):
    model = stateful_models.saved(name)
    frozen = freeze_model(model.folder)
    assert_flat(frozen)
    assert_close(run(frozen, model.inputs), model.outputs)
    # It has nothing left to freeze, and keeps what it has when it is simplified.
    edges = list(frozen.outputs.values())
    fed = list(frozen.inputs.values())
    again = freeze_model(frozen.model, extract=edges, inputs=fed, edits=[{"edit": "simplify"}])
    outputs = run(again, {frozen.inputs[key]: value for key, value in model.inputs.items()})
    assert_close({key: outputs[edge] for key, edge in frozen.outputs.items()}, model.outputs)


def test_an_init_op_that_resets_the_weights_at_random_is_passed_over(tmp_path):
    with saving.v1_session() as session:
        w, b = v1.get_variable("w", []), v1.get_variable("b", initializer=0.0)
        ends = {"x": v1.placeholder(tf.float32)}, {"y": w + b}
        reset = v1.variables_initializer([w, b])
        session.run([w.assign(3), b.assign(4)])
        signatures = {"serving_default": v1.saved_model.predict_signature_def(*ends)}
        builder = v1.saved_model.Builder(str(tmp_path / "m"))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, main_op=reset)
        builder.save()
    frozen = freeze_model(tmp_path / "m")
    assert run(frozen, {}) == {"y": 7}
    assert {change.node for change in frozen.changes if "at random" in change.message} == {"w", "b"}


def test_control_flow_stays():
    frozen = freeze_model(stateful_models.saved("nested_control_flow").folder)
    assert {"If", "While", "Case"} <= {op.removeprefix("Stateless") for op in ops(frozen)}


@pytest.mark.parametrize("resources", [False, True])
def test_a_training_graph(resources):
    model = training_run.trained(resources=resources)
    frozen = freeze_model(f"{model.folder}.meta", extract=["logits"], edits=[NOT_TRAINING])
    assert frozen.inputs == {"x": "x:0"}
    assert_flat(frozen)
    assert ops(frozen) <= {"Placeholder", "Const", "Identity", "MatMul", "Sub", "Tanh", "Mul"}
    assert_close(run(frozen, model.inputs), model.outputs)


def test_the_reported_cases():
    def answer(name, value, **options):
        frozen = freeze_model(CASES / name, **options)
        assert_flat(frozen)
        assert not ops(frozen) & {"Switch", "Merge", "RandomUniform"}
        [output] = run(frozen, {"x": value}).values()
        return output.tolist()

    not_training = [{"edit": "set_value", "node": "training", "text": "false"}]
    assert answer("table.pbtxt", ["q", "z"]) == answer("table.pbtxt", ["q", "z"], extract=["y"])
    assert answer("table.pbtxt", ["q", "z"]) == [2, -1]
    assert answer("noinline.pbtxt", [3]) == [7]
    assert answer("training_flag.pbtxt", [1, 2], edits=not_training) == [1, 2]
    assert answer("write_in_cond", 3, edits=not_training) == 6
    assert answer("write_in_call", [2], drop_writes=True) == [6]


@pytest.mark.parametrize("folder", folders(), ids=lambda p: p.name)
def test_public_models(folder):
    meta = parse_saved_model(str(folder)).meta_graphs[0]
    config = v1.ConfigProto(allow_soft_placement=True)
    with v1.Session(graph=tf.Graph(), config=config) as session:
        v1.saved_model.load(session, meta.meta_info_def.tags, str(folder))
        for key in signature_names(folder, meta):
            signature = meta.signature_def[key]
            if "counter" in key and key != "get_counter":
                with pytest.raises(InvalidError, match="writes to 'counter'"):
                    freeze_model(folder, signature=key)
                continue
            tensors = {
                k: session.graph.get_tensor_by_name(i.name) for k, i in signature.inputs.items()
            }
            inputs = {name: sample(tensor, meta) for name, tensor in tensors.items()}
            feeds = {tensors[name]: value for name, value in inputs.items()}
            expected = session.run({k: info.name for k, info in signature.outputs.items()}, feeds)
            frozen = freeze_model(folder, signature=key)
            assert_flat(frozen)
            assert_close(run(frozen, inputs), expected)


@pytest.mark.parametrize("name", ["human__blazeface", "human__emotion"])
def test_a_tensorflow_js_model_becomes_a_plain_graph(name):
    if not (MODELS / name).exists():
        pytest.skip("GRAPHDEF_IR_MODELS is not set")
    frozen = freeze_model(MODELS / name)
    shapes = {key: np.abs(info.shape) for key, info in frozen.signature.inputs.items()}
    inputs = {key: saving.numbers(*shape) for key, shape in shapes.items()}
    assert not any("Fused" in op and "BatchNorm" not in op for op in ops(frozen))
    [path] = (MODELS / name).glob("*.json")
    tfjs.assert_close(run(frozen, inputs), tfjs.run(path, inputs), 1e-3)


def test_a_public_checkpoint():
    if not (metas := list(MODELS.glob("tf2onnx__regression_checkpoint/*.meta"))):
        pytest.skip("GRAPHDEF_IR_MODELS is not set")
    with v1.Session(graph=tf.Graph()) as session:
        v1.train.import_meta_graph(str(metas[0])).restore(session, str(metas[0].with_suffix("")))
        expected = session.run("pred:0", {"X:0": 3})
    assert (
        judge.run(freeze_model(metas[0], extract=["pred"]).model, "pred:0", {"X:0": 3}) == expected
    )
