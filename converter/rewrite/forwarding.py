"""Removes a node whose outputs are values that exist already, and keeps the order of effects."""

from collections.abc import Sequence

from graphdef_ir.converter.analysis.interface import is_output
from graphdef_ir.converter.ir.interface import ControlResult, Missing
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.control_edges import may_give_dead_output, wait_for

# Past this, a NoOp holds the control inputs. Copying them to each consumer would be quadratic.
_MAX_COPIED_EDGES = 8


def forward(node: Node, values: Sequence[Value]) -> str | None:
    """Replace output k of `node` with `values[k]`, and remove the node.

    Return why the node must stay, or None. Along a chain of such nodes, take the earliest first.
    """
    sources = [*dict.fromkeys(value.producer for value in values)]
    # With several inputs, each output also waited for all the others.
    waits = [*node.control_inputs, *(sources if len(sources) > 1 else ())]
    if reason := _reason_to_stay(node, values, sources, waits):
        return reason
    readers, awaiting = node.consumers, list(node.control_outputs)
    for value in node.values.values():
        if value.uses:
            value.replace_all_uses_with(values[value.port])
    if len(waits) > _MAX_COPIED_EDGES or any(isinstance(n, ControlResult) for n in awaiting):
        node.become("NoOp")
        node.add_control_inputs(sources)
        node.values, node.device, node.colocate_with = {}, "", ()
        waits = [node] if waits else []
    else:
        node.replacement = sources[0]
        node.graph.erase([node])
        for other in awaiting:
            wait_for(other, [*waits, sources[0]])
    for reader in readers if waits else ():
        wait_for(reader, waits)
    return None


def _reason_to_stay(
    node: Node, values: Sequence[Value], sources: list[Node], waits: list[Node]
) -> str | None:
    if node.is_anchored:
        return "a signature or the meta graph names it"
    if is_output(node):
        return "nothing reads it, so it is an output"
    if "_gradient_op_type" in node.attrs:
        return "it carries a custom gradient"
    is_covered = all(0 <= v.port < len(values) for v in node.values.values() if v.uses)
    is_broken = node.id in node.graph.ambiguous or any(isinstance(s, Missing) for s in sources)
    if (
        node in sources
        or is_broken
        or not (values and is_covered)
        or any(v.is_list for v in values)
    ):
        return "its edges are broken, or are whole lists"
    if any(dtypes.is_ref(value.dtype or "") for value in values):
        return "it reads a ref variable at a set time"
    is_pivot = node.control_outputs or len(sources) > 1 or len(waits) > _MAX_COPIED_EDGES
    if is_pivot and any(map(may_give_dead_output, sources)):
        return "it is the pivot of a branch"
    if waits and any(n.traits.result or n.traits.merge for n in node.consumers):
        return "a result or a Merge reads it, and cannot take over its control inputs"
    return None
