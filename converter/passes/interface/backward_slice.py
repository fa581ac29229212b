"""What the outputs of an `extract` need: their data, and the control edges that matter.

Tracing ties every output to every weight with a control edge, mostly through a NoOp. Following
those would keep the whole model.
"""

from collections.abc import Iterable, Mapping, Set

from graphdef_ir.converter.analysis.effects import Effect
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import dependencies, reachable


def backward_slice(
    targets: list[Node], cuts: Set[Value], effects: Mapping[Node, Effect], enclosed: Set[Node]
) -> set[Node]:
    """Return the nodes that `targets` need once `cuts` are fed.

    `enclosed` are the nodes inside v1 conds and loops.
    """

    def reads(node: Node) -> list[Node]:
        return [value.producer for value in node.inputs if value not in cuts]

    def later(node: Node) -> Iterable[Node]:
        uncut = (value for value in node.values.values() if value not in cuts)
        return [*(user for value in uncut for user, _ in value.uses), *node.control_outputs]

    by_data = reachable(targets, reads)
    before_cut = reachable((value.producer for value in cuts), dependencies) - by_data
    # An assertion about an input that is cut off would only make users feed that input.
    after_unfed = reachable((node for node in before_cut if node.traits.input), later)

    def needed(least: Effect) -> set[Node]:
        acting = [
            node
            for node, effect in effects.items()
            if effect >= least and (effect is Effect.WRITES or node not in after_unfed)
        ]
        matters = reachable(acting, later) | enclosed

        def needs(node: Node) -> list[Node]:
            return reads(node) + [
                other
                for other in node.control_inputs
                if other in matters
                or other.op == "NoOp"
                or not (node.op == "NoOp" or other in before_cut or other in after_unfed)
            ]

        return reachable(targets, needs)

    kept = needed(Effect.REPORTS)
    # Beside a write, the time of a read counts too.
    return needed(Effect.READS) if Effect.WRITES in map(effects.get, kept) else kept
