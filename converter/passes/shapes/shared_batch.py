"""Finds the inputs that share their batch size with one whose batch size changes."""

from collections.abc import Callable, Mapping

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.solver import Adjust
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.passes.shapes.batch import BatchPlan
from graphdef_ir.schemas.values import Shape

Infer = Callable[[Mapping[Node, Shape], Adjust], Shapes]

# Each input may cost two runs of inference.
_MAX_OTHERS = 64


def sharing_batch(
    changed: list[Node], others: list[Node], shapes: Mapping[Node, Shape], old: Shapes, infer: Infer
) -> list[Node]:
    """Return those of `others` that cannot keep their batch size once `changed` have another.

    All have one batch size in `shapes`. An equal first size alone proves nothing: it may be that
    of a matrix, or a 1 that is broadcast.
    """
    if not 0 < len(others) <= _MAX_OTHERS:
        return []
    batch = old.shape(changed[0].output())[0]
    if not isinstance(batch, int):
        return []

    def sized(nodes: list[Node], size: int) -> dict[Node, Shape]:
        return {node: [size, *s[1:]] for node in nodes if (s := shapes[node]) != "unknown"}

    plan = BatchPlan(old, [batch])
    infer({**shapes, **sized(changed + others, -1)}, plan.discover)
    trial = {**shapes, **sized(changed, 2 * batch), **sized(others, -1)}

    def failing(kept: list[Node]) -> set[Node]:
        return {fault.node for fault in infer(trial | sized(kept, batch), plan.adjust).faults}

    failing_anyway = failing([])

    def among(nodes: list[Node]) -> list[Node]:
        if failing(nodes) <= failing_anyway:
            return []
        half = len(nodes) // 2
        return among(nodes[:half]) + among(nodes[half:]) if half else nodes

    return among(others)
