"""Finds the nodes that TensorFlow.js computes with another precision than TensorFlow."""

import math
from collections.abc import Iterator

import numpy as np

from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.targets.tfjs.inferred import constant_of
from graphdef_ir.converter.targets.tfjs.ops import NARROWED

EXACT_IN_FLOAT32 = 2**24
FLOATS = ("float16", "float32", "float64")
WIDE_INTS = ("int32", "int64")

_PRODUCTS = {
    *("BatchMatMul", "BatchMatMulV2", "Cumprod", "Einsum", "MatMul", "Mul", "Pow", "Prod"),
    *("Square", "SquaredDifference"),
}
ARITHMETIC = {
    *_PRODUCTS,
    *("Abs", "Add", "AddN", "AddV2", "BiasAdd", "Cumsum", "Neg", "Sub", "Sum"),
}
"""The ops that can leave the range of their integer type, and then wrap around."""
# Their kernels hold integers in a Float32Array.
_THROUGH_FLOAT32 = ("MaxPool", "ResizeNearestNeighbor")
# A product with a smaller factor stays below 2^53, where JavaScript's numbers are exact.
_SMALL_FACTOR = 2**22


def narrowed_nodes(nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    """Yield each node whose result may differ, with the cause."""
    data = _integer_data(nodes)
    for node in nodes:
        dtype = str(node.output_type(0))
        if dtype in ("float16", "float64", "complex128") or _may_exceed_int32(node):
            yield node, f"TensorFlow.js computes {dtype} as {NARROWED[dtype]}"
        elif dtype == "int32" and _may_round(node, data):
            yield node, "TensorFlow.js computes int32 in floats, which round beyond 2^24"


def overflowing_nodes(nodes: list[Node]) -> Iterator[Node]:
    """Yield the int64 nodes that are sure to pass int32, unless an input makes them 0."""
    # For each product, the least magnitude other than 0 that it can have.
    least: dict[Value, float] = {}
    for node in nodes:
        if node.output_type(0) != "int64" or not (node.op in ARITHMETIC or node.op == "Cast"):
            continue
        if node.op in ("Mul", "Square"):
            factors = [least.get(v) or _smallest(v) for v in node.inputs]
            least[node.output()] = math.prod(factors * 2 if node.op == "Square" else factors)
        known = constant_of(node.output())
        is_lost = known is not None and (known.astype(np.int32) != known).any()
        if is_lost or (known is None and least.get(node.output(), 0) > 2**31):
            yield node


def _smallest(value: Value) -> float:
    """Return the least magnitude other than 0 that an integer can have."""
    known = constant_of(value)
    return 1 if known is None else float(min(np.abs(known[known != 0]), default=0))


def _may_exceed_int32(node: Node) -> bool:
    """An int64 that is only an index or a size fits in 32 bits."""
    is_computed = node.op in ARITHMETIC or node.traits.input or _is_cast_of_floats(node)
    return node.output_type(0) == "int64" and is_computed


def _is_cast_of_floats(node: Node) -> bool:
    return node.op == "Cast" and node.attr("SrcT") in FLOATS


def _may_round(node: Node, data: set[Value]) -> bool:
    if node.op in _THROUGH_FLOAT32:
        return True
    if node.op not in ARITHMETIC:
        return False
    if any(_largest(value) > EXACT_IN_FLOAT32 for value in node.inputs):
        return True
    factors = node.inputs[:1] if node.op in ("Cumprod", "Pow", "Prod") else node.inputs
    return node.op in _PRODUCTS and all(v in data or _largest(v) > _SMALL_FACTOR for v in factors)


def _integer_data(nodes: list[Node]) -> set[Value]:
    """Return the integers that come from the caller or from floats. Sizes and indices are small."""

    def computed_from(value: Value) -> list[Value]:
        users = [n for n in value.consumers if n.op not in ("Rank", "Shape", "Size")]
        return [output for n in users for output in n.outputs if output.dtype in WIDE_INTS]

    sources = [node.output() for node in nodes if node.traits.input or _is_cast_of_floats(node)]
    return reachable([value for value in sources if value.dtype in WIDE_INTS], computed_from)


def _largest(value: Value) -> float:
    """Return the largest magnitude in a constant, or 0 for any other value."""
    known = constant_of(value) if value.dtype in WIDE_INTS else None
    return 0 if known is None else float(np.abs(known.astype(float)).max(initial=0))
