"""Removes a node whose outputs are values that exist already, and keeps the order of effects."""

from collections.abc import Iterable, Sequence

from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg, ControlResult, Missing
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values import dtypes

# Past this, a NoOp holds the control inputs. Handing them to each consumer would be quadratic.
_MAX_HANDED_ON = 8
_MAX_SEARCHED = 16


def forward(node: Node, values: Sequence[Value]) -> str | None:
    """Has the consumers of output k read `values[k]`. Returns why the node must stay, if it must.

    Along a chain of such nodes, take the earliest first.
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
    if len(waits) > _MAX_HANDED_ON or any(isinstance(n, ControlResult) for n in awaiting):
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


def is_output(node: Node) -> bool:
    """Whether nothing in a top-level graph reads it or waits for it, so users must fetch it."""
    used = node.control_outputs or node.is_read
    return not (used or isinstance(node.graph, Function) or isinstance(node, Arg))


def wait_for(node: Node, others: Iterable[Node]) -> None:
    """Adds the control edges that the node's inputs do not imply."""
    node.add_control_inputs(other for other in others if not implies_wait(node, other))


def implies_wait(node: Node, other: Node) -> bool:
    """Whether `node` reads `other`, and thereby runs only after it."""
    # A Merge runs when one input has come. TensorFlow takes calls apart, and each part waits only
    # for what it reads.
    if node.traits.merge or node.traits.call or other.traits.call:
        return False
    few = node.inputs[:_MAX_SEARCHED]
    return any(value.producer is other for value in few)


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
    # Only the output of these is dead where a branch is not taken. The node itself runs.
    is_pivot = node.control_outputs or len(sources) > 1 or len(waits) > _MAX_HANDED_ON
    if is_pivot and any(source.traits.switch or source.traits.receives for source in sources):
        return "it is the pivot of a branch"
    if waits and any(n.traits.result or n.traits.merge for n in node.consumers):
        return "a result or a Merge reads it, and cannot take over its control inputs"
    return None
