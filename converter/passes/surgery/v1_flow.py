"""Checks that nodes stay in their v1 loops and branches. Otherwise TensorFlow hangs or fails."""

from collections.abc import Collection, Iterator

from graphdef_ir.converter.analysis.contexts import Context, Contexts, is_loop_merge
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.traits import Traits


def require_same_flow(graph: Graph, before: Contexts, changed: Collection[Node]) -> None:
    """Refuse a change that has moved nodes into or out of a loop or a branch."""
    after = graph.module.analysis(Contexts, graph)
    for node in (*graph.members, *graph.anchors) if before.enclosed or after.enclosed else ():
        if node in changed or _places(before, node) != _places(after, node):
            if (fault := clash(after, node)) and (node in changed or not clash(before, node)):
                raise fault
            # Only a changed node may move the end of a loop, a branch or the graph.
            if _ends_a_context(node) and node not in changed:
                cure = "A node lies there if it reads or waits for something there."
                message = f"What {quote(node.label or 'a signature')} reads would lie in another"
                raise Fault("invalid-edit", f"{message} loop or branch. {cure}")


def require_back_edges(node: Node, heir: Traits) -> None:
    """Refuse to replace a loop's Merge or NextIteration by an op with the traits `heir`."""
    closes = node.traits.next_iteration and any(other.traits.merge for other in node.consumers)
    if (closes and not heir.next_iteration) or (is_loop_merge(node) and not heir.merge):
        raise Fault("invalid-edit", f"The loop needs the {node.op} {quote(node.id)}.")


def clash(contexts: Contexts, node: Node) -> Fault | None:
    """Return a fault if the node's inputs lie in different loops or in opposite branches."""
    sources = _sources(contexts, node)
    sides: dict[object, tuple[Node, int | None]] = {}
    for source, context in sources:
        first, frame = sources[0][0], sources[0][1].frame
        if context.frame != frame:
            both = f"{quote(first.id)} and {quote(source.id)}, which {quote(node.id)} needs,"
            return Fault("invalid-edit", f"{both} would not lie in the same loop.")
        for level in () if node.traits.merge else _levels(context):
            other, port = sides.setdefault(level.predicate, (source, level.port))
            if port != level.port:
                both = f"{quote(other.id)} and {quote(source.id)}"
                message = f"{both} lie in opposite branches, so {quote(node.id)} would never run."
                return Fault("invalid-edit", message)
    return None


def _sources(contexts: Contexts, node: Node) -> list[tuple[Node, Context]]:
    read = [(value.producer, contexts.of_value(value)) for value in node.inputs]
    return read + [(other, contexts.of_node(other)) for other in node.control_inputs]


def _levels(context: Context | None) -> Iterator[Context]:
    """Yield the enclosing branches, innermost first. A Switch itself lies in neither side."""
    while context is not None and context.depth:
        if context.port is not None:
            yield context
        context = context.outer


def _places(contexts: Contexts, node: Node) -> list[tuple[str, int, int | None]]:
    """Return the context of each input, without the predicate, which a change may replace."""
    return [(c.frame, c.depth, c.port) for _, c in _sources(contexts, node)]


def _ends_a_context(node: Node) -> bool:
    traits = node.traits
    return traits.merge or traits.exit or traits.next_iteration or not node.successors
