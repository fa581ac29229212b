"""The command takes an archive wherever it takes a model, and reads variables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from tests.support import judge, models
from tests.support.checkpoints import contents, save, save_training, tarred, zipped
from tests.support.command import files, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    (folder / "serving").mkdir()
    models.save_tf2_model(folder / "serving" / "3")
    held = contents(folder / "serving" / "3", "m/3/") | {"m/3/assets/._words.txt": b"\0"}
    (folder / "m.zip").write_bytes(zipped(held))
    (folder / "m.tar.gz").write_bytes(tarred(held))
    save_training(folder / "run" / "c", [1, 2], [1, 4])
    (folder / "run.zip").write_bytes(zipped(contents(folder / "run")))
    return folder


@pytest.fixture(autouse=True)
def folder(template, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))


@pytest.mark.parametrize(
    "line", ["import {}", "inspect {}", "check {}", "shapes {}", "diff serving/3 {}"]
)
def test_an_archive_reads_as_its_folder(line):
    expected = run(line.format("serving/3")).output
    for source in ("m.zip", "m.tar.gz", "serving"):
        assert run(line.format(source)).output == expected


def test_draw_and_merge_take_archives():
    assert run("draw run.zip").output == run("draw run/c-1.meta").output
    Path("g.tar.gz").write_bytes(tarred({"g.pbtxt": b'node { name: "a" op: "NoOp" }'}))
    assert '"g/a"' in run("merge g.tar.gz h=g.tar.gz").stdout


@pytest.mark.parametrize(
    "line",
    [
        "edit m.zip --strip-devices -o out",
        "edit - --strip-devices -o out",
        "edit serving --strip-devices -o out",
        "export m.json --weights m.tar.gz -o out",
    ],
)
def test_variables_and_assets_come_along(line):
    run("import m.zip --weights detach -o m.json")
    assert "warning" not in run(line, stdin=Path("m.tar.gz").read_bytes()).output
    original, written = contents("serving/3"), contents("out")
    assert written.keys() == original.keys() - {"fingerprint.pb"}
    assert all(written[name] == original[name] for name in written.keys() - {"saved_model.pb"})
    if "m.zip" in line:
        answer = tf.saved_model.load("out")(models.X, "two")["y"]
        assert answer.numpy().tolist() == models.tf2_answer().tolist()


@pytest.mark.parametrize(
    "line",
    [
        "edit m.zip --sort -o m.zip",
        "import run.zip -o ./run.zip",
        "edit m.zip --sort -o new.tar.gz",
        "edit m.zip --sort -o serving/3",
        "edit serving --sort -o serving/3/variables/inner",
        "import serving -o serving/3/variables/variables.index",
        "import run -o run/c-1.index",
        "import run/c-0.meta -o run/c-0.data-00000-of-00001",
        "variables run/c-0 -o run/c-0.index",
        "variables run -o run/checkpoint",
        "variables serving -o serving/3/assets/words.txt",
        "variables m.zip -o m.zip",
        "variables run -o all.npy",
        "--max-unpacked 100 edit m.zip --sort -o out",
    ],
)
def test_a_refusal_writes_nothing(line):
    before = files()
    run(line, status=2)
    assert files() == before


@pytest.mark.parametrize(
    "line", ["edit run --sort -o run/c-1.meta", "edit serving --sort -o serving/4"]
)
def test_a_model_may_be_written_over_itself_or_as_the_next_version(line):
    run(line)
    assert Path(line.split()[-1]).exists()


def test_a_damaged_archive_leaves_no_folder():
    data = zipped(contents("serving/3"), 0).replace(b"zero\none", b"hero\none")
    Path("bad.zip").write_bytes(data)
    before = files()
    assert "words.txt" in run("edit bad.zip --sort -o out", status=2).output
    assert files() == before


def test_diff_sees_other_weights_and_says_when_it_cannot():
    assert "1 of 2 elements differs, by 2." in run("diff run/c-0 run.zip", status=1).stdout
    run("import run -o run.json")
    assert "variables were not compared" in run("diff run/c-0 run.json").stderr


def test_diff_compares_the_meta_graph_of_the_tags():
    models.save_tf1_model(Path("two"))
    saved = judge.parse(Path("two/saved_model.pb").read_bytes(), "saved_model")
    saved.meta_graphs[1].graph_def.node.add(name="extra", op="NoOp")
    shutil.copytree("two", "other")
    Path("other/saved_model.pb").write_bytes(saved.SerializeToString())
    assert run("diff two other --tags train,gpu", status=1).stdout.split()[0] == "extra"
    [line] = run("diff two other --tags serve", status=1).stdout.splitlines()
    assert "`others` changed" in line


def test_variables_are_listed_shown_and_written():
    assert run("variables run.zip").stdout.split()[:3] == ["w", "float32", "[2]"]
    assert "[1. 2.]" in run("variables run/c-0 w").stdout
    [listed] = json.loads(run("variables run w --json").stdout)["variables"]
    assert listed["value"]["values"] == [1, 4]
    run("variables run w -o w.npy")
    assert np.load("w.npy").tolist() == [1, 4]


def test_numpy_loads_every_array_of_the_file():
    save("c", file=tf.constant([1.5], tf.bfloat16), **{"a/b": ["x", ""]})
    run("variables c -o c.npz")
    with np.load("c.npz") as loaded:
        assert {key: loaded[key].tolist() for key in loaded} == {"a/b": [b"x", b""], "file": [1.5]}
    save("c", ends=b"x\0")
    assert "zero byte" in run("variables c -o c.npz", status=1).output
