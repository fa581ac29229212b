import json
import re

import pytest
from tensorflow.core.framework.graph_pb2 import GraphDef

import graphdef_ir
from tests.support.server import running_server
from tests.support.service import DOCUMENT, MODEL, document_of, refusal

pytestmark = pytest.mark.slow

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.mark.parametrize(
    "content_type",
    [None, FORM["Content-Type"], "application/json", "application/x-protobuf", "text/plain"],
)
def test_import_gives_the_librarys_document_whatever_the_content_type(server, content_type):
    headers = {"Content-Type": content_type} if content_type else {}
    response = server.post("/import", MODEL, headers=headers)
    assert response.headers["Content-Type"] == "application/json"
    assert response.content == graphdef_ir.import_json(MODEL)


@pytest.mark.parametrize(
    ("encoding", "media_type"),
    [
        ("binary", "application/octet-stream"),
        ("text", "text/plain; charset=utf-8"),
        ("json", "application/json"),
    ],
)
def test_export_gives_the_librarys_model(server, encoding, media_type):
    response = server.post("/export", DOCUMENT, params={"encoding": encoding}, headers=FORM)
    assert response.headers["Content-Type"] == media_type
    assert response.content == graphdef_ir.export_model(DOCUMENT, encoding=encoding).model


def test_export_counts_renames_and_warnings_whatever_the_accept_header(server):
    nodes = [{"id": f"n{i}", "name": "n", "op": f"Custom{i}"} for i in range(150)]
    response = server.post("/export", document_of(*nodes), headers={"Accept": "application/json"})
    assert len(GraphDef.FromString(response.content).node) == 150
    assert response.headers["Graphdef-Renames"] == "149"
    assert response.headers["Graphdef-Warnings"] == "150"


def test_check_reports_what_export_refuses(server):
    document = document_of({"id": "y", "op": "Neg", "inputs": ["gone"]})
    report = server.post("/check", document).raise_for_status().json()
    refused = server.post("/export", document)
    assert refusal(refused, 422).code == "unknown-input"
    assert report["ok"] is False
    assert report["diagnostics"] == refused.json()["diagnostics"]


def test_parameters_reach_the_library(server):
    dangling = document_of({"id": "y", "op": "Neg", "inputs": ["gone"]})
    forced = server.post("/export?force=true", dangling)
    assert GraphDef.FromString(forced.content).node[0].input == ["gone"]
    refusal(server.post("/export?names=strict", DOCUMENT), 422)
    refusal(server.post("/import?encoding=binary", MODEL), 400)


@pytest.mark.parametrize(
    ("path", "body"),
    [("/import", b""), ("/edit", b"{broken"), ("/export", b"\xff NaN")],
)
def test_a_body_that_cannot_be_read_is_a_400(server, path, body):
    refusal(server.post(path, body), 400)


def test_a_fault_in_text_has_its_line(server):
    assert refusal(server.post("/import", b'node {\n  name: "a"\n  op "b"\n}'), 400).line == 3


@pytest.mark.parametrize(
    ("query", "code", "said"),
    [
        ("encodng=text", "unknown-parameter", "Did you mean 'encoding'? This route takes tags, "),
        ("zzz=", "unknown-parameter", "This route takes tags, kind, encoding, weights, "),
        ("encoding=pbtxt", "bad-parameter", "'text', 'json', 'tfjs' or 'onnx'"),
        ("encoding=binary&encoding=text", "bad-parameter", "given twice"),
    ],
)
def test_a_stray_parameter_is_refused(server, query, code, said):
    diagnostic = refusal(server.post(f"/import?{query}", MODEL), 422)
    assert diagnostic.code == code
    assert said in diagnostic.message


def test_an_unknown_route_is_refused_with_a_near_match(server):
    assert "'/import'?" in refusal(server.post("/import/", MODEL), 404).message


def test_a_wrong_method_is_refused_with_the_right_one(server):
    response = server.get("/export")
    assert refusal(response, 405).code == "wrong-method"
    assert response.headers["Allow"] == "POST"


def test_an_op_is_looked_up(server):
    definition = server.get("/ops/TopKV2").json()
    assert [output["name"] for output in definition["outputs"]] == ["values", "indices"]


def test_an_unknown_op_is_a_404_with_a_near_match(server):
    diagnostic = refusal(server.get("/ops/Matmul"), 404)
    assert diagnostic.code == "unknown-op"
    assert "'MatMul'" in diagnostic.message


def test_the_schema_is_the_librarys(server):
    assert server.get("/schema").json() == json.loads(json.dumps(graphdef_ir.document_schema()))


def test_the_viewer_needs_no_internet(server):
    page = server.get("/docs").text
    links = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert any(link.endswith(".js") for link in links)
    assert "://" not in page
    for link in links:
        assert server.get(link).status_code == 200


def test_plain_uvicorn_serves_from_the_checkout():
    with running_server(command=("uvicorn", "app.main:app"), GRAPHDEF_IR_WORKERS="1") as server:
        assert server.post("/import", MODEL).content == graphdef_ir.import_json(MODEL)
        assert len(server.workers()) == 1
