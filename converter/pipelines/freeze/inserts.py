"""Turns the several writes that fill a mutable table at loading into one.

A frozen graph fills its tables on every run. Between two writes, another run could see a table
that is only half filled.
"""

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.pipelines.freeze.handles import refusal
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.control_edges import awaited

_MAX_COMPARED = 2**24


def is_insert(node: Node) -> bool:
    return node.op.startswith("LookupTableInsert") and len(node.inputs) == 3


def in_running_order(handle: Node, writers: list[Node]) -> list[Node]:
    """Sort the writes of one step. Refuse two that race, unless their keys differ."""
    if len(writers) < 2:
        return writers
    before = {writer: reachable([writer], awaited) for writer in writers}
    ordered = sorted(writers, key=lambda writer: len(before[writer]))
    keys = {writer: _constant_keys(writer) for writer in writers}
    for index, later in enumerate(ordered):
        for earlier in (writer for writer in ordered[:index] if writer not in before[later]):
            one, other = keys[earlier], keys[later]
            if one is None or other is None or not one.isdisjoint(other):
                message = (
                    f"When the model is loaded, {quote(earlier.id)} and {quote(later.id)} write "
                    f"to {quote(handle.id)} in no fixed order, and may write the same key."
                )
                raise refusal(handle, message)
    return ordered


def append_entries(writer: Node, entries: list[list[Value]]) -> None:
    """Append keys and values to those that `writer` writes. Of equal keys, the last counts."""
    handle = writer.inputs[0].producer
    key_shape = handle.inputs[0].shape if handle.inputs else []
    if key_shape == "unknown" or -1 in key_shape:
        raise refusal(handle, f"The shape of the keys of {quote(handle.id)} is not known.")
    b = Builder(writer, after=handle.control_inputs)
    for index, shape in enumerate((key_shape, handle.attr("value_shape") or [])):
        rows = [b.Reshape(entry[index], [-1, *shape]) for entry in (writer.inputs[1:], *entries)]
        writer.set_input(index + 1, b.ConcatV2(*rows, 0))


def _constant_keys(writer: Node) -> set[object] | None:
    held = behind_identities(writer.inputs[1]).constant if is_insert(writer) else None
    is_readable = held and held.is_available and held.size <= _MAX_COMPARED
    return set(held.numpy().flat) if held and is_readable else None
