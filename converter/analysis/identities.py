"""Looks through Identity nodes."""

from collections.abc import Callable

from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.node import Node, Value


def behind_identities(value: Value, stop_at: Callable[[Node], object] = lambda _: False) -> Value:
    """Return the value that a chain of Identity and IdentityN nodes passes on as `value`.

    The two hold the same tensor, but the Identities may wait for more: `stop_at` can end the walk.
    """
    seen = set()
    while (node := value.producer).op in ("Identity", "IdentityN") and value not in seen:
        if not 0 <= value.port < len(node.inputs) or stop_at(node):
            break
        seen.add(value)
        value = node.inputs[value.port]
    return value


def is_loop_invariant(body: Function, index: int) -> bool:
    """Whether the body of a loop returns its arg at `index` unchanged."""
    return behind_identities(body.results[index].inputs[0]).producer is body.args[index]
