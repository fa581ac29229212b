"""Finds the batch norms that use the statistics of the batch, and their moving averages."""

from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.analysis.moving_averages import (
    VIEWS,
    Average,
    find_averages,
    variable_of,
)
from graphdef_ir.converter.analysis.scalars import chain, constant_numbers, operands
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.families import ADDS, BATCH_NORMS
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable

_ROOTS = ("Rsqrt", "Sqrt")
_NORMALIZERS = (*_ROOTS, *BATCH_NORMS, "BatchNormWithGlobalNormalization")


class Statistic(NamedTuple):
    value: Value
    averages: list[Average]

    @property
    def has_one_variable(self) -> bool:
        return len({variable_of(average.handle) for average in self.averages}) == 1


class BatchNorm(NamedTuple):
    node: Node
    """The fused op, or else the node that gives the variance."""
    statistics: list[Statistic]
    """The mean and the variance. Empty if they are computed in an unknown way."""

    @property
    def is_updated(self) -> bool:
        """Whether it has update ops, which a layer norm or an instance norm never has."""
        return not self.statistics or any(one.averages for one in self.statistics)


def find_batch_norms(graph: Graph) -> list[BatchNorm]:
    """Return what normalizes by statistics that it computes, as a layer norm does too."""
    if not any(node.op in _ROOTS or _is_fused(node) for node in graph.nodes):
        return []
    averages, found = find_averages(graph), []
    for node in graph.nodes:
        values = [node.output(1), node.output(2)] if _is_fused(node) else [*_moments(node)][:2]
        # Older and synchronized moments give the variance as a difference.
        is_averaged = node.op == "Sub" and node.output() in averages
        if _is_fused(node) or ((values or is_averaged) and _is_divided_by(node)):
            found.append(BatchNorm(node, [Statistic(v, averages.get(v, [])) for v in values]))
    return found


def averages_itself(node: Node) -> bool:
    """Whether it is a fused batch norm that takes the moving averages, and gives the new ones."""
    return node.op in BATCH_NORMS and node.attr("exponential_avg_factor") != 1


def mixes_examples(node: Node) -> bool:
    """Whether the statistics of `BatchNorm.node` span the batch, unlike those of a layer norm."""
    module, x = node.graph.module, node.inputs[0]
    dims = module.analysis(Shapes, module).type(x).shape
    if dims and dims[0] == 1:
        return False
    if node.op == "Mean":
        axes = {*constant_numbers(node.inputs[1])}
        return bool(dims and len(axes) < len(dims) and axes & {0, -len(dims)})
    # An instance norm may move the batch next to the channels, and join the two.
    moves = operands(chain(x, "Reshape")[-1], "Transpose") if x.producer.op == "Reshape" else []
    return all(constant_numbers(order)[:1] == [0] for _, order in moves)


def _is_fused(node: Node) -> bool:
    is_whole = node.op in BATCH_NORMS and len(node.inputs) == 5 and node.has_plain_edges
    return is_whole and node.attr("is_training") is True


def _moments(node: Node) -> Iterator[Value]:
    """Match `mean((x - mean(x)) ** 2)`. Yield the mean and the variance."""
    for squares, _ in operands(node.output(), "Mean") if node.op == "Mean" else ():
        pairs = operands(squares, "SquaredDifference")
        for difference in squares.producer.inputs if squares.producer.op == "Square" else ():
            pairs = operands(difference, "Sub")
        for x, center in pairs:
            mean = chain(center, *VIEWS)[-1]
            if any(averaged is x for averaged, _ in operands(mean, "Mean")):
                yield from (mean, node.output())


def _is_divided_by(variance: Node) -> bool:
    """Whether a square root is taken of it, or of it plus epsilon."""

    def readers(node: Node) -> list[Node]:
        is_passed = node is variance or node.op in (*VIEWS, *ADDS, "Switch", "Merge")
        return node.consumers if is_passed else []

    return any(n.op in _NORMALIZERS for n in reachable([variance], readers) - {variance})
