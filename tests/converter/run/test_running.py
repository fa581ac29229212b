import io
import json

import numpy as np
import onnx
import pytest
import tensorflow as tf

import graphdef_ir as g
from graphdef_ir.converter.run import engines
from tests.support import trained_models
from tests.support.checkpoints import contents, zipped
from tests.support.command import run
from tests.support.running import W, graph_of, layers, scores, v1
from tests.support.server import running_server
from tests.support.service import refusal, wait_until_clean

pytestmark = pytest.mark.slow
ENGINES = pytest.mark.parametrize("engine", ["tensorflow", "onnxruntime"])
X = np.float32([[1, 2, 3]])
ROWS = (tf.float32, [None, 3])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return layers(tmp_path_factory.mktemp("run") / "saved")


def refused(function, *arguments, **options):
    with pytest.raises(g.GraphDefError) as raised:
        function(*arguments, **options)
    return raised.value.diagnostics[0].code, str(raised.value)


@ENGINES
def test_a_signature_and_an_inner_tensor_give_their_numbers(saved, engine):
    outputs = g.run_model(saved, feed={"x": X}, engine=engine)
    assert outputs.engine.replace(" ", "").lower().startswith(engine)
    np.testing.assert_allclose(outputs["scores"], scores(X), rtol=1e-4)
    inner = g.run_model(saved, feed="x=[[1,2,3]]", fetch="dense", engine=engine)
    np.testing.assert_allclose(inner["dense"], X @ W, rtol=1e-5)


def test_the_command_runs_tensorflow_in_a_child(saved, tmp_path, monkeypatch, real_child):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    printed = run(f"run {saved} --feed x=x.npy -o y.npz").output
    assert f"Ran on TensorFlow {tf.__version__}." in printed
    assert f"scores  float32  [1, 3]  {scores(X).min():.3g}"[:-1] in printed
    np.testing.assert_allclose(np.load("y.npz")["scores"], scores(X), rtol=1e-4)


def test_a_child_that_dies_is_reported(saved, monkeypatch, real_child):
    monkeypatch.setattr(engines.sys, "executable", "false")
    assert "Its process ended with the status 1" in refused(g.run_model, saved)[1]


def test_the_outputs_never_replace_a_feed(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", x=X)
    report = json.loads(run(f"run {saved} --feeds x.npz --json").stdout)
    assert report["inputs"] == {"x": {"dtype": "float32", "shape": [1, 3], "made_up": False}}
    run(f"run {saved} --feeds x.npz -o x.npz", status=2)
    assert list(np.load("x.npz")) == ["x"]


@pytest.mark.parametrize(
    ("feed", "said"),
    [
        ({"x": X.astype(float)}, "takes float32 [-1, 3], and the feed is float64 [1, 3]"),
        ({"x": [1, 2]}, "takes float32 [-1, 3], and the feed is float32 [2]"),
        ({"x": "words"}, "takes float32 [-1, 3]. "),
        ({"z": X}, "The model takes 'x'"),
    ],
)
def test_a_feed_that_does_not_fit_is_refused(saved, feed, said):
    code, message = refused(g.run_model, saved, feed=feed)
    assert code == "invalid-feed" and said in message


@pytest.mark.parametrize("feed", ['x=["a", "b"]', {"x": [b"a", "b"]}, {"x": np.array(["a", "b"])}])
def test_a_list_of_strings_is_fed_as_a_list(feed):
    model = graph_of(tf.identity, x=(tf.string, None))
    assert g.run_model(model, feed=feed)["y"].tolist() == [b"a", b"b"]


def test_a_fill_too_large_for_memory_is_refused(saved):
    assert refused(g.run_model, saved, feed="x=fill([999999999999,3],0)")[0] == "result-too-large"


def test_the_seed_decides_what_is_made_up(saved):
    a, b, c = (g.run_model(saved, seed=seed).inputs["x"] for seed in (0, 0, 1))
    assert np.array_equal(a, b) and not np.array_equal(a, c)
    assert refused(g.run_model, saved, seed=-1)[0] == "invalid-option"


def _image(x):
    return tf.nn.conv2d(tf.nn.max_pool2d(x, 8, 8, "VALID"), tf.ones([5, 5, 3, 1]), 1, "VALID")


@pytest.mark.parametrize(
    ("function", "inputs"),
    [
        (lambda i: tf.gather(W, i), {"i": (tf.int64, [99])}),
        (
            lambda i: tf.gather(W[:, :2], tf.cast(i, tf.int32)[0], axis=1),
            {"i": (tf.float32, [1, 99])},
        ),
        (_image, {"x": (tf.float32, [None, None, None, 3])}),
        (lambda x: x @ tf.ones([13, 2]), {"x": (tf.float32, [None, None])}),
        (lambda x: x @ tf.ones([13, 2]), {"x": (tf.float32, None)}),
        (lambda a, b: a @ b + tf.ones([5, 7]), dict.fromkeys("ab", (tf.float32, [None, None]))),
        (lambda x: tf.math.log(x), {"x": (tf.float32, [99])}),
    ],
)
@pytest.mark.parametrize("as_onnx", [False, True])
def test_made_up_inputs_are_valid(function, inputs, as_onnx):
    model = graph_of(function, **inputs)
    y = g.run_model(g.freeze_model(model, encoding="onnx") if as_onnx else model)["y"]
    assert y.size and np.isfinite(y).all() and len(np.unique(y)) > 1


def test_made_up_ids_cover_what_reads_them(tmp_path):
    hot = g.run_model(graph_of(lambda i: tf.one_hot(i, 20), i=(tf.int32, [400])))["y"]
    assert hot.sum() == 400 and hot.any(axis=0).all()
    model = tf.Module()
    model.table = tf.Variable(W)
    look_up = tf.function(lambda i: tf.nn.embedding_lookup(model.table, i))
    serve = tf.function(lambda i: look_up(i))
    tf.saved_model.save(model, tmp_path, serve.get_concrete_function(tf.TensorSpec([99], "int32")))
    assert set(g.run_model(tmp_path).inputs["i"]) == {0, 1, 2}


@pytest.mark.parametrize("version", [1, 2])
def test_a_table_is_filled_from_its_asset_and_gives_the_made_up_keys(tmp_path, version):
    trained_models.vocabulary(tmp_path / "model", {"cat": "Katze", "dog": "Hund"}, version)
    assert set(g.run_model(zipped(contents(tmp_path / "model")))["y"]) == {b"Katze", b"Hund"}


def test_what_cannot_be_made_up_must_be_fed():
    model = graph_of(tf.io.decode_png, png=(tf.string, []))
    assert "Give string [] with `feed`" in refused(g.run_model, model)[1]
    png = tf.io.encode_png(np.full((1, 1, 1), 7, np.uint8)).numpy()
    assert g.run_model(model, feed={"png": png})["y"].item() == 7


@ENGINES
def test_a_checkpoint_is_restored_with_a_saver_or_without(tmp_path, engine):
    with v1.Session(graph=tf.Graph()) as session:
        w = v1.get_variable("w", initializer=2.0, use_resource=False)
        tf.multiply(w, v1.placeholder_with_default(5.0, [], "x"), "y")
        bare = session.graph.as_graph_def()
        session.run(w.assign(3.0))
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    assert g.run_model(f"{prefix}.meta", fetch="y", feed={"x": 2}, engine=engine)["y"] == 6
    options = {"fetch": "y", "feed": {"x": 4}, "engine": engine}
    assert g.run_model(bare, checkpoint=prefix, **options)["y"] == 12
    assert refused(g.run_model, bare, **options)[0] == "no-checkpoint"


def test_a_failure_names_the_engine_the_node_and_what_was_made_up():
    model = graph_of(lambda x: tf.debugging.check_numerics(x / 0, "boom", "check"), x=ROWS)
    code, message = refused(g.run_model, model)
    assert code == "run-failed" and "File " not in message
    assert all(part in message for part in ("TensorFlow could", "check", "boom", "'x [2, 3]'"))


def test_without_an_engine_one_line_says_what_to_install(saved, monkeypatch):
    monkeypatch.setattr(engines, "is_installed", lambda engine: engine == "onnxruntime")
    assert g.run_model(saved).engine.startswith("ONNX Runtime")
    monkeypatch.setattr(engines, "is_installed", lambda engine: False)
    [line] = run(f"run {saved}", status=2).output.splitlines()
    assert "pip install tensorflow" in line and "[onnx]" in line


def with_external_data(folder, location):
    """`x @ W`, with `W` in `weights.bin`. The model looks for it at `location`."""
    model = onnx.load_from_string(
        g.freeze_model(graph_of(lambda x: x @ W, x=ROWS), encoding="onnx").model
    )
    [tensor] = model.graph.initializer
    folder.mkdir()
    (folder / "weights.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_external_data_is_read_only_from_beside_the_model(tmp_path):
    good = with_external_data(tmp_path / "good", "weights.bin")
    np.testing.assert_allclose(g.run_model(good, feed={"x": X})["y"], X @ W, rtol=1e-5)
    for name, location in [("a", "../good/weights.bin"), ("b", str(good.with_name("weights.bin")))]:
        assert (
            refused(g.run_model, with_external_data(tmp_path / name, location))[0] == "missing-file"
        )
    linked = with_external_data(tmp_path / "c", "link.bin")
    linked.with_name("link.bin").symlink_to(good.with_name("weights.bin"))
    assert "link" in refused(g.run_model, linked)[1]


def test_the_service_runs_only_onnx_runtime_and_only_on_the_upload(server, saved, tmp_path):
    np.savez(feeds := io.BytesIO(), x=X)
    parts = {"file": zipped(contents(saved)), "feeds": feeds.getvalue()}
    found = np.load(io.BytesIO(server.post("/run?format=npz", files=parts).content))
    np.testing.assert_allclose(found["scores"], scores(X), rtol=1e-4)
    assert server.post("/run", files=parts).json()["engine"].startswith("ONNX Runtime")
    assert refusal(server.post("/run?engine=tensorflow", files=parts), 422).code == "invalid-option"
    np.save(tmp_path / "x.npy", X)
    answer = server.post(f"/run?feed=x={tmp_path}/x.npy", content=zipped(contents(saved)))
    assert refusal(answer, 422).code == "invalid-feed"

    model = with_external_data(tmp_path / "good", "weights.bin")
    assert server.post("/run", content=zipped(contents(model.parent))).status_code == 200
    other_part = with_external_data(tmp_path / "other", "feeds")
    answer = server.post("/run", files=parts | {"file": other_part.read_bytes()})
    assert refusal(answer, 400).code == "missing-file"

    both = {
        "before": zipped(contents(saved)),
        "after": g.freeze_model(saved, encoding="onnx").model,
    }
    assert server.post("/diff?run=true", files=both).json()["run"]["same"]
    report = server.post("/freeze?verify=true&answer=report", files=parts).json()
    [note] = report["verified"]["notes"]
    header = server.post("/freeze?verify=true", files=parts).headers["Graphdef-Verified"]
    assert "converted the source" in note and note in header and "ONNX Runtime" in header
    assert "Graphdef-Verified" not in server.post("/freeze", content=parts["file"]).headers
    wait_until_clean(server)


def test_a_run_past_the_services_time_is_ended_and_leaves_no_file(tmp_path):
    path = with_external_data(tmp_path / "endless", "weights.bin")
    model = onnx.load(path, load_external_data=False)
    endless = onnx.parser.parse_graph(
        """g () => (float spun) {
            yes = Constant <value = bool {1}> ()
            zero = Constant <value = float {0}> ()
            spun = Loop ("", yes, zero) <body = b (int64 i, bool c, float v) => (bool d, float w) {
                d = Identity (c)
                w = Neg (v)
            }>
        }"""
    )
    model.graph.node.extend(endless.node)
    model.graph.output.extend(endless.output)
    path.write_bytes(model.SerializeToString())
    with running_server("--workers", 1, "--max-seconds", 2) as server:
        answer = server.post("/run", content=zipped(contents(path.parent)))
        assert refusal(answer, 413).code == "time-limit"
        wait_until_clean(server)
