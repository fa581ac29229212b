"""Finds the nodes whose value is a layer norm, however its arithmetic is grouped.

What follows the variance is multiplied out. It is a layer norm if that gives
`x * scale * gamma - mean * scale * gamma + beta`, where `scale` is `rsqrt(variance + epsilon)`.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, axis_in, integers, require
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.families import ADDS, BATCH_NORMS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Tensor

# The longest spelling has this many ops after its square root.
_MAX_DEPTH = 5


class LayerNorm(NamedTuple):
    x: Value
    epsilon: float
    gamma: Array
    """It has the sizes of the last axes of `x`, which are normalized."""
    beta: Array | None = None

    def lower(self, b: Builder, x: Tensor) -> Tensor:
        operands = [self.gamma] if self.beta is None else [self.gamma, self.beta]
        return b.LayerNormalization(x, *operands, axis=-self.gamma.ndim, epsilon=self.epsilon)


class _Term(NamedTuple):
    """A product of a sign, some of `x`, `mean` and `scale`, and constants."""

    sign: int
    names: tuple[str, ...] = ()
    constants: tuple[Value, ...] = ()

    def times(self, other: "_Term") -> "_Term":
        names = tuple(sorted(self.names + other.names))
        return _Term(self.sign * other.sign, names, self.constants + other.constants)


_Sums = dict[Value, list[_Term]]
_SCALE = [_Term(1, ("scale",))]
_NORMALIZED = [_Term(-1, ("mean", "scale")), _Term(1, ("scale", "x"))]


def find_layer_norms(graph: Graph, shapes: Shapes) -> dict[Node, LayerNorm]:
    """Return each node that gives a layer norm. One before `beta` is added is such a node too."""
    found: dict[Node, LayerNorm] = {}
    for node in graph.nodes:
        is_fused = node.op == "Reshape" and node.inputs[0].producer.op in BATCH_NORMS
        if is_fused or node.op in ("Rsqrt", "Sqrt"):
            with suppress(Unsure):
                plain, sums = (_fused if is_fused else _from_moments)(node, shapes)
                found.update(_results(node, plain, sums, shapes))
    return found


def parts_of(last: Node, norm: LayerNorm) -> set[Node]:
    """Return the nodes between the input of a layer norm and its last node."""

    def before(node: Node) -> list[Node]:
        return [] if node.op == "Reshape" else [v.producer for v in node.inputs if v is not norm.x]

    return reachable([last], before)


def _from_moments(root: Node, shapes: Shapes) -> tuple[LayerNorm, _Sums]:
    """Match the square root of `mean((x - mean(x)) ** 2) + epsilon`."""
    total = producer_of(root.inputs[0], *ADDS)
    spread, epsilon = sorted(total.inputs, key=lambda value: value.producer.op != "Mean")
    variance = producer_of(spread, "Mean")
    square = difference = producer_of(variance.inputs[0], "SquaredDifference", "Square", "Mul")
    if square.op != "SquaredDifference":
        require(len({*square.inputs}) == 1)
        difference = producer_of(square.inputs[0], "Sub")
    x, center = difference.inputs
    mean, dims = producer_of(center, "Mean"), shapes.type(x).shape or ()
    require(mean.inputs[0] is x and mean.attr("keep_dims") and variance.attr("keep_dims"))
    axes, others = (
        {axis_in(axis, len(dims)) for axis in integers(_array(node.inputs[1]), 0, 1)}
        for node in (mean, variance)
    )
    require(axes and axes == others == {*range(len(dims) - len(axes), len(dims))})
    require(_array(epsilon).ndim == 0)
    plain = LayerNorm(x, _array(epsilon).item(), _ones(x, len(axes), shapes))
    sums = {x: [_Term(1, ("x",))], center: [_Term(1, ("mean",))]}
    return plain, sums | {root.output(): _SCALE if root.op == "Rsqrt" else [_Term(1, ("root",))]}


def _fused(root: Node, shapes: Shapes) -> tuple[LayerNorm, _Sums]:
    """Match tf-keras' batch norm in training, for which each row of `x` is one channel."""
    norm = root.inputs[0].producer
    require(root.inputs[0].port == 0 and norm.attr("is_training"))
    rows, scale, offset = norm.inputs[:3]
    x = producer_of(rows, "Reshape").inputs[0]
    dims, folded = (shapes.type(value).shape or () for value in (x, rows))
    require(norm.attr("data_format") == "NCHW" and len(folded) == 4 and folded[::3] == (1, 1))
    require(None not in dims and shapes.type(root.output()).shape == dims)
    for value, wanted in ((scale, 1), (offset, 0)):
        items = value.producer.inputs[1] if value.producer.op == "Fill" else value
        require((_array(items) == wanted).all())
    count = 1
    while (ones := _ones(x, count, shapes)).size != folded[2]:
        count += 1
    plain = LayerNorm(x, float(norm.attr("epsilon")), ones)
    return plain, {root.output(): _NORMALIZED}


def _results(
    root: Node, plain: LayerNorm, sums: _Sums, shapes: Shapes
) -> Iterator[tuple[Node, LayerNorm]]:
    nodes, rank = [root], len(shapes.type(plain.x).shape or ())
    for _ in range(_MAX_DEPTH + 1):
        reached = []
        for node in nodes:
            with suppress(Unsure):
                terms = _terms(node.output(), sums, _MAX_DEPTH)
                reached += node.consumers
                yield node, _with_weights(plain, terms, rank)
        nodes = [*dict.fromkeys(reached)]


def _terms(value: Value, sums: _Sums, depth: int) -> list[_Term]:
    """Multiply `value` out."""
    node = value.producer
    if value in sums or value.constant:
        return sums.get(value, [_Term(1, (), (value,))])
    require(depth and node.op in (*ADDS, "Sub", "Neg", "Mul", "RealDiv"))
    left, right = (_terms(node.inputs[at], sums, depth - 1) for at in (0, -1))
    require(len(left) * len(right) <= 4)
    if node.op == "RealDiv":
        require(right == [_Term(1, ("root",))])
        right = _SCALE
    if node.op in ("Mul", "RealDiv"):
        return [one.times(other) for one in left for other in right]
    if node.op in ADDS:
        return left + right
    negated = [term.times(_Term(-1)) for term in right]
    return negated if node.op == "Neg" else left + negated


def _with_weights(plain: LayerNorm, terms: list[_Term], rank: int) -> LayerNorm:
    shifts = [term for term in terms if not term.names]
    scaled = sorted((term for term in terms if term.names), key=lambda term: term.names)
    gamma = scaled[0].constants[:1] if scaled else ()
    require(scaled == [term._replace(constants=gamma) for term in _NORMALIZED])
    beta = shifts[0].constants[:1] if shifts else ()
    require(not shifts or shifts == [_Term(1, (), beta)])

    def spread(value: Value) -> Array:
        array, sizes = _array(value), plain.gamma.shape
        padded = (1,) * (rank - len(sizes)) + sizes
        pairs = zip(array.shape[::-1], padded[::-1], strict=False)
        require(array.ndim <= rank and all(size in (1, whole) for size, whole in pairs))
        return np.broadcast_to(array, padded).reshape(sizes).copy()

    return plain._replace(
        gamma=spread(*gamma) if gamma else plain.gamma, beta=spread(*beta) if beta else None
    )


def _ones(x: Value, count: int, shapes: Shapes) -> Array:
    """Return ones with the last `count` sizes of `x`, which must be fixed."""
    sizes = [n for n in (shapes.type(x).shape or ())[-count:] if isinstance(n, int) and n]
    require(x.dtype == "float32" and len(sizes) == count and math.prod(sizes) < 2**24)
    return np.ones(sizes, np.float32)


def producer_of(value: Value, *ops: str) -> Node:
    """Return the node that gives `value`, or raise `Unsure` if its op is none of `ops`."""
    require(value.producer.op in ops)
    return value.producer


def _array(value: Value) -> Array:
    if (constant := value.constant) is None:
        raise Unsure
    return constant.numpy()
