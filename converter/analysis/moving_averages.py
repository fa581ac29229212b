"""Finds the writes that keep a moving average of a tensor in a variable."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.scalars import (
    DIVISIONS,
    FORWARDING,
    chain,
    data_ancestors,
    operands,
    scalar,
)
from graphdef_ir.converter.ir.families import ADDS, BATCH_NORMS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value

RESHAPES = ("Squeeze", "Reshape", "ExpandDims")
VIEWS = ("Identity", "StopGradient", "Cast", *RESHAPES)
_ASSIGNS = ("Assign", "AssignAdd", "AssignSub")
_READS = (*FORWARDING, *_ASSIGNS, "ReadVariableOp")


class Average(NamedTuple):
    writes: list[Node]
    """The first writes the average. The others keep the books of a zero-debiased one."""
    path: list[Value]
    """From what is averaged back to the tensor that it is a view of."""

    @property
    def handle(self) -> Value:
        return self.writes[0].inputs[0]


def variable_of(value: Value) -> Value:
    """Return the handle that `value` is read from, or else where `value` comes from."""
    return chain(value, *_READS)[-1]


def find_averages(graph: Graph) -> dict[Value, list[Average]]:
    """Return the moving averages of each tensor that has some."""
    writes = [n for n in graph.nodes if _kind(n) in _ASSIGNS and len(n.inputs) == 2]
    debiasing: dict[Value, list[Node]] = {}
    for write in writes:
        for biased, steps in _debiased(write):
            debiasing[biased] = [write, *steps]
    found = defaultdict(list)
    for write in writes:
        if sample := next(_samples(write), None):
            path = chain(sample, *VIEWS)
            for variance, factor in operands(path[-1], "Mul"):
                path += chain(variance, *VIEWS) if _is_bessel_factor(factor) else []
            others = debiasing.get(variable_of(write.inputs[0]), [])
            found[path[-1]].append(Average([*others, write], path))
    return dict(found)


def _kind(node: Node) -> str:
    return node.op.removesuffix("VariableOp")


def _samples(write: Node) -> Iterator[Value]:
    """Yield the tensor that the write moves its variable towards."""
    variable, value = variable_of(write.inputs[0]), chain(write.inputs[1], *VIEWS)[-1]
    kind, steps = _kind(write), {_kind(write): [value]}

    def is_old(one: Value) -> bool:
        return variable_of(one) is variable

    if kind == "Assign":
        for name, ops in (("AssignSub", ("Sub",)), ("AssignAdd", ADDS)):
            steps[name] = [step for old, step in operands(value, *ops) if is_old(old)]
    # old - (old - sample) * rate, or old + (sample - old) * rate
    for name, order in (("AssignSub", 1), ("AssignAdd", -1)):
        gaps = (gap for step in steps.get(name, ()) for gap, _ in operands(step, "Mul"))
        pairs = (pair[::order] for gap in gaps for pair in operands(gap, "Sub"))
        yield from (sample for old, sample in pairs if is_old(old))
    if kind != "Assign":
        return
    # old * momentum + sample * (1 - momentum)
    for kept, added in operands(value, *ADDS):
        for momentum in (factor for old, factor in operands(kept, "Mul") if is_old(old)):
            rate = scalar(momentum).complement()
            for sample, factor in operands(added, "Mul"):
                if rate.equals(scalar(factor), value.dtype):
                    yield sample
    # A fused batch norm computes the new average itself, from its inputs 3 and 4.
    norm = value.producer
    is_statistic = norm.op in BATCH_NORMS and len(norm.inputs) == 5 and value.port in (1, 2)
    if is_statistic and is_old(norm.inputs[value.port + 2]):
        yield write.inputs[1]


def _debiased(write: Node) -> Iterator[tuple[Value, list[Node]]]:
    """Match a write of `biased / (1 - decay ** step)`. Yield `biased`, and the step's writes."""
    variable, value = variable_of(write.inputs[0]), write.inputs[1]
    written = {
        "Assign": [value],
        "AssignSub": [new for old, new in operands(value, "Sub") if variable_of(old) is variable],
    }
    for quotient in written.get(_kind(write), ()):
        for biased, divisor in operands(quotient, *DIVISIONS):
            powers = (power for _, power in operands(divisor, "Sub"))
            for _, step in (pair for power in powers for pair in operands(power, "Pow")):
                reads = [one.producer for one in chain(step, *_READS)]
                before = dict.fromkeys(n for read in reads for n in (read, *read.control_inputs))
                counters = (n for n in before if _kind(n) == "AssignAdd" and n.inputs)
                own = [n for n in counters if variable_of(n.inputs[0]) is variable_of(step)]
                yield variable_of(biased), own


def _is_bessel_factor(factor: Value) -> bool:
    """Whether it is a ratio of sizes, such as `n / (n - 1)`."""
    ratio = chain(factor, *VIEWS)[-1].producer
    return ratio.op in DIVISIONS and all(
        node.traits.pure for node in data_ancestors([ratio], "Shape", "Size")
    )
