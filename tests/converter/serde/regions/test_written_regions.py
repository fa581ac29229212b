"""Regions that were written by hand."""

import json

import pytest

from graphdef_ir import (
    InvalidError,
    Limits,
    TooLargeError,
    check_document,
    diff_documents,
    draw_document,
    dump_document,
    edit_document,
    export_model,
    import_json,
    inspect_model,
    load_document,
    merge_documents,
)
from graphdef_ir.converter.api.requests import run_edit
from graphdef_ir.schemas.edit_options import EditOptions
from tests.support import judge
from tests.support.regions import collatz, cond, constant, fed, graph, node, region

X = region(returns=["x"])
THEN = "/graph/nodes/2/regions/then_branch"
FLOAT = {"dtype": {"type": "float32"}}
VARIABLE = node("v", "VarHandleOp", attrs=FLOAT | {"shape": {"shape": []}})
PLAIN = {"id": "f", "args": [{"id": "a", "tfg.type": "float32"}], "results": [{"value": "a"}]}
NAMES_PLAIN = {"else_branch": {"func": {"function": "f"}}}


def exported(document):
    return export_model(document, names="strict", fail_on_warnings=True).model


def both_ways(document, fetch="y:0", **options):
    model = exported(document)
    return [judge.run(model, fetch, {"p:0": p, "x:0": 3}, **options) for p in (True, False)]


def steps(document, prefix=""):
    return judge.run(exported(document), f"{prefix}steps:0", {f"{prefix}n:0": 27})


def test_the_recipe_runs():
    assert steps(collatz()) == 111


def test_the_nearest_id_wins():
    inner = cond("z", region(node("s", "Mul", "x", "x:0"), returns=["s"]), X)
    hiding = region(constant("x", 5), inner, returns=["z"])
    assert both_ways(graph(cond("y", hiding, X))) == [25, 3]


def test_a_case_captures_other_ports_and_the_results_of_regions():
    pair = cond("pair", region(returns=["p", "x"]), region(constant("c", 7), returns=["p", "c"]))
    branches = [region(node("pair_1", "Neg", "pair:1"), returns=["pair_1"]), X]
    case = node("y", "StatelessCase", "k", regions={"branches": branches})
    assert both_ways(graph(case, constant("k", 0, "int32"), pair)) == [-3, -7]


def test_a_loop_variable_may_start_from_a_value_that_is_captured():
    test = region(constant("top", 10), node("go", "Less", "a", "top"), args="a", returns=["go"])
    body = region(node("sum", "AddV2", "a", "x"), args="a", returns=["sum"])
    loop = node("y", "While", "x", regions={"cond": test, "body": body})
    loop["attrs"] = {"output_shapes": {"shapes": ["unknown"]}, "T": {"types": ["float32"]}}
    assert both_ways(graph(loop)) == [12, 12]
    report = check_document(graph(loop, node("z", "Neg", "y:1")))
    assert [found.code for found in report.diagnostics] == ["port-out-of-range"]


def test_a_type_is_not_taken_from_the_default_of_an_op():
    # `T` of LeakyRelu is float32 by default.
    leaky = region(node("l", "LeakyRelu", "d"), node("m", "Neg", "l"), returns=["m"])
    document = graph(constant("d", 2, "float64"), cond("y", leaky, region(returns=["d"])))
    assert both_ways(document) == [-2, 2]


@pytest.mark.parametrize("attrs", [{}, {"_lower_using_switch_merge": {"bool": True}}])
def test_an_effect_that_nothing_reads_runs(attrs):
    add = node("add", "AssignAddVariableOp", "v", "x", colocate_with=["v"])
    inner = cond("inner", region(add, returns=["x"]), X, op="StatelessIf", attrs=attrs)
    outer = cond("outer", region(inner, returns=["inner"]), X, op="StatelessIf", attrs=attrs)
    init = node("init", "AssignVariableOp", "v", "one")
    read = node("y", "ReadVariableOp", "v", attrs=FLOAT, control_inputs=["outer"])
    document = graph(outer, VARIABLE, constant("one", 1), init, read)
    assert both_ways(document, first=["init"]) == [4, 1]
    model = judge.parse(exported(document))
    assert model.node[2].op == "If"
    assert [f.signature.is_stateful for f in model.library.function] == [True, False, True, False]


def test_a_control_input_to_an_outer_node_is_waited_for():
    read = node("read", "ReadVariableOp", "v", attrs=FLOAT, control_inputs=["set"])
    outer = cond("y", region(cond("z", region(read, returns=["read"]), X), returns=["z"]), X)
    assert both_ways(graph(outer, VARIABLE, node("set", "AssignVariableOp", "v", "x"))) == [3, 3]


def test_a_colocation_captures_its_node():
    beside = region(node("n", "Neg", "x", colocate_with=["c"]), returns=["n"])
    document = graph(cond("y", beside, X), constant("c", 1))
    model = judge.parse(exported(document))
    then = model.library.function[0]
    assert model.node[2].input == ["p", "x", "c"]
    assert then.node_def[0].attr["_class"].list.s == [b"loc:@c"]
    assert then.signature.input_arg[1].name == "c"
    assert both_ways(document) == [-3, 3]


def test_a_ref_is_captured_by_value():
    ref = node("r", "VariableV2", attrs=VARIABLE["attrs"])
    init = [constant("c", 8), node("init", "Assign", "r", "c")]
    document = graph(cond("y", region(returns=["r"]), X), ref, *init)
    assert both_ways(document, first=["init"]) == [8, 3]


def test_one_branch_may_be_a_function():
    then = region(node("n", "Neg", "a"), args="a", returns=["n"])
    mixed = cond("y", then, None, "p", "x", attrs=NAMES_PLAIN)
    assert both_ways(graph(mixed, functions=[PLAIN])) == [-3, 3]


def test_regions_that_ask_for_one_name_get_their_own():
    negated = region(node("n", "Neg", "x"), returns=["n"], id="f")
    document = graph(
        cond("z", negated, X | {"id": "Neg"}), cond("y", negated, X), functions=[PLAIN]
    )
    assert both_ways(document) == both_ways(document, "z:0") == [-3, 3]


def test_a_function_with_regions_is_called_from_a_region():
    args = [{"id": "p", "tfg.type": "bool"}, {"id": "x", "tfg.type": "float32"}]
    inner = cond("z", region(node("n", "Neg", "x"), returns=["n"]), X)
    function = {"id": "g", "args": args, "nodes": [inner], "results": [{"value": "z"}]}
    outer = cond("y", region(node("call", "g", "p", "x"), returns=["call"]), X)
    assert both_ways(graph(outer, functions=[function])) == [-3, 3]
    alone = {"ir_version": 1, "kind": "function_def", "functions": [function]}
    assert judge.parse(export_model(alone).model, "function_def").signature.name == "g"


def reading(*inputs, op="Neg"):
    return region(node("n", op, *inputs), returns=["n"])


@pytest.mark.parametrize(
    ("holder", "code", "pointer"),
    [
        (cond("y", reading("nope"), X), "unknown-input", f"{THEN}/nodes/0/inputs/0"),
        (cond("y", reading("x:3"), X), "port-out-of-range", f"{THEN}/nodes/0/inputs/0"),
        (
            cond("y", region(cond("z", reading("x:3"), X), returns=["z"]), X),
            "port-out-of-range",
            f"{THEN}/nodes/0/regions/then_branch/nodes/0/inputs/0",
        ),
        (cond("y", reading("x", "p", op="Mul"), X), "dtype-mismatch", f"{THEN}/nodes/0/inputs/1"),
        (cond("y", X, region(returns=["p"])), "call-mismatch", THEN.replace("then", "else")),
        (cond("y", region(args="a", returns=["a"]), X), "call-mismatch", f"{THEN}/args"),
        (cond("y", X, None), "invalid-region", "/graph/nodes/2/regions"),
        (cond("y", X, X, op="Neg"), "invalid-region", "/graph/nodes/2/regions"),
        (cond("y", X, X, op="Case"), "invalid-region", THEN),
        (cond("y", X, None, attrs=NAMES_PLAIN), "invalid-region", f"{THEN}/results/0/value"),
        (cond("y", X | {"node": []}, X), "unknown-key", f"{THEN}/node"),
    ],
)
def test_a_diagnostic_points_into_the_region(holder, code, pointer):
    with pytest.raises(InvalidError) as refusal:
        export_model(json.dumps(graph(holder, functions=[PLAIN])))
    assert (code, pointer) in [(found.code, found.pointer) for found in refusal.value.diagnostics]


def test_a_value_of_unknown_type_is_refused_where_it_is_read():
    document = graph(cond("y", reading("custom"), X), node("custom", "MyOp"))
    found = next(d for d in check_document(document).diagnostics if d.code == "missing-type")
    assert found.pointer == f"{THEN}/nodes/0/inputs/0"
    assert "the outer value 'custom'" in found.message
    document["graph"]["nodes"][2:3] = [
        cond("y", reading("typed"), X),
        node("typed", "Identity", "custom", attrs={"T": {"type": "float32"}}),
    ]
    assert check_document(document).ok


def test_a_rename_names_its_region():
    document = graph(cond("y", region(node("a b", "Neg", "x"), returns=["a b"]), X))
    (rename,) = check_document(document).renames
    assert (rename.function, rename.id, rename.to) == ("y/then_branch", "a b", "a_b")


def test_load_and_dump_keep_regions_with_a_node_to_a_line():
    loaded = load_document(collatz())
    text = dump_document(loaded)
    assert load_document(text) == loaded
    assert not loaded.functions
    assert loaded.graph.nodes[3].regions.body.nodes[2].inputs == ["odd"]
    assert max(line.count(b'"op"') for line in text.splitlines()) == 1


def test_every_view_takes_regions():
    assert inspect_model(collatz()).ops["RightShift"] == 1
    assert "BitwiseAnd" in draw_document(collatz(), function="loop/body")
    assert "BitwiseAnd" in draw_document(collatz(), function="/graph/nodes/3/regions/body")
    other = json.dumps(collatz()).replace("Greater", "Less")
    (change,) = diff_documents(collatz(), other).changes
    assert change.node == "more"
    assert diff_documents(collatz(), import_json(exported(collatz()))).same


def test_edit_and_merge_answer_in_the_form_that_they_were_given():
    edits = [{"edit": "rename", "function": "loop/body", "from": "bit", "to": "last"}]
    edited = edit_document(collatz(), edits)
    request = json.dumps({"document": collatz(), "edits": edits})
    assert json.loads(dump_document(run_edit(request.encode(), EditOptions())))[
        "document"
    ] == json.loads(dump_document(edited.document))
    assert edited.changes[0].function == "loop/body"
    assert edited.document.graph.nodes[3].regions.body.nodes[0].name == "last"
    assert (edited.document.functions, steps(edited.document)) == ([], 111)
    flat = import_json(exported(collatz()))
    assert len(edit_document(flat, [{"edit": "sort"}]).document.functions) == 4

    other = graph(cond("y", reading("x"), X))
    parts = [{"prefix": "a", "document": collatz()}, {"prefix": "b", "document": other}]
    merged = merge_documents(parts).document
    assert (merged.functions, steps(merged, "a/")) == ([], 111)


@pytest.mark.parametrize("form", [dict, json.dumps])
@pytest.mark.parametrize(("limit", "needed"), [("max_nodes", 12), ("max_nesting", 2)])
@pytest.mark.parametrize("function", [load_document, export_model])
def test_regions_count_towards_the_limits(function, limit, needed, form):
    function(form(collatz()), limits=Limits(**{limit: needed}))
    with pytest.raises(TooLargeError):
        function(form(collatz()), limits=Limits(**{limit: needed - 1}))


def test_the_args_of_captures_are_limited():
    ids = [f"c{index}" for index in range(10)]
    case = node("y", "Case", "k", regions={"branches": [region(returns=[id]) for id in ids]})
    document = graph(case, fed("k", "int32"), *map(fed, ids))
    export_model(document, limits=Limits(max_nodes=100))
    with pytest.raises(TooLargeError, match="captures"):
        export_model(document, limits=Limits(max_nodes=99))


def test_import_nests_no_deeper_than_the_limit():
    inner = X
    for _ in range(5):
        inner = region(cond("y", inner, X), returns=["y"])
    model, limits = exported(graph(*inner["nodes"], fed("unused"))), Limits(max_nesting=2)
    nested = import_json(model, control_flow="regions", limits=limits)
    assert len(load_document(nested).functions) == 2
    assert export_model(nested, limits=limits).model == model
