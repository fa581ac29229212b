"""Faults, stale records, and graphs that are broken or made to be slow."""

import pytest

from graphdef_ir.converter.analysis.shapes import propagation, registry
from tests.support.documents import constant, function, graph, node
from tests.support.inferred import Inferred
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

CASES = ROOT / "tests" / "cases" / "reports"


def source(id, shape, **attrs):
    attrs = {"dtype": {"type": "float32"}, "shape": {"shape": shape}, **attrs}
    return node(id, "Placeholder", attrs=attrs)


def recorded(id, op, *inputs, shape):
    return node(id, op, *inputs, attrs={"_output_shapes": {"shapes": [shape]}})


@pytest.fixture
def visits(monkeypatch):
    """Each node, once for each time that its rule was asked."""
    seen, visit = [], propagation.Run._visit
    monkeypatch.setattr(propagation.Run, "_visit", lambda r, n: (seen.append(n), visit(r, n)))
    return seen


def test_no_op_has_two_rules():
    assert registry.all_rules() and not registry.REPEATED


def test_a_fault_is_told_once_with_both_shapes_and_their_sources():
    def product(rows):
        inputs = source("x", [-1, 3]), source("w", [rows, 2]), node("read", "Identity", "w")
        after = recorded("z", "MatMul", "y", "y", shape=[7]), node("end", "AddV2", "y", "x")
        return Inferred(graph(*inputs, node("y", "MatMul", "x", "read"), *after))

    (fault,) = product(4).shapes.faults
    assert fault[1:] == (
        "shape-mismatch",
        fault.message.partition(" It reads")[0]
        + " It reads [?, 3] from 'x' and [4, 2] from 'read' (which reads 'w').",
        False,
    )
    assert fault.message.startswith("MatMul 'y' cannot run: ")
    assert product(3).dims("y") == ["x.0", 2]


def test_a_fault_in_a_function_names_the_call():
    body = function("f", node("n", "MatMul", "x", "x"), returns="n")
    calls = node("fine", "f", "a"), node("wrong", "f", "b")
    inferred = Inferred(graph(source("a", [3, 3]), source("b", [2, 3]), *calls, functions=[body]))
    assert inferred.faults == [("n", "shape-mismatch", False)]
    assert "called by 'wrong'. That reads [2, 3] from 'b'." in inferred.shapes.faults[0].message


def test_a_record_fills_a_gap_unless_records_are_ignored():
    document = graph(source("x", [-1]), recorded("y", "Custom", "x", shape=[5]))
    assert Inferred(document).dims("y") == [5]
    assert Inferred(document).shapes.ops_without_rule == ["Custom"]
    assert Inferred(document, use_recorded=False).dims("y") is None


def test_after_a_stale_record_no_other_is_trusted_or_reported():
    def chain(size):
        stale = recorded("a", "Identity", "x", shape=[4]), recorded("b", "Identity", "a", shape=[4])
        return graph(source("x", [size]), *stale, recorded("c", "Custom", "b", shape=[4]))

    inferred = Inferred(chain(6))
    assert inferred.faults == [("a", "shape-stale", False)]
    assert (inferred.dims("b"), inferred.dims("c")) == ([6], None)
    assert (Inferred(chain(4)).faults, Inferred(chain(4)).dims("c")) == ([], [4])


@pytest.mark.parametrize(("given", "expected"), [([4], [4]), ([6], None), ([-1], None)])
def test_records_that_were_made_for_another_input_are_not_trusted(given, expected):
    body = function("f", recorded("n", "Custom", "x", shape=[4]), returns="n")
    inferred = Inferred(
        graph(source("x", [4]), node("y", "f", "x"), functions=[body]), {"x": given}
    )
    assert (inferred.dims("y"), inferred.faults) == (expected, [])


def test_a_flatten_keeps_the_batch():
    assert Inferred((CASES / "flatten.pbtxt").read_bytes()).dims("y") == ["x.0", 6]


def test_an_iterator_gives_its_shapes():
    inferred = Inferred((CASES / "iterator.pbtxt").read_bytes(), use_recorded=False)
    shapes = map(inferred.shapes.shape, inferred.value("IteratorGetNext").producer.outputs)
    assert [*shapes] == [[-1, 3], [-1]]


def test_the_records_that_tensorflow_contradicts_are_reported():
    data = (CASES / "stale_shapes.meta").read_bytes()
    assert {code for _, code, _ in Inferred(data).faults} == {"shape-stale"}
    assert not Inferred(data, use_recorded=False).faults


@pytest.mark.parametrize(
    "nodes",
    [
        [node("y", "Identity", "missing")],
        [node("y", "Identity", "z"), node("z", "Identity", "y")],
        [node("y", "Reshape", "x")],
        [node("y", "Pack", "x", attrs={"axis": {"string": "0"}})],
        [node("y", "Unpack", "x", attrs={"num": {"int": 2**40}})],
        [node("y", "PartitionedCall", "x")],
        [node("y", "Merge")],
        [source("y", [1] * 1000)],
        [
            node(
                "n",
                "Const",
                attrs={"value": {"tensor": {"dtype": "int32", "shape": [2**40], "fill": 1}}},
            ),
            node("y", "Fill", "n", "x"),
        ],
    ],
)
def test_a_broken_or_huge_node_is_unknown(nodes):
    inferred = Inferred(graph(source("x", []), *nodes))
    assert (inferred.dims("y"), inferred.faults) == (None, [])


def test_sizes_that_square_again_and_again():
    nodes = [source("x", [-1]), node("s0", "Shape", "x"), constant("zero", 0.0)]
    nodes += [node(f"s{i + 1}", "Mul", f"s{i}", f"s{i}") for i in range(200)]
    assert Inferred(graph(*nodes, node("y", "Fill", "s200", "zero"))).dims("y") == ["y.0"]


def test_a_function_that_calls_itself():
    body = function("f", node("n", "f", "x"), returns="n")
    inferred = Inferred(graph(source("x", [2]), node("y", "f", "x"), functions=[body]))
    assert inferred.dims("y") is inferred.dims("x", "f") is None


def test_a_chain_of_calls_that_is_deeper_than_pythons_stack(visits):
    depth = 1500
    bodies = [function(f"f{i}", node("n", f"f{i + 1}", "x"), returns="n") for i in range(depth)]
    bodies.append(function(f"f{depth}", returns="x"))
    inferred = Inferred(graph(source("x", [2]), node("y", "f0", "x"), functions=bodies))
    assert inferred.dims("y") == [2]
    assert len(visits) < 4 * depth


def test_a_long_chain_of_nodes_in_reverse_order():
    nodes = [node(f"n{i + 1}", "Neg", f"n{i}") for i in reversed(range(3000))]
    assert Inferred(graph(*nodes, source("n0", [-1]))).dims("n3000") == ["n0.0"]


def test_a_call_tree_with_another_shape_at_each_of_a_billion_leaves(visits):
    def level(index):
        calls = [
            constant("axis", 0, "int32"),
            constant("one", [1.0]),
            node("even", "ConcatV2", "x", "x", "axis"),
            node("odd", "ConcatV2", "even", "one", "axis"),
            *(node(f"{id}_call", f"f{index + 1}", id) for id in ("even", "odd")),
        ]
        return function(f"f{index}", *calls, returns="odd")

    bodies = [*map(level, range(30)), function("f30", returns="x")]
    inferred = Inferred(graph(source("x", [1]), node("y", "f0", "x"), functions=bodies))
    assert (inferred.dims("y"), inferred.dims("x", "f30")) == ([3], None)
    assert len(visits) < 60_000
