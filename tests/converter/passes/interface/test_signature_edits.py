"""Renames keys, adds and removes outputs, and keeps signatures, under both loaders."""

import io
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, edit_document, export_model, freeze_model, import_model, ir
from tests.support import judge, trained_models
from tests.support.checkpoints import contents, zipped
from tests.support.command import run
from tests.support.documents import graph, imported, node, placeholder
from tests.support.public_models import LSTM, folders
from tests.support.trained_models import X, assert_both_give, by_session

pytestmark = pytest.mark.slow
v1 = tf.compat.v1


def _dense(keras):
    keras.utils.set_random_seed(0)
    hidden = keras.layers.Dense(4, "relu", name="hidden")(x := keras.Input([3], name="x"))
    model = keras.Model(x, {"y": keras.layers.Dense(2, name="y")(hidden)})
    return model, np.asarray(keras.Model(x, hidden)(X))


def keras3(folder):
    import keras

    model, hidden = _dense(keras)
    model.export(str(folder), verbose=False)
    return hidden


def keras2(folder):
    import tf_keras

    model, hidden = _dense(tf_keras)
    model.save(str(folder))
    return hidden


def module(folder):
    model = tf.Module()
    model.w = tf.Variable(tf.fill([300], 2.0))
    inner = tf.function(lambda x: tf.multiply(x, model.w[0], "hidden") + 1, autograph=False)
    spec = [trained_models.ROWS]
    model.once = tf.function(lambda x: {"y": -inner(x)}, spec, autograph=False)
    model.twice = tf.function(lambda x: {"y": inner(inner(x))}, spec, autograph=False)

    @tf.function(input_signature=spec, autograph=False)
    def maybe(x):
        return {"z": tf.cond(x[0, 0] > 0, lambda: tf.negative(x, "flipped"), lambda: x)}

    signatures = {"serving_default": model.once, "twice": model.twice, "maybe": maybe}
    tf.saved_model.save(model, str(folder), signatures)
    return 2 * X


def tensorflow1(folder):
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        hidden = tf.multiply(x, v1.Variable(2.0, use_resource=False), "hidden")
        y = tf.add(hidden, 1, "sum")
        session.run(v1.global_variables_initializer())
        builder, predict = v1.saved_model.Builder(str(folder)), v1.saved_model.predict_signature_def
        signatures = {
            "serving_default": predict({"x": x}, {"y": y}),
            "head": predict({"features": hidden}, {"y": y}),
            "echo": predict({"x": x}, {"x": tf.identity(x)}),
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    return 2 * X


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """For each builder, its folder and what its tensor `hidden` is for `X`."""
    folders = {b: tmp_path_factory.mktemp("m") / "m" for b in (keras3, keras2, module, tensorflow1)}
    return {build: (folder, build(folder)) for build, folder in folders.items()}


def edited(source, folder, **options):
    edit_document(source, **options).save(f"{folder}/")
    return folder


def signature_names(folder):
    names = set(imported(folder)["signatures"]) - {"__saved_model_init_op"}
    assert set(tf.saved_model.load(str(folder)).signatures) == names
    return names


@pytest.mark.parametrize("build", [keras3, keras2, module, tensorflow1])
def test_every_edit_of_a_signature(built, tmp_path, build):
    source, hidden = built[build]
    y = by_session(source, {"x": X})["y"]
    flags = "--kind saved_model --signature serving_default --add-output features=hidden"
    renames = "--rename inputs/x=rows --rename y=scores --rename serving_default=predict"
    run(f"edit {source} {flags} {renames} -o {tmp_path}/new/")
    new = tmp_path / "new"
    assert signature_names(new) == {"predict"}
    assert_both_give(new, {"rows": X}, {"scores": y, "features": hidden}, "predict")
    assert trained_models.checkpoint_keys(new) == trained_models.checkpoint_keys(source)
    less = edited(new, tmp_path / "less", remove_output="scores")
    assert_both_give(less, {"rows": X}, {"features": hidden}, "predict")
    if build is keras2:
        import tf_keras

        model = tf_keras.models.load_model(str(less))
        assert [layer.name for layer in model.layers] == ["x", "hidden", "y"]
        np.testing.assert_equal(model(X)["y"].numpy(), y)


def test_other_callers_see_no_new_output(built, tmp_path):
    source, _ = built[module]
    model = ir.load(source)
    [product] = model.find(name="hidden")
    model.edit("add_output", key="h", edge=product)
    with pytest.raises(InvalidError, match="several calls") as caught:
        model.edit("add_output", key="twice/outputs/h", edge="hidden@" + product.graph.name)
    second = str(caught.value).split("'")[-2]
    model.edit("add_output", key="twice/outputs/h", edge=second)
    ir.save(model, f"{tmp_path}/new/")
    assert_both_give(tmp_path / "new", {"x": X}, {"y": -2 * X - 1, "h": 2 * X})
    assert_both_give(tmp_path / "new", {"x": X}, {"y": 4 * X + 3, "h": 4 * X + 2}, "twice")
    loaded = tf.saved_model.load(str(tmp_path / "new"))
    np.testing.assert_equal(tf.nest.map_structure(np.array, loaded.once(X)), {"y": -2 * X - 1})


def test_a_dropped_signature_takes_its_functions_along(built, tmp_path):
    source, _ = built[module]
    new = edited(
        source, tmp_path / "new", kind="saved_model", signature=["twice", "serving_default"]
    )
    assert signature_names(new) == {"twice", "serving_default"}
    assert b"flipped" in (source / "saved_model.pb").read_bytes()
    assert b"flipped" not in (new / "saved_model.pb").read_bytes()
    assert_both_give(new, {"x": X}, {"y": 4 * X + 3}, "twice")


def test_several_frozen_signatures_share_their_weights(built, tmp_path):
    names = ["serving_default", "twice", "maybe"]
    frozen = freeze_model(built[module][0], signature=names, kind="saved_model", rename="y=out")
    frozen.save(f"{tmp_path}/new/")
    new = tmp_path / "new"
    assert signature_names(new) == set(names)
    assert frozen.model.count(np.full(300, 2, "f").tobytes()) == 1
    assert not list(new.glob("variables/*"))
    for name, outputs in zip(
        names, [{"out": -2 * X - 1}, {"out": 4 * X + 3}, {"z": -X}], strict=True
    ):
        assert_both_give(new, {"x": X}, outputs, name)


def test_a_frozen_signature_may_feed_what_another_computes(built, tmp_path):
    flags = "--kind saved_model --signature serving_default --signature head"
    run(f"freeze {built[tensorflow1][0]} {flags} --set-value sum/y=5 -o {tmp_path}/new/")
    assert_both_give(tmp_path / "new", {"x": X}, {"y": 2 * X + 5})
    assert_both_give(tmp_path / "new", {"features": X}, {"y": X + 5}, "head")


@pytest.mark.parametrize(
    ("build", "options", "text"),
    [
        (tensorflow1, {"rename": "x=a"}, "could mean 'inputs/x'.* 'outputs/x'"),
        (module, {"rename": ["y=twice", "twice=a"]}, "'outputs/twice'.* 'signatures/twice'"),
        (tensorflow1, {"rename": ["y=hidden", "hidden=a"]}, "'outputs/hidden'.* 'hidden:0'"),
        (module, {"rename": "twice=maybe"}, "is taken"),
        (module, {"rename": "serving_defualt=a"}, "'serving_default'"),
        (module, {"add_output": "y=hidden"}, "already"),
        (module, {"add_output": "maybe/outputs/f=flipped"}, "loop or a branch"),
        (module, {"add_output": "f=flipped"}, "does not run"),
        (module, {"add_output": "w=Variable"}, "handle"),
        (module, {"add_output": "nope/outputs/h=hidden"}, "'twice/outputs/h'"),
        (module, {"remove_output": "z"}, "only output"),
        (module, {"remove_output": "x"}, "No signature has"),
        (module, {"signature": ["twice", "maybe"]}, "saved_model"),
        (module, {"signature": "twize", "kind": "saved_model"}, "Did you mean 'twice'"),
    ],
)
def test_refusals(built, build, options, text):
    # Listed edits run in their own order, and the option would put the first rename last.
    pairs = [text.split("=") for text in np.ravel(options.pop("rename", []))]
    renames = [{"edit": "rename", "from": old, "to": new} for old, new in pairs]
    with pytest.raises(InvalidError, match=text):
        edit_document(built[build][0], renames, **options)


def test_a_new_shape_and_a_fixed_input_reach_both_loaders(built, tmp_path):
    source, only = built[module][0], {"kind": "saved_model", "signature": "serving_default"}
    wider = edited(source, tmp_path / "wider", set_shape="x=-1,-1", **only)
    assert_both_give(wider, {"x": X.T}, {"y": -2 * X.T - 1})
    fixed = edited(wider, tmp_path / "fixed", set_value={"x": [[4]]})
    assert_both_give(fixed, {}, {"y": np.array([[-9]])})


def test_the_service_takes_the_same_edits(server, built, tmp_path):
    source, _ = built[module]
    query = "kind=saved_model&signature=twice&signature=serving_default&add_output=h=hidden"
    archive = zipped(contents(source))
    response = server.post(
        f"/edit/export?{query}&answer=zip&rename=x=rows&remove_output=serving_default/outputs/y",
        content=archive,
    )
    zipfile.ZipFile(io.BytesIO(response.content)).extractall(tmp_path)
    assert signature_names(tmp_path) == {"twice", "serving_default"}
    assert_both_give(tmp_path, {"rows": X}, {"h": 2 * X})


def test_freezing_verifies_an_added_output(built, no_child):
    frozen = freeze_model(built[module][0], add_output="h=hidden", verify=True)
    assert set(frozen.verified.outputs) == {"y", "h"}
    np.testing.assert_equal(judge.run(frozen.model, "h:0", {"x:0": X}), 2 * X)


def test_freezing_verifies_each_of_several_signatures(built, no_child):
    how = {"signature": ["twice", "serving_default"], "kind": "saved_model", "verify": True}
    frozen = freeze_model(built[module][0], rename=["signatures/twice=two", "x=rows"], **how)
    assert {key.split("/")[0] for key in frozen.verified.outputs} == {"two", "serving_default"}
    assert frozen.verified.same


def test_a_path_says_which_key_is_meant(built):
    renames = ["outputs/x=same", "head/outputs/y=z", "signatures/head=top", "x=rows"]
    signatures = edit_document(built[tensorflow1][0], rename=renames).document.signatures
    assert {name: ([*one.inputs], [*one.outputs]) for name, one in signatures.items()} == {
        "echo": (["rows"], ["same"]),
        "serving_default": (["rows"], ["y"]),
        "top": (["features"], ["z"]),
    }


def test_a_plain_graph_gains_and_loses_outputs():
    document = graph(placeholder("x"), node("a", "Neg", "x"), node("b", "Abs", "a"))
    result = edit_document(document, add_output="minus=a", remove_output="b")
    assert [one.id for one in result.document.graph.nodes] == ["x", "a", "minus"]
    assert judge.run(export_model(result).model, "minus:0", {"x:0": 2}) == -2


@pytest.mark.parametrize("folder", folders(only_if_deep=[LSTM]), ids=lambda p: p.name)
def test_public_models(folder, tmp_path):
    document = import_model(folder)
    signature = document.signatures.get("serving_default")
    if not signature or document.meta_graph.tags != ["serve"] or "gpu" in folder.name:
        pytest.skip("It has no default signature to serve on a CPU.")
    inputs = ir.load(folder).signatures["serving_default"].inputs
    feeds = {
        key: _sample(value.shape, signature.inputs[key].dtype) for key, value in inputs.items()
    }
    expected = by_session(folder, feeds)
    renames = [f"serving_default/inputs/{key}=in/{key}" for key in feeds]
    renames += [f"serving_default/outputs/{key}=out/{key}" for key in expected]
    first = next(iter(signature.outputs))
    options = {"signature": "serving_default", "kind": "saved_model", "add_output": {"too": first}}
    new = edited(folder, tmp_path / "new", rename=renames, **options)
    outputs = {f"out/{key}": value for key, value in expected.items()} | {"too": expected[first]}
    feeds = {f"in/{key}": value for key, value in feeds.items()}
    if folder.name == "serving__saved_model_half_plus_three":
        with pytest.raises(ValueError, match="rank"):
            tf.saved_model.load(str(folder))  # Only the session loader takes even the original.
        np.testing.assert_equal(by_session(new, feeds), outputs)
    else:
        assert_both_give(new, feeds, outputs)


def _sample(shape, dtype):
    shape = [1] if shape is None else [1 if size is None else abs(size) for size in shape]
    return np.full(shape, b"", object) if dtype == "string" else np.ones(shape, dtype)
