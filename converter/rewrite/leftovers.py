"""Removes the nodes and functions that a rewrite has left without a use."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.reachability import unreachable_functions
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.rewriter import Rewriter


def sweep(nodes: Iterable[Node], effects: Effects) -> None:
    """Erases those that have lost their last use, since they would look like outputs."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        is_used = node.control_outputs or node.is_read
        if is_used or node.is_erased or node.is_anchored or type(node) is not Node:
            continue
        is_input = node.traits.input or node.traits.optional_input
        is_harmless = node.traits.v1_control_flow or effects.of(node) <= Effect.RANDOM
        if is_harmless and not is_input and node.id not in node.graph.ambiguous:
            pending += node.predecessors
            node.graph.erase([node])


@contextmanager
def removing_orphans(rewriter: Rewriter) -> Iterator[None]:
    """Removes the functions that lose their last caller meanwhile."""
    module = rewriter.module
    unused_before, version = unreachable_functions(module), module.version
    yield
    if module.version == version:
        return
    calls, by_id = module.analysis(CallGraph, module), module.by_id
    staying = reachable(
        unused_before, lambda f: (by_id[id] for _, id in calls.mentions(f) if id in by_id)
    )
    if orphans := [f for f in unreachable_functions(module) if f not in staying]:
        module.erase(orphans)
        rewriter.note(f"Removed {counted(len(orphans), 'function')} that nothing calls any more.")
