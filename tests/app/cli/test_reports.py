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


@pytest.mark.parametrize(
    "line",
    [
        "edit - --rename nope=a",
        "freeze - --extract nope",
        "freeze - --input nope",
        "merge a=- --connect nope=a/x",
    ],
)
def test_a_refused_flag_has_no_pointer(line):
    [said] = run(line, stdin=with_op("Relu"), status=1).stderr.splitlines()
    assert said.startswith("error[unknown-node] No node 'nope'.")


@pytest.mark.parametrize(("listed", "pointers"), [("nope", ["  at /edits/0/from"]), ("y", [])])
def test_only_an_edit_from_a_file_has_a_pointer(tmp_path, listed, pointers):
    edits = tmp_path / "edits.json"
    edits.write_text(json.dumps([{"edit": "rename", "from": listed, "to": "z"}]))
    said = run("edit - --bypass nope --edits", str(edits), stdin=with_op("Relu"), status=1).stderr
    assert said.splitlines()[1:] == pointers


def test_long_symbols_are_shortened_in_the_table_only():
    def fed(name, *shape):
        attrs = {"dtype": {"type": "float32"}, "shape": {"shape": shape}}
        return {"id": name, "op": "Placeholder", "attrs": attrs}

    flat = {"value": {"tensor": {"dtype": "int32", "shape": [1], "values": [-1]}}}
    nodes = [fed("x", -1, 10**13), fed("a_long_image", -1, -1, 3)]
    nodes += [
        {"id": "to", "op": "Const", "attrs": flat},
        node("y", "Reshape", "a_long_image", "to"),
    ]
    document = json.dumps(graph(*nodes))
    assert run("shapes -", stdin=document).stdout.splitlines() == [
        "x             float32  [x.0, 10000000000000]",
        "a_long_image  float32  [s1, s2, 3]",
        "to            int32    [1]",
        "y             float32  [s1*s2*3]",
        "",
        "Symbols",
        "  s1  a_long_image.0",
        "  s2  a_long_image.1",
    ]
    report = json.loads(run("shapes - --json", stdin=document).stdout)
    assert report["tensors"][-1]["shape"] == ["a_long_image.0*a_long_image.1*3"]
