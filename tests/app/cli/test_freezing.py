"""`graphdef-ir freeze`."""

import json
import shutil
from pathlib import Path

import pytest

from graphdef_ir import export_model, freeze_model
from tests.support import judge
from tests.support.checkpoints import contents, tarred
from tests.support.command import files, run
from tests.support.freezing import assert_close, run_saved
from tests.support.saving import X
from tests.support.stateful_models import saved
from tests.support.tools import ROOT
from tests.support.training_run import trained

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(saved("jit_compiled").folder, "saved")
    shutil.copytree(trained().folder.parent, "run")


def test_a_saved_model_as_a_folder_or_a_piped_archive():
    printed = run("freeze saved -o frozen.pb").stdout
    assert "y y:0 float32 [2, 2]" in " ".join(printed.split())
    assert Path("frozen.pb").read_bytes() == freeze_model("saved").model
    assert (
        run("freeze -", stdin=tarred(contents("saved"))).stdout_bytes == freeze_model("saved").model
    )


def test_json_gives_the_names():
    report = json.loads(run("freeze saved -o frozen.pbtxt --json").stdout)
    assert (report["inputs"], report["outputs"]) == ({"x": "x:0"}, {"y": "y:0"})
    assert list(report) == ["inputs", "outputs", "taken", "changes"]
    assert 'op: "MatMul"' in Path("frozen.pbtxt").read_text()
    run("freeze saved -o frozen.json")
    printed = json.loads(run("freeze saved --json").stdout)
    assert printed["document"] == json.loads(Path("frozen.json").read_text())
    assert export_model(printed["document"]).model == freeze_model("saved").model


@pytest.mark.parametrize(
    "source",
    ["run/model.ckpt-1000.meta", "run", "run/graph.pbtxt --checkpoint run/model.ckpt-1000"],
)
def test_a_checkpoint_with_edits(source):
    edits = "--set-value is_training=false --set-shape x=2,3 --simplify --rename logits=scores"
    report = json.loads(run(f"freeze {source} --extract logits {edits} --json -o f.pb").stdout)
    assert report["outputs"] == {"scores": "scores:0"}
    outputs = judge.run(Path("f.pb").read_bytes(), report["outputs"], {"x:0": X})
    assert_close(outputs, {"scores": trained().outputs["logits"]})


def test_a_write_has_the_status_1_and_leaves_no_file():
    case = ROOT / "tests" / "cases" / "reports" / "write_in_call"
    assert "error[writes-variable]" in run("freeze -o f.pb", str(case), status=1).stderr
    assert not Path("f.pb").exists()
    run("freeze -o f.pb --drop-writes", str(case))
    assert judge.run(Path("f.pb").read_bytes(), "y:0", {"x:0": [2]}) == [6]


def test_a_folder_for_a_saved_model():
    model = saved("jit_compiled")
    assert run("freeze saved --kind saved_model -o flat/").stderr == ""
    assert_close(run_saved("flat", model.inputs), model.outputs)


@pytest.mark.parametrize(
    "line",
    [
        "saved -o saved/saved_model.pb",
        "saved -o saved/variables/variables.index",
        "saved --kind saved_model -o saved",
        "run/model.ckpt-1000.meta --extract hidden -o run/model.ckpt-1000.meta",
        "run/model.ckpt-1000.meta --extract hidden -o run/model.ckpt-1000.index",
        "run/graph.pbtxt --checkpoint run --extract hidden -o run/model.ckpt-1000.index",
        "run/graph.pbtxt --checkpoint run/missing --extract hidden -o f.pb",
    ],
)
def test_no_input_is_lost(line):
    before = files()
    run(f"freeze {line}", status=2)
    assert files() == before
