"""New values for variables and weights reach every loader, or else nothing is written."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir as g
from graphdef_ir import ir
from tests.support import judge, tfjs, trained_models
from tests.support.checkpoints import contents, save_training, zipped
from tests.support.command import files, run
from tests.support.service import refusal
from tests.support.trained_models import X, assert_both_give, by_objects, by_session

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
W = np.float32([[1, 0, 2], [0, 4, 0], [8, 0, 1]])
MODELS = Path(os.environ.get("GRAPHDEF_IR_MODELS", "no-models"))


def npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    trained_models.module(folder := tmp_path_factory.mktemp("weights") / "saved")
    return folder


@pytest.fixture
def here(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved, "saved")


def keras3(folder):
    import keras

    keras.Sequential([keras.Input([3]), keras.layers.Dense(3, name="y")]).export(
        folder, verbose=False
    )


@pytest.mark.parametrize("build", [keras3, trained_models.keras2])
def test_keras_takes_the_whole_file_back(build, tmp_path):
    build(tmp_path / "old")
    arrays = dict(g.read_variables(tmp_path / "old"))
    for variable in g.list_variables(tmp_path / "old"):
        if variable.name.split("/")[-2:] in (["y", "kernel"], ["y", "bias"]):
            arrays[variable.key] = arrays[variable.key] * 2
    g.edit_document(tmp_path / "old", set_weights=npz(**arrays)).save(tmp_path / "new")
    feeds = dict.fromkeys(g.import_model(tmp_path / "old").signatures["serving_default"].inputs, X)
    doubled = {key: y * 2 for key, y in by_session(tmp_path / "old", feeds).items()}
    assert np.all([*doubled.values()])
    assert_both_give(tmp_path / "new", feeds, doubled)
    if build is trained_models.keras2:
        import tf_keras

        np.testing.assert_equal(tf_keras.models.load_model(tmp_path / "new")(X), doubled["y"])


@pytest.mark.parametrize("resource", [False, True])
def test_a_partitioned_variable_is_set_whole(resource, tmp_path):
    trained_models.tensorflow1(tmp_path / "old", resource=resource)
    g.edit_document(tmp_path / "old", set_weights={"w": W}).save(tmp_path / "new")
    assert_both_give(tmp_path / "new", {"x": X}, {"y": X @ W})


def test_a_variable_that_loading_resets_is_refused(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x, a, b = v1.placeholder(tf.float32), v1.Variable(2.0, name="a"), v1.Variable(1.0, name="b")
        session.run(v1.global_variables_initializer())
        ends = {"x": x}, {"y": a * x + b}
        v1.saved_model.simple_save(session, str(tmp_path / "old"), *ends, tf.group(b.initializer))
    g.edit_document(tmp_path / "old", set_weights={"a": 3}).save(tmp_path / "new")
    assert_both_give(tmp_path / "new", {"x": 2.0}, {"y": 7})
    with pytest.raises(g.InvalidError, match="The init op overwrites 'b'"):
        g.edit_document(tmp_path / "old", set_weights={"b": 3})


def test_the_command_sets_a_variable_in_place_and_drops_the_fingerprint(here):
    Path("w.npz").write_bytes(npz(w=W))
    assert Path("saved/fingerprint.pb").exists()
    assert "Set 1 of 7 variables" in run("edit saved --set-weights w.npz -o saved").output
    assert_both_give("saved", {"x": X}, {"y": X @ W + 1})
    assert not Path("saved/fingerprint.pb").exists()


def test_the_service_sets_a_variable(server, saved, tmp_path):
    parts = {"file": zipped(contents(saved)), "set_weights": npz(w=W)}
    answer = server.post("/edit/export", files=parts)
    assert_both_give(tfjs.unpacked(answer.content, tmp_path), {"x": X}, {"y": X @ W + 1})
    frozen = server.post("/freeze", files=parts).content
    np.testing.assert_equal(judge.run(frozen, "y:0", {"x:0": X}), X @ W + 1)
    assert "no place" in refusal(server.post("/edit", files=parts), 422).message


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (npz(w=W, ww=W), "No variable 'ww'"),
        (npz(step=np.int32(1), w=W[:2]), "float32 [3, 3] in the model, and the new value is"),
        (npz(w=W.astype(float)), "the new value is float64 [3, 3]"),
        (npz(w=W, **{"w/.ATTRIBUTES/VARIABLE_VALUE": W}), "are one variable"),
        (npz(w=W.astype(object)), "is a pickle"),
        (npz(w=W).replace(W.tobytes(), bytes(W.nbytes)), "is damaged"),
        (npz(w=W)[:-30], "is no .npz file"),
        (npz(), "at least one array"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_does_not_fit_is_refused_and_nothing_is_written(here, data, said):
    Path("w.npz").write_bytes(data)
    before, status = files(), 2 if said.startswith("is ") else 1
    assert said in run("edit saved --set-weights w.npz -o saved", status=status).output
    assert files() == before


@pytest.mark.parametrize("output", ["-o new.json", "--json", "--kind graph_def -o new.pb"])
def test_a_result_that_has_no_variables_is_refused(here, output):
    Path("w.npz").write_bytes(npz(w=W))
    assert "no place" in run(f"edit saved --set-weights w.npz {output}", status=1).output


def test_a_variable_is_assigned_in_python(saved, tmp_path):
    model = ir.load(saved)
    model.variables["w"] = W.tolist()
    with pytest.raises(g.InvalidError, match="'step': int32 cannot hold"):
        model.variables["step"] = 1.5
    assert ("w" in model.variables, "v" in model.variables) == (True, False)
    np.testing.assert_equal(model.variables["w"], W)
    ir.save(model, tmp_path / "new")
    assert_both_give(tmp_path / "new", {"x": X}, {"y": X @ W + 1})
    with pytest.raises(g.InvalidError, match="no place"):
        ir.save(model, tmp_path / "new.json")


def test_every_dtype_goes_through_the_file(tmp_path, monkeypatch):
    def save(folder, numbers, words):
        module, kinds = (
            tf.Module(),
            ["half", "bfloat16", "float64", "int8", "uint64", "bool", "complex64"],
        )
        module.all = [tf.Variable(tf.cast(numbers, kind)) for kind in kinds]
        module.all += [tf.Variable(words), tf.Variable(words[0])]
        tf.saved_model.save(module, folder)

    monkeypatch.chdir(tmp_path)
    save("a", [1.0, 2.0], [b"a", b""])
    save("b", [0.0, 7.5], [b"long\0er", b"\xff"])
    run("variables b -o b.npz")
    run("edit a --set-weights b.npz -o c/")
    found, wanted = (tf.saved_model.load(folder).all for folder in "cb")
    np.testing.assert_equal([v.numpy() for v in found], [v.numpy() for v in wanted])


@pytest.mark.parametrize("encoding", ["binary", "tfjs"])
def test_a_frozen_model_gives_and_takes_its_weights_and_tables(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None], "x")
        entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1])
        table = v1.lookup.StaticHashTable(entries, 2, name="words")
        y = tf.gather(v1.Variable(W, name="w"), table.lookup(x))
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, "saved", {"x": x}, {"y": y}, v1.tables_initializer())
    old, new = ("old/", "new/") if encoding == "tfjs" else ("old.pb", "new.pb")
    run(f"freeze saved --encoding {encoding} -o {old}")
    assert [v.name for v in g.list_variables(old)] == [None, "words/keys", "words/values"]
    assert "[b'a' b'b']" in run(f"variables {old} words/keys").output
    run(f"variables {old} -o all.npz")
    arrays = dict(np.load("all.npz"))
    keys = next(key for key, array in arrays.items() if array.dtype.kind == "S")
    np.savez("all.npz", **arrays | {"w": -arrays["w"], keys: ["b", "other"]})
    run(f"edit {old} --set-weights all.npz -o {new}")
    words = ["other", "a", "b"]
    if encoding == "tfjs":
        found = tfjs.run(new, {"x": words})["y"]
    else:
        found = judge.run(Path(new).read_bytes(), "y:0", {"x:0": words})
    np.testing.assert_array_equal(found, -W[[1, 2, 0]])
    with pytest.raises(g.InvalidError, match="repeats one"):
        g.edit_document(old, set_weights={"words/keys": ["a", "a"]})


def test_constants_of_a_saved_model_reach_both_loaders(tmp_path):
    module, captured = tf.Module(), tf.constant(np.ones((3, 200), "f"))
    module.f = tf.function(lambda x: {"y": x @ tf.constant(W.tolist()) @ captured})
    signature = module.f.get_concrete_function(trained_models.ROWS)
    tf.saved_model.save(module, str(tmp_path / "old"), signature)
    doubled = {key: array * 2 for key, array in g.read_variables(tmp_path / "old").items()}
    g.edit_document(tmp_path / "old", set_weights=doubled).save(tmp_path / "new")
    assert_both_give(tmp_path / "new", {"x": X}, {"y": 4 * X @ W @ captured.numpy()})
    g.export_model(tmp_path / "new", float16=True).save(tmp_path / "half")
    assert_both_give(tmp_path / "half", {"x": X}, {"y": 4 * X @ W @ captured.numpy()})


def test_the_service_reads_a_single_file_checkpoint(server, tmp_path):
    save_training(tmp_path / "m", 3.0, version=1)
    alone, graph = (tmp_path / "m-0").read_bytes(), (tmp_path / "m-0.meta").read_bytes()
    for body in (zipped(contents(tmp_path)), zipped({"vgg.ckpt": alone}), alone):
        answer = server.post("/variables?name=w", body)
        assert answer.json()["variables"][0]["value"]["values"] == [3], answer.text
        frozen = server.post("/freeze?extract=y", files={"file": graph, "checkpoint": body})
        assert judge.run(frozen.content, "y:0", {"x:0": 2}) == 6


@pytest.mark.parametrize(("name", "x"), [("cpu", [[2]]), ("tf2_cpu", [2])])
def test_public_models(name, x, tmp_path):
    if not MODELS.exists():
        pytest.skip("GRAPHDEF_IR_MODELS is not set")
    g.edit_document(
        MODELS / f"serving__saved_model_half_plus_two_{name}", set_weights={"a": 3, "b": 1}
    ).save(tmp_path / "new")
    for loader in (by_session, by_objects):
        assert loader(tmp_path / "new", {"x": np.float32(x)})["y"] == 7
