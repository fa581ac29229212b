"""Reads formulas out of a graph: their operands, and scalars such as `1 - rate`."""

from contextlib import suppress
from typing import NamedTuple

from graphdef_ir.converter.analysis.evaluation.constants import Constants, Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.ir.families import ADDS
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import ENTER_OPS, SWITCH_OPS

DIVISIONS = ("RealDiv", "Div")
FORWARDING = ("Identity", "RefIdentity", "StopGradient", "Cast", *ENTER_OPS, *SWITCH_OPS)
_MAX_DEPTH = _MAX_NUMBERS = 8
# A rate and its complement are rounded apart, each to the dtype of the tensor.
_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2}


def operands(value: Value, *ops: str) -> list[tuple[Value, Value]]:
    """Return the two operands of a node with one of `ops`, in both orders if it commutes."""
    node = value.producer
    if node.op not in ops or len(node.inputs) != 2 or not node.has_plain_edges:
        return []
    a, b = node.inputs
    return [(a, b), (b, a)] if node.op in ("Mul", *ADDS) else [(a, b)]


def chain(value: Value, *ops: str) -> list[Value]:
    """Return `value`, and then input 0 of its producer for as long as that has one of `ops`."""
    found = {value: None}
    while (node := value.producer).op in ops and node.inputs and node.inputs[0] not in found:
        if node.op == "Cast" and "float" not in (value.dtype or ""):
            break
        found[value := node.inputs[0]] = None
    return [*found]


def data_ancestors(nodes: list[Node], *stop_at: str) -> set[Node]:
    """Return `nodes` and what they are computed from, back to the ops in `stop_at`."""
    return reachable(nodes, lambda n: [] if n.op in stop_at else (v.producer for v in n.inputs))


def _evaluator(module: Module) -> Evaluator:
    """A meta graph lists each constant of a v1 loop or branch, but only a signature feeds one."""
    return Evaluator(module, Constants(module, lambda anchor: anchor.entry is None))


def constant_numbers(value: Value) -> list[float]:
    """Return the elements of a small constant, such as a rate or some axes, and else none."""
    module = value.producer.graph.module
    evaluator = module.analysis(_evaluator, module)
    with suppress(Unsure):
        if evaluator.is_constant(value, _MAX_DEPTH):
            array = evaluator.array(value)
            return [*array.flat] if array.size <= _MAX_NUMBERS else []
    return []


class Scalar(NamedTuple):
    """The number `offset + sign * unknown`."""

    offset: float
    sign: int = 0
    unknown: Value | None = None

    def complement(self) -> "Scalar":
        return Scalar(1 - self.offset, -self.sign, self.unknown)

    def equals(self, other: "Scalar", dtype: str | None = None) -> bool:
        is_close = abs(self.offset - other.offset) <= _TOLERANCES.get(dtype or "", 1e-6)
        return is_close and self[1:] == other[1:]


def scalar(value: Value, depth: int = _MAX_DEPTH) -> Scalar:
    """Return `value` as a constant, or as a constant plus or minus a tensor that is not known."""
    value = chain(value, *FORWARDING)[-1]
    if "float" in (value.dtype or "") and len(numbers := constant_numbers(value)) == 1:
        return Scalar(float(numbers[0]))
    for pair in operands(value, "Sub") if depth else ():
        a, b = (scalar(one, depth - 1) for one in pair)
        if a.unknown is None:
            return Scalar(a.offset - b.offset, -b.sign, b.unknown)
    return Scalar(0, 1, value)
