"""Which nodes of a v1 graph may not run exactly once: those in a branch or a loop.

`Contexts` tells where a node of a well-formed graph lies. This errs only on the safe side.
"""

from collections.abc import Iterable

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import topological_order

# Each predicate that a tensor lies behind, outermost first, with the port taken. None is unknown.
_Branch = tuple[tuple[Value, int], ...] | None
_MAX_DEPTH = 16


def conditional_nodes(graph: Graph) -> set[Node]:
    """Return the nodes that may be dead, have a dead output, or run in a loop's frame."""
    branches, _ = _branches(graph)
    return {node for node, branch in branches.items() if branch != () or node.traits.switch}


def cond_merges(graph: Graph) -> dict[Node, tuple[Value, int]]:
    """Map each Merge that ends a cond to its predicate, and the port that leads to input 0."""
    return _branches(graph)[1]


def _branches(graph: Graph) -> tuple[dict[Node, _Branch], dict[Node, tuple[Value, int]]]:
    if not any(node.traits.v1_control_flow for node in graph.nodes):
        return {}, {}
    branches: dict[Node, _Branch] = {}
    merges: dict[Node, tuple[Value, int]] = {}
    originals: dict[Value, Value] = {}

    def of_value(value: Value) -> _Branch:
        node, branch = value.producer, branches.get(value.producer)
        if branch is None or not node.traits.switch:
            return branch
        if len(node.inputs) != 2 or node.output_count != 2 or len(branch) == _MAX_DEPTH:
            return None
        return (*branch, (originals.get(node.inputs[1], node.inputs[1]), value.port))

    for node in topological_order(graph).members:
        traits, read = node.traits, [*map(of_value, node.inputs)]
        awaited = [branches.get(other) for other in node.control_inputs]
        if node.op == "Identity" and node.inputs and not node.is_anchored:
            originals[node.output()] = originals.get(node.inputs[0], node.inputs[0])
        if traits.merge:
            branches[node] = _innermost([_joined(read), *awaited])
            if read and read[0] and _joined(read) is not None:
                merges[node] = read[0][-1]
        elif traits.v1_control_flow and not traits.switch:
            branches[node] = None
        else:
            branches[node] = _innermost([*read, *awaited])
    return branches, merges


def _innermost(branches: Iterable[_Branch]) -> _Branch:
    found: tuple[tuple[Value, int], ...] = ()
    for branch in branches:
        if branch is None or branch[: len(found)] != found[: len(branch)]:
            return None
        found = max(found, branch, key=len)
    return found


def _joined(branches: list[_Branch]) -> _Branch:
    """What lies around the two sides of one cond."""
    match branches:
        case [(*outer, (predicate, port)), other] if other == (*outer, (predicate, 1 - port)):
            return tuple(outer)
    return None
