"""The command takes the graph and the weights that were meant, says which, or refuses."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, freeze_model, import_json, ir
from tests.support import freezing, saving
from tests.support.command import files, run
from tests.support.saving import save_tag_sets, v1

pytestmark = pytest.mark.slow

DEBUG_INFO = "debug/saved_model_debug_info.pb"
ONE = {"x": np.float32(1)}


def save_scaling(folder, weights):
    """y = x * sum(w), in TensorFlow 2."""
    w = tf.Variable(weights)
    saving.save_function(folder, lambda x: {"y": x * tf.reduce_sum(w)}, ONE, w)


def save_training(folder):
    folder.mkdir()
    (folder / "vocab.lst").write_text("a\nb\n")
    with saving.v1_session() as session:
        w = v1.get_variable("w", initializer=1.0)
        words = tf.lookup.TextFileInitializer(
            str(folder / "vocab.lst"), tf.string, -2, tf.int64, -1
        )
        found = tf.lookup.StaticHashTable(words, -1).lookup(v1.placeholder(tf.string, [], "x"))
        tf.multiply(tf.cast(found, tf.float32), w, name="y")
        session.run(w.initializer)
        saver = v1.train.Saver(save_relative_paths=True)
        for step in (1, 2):
            saver.save(session, str(folder / "model"), global_step=step)


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    for name, weights in (("old", [1.0, 1.0]), ("new", [4.0, 5.0]), ("wide", [1.0, 1.0, 1.0])):
        save_scaling(folder / name, weights)
    for version, name in (("1", "old"), ("2", "new")):
        shutil.copytree(folder / name, folder / "versions" / version)
    save_training(folder / "train")
    save_tag_sets(folder / "tagged", [["train"], ["serve", "gpu"]])
    (folder / "old/debug").mkdir()
    for name in (DEBUG_INFO, "tfhub_module.pb", "LICENSE"):
        (folder / "old" / name).write_bytes(b"\x08\x03")
    for name in ("old", "new"):
        (folder / f"{name}.pb").write_bytes(freeze_model(folder / name).model)
    (folder / "old.json").write_bytes(import_json(folder / "old"))
    return folder


@pytest.fixture(autouse=True)
def folder(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def answer(frozen):
    return freezing.run(frozen, ONE)["y"]


def loaded_answer(folder):
    return tf.saved_model.load(folder).signatures["serving_default"](x=tf.constant(1.0))["y"]


@pytest.mark.parametrize(
    ("tag_sets", "index"),
    [
        ([["train"], ["serve", "gpu"]], 1),
        ([["train"], []], 1),
        ([[], ["serve", "gpu"], ["serve"]], 2),
        ([["eval"]], 0),
    ],
)
def test_freeze_takes_the_meta_graph_for_serving(tag_sets, index):
    save_tag_sets("m", tag_sets)
    frozen = freeze_model("m")
    assert (answer(frozen), frozen.taken.tags) == (index, tag_sets[index])


def test_freeze_does_not_guess_among_meta_graphs():
    save_tag_sets("m", [["train"], ["eval"]])
    with pytest.raises(InvalidError, match="'train' and 'eval'"):
        freeze_model("m")
    assert answer(freeze_model("m", tags="eval")) == 1


def test_a_document_of_the_training_graph_needs_tags():
    document = import_json("tagged")
    with pytest.raises(InvalidError, match="'serve,gpu'"):
        freeze_model(document)
    assert [answer(freeze_model(document, tags=tags)) for tags in ("train", "gpu,serve")] == [0, 1]
    assert answer(freeze_model(import_json("tagged", tags="serve,gpu"))) == 1


def test_freeze_says_what_it_took():
    assert json.loads(run("freeze versions -o o.pb --json").stdout)["taken"] == {
        "version": "2",
        "tags": ["serve"],
        "signature": "serving_default",
        "checkpoint": "versions/2/variables/variables",
    }
    said = [line.split() for line in run("freeze train --extract y -o o.pb").stdout.splitlines()]
    assert ["checkpoint", "train/model-2"] in said
    assert ["asset", "train/vocab.lst"] in said


def test_weights_supply_the_variables():
    assert [answer(freeze_model("old", weights=name)) for name in ("old", "new")] == [2, 9]
    run("edit old --sort --weights new -o edited")
    ir.save(ir.load("old", weights="new"), "saved")
    assert [loaded_answer("edited"), loaded_answer("saved")] == [9, 9]


def test_save_finds_the_variables_after_a_change_of_folder(monkeypatch):
    model = ir.load("old")
    shutil.copytree("new", "elsewhere/old")
    monkeypatch.chdir("elsewhere")
    ir.save(model, "saved")
    assert loaded_answer("saved") == 2


@pytest.mark.parametrize(
    ("line", "status", "said", "control"),
    [
        ("edit old --sort --weights wide -o out", 1, "does not fit", "wide>new"),
        ("export old.json --weights wide -o out", 1, "does not fit", "wide>new"),
        ("export old.json -o out", 1, "no variables/", "out>out.pb"),
        ("export old.json -o train", 1, "no variables/", "train>old"),
        ("edit old --sort --weights new -o out.pb", 1, "change nothing", "out.pb>out"),
        ("edit old.pb --sort --weights new.pb -o out", 1, "change nothing", "new>old"),
        ("freeze old.pb --weights new.pb -o out", 1, "change nothing", "new>old"),
        ("edit tagged --sort -o out", 2, "'serve,gpu'", "--sort>--sort --tags train"),
        ("freeze old --signature a --signature serving_default", 2, "Several", " --signature a>"),
        ("--max-nodes 1 --max-nodes 999 inspect old", 2, "twice", "--max-nodes 1>"),
        ("freeze old -o a.pb --output b.pb", 2, "twice", "-o a.pb>"),
        ("freeze train --extract y -o train/vocab.lst", 2, "is an input", "vocab.lst>o.pb"),
        ("freeze train --extract y -o train/model-1.meta", 2, "is an input", "model-1>o"),
        ("freeze train/model-2 --extract y -o train/model-1.index", 2, "an input", "1.index>1.pb"),
        ("import versions -o versions/1/variables/variables.index", 2, "an input", ".index>.json"),
        ("freeze versions --encoding tfjs -o versions", 2, "in place of", "o versions>o web"),
        ("freeze versions/2 -o versions/o.meta", 2, "in place of", ".meta>.pb"),
        ("freeze versions --kind saved_model -o versions/2", 2, "not empty", "/2>/3"),
        ("freeze old -o o.H5", 2, "no .h5 file", "H5>pb"),
        ("edit old --sort -o o.tflite", 2, "no .tflite file", "tflite>tflite/"),
        ("draw old.pb -o o.png", 2, "no .png file", "png>svg"),
    ],
)
def test_a_wrong_result_is_refused(line, status, said, control):
    before = files()
    assert said in run(line, status=status).stderr
    assert files() == before
    run(line.replace(*control.split(">")))


def test_a_suffix_may_be_upper_case():
    run("freeze old -o OUT.PBTXT")
    run("edit old.pb --sort -o OUT.JSON")
    assert Path("OUT.PBTXT").read_text().startswith("node {")
    assert "ir_version" in json.loads(Path("OUT.JSON").read_text())


def test_a_new_folder_gets_the_other_files_and_keeps_them_private():
    Path("old/LICENSE").chmod(0o600)
    run("edit old --sort -o out")
    assert all(Path("out", name).exists() for name in (DEBUG_INFO, "tfhub_module.pb"))
    assert Path("out/LICENSE").stat().st_mode & 0o777 == 0o600


def test_stripping_debug_info_drops_its_file():
    model = ir.load("old")
    model.edit("strip_debug_info")
    ir.save(model, "saved")
    run("edit old --strip-debug-info -o out")
    assert Path("old", DEBUG_INFO).exists()
    run("edit old --strip-debug-info -o old")
    assert not any(Path(name, DEBUG_INFO).exists() for name in ("saved", "out", "old"))


def test_an_asset_that_links_out_of_the_model_is_not_copied():
    Path("private").write_text("mine")
    Path("old/assets/words").symlink_to("../../private")
    assert "private" in run("edit old --sort -o out", status=2).stderr
    assert not Path("out").exists()


def test_what_a_killed_run_left_is_named():
    Path("out/.graphdef-ir-0123").mkdir(parents=True)
    for line in ("edit old --sort -o out", "freeze old --kind saved_model -o out"):
        assert "remove out/.graphdef-ir-0123" in run(line, status=2).stderr


@pytest.mark.parametrize("command", ["edit", "freeze"])
def test_force_reaches_set_shape(command):
    with saving.v1_session() as session:
        tf.reshape(v1.placeholder(tf.float32, [1, 3], "x"), [3, 1], "y")
    Path("g.pb").write_bytes(session.graph.as_graph_def().SerializeToString())
    run(f"{command} g.pb --set-shape x=1,5 -o o.pb", status=1)
    run(f"{command} g.pb --set-shape x=1,5 -o o.pb --force")
    assert json.loads(run("inspect o.pb --json").stdout)["inputs"][0]["shape"] == [1, 5]
