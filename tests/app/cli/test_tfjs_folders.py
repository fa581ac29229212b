"""The command reads a TensorFlow.js model anywhere, and writes one without losing a file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.support import judge, tfjs
from tests.support import tfjs_models as models
from tests.support.command import files, run
from tests.support.keras_models import saved

pytestmark = pytest.mark.slow

WRITTEN = ["group1-shard1of1.bin", "model.json"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    models.every_storage("web")
    run("import web -o doc.json")


def names(folder):
    return sorted(file.name for file in Path(folder).iterdir())


def test_freeze_goes_both_ways():
    model = saved("unet")
    run(f"freeze {model.folder} --simplify --encoding tfjs -o full/")
    tfjs.assert_close(tfjs.run("full", model.inputs), model.outputs, 1e-4)
    run(f"freeze {model.folder} --simplify --encoding tfjs --float16 -o half/")
    tfjs.assert_close(tfjs.run("half", model.inputs), model.outputs, 1e-2)
    assert Path("half", WRITTEN[0]).stat().st_size < 0.51 * Path("full", WRITTEN[0]).stat().st_size
    run("freeze full/model.json -o frozen.pb")
    found = judge.run(Path("frozen.pb").read_bytes(), "output_0:0", {"x:0": model.inputs["x"]})
    np.testing.assert_allclose(found, model.outputs["output_0"], atol=1e-5)


@pytest.mark.parametrize(
    "line", ["inspect {}", "check {}", "shapes {}", "draw {}", "diff doc.json {}"]
)
def test_every_subcommand_reads_one(line):
    shutil.make_archive("web", "zip", "web")
    assert (
        len({run(line.format(given)).stdout for given in ("web", "web/model.json", "web.zip")}) == 1
    )


@pytest.mark.parametrize(
    "line",
    [
        *(f"export doc.json --encoding tfjs -o {to}" for to in ("new", "new/", "new/model.json")),
        "edit web --strip-devices -o new",
        "merge m=web -o new/",
    ],
)
def test_a_new_folder_gets_the_model(line):
    run(line)
    assert names("new") == WRITTEN


def test_a_zip_and_standard_output_get_the_archive():
    run("export doc.json --encoding tfjs -o web.zip")
    assert run("export doc.json --encoding tfjs").stdout_bytes == Path("web.zip").read_bytes()
    assert names(tfjs.unpacked(Path("web.zip").read_bytes(), "unpacked")) == WRITTEN


def test_detached_weights_come_from_the_folder():
    run("import web --weights detach -o outline.json")
    run("edit outline.json --sort --weights web --encoding tfjs -o new")
    assert (
        tfjs.run("new", {"in": [2.0]})["plain"].tolist()
        == tfjs.run("web", {"in": [2.0]})["plain"].tolist()
    )


def test_writing_again_removes_the_old_shards_and_nothing_else():
    tensor = {"dtype": "float32", "shape": [2**20 + 1], "fill": 1}
    nodes = [{"id": "c", "op": "Const", "attrs": {"value": {"tensor": tensor}}}]
    Path("large.json").write_text(json.dumps({"ir_version": 1, "graph": {"nodes": nodes}}))
    Path("site").mkdir()
    Path("site/index.html").write_text("mine")
    run("export large.json --encoding tfjs -o site")
    assert len(names("site")) == 4
    models.change(Path("site"), lambda m: m["weightsManifest"][0]["paths"].append("index.html"))
    run("export doc.json --encoding tfjs -o site")
    assert names("site") == sorted([*WRITTEN, "index.html"])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("export doc.json --encoding tfjs -o web", "of no model that graphdef-ir wrote"),
        ("export doc.json --encoding tfjs -o stray", "of no model that graphdef-ir wrote"),
        ("edit ours --sort -o ours", "is an input"),
        ("export doc.json --weights ours --encoding tfjs -o ours/model.json", "is an input"),
        ("import web -o web/model.json", "is an input"),
        ("freeze web/model.json -o web/group2-shard1of2.bin", "is an input"),
        ("export doc.json --encoding tfjs -o model.pb", "a folder or a .zip"),
        ("export doc.json --encoding tfjs -o web/group1-shard1of7.bin/", "is no folder"),
    ],
)
def test_a_write_that_loses_a_file_is_refused(line, said):
    run("export doc.json --encoding tfjs -o ours")
    Path("stray").mkdir()
    Path("stray", WRITTEN[0]).write_text("another model's")
    before = files()
    assert said in run(line, status=2).stderr
    assert files() == before
