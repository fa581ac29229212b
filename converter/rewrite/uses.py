"""Checks whether the uses of one tensor can move to another."""

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import ancestors_among
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.rewriter import needs_ref


def uses_to_move(old: Value, new: Value) -> list[tuple[Node, int]]:
    """Return the uses of `old`, except those that `new` depends on: it may be put behind `old`."""
    if old is new:
        raise Fault("invalid-edit", f"{quote(old.edge)} cannot replace itself.", "to")
    for node in old.producer.list_consumers:
        message = f"{quote(node.label)} reads it in a whole list, which cannot be split."
        raise Fault("invalid-edit", message, "from")
    upstream = ancestors_among(new.producer, [old.producer, *old.consumers])
    uses = [
        (node, index)
        for node, index in old.uses
        if node not in upstream and (not isinstance(node, Anchor) or node.is_signature_output)
    ]
    if not uses:
        but = f", but for what {quote(new.edge)} depends on" if old.producer in upstream else ""
        raise Fault("nothing-to-edit", f"Nothing reads {quote(old.edge)}{but}.", "from")
    require_refs(uses, new)
    return uses


def require_refs(uses: list[tuple[Node, int]], new: Value) -> None:
    for node, index in uses if new.dtype and not dtypes.is_ref(new.dtype) else ():
        if needs_ref(node, index):
            message = f"{quote(node.label)} needs a ref variable, and {quote(new.edge)} is none."
            raise Fault("dtype-mismatch", message, "to")


def require_same_frame(contexts: Contexts, one: Value, other: Value) -> None:
    if contexts.of_value(one).frame != contexts.of_value(other).frame:
        both = f"{quote(one.edge)} and {quote(other.edge)}"
        cure = "A tensor comes into a loop through an Enter, and leaves it through an Exit."
        raise Fault("invalid-edit", f"{both} do not lie in the same loop. {cure}", "to")


def require_same_context(contexts: Contexts, old: Value, new: Value, rewired: list[Node]) -> None:
    """Refuse to move a consumer into another v1 loop or branch.

    `contexts` are those from before `rewired` came to read `new`.
    """
    require_same_frame(contexts, old, new)
    was, given = contexts.of_value(old), contexts.of_value(new)
    guarded_otherwise = given.depth < was.depth and all(
        not node.traits.merge and contexts.from_inputs(node) == contexts.of_node(node)
        for node in rewired
    )
    if was != given and not guarded_otherwise:
        both = f"{quote(old.edge)} and {quote(new.edge)}"
        cure = "A node lies in a branch if it reads or waits for something there."
        raise Fault("invalid-edit", f"{both} do not lie in the same branch. {cure}", "to")
