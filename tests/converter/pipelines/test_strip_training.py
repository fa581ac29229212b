"""A model gives the same numbers under both loaders once what trained it is gone."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from graphdef_ir import InvalidError, edit_document, freeze_model, import_model, ir, list_variables
from tests.support import judge
from tests.support import trained_models as trained
from tests.support.command import run
from tests.support.documents import graph, node, placeholder, refused
from tests.support.public_models import folders, sample, signature_names
from tests.support.trained_models import (
    X,
    assert_both_give,
    by_objects,
    by_session,
    checkpoint_keys,
)

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
OBJECTS = "_CHECKPOINTABLE_OBJECT_GRAPH"
NOT_FOR_OBJECTS = ("serving__saved_model_half_plus_three", "serving__saved_model_counter")
STRIP = {"edit": "strip_training"}


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    trained.module(folder := tmp_path_factory.mktemp("module") / "model")
    return folder


def stripped(folder, **options):
    edit_document(folder, strip_training=True, **options).save(result := folder.parent / "stripped")
    return result


def text_of(folder):
    """Every name in the model, in lower case."""
    objects = tf.train.list_variables(str(folder / "variables" / "variables"))
    [meta] = parse_saved_model(str(folder)).meta_graphs
    meta.meta_info_def.ClearField("stripped_op_list")
    return f"{meta}{objects}".lower()


def assert_saves_what_it_restores(folder):
    with v1.Session(graph=tf.Graph()) as session:
        meta = v1.saved_model.load(session, ["serve"], str(folder))
        saver = v1.train.Saver(saver_def=meta.saver_def)
        path = saver.save(session, str(folder.parent / "again"), write_meta_graph=False)
    new, old = map(tf.train.load_checkpoint, (path, str(folder / "variables" / "variables")))
    np.testing.assert_equal(
        *(
            {key: one.get_tensor(key) for key in one.get_variable_to_dtype_map()}
            for one in (new, old)
        )
    )


def test_a_module_loses_its_training_function_and_what_only_that_used(module, tmp_path):
    report = run(f"edit {module} --strip-training -o {tmp_path}/new/").stdout
    assert "Removed the signature 'fit'" in report
    assert_both_give(new := tmp_path / "new", {"x": X}, expected := by_session(module, {"x": X}))
    table = {"bias/.ATTRIBUTES/table-keys", "bias/.ATTRIBUTES/table-values"}
    assert checkpoint_keys(new) == {OBJECTS, "w", *table}
    for word in ("momentum", "gradient_tape", "learn"):
        assert word in text_of(module) and word not in text_of(new)
    loaded = tf.saved_model.load(str(new))
    assert [*loaded.signatures] == ["serving_default"] and not hasattr(loaded, "learn")
    np.testing.assert_equal(loaded(X)["y"].numpy(), expected["y"])
    assert_saves_what_it_restores(new)
    assert edit_document(new, [STRIP]).changes == []


def test_keras_3_gets_keys_that_do_not_lead_through_its_optimizer(tmp_path):
    trained.keras3(old := tmp_path / "old")
    assert_both_give(
        new := stripped(old), {"inputs": X}, expected := by_objects(old, {"inputs": X})
    )
    assert len(checkpoint_keys(new) - {OBJECTS}) == 6
    for word in ("adam", "optimizer"):
        assert word in text_of(old) and word not in text_of(new)
    frozen = freeze_model(new)
    [given] = judge.run(frozen.model, [*frozen.outputs.values()], {frozen.inputs["inputs"]: X})
    np.testing.assert_allclose(given, expected["output_0"], rtol=1e-5)


@pytest.mark.parametrize("legacy", [False, True])
def test_keras_2_still_loads_and_trains_as_keras(tmp_path, legacy):
    import tf_keras

    trained.keras2(old := tmp_path / "old", legacy)
    assert_both_give(new := stripped(old), {"x": X}, expected := by_session(old, {"x": X}))
    assert "adam" in text_of(old) and "adam" not in text_of(new)
    model = tf_keras.models.load_model(str(new))
    np.testing.assert_allclose(model(X), expected["y"], rtol=1e-5)
    assert model.optimizer.iterations == 0 and np.isfinite(model.train_on_batch(X, X)).all()


@pytest.mark.parametrize(("resource", "train_graph"), [(False, False), (True, False), (True, True)])
def test_tensorflow_1(tmp_path, resource, train_graph):
    trained.tensorflow1(old := tmp_path / "old", resource=resource, train_graph=train_graph)
    assert_both_give(new := stripped(old, tags="serve"), {"x": X}, by_session(old, {"x": X}))
    assert checkpoint_keys(new) == {"w"} < checkpoint_keys(old)
    assert not any(word in text_of(new) for word in ("adam", "gradients", "global_step", "loss"))
    assert {*import_model(new).meta_graph.collections} == {"variables", "trainable_variables"}
    assert_saves_what_it_restores(new)


def test_v1_control_flow_two_shards_and_a_signature_that_trains(tmp_path):
    config, predict = v1.ConfigProto(device_count={"CPU": 2}), v1.saved_model.predict_signature_def
    builder = v1.saved_model.Builder(str(old := tmp_path / "old"))
    v1.disable_control_flow_v2()
    try:
        with v1.Session(graph=tf.Graph(), config=config) as session:
            x, w = v1.placeholder(tf.float32, [None, 3], "x"), v1.get_variable("w", [3, 3])
            with tf.device("/cpu:1"):
                other = v1.get_variable("other", [3])
            _, y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.tanh(y @ w)), [0, x])
            step = v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(y + other))
            with tf.control_dependencies([step]):
                signatures = {"fit": predict({"x": x}, {"y": y + 0})}
            signatures["serving_default"] = predict({"x": x}, {"y": y})
            session.run(v1.global_variables_initializer())
            builder.add_meta_graph_and_variables(session, ["serve"], signatures, clear_devices=True)
    finally:
        v1.enable_control_flow_v2()
    builder.save()
    assert_both_give(new := stripped(old), {"x": X}, by_session(old, {"x": X}))
    assert (checkpoint_keys(new), [*import_model(new).signatures]) == ({"w"}, ["serving_default"])
    assert_saves_what_it_restores(new)


def test_another_graph_for_serving_keeps_its_variables(tmp_path):
    builder = v1.saved_model.Builder(str(old := tmp_path / "old"))
    with v1.Session(graph=tf.Graph()) as session:
        for tags, y in ((["serve"], v1.Variable(1.0)), (["serve", "gpu"], v1.Variable(2.0))):
            read = y.read_value()
            signatures = {"s": v1.saved_model.predict_signature_def({"y": read}, {"y": read})}
            if "gpu" in tags:
                builder.add_meta_graph(tags, signatures)
            else:
                session.run(v1.global_variables_initializer())
                builder.add_meta_graph_and_variables(session, tags, signatures)
    builder.save()
    with v1.Session(graph=tf.Graph()) as session:
        meta = v1.saved_model.load(session, ["serve", "gpu"], str(stripped(old, tags="serve")))
        assert session.run(meta.signature_def["s"].outputs["y"].name) == 2


@pytest.mark.parametrize("version", [1, 2])
def test_tables_and_assets_stay(tmp_path, version):
    trained.vocabulary(old := tmp_path / "old", {"a": "b"}, version)
    assert_both_give(stripped(old), {"x": ["a", "z"]}, {"y": np.array([b"b", b"?"], object)})


def test_what_is_no_training_stays(tmp_path):
    import tf_keras

    model = tf.Module()
    model.w, model.calls, model.own = tf.Variable(3.0), tf.Variable(0.0), tf.Variable(7.0)
    model.optimizer = optimizer = tf_keras.optimizers.legacy.SGD(0.5, momentum=0.5)
    optimizer.apply_gradients([(1.0, model.w), (1.0, model.own)])
    model.no_signature = tf.function(lambda: model.own + 0, input_signature=[])

    def saliency(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * model.w
        return tape.gradient(y, x)

    functions = {
        "saliency": saliency,
        "count": lambda x: model.calls.assign_add(x),
        "slot": lambda x: x * optimizer.get_slot(model.w, "momentum"),
    }
    spec = tf.TensorSpec([], name="x")
    signatures = {k: tf.function(f).get_concrete_function(spec) for k, f in functions.items()}
    tf.saved_model.save(model, str(old := tmp_path / "old"), signatures)
    new = stripped(old)
    for name, value in {"saliency": 2.5, "count": 2, "slot": -1}.items():
        assert_both_give(new, {"x": 2.0}, {"output_0": value}, name)
    assert tf.saved_model.load(str(new)).no_signature() == 6.5
    slot = "w/.OPTIMIZER_SLOT/optimizer/momentum"
    assert checkpoint_keys(new) == {OBJECTS, "w", "calls", "own", slot}


def test_in_python_and_in_place_between_other_edits(module, tmp_path):
    folder = shutil.copytree(module, tmp_path / "model")
    model = ir.load(folder)
    y = model.signatures["serving_default"].outputs["y"]
    model.edit("rename", from_="serving_default", to="predict")
    model.edit("strip_training")
    model.edit("rename", from_="y", to="z")
    assert dict(model.signatures["predict"].outputs) == {"z": y}
    ir.save(model, folder)
    assert_both_give(folder, {"x": X}, {"z": by_session(module, {"x": X})["y"]}, "predict")
    assert "step" in checkpoint_keys(module) - checkpoint_keys(folder)
    assert (module / "fingerprint.pb").exists() and not (folder / "fingerprint.pb").exists()


def test_the_service(module, server, tmp_path):
    archive = Path(shutil.make_archive(tmp_path / "model", "zip", module)).read_bytes()
    answer = server.post("/edit/export?strip_training=true", content=archive)
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall(tmp_path / "new")
    assert len(list_variables(tmp_path / "new")) == 3
    np.testing.assert_equal(by_session(tmp_path / "new", {"x": X}), by_session(module, {"x": X}))
    assert server.post("/edit?strip_training=true", content=archive).status_code == 422


def test_refusals(module, tmp_path):
    plain = graph(placeholder("x"), node("y", "Neg", "x"), node("loss", "Square", "y"))
    assert refused(edit_document, plain, [STRIP]).code == "no-outputs"
    signed = plain | {"signatures": {"s": {"inputs": {}, "outputs": {"y": {"value": "y"}}}}}
    assert [one.id for one in edit_document(signed, [STRIP]).document.graph.nodes] == ["x", "y"]
    assert refused(edit_document, import_model(module), [STRIP]).code == "no-checkpoint"
    with pytest.raises(InvalidError, match="no place for the changed variables"):
        edit_document(module, [STRIP]).save(tmp_path / "new.json")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("old", folders(), ids=lambda p: p.name)
def test_public_models(old, tmp_path):
    meta = parse_saved_model(str(old)).meta_graphs[0]
    names, tags = signature_names(old, meta), meta.meta_info_def.tags
    try:
        edit_document(old, [STRIP]).save(tmp_path / "new")
    except InvalidError as error:
        assert (names, error.diagnostics[0].code) == ([], "no-outputs")
        return

    if "incr_counter_by" in names:
        names.remove("incr_counter_by")  # It takes a scalar, and does not say so.

    def in_a_session(folder):
        config, found = v1.ConfigProto(allow_soft_placement=True), []
        with v1.Session(graph=tf.Graph(), config=config) as session:
            signatures = v1.saved_model.load(session, tags, str(folder)).signature_def
            for one in (signatures[name] for name in names):
                tensors = (session.graph.get_tensor_by_name(i.name) for i in one.inputs.values())
                feeds = {tensor: sample(tensor, meta) for tensor in tensors}
                found.append(session.run({k: i.name for k, i in one.outputs.items()}, feeds))
        return found

    np.testing.assert_equal(in_a_session(tmp_path / "new"), expected := in_a_session(old))
    if old.name in NOT_FOR_OBJECTS:
        with pytest.raises((ValueError, tf.errors.OpError)):
            tf.saved_model.load(str(old))
        return
    loaded = tf.saved_model.load(str(tmp_path / "new"), [*tags])
    for name, wanted in zip(names, expected, strict=True):
        specs = (function := loaded.signatures[name]).structured_input_signature[1]
        given = function(**{key: tf.constant(sample(s, meta)) for key, s in specs.items()})
        np.testing.assert_equal({key: value.numpy() for key, value in given.items()}, wanted)
