"""`POST /freeze`."""

import importlib
import io
import json
import subprocess
import zipfile

import pytest

from graphdef_ir import export_model, freeze_model, import_json
from tests.support import judge
from tests.support.checkpoints import contents, tarred, zipped
from tests.support.freezing import assert_close
from tests.support.saving import X
from tests.support.service import refusal
from tests.support.stateful_models import saved
from tests.support.tools import environment
from tests.support.training_run import trained


@pytest.fixture(scope="module")
def run():
    return contents(trained().folder.parent)


def test_an_archive_gives_what_the_library_does(server):
    folder = saved("asset_tables").folder
    frozen, archive = freeze_model(folder), zipped(contents(folder, "model/1/"))
    assert server.post("/freeze", content=archive).content == frozen.model
    report = server.post("/freeze?answer=report", content=archive).json()
    assert (report["inputs"], report["outputs"]) == (frozen.inputs, frozen.outputs)
    assert len(report["changes"]) == len(frozen.changes)
    assert "document" not in report
    taken = report["taken"]
    assert (taken["version"], taken["signature"]) == ("1", "serving_default")
    assert {path.rpartition("/")[0] for path in taken["assets"]} == {"model/1/assets"}
    document = server.post("/freeze?answer=document&weights=detach", content=archive).json()[
        "document"
    ]
    plain = json.loads(import_json(frozen.model, weights="detach"))
    assert document == plain | {"signatures": document["signatures"]}
    assert document["signatures"]["serving_default"]["outputs"].keys() == frozen.outputs.keys()
    assert export_model(document, weights=frozen.model).model == frozen.model


def test_the_parameters_are_the_command_s_flags(server, run):
    edits = json.dumps([{"edit": "rename", "from": "logits", "to": "scores"}])
    query = {"extract": "logits", "input": "x", "set_value": "is_training=false;scale=2"}
    query |= {"set_shape": "x=2,3", "simplify": "true", "encoding": "text", "edits": edits}
    parts = {"file": run["graph.pbtxt"], "checkpoint": tarred(run)}
    text = server.post("/freeze", params=query, files=parts).text
    assert_close(judge.run(text, {"logits": "scores:0"}, {"x:0": X}), trained().outputs)


def test_a_document_with_its_model_and_for_tensorflow_js(server):
    folder = saved("twelve_outputs").folder
    parts = {"file": import_json(folder, weights="detach"), "weights": zipped(contents(folder))}
    assert server.post("/freeze", files=parts).content == freeze_model(folder).model
    packed = server.post("/freeze?encoding=tfjs", files=parts).content
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        assert len(json.loads(archive.read("model.json"))["signature"]["outputs"]) == 12


@pytest.mark.parametrize(
    ("query", "status", "code"),
    [
        ("", 422, "no-outputs"),
        ("extract=logits", 422, "writes-variable"),
        ("signature=x", 422, "unknown-signature"),
        ("extract=hidden&set_value=x", 422, "invalid-option"),
        ("extract=hidden&set_shape=x=a", 422, "invalid-shape"),
        ("extract=hidden&edits=[", 422, "bad-parameter"),
        ("extract=hidden&inputs_as_nchw=x", 422, "invalid-option"),
    ],
)
def test_refusals(server, run, query, status, code):
    assert refusal(server.post(f"/freeze?{query}", content=zipped(run)), status).code == code


def test_a_graph_alone_has_no_checkpoint(server, run):
    answer = server.post("/freeze?extract=hidden", content=run["model.ckpt-1000.meta"])
    assert refusal(answer, 400).code == "no-checkpoint"
    assert server.post("/freeze?extract=hidden", content=zipped(run)).status_code == 200


def test_a_generated_client(server, tmp_path, monkeypatch):
    flags = [
        "--url",
        f"{server.url}/openapi.json",
        "--meta",
        "none",
        "--output-path",
        "freezing_client",
    ]
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    command = ["openapi-python-client", "generate", *flags, "--config", "config.json"]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True, capture_output=True)
    monkeypatch.syspath_prepend(tmp_path)
    package, route, models, types = (
        importlib.import_module(f"freezing_client{name}")
        for name in ("", ".api.graphs.freeze_model", ".models", ".types")
    )
    folder = saved("jit_compiled").folder
    archive = zipped(contents(folder))
    with package.Client(server.url) as client:
        model = route.sync(client=client, body=types.File(io.BytesIO(archive)))
        report = route.sync_detailed(
            client=client,
            body=types.File(io.BytesIO(archive)),
            answer=models.FreezeModelAnswer.REPORT,
        )
    assert model.payload.read() == freeze_model(folder).model
    assert models.FreezeReport.from_dict(json.loads(report.content)).outputs["y"] == "y:0"
