"""Failing on warnings, and summing up changes."""

import json

import pytest

from graphdef_ir import InvalidError, check_document, export_model
from tests.support.command import run
from tests.support.documents import constant, graph, node, placeholder


def with_op(op):
    return json.dumps(graph(placeholder("x"), node("y", op, "x")))


@pytest.mark.parametrize(("op", "ok"), [("Relu", True), ("Rleu", False)])
def test_a_warning_fails_on_request_at_every_door(server, tmp_path, op, ok):
    document, asked = with_op(op), {"fail_on_warnings": True}
    assert check_document(document).ok
    assert check_document(document, **asked).ok == ok
    assert server.post("/check", document.encode(), params=asked).json()["ok"] == ok
    assert server.post("/export", document.encode(), params=asked).status_code == (
        200 if ok else 422
    )
    run("check -", stdin=document)
    run("check - --fail-on-warnings", stdin=document, status=int(not ok))
    out = tmp_path / "out.pb"
    run("export - --fail-on-warnings -o", str(out), stdin=document, status=int(not ok))
    assert out.exists() == ok


def test_force_does_not_excuse_a_warning():
    with pytest.raises(InvalidError, match="Rleu") as refusal:
        export_model(with_op("Rleu"), force=True, fail_on_warnings=True)
    assert (refusal.value.errors, refusal.value.warnings) == (0, 1)


def test_a_warning_from_reading_a_model_fails_too():
    model = 'node { name: "a b" op: "NoOp" }'
    assert "not-preserved" in run("check -", stdin=model).stderr
    run("check - --fail-on-warnings", stdin=model, status=1)


def test_changes_that_are_alike_share_a_line():
    chain = [node(f"n{i + 1}", "Identity", f"n{i}") for i in range(30)]
    constants = [constant(f"c{i}", float(i % 2)) for i in range(10)]
    total = node("y", "AddN", "n30", *(f"c{i}" for i in range(10)), device="/cpu:0")
    document = json.dumps(graph(placeholder("n0"), *chain, *constants, total))
    line = "edit - --bypass-op Identity --strip-devices --dedupe-constants"
    assert run(line, stdin=document).stderr.splitlines() == [
        "30 nodes   Bypassed.",
        "Cleared the device of 1 node.",
        "8 changes  Such as c2: Replaced by the equal constant 'c0'.",
        "--verbose lists all 39 changes.",
    ]
    assert len(run(f"{line} --verbose", stdin=document).stderr.splitlines()) == 39
    assert len(json.loads(run(f"{line} --json", stdin=document).stdout)["changes"]) == 39


def test_a_very_long_name_moves_no_other_row():
    document = json.dumps(graph(placeholder("x"), node("y" * 200, "Neg", "x")))
    short, long = run("shapes -", stdin=document).stdout.splitlines()
    assert short.startswith("x  float32")
    assert long.startswith("y" * 200 + "  float32")
