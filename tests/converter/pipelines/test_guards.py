"""Edits that would break a valid document, or change its numbers, and what edits cost."""

import pytest

from graphdef_ir import dump_document, edit_document, export_model, import_json
from tests.support import judge
from tests.support.counting import calls_made
from tests.support.documents import (
    by_id,
    checked,
    constant,
    edited,
    exported,
    function,
    graph,
    imported,
    node,
    placeholder,
    refused,
)
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

REPORTS = ROOT / "tests" / "cases" / "reports"
SCALAR = {"dtype": {"type": "float32"}, "shape": {"shape": []}}


def replace(old, new, **keys):
    return {"edit": "replace_uses", "from": old, "to": new, **keys}


@pytest.mark.parametrize("through", [None, "Identity", "f"])
def test_a_constant_that_is_written_in_place_is_not_joined(through):
    target = [node("target", through, "a")] if through else []
    nodes = [constant(id, [1.0, 2.0]) for id in "abc"] + target
    nodes += [constant("i", [0], "int32"), constant("v", [5.0])]
    nodes += [node("w", "InplaceAdd", "target" if through else "a", "i", "v")]
    nodes += [node("y", "AddV2", "b", "c", control_inputs=["w"])]
    document = edited(
        graph(*nodes, functions=[function("f", returns="x")]), {"edit": "dedupe_constants"}
    )
    assert by_id(document["graph"])["y"]["inputs"] == ["b", "b"]
    assert judge.run(exported(document).model, "y:0").tolist() == [2, 4]


def test_an_identity_that_waits_for_a_received_tensor_stays():
    def source(op):
        first = node("r", op, attrs={"tensor_type": {"type": "float32"}, **SCALAR})
        return graph(first, node("i", "Identity", "r"), node("y", "NoOp", control_inputs=["i"]))

    edits = [{"edit": "bypass", "nodes": ["i"]}]
    assert "pivot" in refused(edit_document, source("_Recv"), edits).message
    assert "i" not in by_id(edited(source("Placeholder"), *edits)["graph"])


def test_a_ref_input_takes_only_a_variable():
    variables = [node(id, "VariableV2", attrs=SCALAR) for id in "vw"]
    source = graph(*variables, constant("c", 1.0), node("set", "Assign", "v", "c"))
    assert refused(edit_document, source, [replace("v", "c")]).code == "dtype-mismatch"
    cut = {"edit": "extract", "outputs": ["set"], "inputs": ["v"]}
    assert "variable" in refused(edit_document, source, [cut]).message
    assert judge.run(exported(edited(source, replace("v", "w"))).model, "set:0") == 1


def test_lifting_a_custom_ops_output_needs_its_definition():
    source, edit = graph(node("c", "Mine")), {"edit": "extract", "outputs": ["c"], "lift": True}
    assert "op_defs" in refused(edit_document, source, [edit]).message
    source["op_defs"] = ['name: "Mine" output_arg { name: "o" type: DT_INT32 }']
    assert checked(edited(source, edit)).ok


@pytest.mark.parametrize("edit", ["remove_stale_colocations", "strip_devices"])
def test_a_colocation_with_a_missing_node_is_dropped(edit):
    source = imported(REPORTS / "stale_colocation.pbtxt")
    assert not checked(source).ok
    assert judge.run(exported(edited(source, {"edit": edit})).model, "r:0") == 1


def test_extract_says_when_a_table_loses_its_initialiser():
    def notes(*outputs):
        edits = [{"edit": "extract", "outputs": list(outputs)}]
        changes = edit_document(import_json(REPORTS / "table.pbtxt"), edits).changes
        return [change.node for change in changes if "initialiser" in change.message]

    assert (notes("y"), notes("y", "init_all_tables")) == (["hash_table"], [])


def test_a_node_is_found_by_its_name_where_no_id_matches():
    source = graph(placeholder("x"), node("a", "Neg", "x"), node("b", "Square", "x"))
    renames = [{"edit": "rename", "from": "a", "to": "probs"}]
    done = edit_document(source, [*renames, {"edit": "extract", "outputs": ["probs:0"]}])
    assert judge.run(export_model(done.document).model, "probs:0", {"x:0": 3}) == -3
    renames.append({"edit": "rename", "from": "b", "to": "probs"})
    fault = refused(edit_document, source, [*renames, {"edit": "extract", "outputs": ["probs"]}])
    assert fault.code == "ambiguous-reference"


def test_a_long_id_is_not_repeated_in_every_change():
    chain = [node(f"n{i + 1}", "Identity", f"n{i}") for i in range(500)]
    source = graph(functions=[function("f" * 100_000, *chain, returns="n500", args=["n0"])])
    done = edit_document(source, [{"edit": "bypass", "ops": ["Identity"]}])
    assert len(done.changes) == 500
    assert len(dump_document(done)) < 1_000_000


def chain(size):
    nodes = [node(f"n{i + 1}", "Neg", f"n{i}", name=f"name{i + 1}") for i in range(size)]
    spliced = [node(f"s{i}", "Abs", f"n{i}") for i in range(size)]
    functions = [function(f"f{i}", returns="x") for i in range(size)]
    return graph(placeholder("n0"), *nodes, *spliced, functions=functions)


@pytest.mark.parametrize(
    "edit",
    [
        lambda i: replace(f"n{i}", f"s{i}"),
        lambda i: replace(f"name{i}", f"s{i}"),
        lambda i: {"edit": "rename", "from": f"name{i}", "to": f"new{i}"},
        lambda i: {"edit": "rename", "from": f"f{i}", "to": f"g{i}"},
    ],
)
def test_many_local_edits_do_linear_work(edit, monkeypatch):
    # The verifier reads the whole graph after each edit.
    monkeypatch.setattr("graphdef_ir.converter.rewrite.runner.OBSERVERS", [])
    small, large = (
        calls_made(lambda n=n: edit_document(chain(n), [*map(edit, range(1, n))]))
        for n in (100, 400)
    )
    assert large < 5 * small
