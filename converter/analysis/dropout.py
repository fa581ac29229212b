"""Finds dropout, which has no op of its own.

It is `x / keep` times a mask, which is `floor(keep + noise)` or `noise >= 1 - keep`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.scalars import (
    DIVISIONS,
    FORWARDING,
    Scalar,
    chain,
    operands,
    scalar,
)
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.families import ADDS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value

_UNIFORM = ("RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2")
_ZERO, _ONE = Scalar(0), Scalar(1)


class Dropout(NamedTuple):
    node: Node
    """It gives the result."""
    x: Value
    scaled: Node
    """It divides `x` by `keep`."""
    noise: Node
    keep: Scalar
    """The probability that an element is kept."""


def find_dropouts(graph: Graph) -> list[Dropout]:
    if not any(node.op in _UNIFORM for node in graph.nodes):
        return []
    return [found for node in graph.nodes if (found := next(_dropouts(node), None))]


def _dropouts(node: Node) -> Iterator[Dropout]:
    for scaled, mask in _masked(node):
        for noise, keep in _masks(mask):
            for x, divisor in _quotients(scaled):
                if keep.equals(divisor, x.dtype) and not _broadcasts(x, mask):
                    yield Dropout(node, x, scaled.producer, noise, keep)


def _masked(node: Node) -> list[tuple[Value, Value]]:
    """Return each way to read the node as a tensor and its mask."""
    if node.op not in ("Select", "SelectV2") or len(node.inputs) != 3:
        return operands(node.output(), "Mul") if node.op == "Mul" else []
    mask, kept, dropped = node.inputs
    is_zero = dropped.producer.op == "ZerosLike" or _is(dropped, _ZERO)
    return [(kept, mask)] if is_zero and node.has_plain_edges else []


def _masks(mask: Value) -> Iterator[tuple[Node, Scalar]]:
    """Yield the random op of a mask, and the probability of a 1."""
    mask = chain(mask, *FORWARDING)[-1]
    for uniform, rate in operands(mask, "GreaterEqual"):
        if noise := _noise(uniform):
            yield noise, scalar(rate).complement()
    for total in mask.producer.inputs if mask.producer.op == "Floor" else ():
        for uniform, keep in operands(total, *ADDS):
            if noise := _noise(uniform):
                yield noise, scalar(keep)


def _noise(value: Value) -> Node | None:
    """Return the random op of `value`, if that is uniform from 0 to 1."""
    value = chain(value, *FORWARDING)[-1]
    for ops, neutral in ((ADDS, _ZERO), (("Mul",), _ONE)):
        value = next((a for a, b in operands(value, *ops) if _is(b, neutral)), value)
    return value.producer if value.producer.op in _UNIFORM else None


def _quotients(scaled: Value) -> Iterator[tuple[Value, Scalar]]:
    """Yield each way to read `scaled` as a tensor and its divisor."""
    for x, divisor in operands(scaled, *DIVISIONS):
        yield x, scalar(divisor)
    for x, factor in operands(scaled, "Mul"):
        offset, _, unknown = scalar(factor)
        if unknown is None and offset:
            yield x, Scalar(1 / offset)
        node = chain(factor, *FORWARDING)[-1].producer
        divisors = [b for a, b in operands(node.output(), *DIVISIONS) if _is(a, _ONE)]
        for divisor in node.inputs if node.op in ("Inv", "Reciprocal") else divisors:
            yield x, scalar(divisor)


def _broadcasts(x: Value, mask: Value) -> bool:
    """Whether the mask is known to be larger than `x`, so that the result has its shape."""
    module = x.producer.graph.module
    shapes = module.analysis(Shapes, module)
    own, other = shapes.type(x).shape, shapes.type(mask).shape
    if own is None or other is None:
        return False
    pairs = zip(own[::-1], other[::-1], strict=False)
    return len(other) > len(own) or any(a == 1 and b != 1 for a, b in pairs)


def _is(value: Value, constant: Scalar) -> bool:
    return scalar(value) == constant
