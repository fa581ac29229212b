"""What /docs shows, and what the page asks of /check."""

import json

import pytest

from graphdef_ir import check_document
from tests.support.documents import graph, node

BROKEN = graph(*(node(f"n{i}", "Neg", f"n{i}_") for i in range(106)))


@pytest.mark.parametrize("path", ["/import", "/inspect", "/check", "/edit", "/merge", "/diff"])
def test_the_example_comes_first_and_its_answer_is_the_real_one(server, path):
    operation = server.get("/openapi.json").json()["paths"][path]["post"]
    first = next(iter(operation["requestBody"]["content"].values()))
    shown = operation["responses"]["200"]["content"]["application/json"]["example"]
    assert server.post(path, json=first["example"]).json() == shown


@pytest.mark.parametrize(
    ("query", "disposition"),
    [
        ("", 'attachment; filename="model.pb"'),
        ("encoding=text", 'inline; filename="model.pbtxt"'),
        ("kind=saved_model", 'attachment; filename="saved_model.pb"'),
    ],
)
def test_a_model_comes_with_a_name(server, query, disposition):
    signatures = {
        "serving_default": {side: {"x": {"value": "x"}} for side in ("inputs", "outputs")}
    }
    model = graph(node("x", "Placeholder", attrs={"dtype": {"type": "float32"}}))
    answer = server.post(f"/export?{query}", json=model | {"signatures": signatures})
    assert answer.headers["Content-Disposition"] == disposition


def test_check_lists_as_many_diagnostics_as_are_asked_for(server):
    for query, count in (("", 100), ("max_diagnostics=1000", 106), ("max_diagnostics=2", 2)):
        report = server.post(f"/check?{query}", json.dumps(BROKEN)).json()
        assert (report["errors"], len(report["diagnostics"])) == (106, count)
    assert server.post("/check?max_diagnostics=0", json=BROKEN).status_code == 422
    assert check_document(BROKEN, max_diagnostics=0).diagnostics[0].code == "invalid-option"
