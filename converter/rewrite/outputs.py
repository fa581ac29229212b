"""What users may fetch or run in a top-level graph, which therefore keeps its name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.forwarding import is_output
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES


def implicit_outputs(module: Module) -> set[Node]:
    """The nodes that nothing reads or waits for, and that count as outputs for that reason.

    Where results or signatures declare the outputs, that leaves the targets with an effect, such
    as an initialiser.
    """
    if (graph := module.graph) is None:
        return set()
    nodes = graph.nodes
    sinks = {node for node in nodes if is_output(node)}
    signed = (
        a.is_signature_output and a.path[1] not in OPERATION_SIGNATURES for a in graph.anchors
    )
    if not (graph.results or any(signed) or any(node.traits.result for node in nodes)):
        return sinks
    effects = Effects(module)
    acting = [node for node in nodes if effects.of(node) >= Effect.REPORTS]
    return sinks & reachable(acting, lambda node: node.successors)


def is_interface(node: Node) -> bool:
    """Whether it is an input, a result, or named from outside."""
    traits = node.traits
    return traits.input or traits.optional_input or traits.result or node.is_anchored


@contextmanager
def pinning(nodes: Iterable[Node]) -> Iterator[None]:
    """Meanwhile, passes treat these nodes as if a signature named them."""
    anchors = []
    for node in filter(None, (node.survivor for node in nodes)):
        if not (is_output(node) or node.is_anchored):
            anchors.append(anchor := Anchor(node.graph, ("outputs",)))
            anchor.add_control_inputs([node])
            node.graph.anchors.append(anchor)
    yield
    if anchors:
        anchors[0].graph.erase(anchor for anchor in anchors if not anchor.is_erased)
