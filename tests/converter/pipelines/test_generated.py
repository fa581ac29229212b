"""On generated graphs, an edit is refused or gives TensorFlow's same numbers."""

from collections import Counter
from contextlib import suppress
from copy import deepcopy
from dataclasses import fields

import numpy as np
import pytest

from graphdef_ir import InvalidError, edit_document, export_model, merge_documents
from tests.support import generated, judge
from tests.support.builder import WIDTH
from tests.support.documents import by_id, edited, exported, function, graph, node, placeholder
from tests.support.generated import Features, generate, seeds
from tests.support.races import races
from tests.support.random_edits import EDITS, Editor

pytestmark = pytest.mark.slow

FLAGS = [field.name for field in fields(Features) if field.type is bool]
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
# The ops that are there with each feature, and only with it.
OPS = {
    "calls": CALLS,
    "ifs": {"If", "StatelessIf"},
    "cases": {"Case", "StatelessCase"},
    "whiles": {"While", "StatelessWhile"},
    "v1_loops": {"Enter", "Exit", "NextIteration", "LoopCond"},
    "resource_variables": {"VarHandleOp", "ReadVariableOp"},
    "ref_variables": {"VariableV2", "Assign"},
    "variable_writes": {"AssignAddVariableOp", "AssignAdd"},
    "in_place_ops": {"InplaceAdd", "InplaceUpdate"},
    "written_constants": {"InplaceUpdate"},
    "identities": {"StopGradient", "CheckNumerics", "EnsureShape", "IdentityN"},
    "multiple_outputs": {"Split", "TopKV2", "IdentityN"},
    "computed_shapes": {"Shape", "Reshape"},
}


def samples(**features):
    return [generate(seed, **features) for seed in range(40)]


def nodes_of(sample):
    functions = sample.graph_def.library.function
    return [*sample.graph_def.node, *(n for f in functions for n in f.node_def)]


def callees(caller):
    funcs = [f for value in caller.attr.values() for f in (value.func, *value.list.func)]
    return {f.name for f in funcs if f.name} | ({caller.op} if "function_" in caller.op else set())


@pytest.fixture(scope="module")
def defaults():
    return samples()


@pytest.mark.parametrize("feature", OPS)
def test_a_feature_occurs_unless_it_is_off(feature, defaults):
    assert OPS[feature] <= {n.op for sample in defaults for n in nodes_of(sample)}
    without = (generate(seed, **{feature: False}) for seed in range(15))
    assert not OPS[feature] & {n.op for sample in without for n in nodes_of(sample)}


def test_every_feature_changes_some_graph(defaults):
    for flag in FLAGS:
        assert any(generate(s.seed, **{flag: False}).graph_def != s.graph_def for s in defaults)


def test_with_every_feature_off_a_graph_is_plain_arithmetic():
    plain = samples(**dict.fromkeys(FLAGS, False))
    arithmetic = {"AddV2", "Sub", "Mul", "Sin", "MatMul", "BiasAdd"}
    ops = {n.op for sample in plain for n in nodes_of(sample)}
    assert ops == arithmetic | {"Placeholder", "Const", "Identity"}


def test_the_graphs_hold_what_makes_edits_hard(defaults):
    found = Counter()
    for sample in defaults:
        graph, functions = sample.graph_def.node, sample.graph_def.library.function
        ops = {n.name: n.op for n in graph}
        callers = Counter(name for n in nodes_of(sample) for name in callees(n))
        inner = [n for f in functions for n in f.node_def]
        feeding = {(ops[e], n.op) for n in graph for e in n.input if e in ops}
        facts = {
            "call by op": any(n.op in callers for n in nodes_of(sample)),
            "several callers": max(callers.values(), default=0) > 1,
            "nested call": any(n.op in CALLS for n in inner),
            "nested control flow": any(n.op.endswith(("If", "Case", "While")) for n in inner),
            "write in a function": any(n.op.startswith("Assign") for n in inner),
            "control result": any(f.control_ret for f in functions),
            "control edge in a function": any(e[0] == "^" for n in inner for e in n.input),
            "v1 cond": any(n.op == "Switch" and ops[n.input[1]] == "Greater" for n in graph),
            "constant v1 cond": ("Const", "Switch") in feeding,
            "chain of identities": ("Identity", "StopGradient") in feeding,
            "device": any(n.device for n in graph),
            "colocation": any("_class" in n.attr for n in graph),
        }
        found.update({fact: int(holds) for fact, holds in facts.items()})
    assert [fact for fact, count in found.items() if count < 2] == []


@pytest.mark.parametrize("seed", seeds(6))
def test_a_seed_gives_one_graph_and_the_same_bits_on_every_run(seed):
    sample, batch = generate(seed), 1 + seed % 5
    assert generate(seed).graph_def == sample.graph_def
    assert {y.shape for step in sample.run(batch=batch) for y in step} == {(batch, WIDTH)}
    model = exported(sample.document).model
    judge.assert_same(model, sample.graph_def)
    sample.assert_same_numbers(model, batch=batch)


def test_effects_race_only_without_the_control_edges(defaults):
    assert not any(races(sample.graph_def, sample.outputs) for sample in defaults)
    unordered = deepcopy(defaults)
    for n in (n for sample in unordered for n in nodes_of(sample)):
        n.input[:] = [edge for edge in n.input if not edge.startswith("^")]
    assert any(races(sample.graph_def, sample.outputs) for sample in unordered)


def noticed(candidates, op, change):
    """The share of graphs in which the comparison notices a `change` to each node of this op."""
    verdicts = []
    for sample in [s for s in candidates if any(n.op == op for n in nodes_of(s))][:10]:
        broken = deepcopy(sample)
        for n in nodes_of(broken):
            if n.op == op:
                change(n)
        try:
            sample.assert_same_numbers(broken.graph_def)
            verdicts.append(False)
        except AssertionError:
            verdicts.append(True)
    return np.mean(verdicts)


@pytest.mark.parametrize(
    ("op", "wrong"), [("Sin", "Tanh"), ("AssignAddVariableOp", "AssignSubVariableOp")]
)
def test_the_comparison_notices_a_wrong_op(op, wrong, defaults):
    assert noticed(defaults, op, lambda node: setattr(node, "op", wrong)) >= 0.5


def test_the_comparison_notices_one_bit_unless_it_has_a_tolerance():
    one = np.float32([1])
    steps = [[one]], [[np.nextafter(one, 2 * one)]]
    generated.assert_same_numbers(*steps, tolerance=1e-6)
    with pytest.raises(AssertionError):
        generated.assert_same_numbers(*steps)


@pytest.mark.parametrize("name", EDITS)
def test_each_random_edit_is_accepted_and_changes_some_graph(name, defaults):
    """Or else a product that refused everything would pass the next test."""

    def changes(sample):
        editor = Editor(sample)
        before = editor.document
        with suppress(InvalidError):
            EDITS[name](editor)
        return exported(editor.document).model != exported(before).model

    assert any(map(changes, defaults))


@pytest.mark.parametrize("seed", seeds(14))
def test_a_sequence_of_edits_is_refused_or_gives_the_same_numbers(seed):
    editor = Editor(generate(seed))
    for _ in range(3):
        for name in editor.random.choices(list(EDITS), k=3):
            with suppress(InvalidError):
                EDITS[name](editor)
        print(editor.history)  # Shown on failure
        editor.assert_same_numbers()


@pytest.mark.parametrize("seed", seeds(6))
def test_edits_that_reach_every_node_give_the_same_numbers(seed):
    editor = Editor(generate(seed, size=12))
    for name in editor.random.sample(["dedupe_constants", "bypass_ops", "extract", "sort"], 4):
        EDITS[name](editor)
    editor.assert_same_numbers()


def test_bypass_keeps_a_control_edge_beside_a_data_edge_into_a_function():
    """Once a function is inlined, its effects wait only for the args that they read."""
    nodes = (
        placeholder("x"),
        node("first", "f", "x"),
        node("wait", "Identity", "x", control_inputs=["first"]),
        node("second", "f", "first", control_inputs=["wait"]),
    )
    f = function("f", node("n", "Neg", "x"), returns="n", is_stateful=True)
    document = edited(graph(*nodes, functions=[f]), {"edit": "bypass", "nodes": ["wait"]})
    assert "first" in by_id(document["graph"])["second"].get("control_inputs", [])


@pytest.mark.parametrize("seed", seeds(6))
def test_any_rewiring_or_cut_is_refused_or_can_be_exported(seed):
    editor = Editor(generate(seed))
    for _ in range(5):
        body, where = editor.body()
        old, new = editor.random.choices(editor.edges(body), k=2)
        cut, output = editor.random.choices(editor.edges(editor.document["graph"]), k=2)
        for edit in (
            {"edit": "replace_uses", "from": old, "to": new, **where},
            {"edit": "extract", "inputs": [cut], "outputs": [output, "y0"], "lift": seed % 2 == 0},
        ):
            try:
                document = edit_document(editor.document, [edit]).document
            except InvalidError:
                continue
            print(edit)  # Shown on failure
            assert export_model(document).errors == 0


@pytest.mark.parametrize("seed", seeds(6))
def test_merged_graphs_give_the_numbers_of_one_after_the_other(seed):
    """The parts share names of nodes, functions, frames and variables; every third, everything."""
    a, b = generate(seed), generate(seed + seed % 3)
    parts = [{"prefix": "a", "document": a.document}, {"prefix": "b", "document": b.document}]
    document = merge_documents(parts, [{"from": "a/y0", "to": "b/x0"}]).document
    feeds = {f"a/{x}": value for x, value in a.feeds().items()}
    feeds |= {f"b/{x}": value for x, value in b.feeds().items() if x != "x0:0"}
    fetches = [f"a/{y}:0" for y in a.outputs] + [f"b/{y}:0" for y in b.outputs]
    first = [f"a/{name}" for name in a.init] + [f"b/{name}" for name in b.init]
    actual = generated.run(export_model(document).model, fetches, feeds, first=first)

    of_a = a.run()
    steps = [b.feeds() | {"x0:0": step[0]} for step in of_a]
    of_b = generated.run_steps(b.graph_def, [f"{y}:0" for y in b.outputs], steps, first=b.init)
    generated.assert_same_numbers(actual, [ya + yb for ya, yb in zip(of_a, of_b, strict=True)])
