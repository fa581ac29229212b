"""Freezes tables: each run fills a table from constants before it looks anything up."""

import numpy as np

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import (
    RESOURCE,
    Flows,
    refusal,
    resource_of,
)
from graphdef_ir.converter.pipelines.freeze.initial_values import InitialValues
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.rewriter import Rewriter

_MAX_COMPARED = 2**26


def is_fill(node: Node) -> bool:
    """Whether `node` writes the same entries on every run, as in a graph that is frozen already."""
    if node.op.startswith("LookupTableInsert") and node.inputs:
        handle = node.inputs[0].producer
        others = (other for other in handle.consumers if other is not node)
        if not (handle.traits.table and all(node in other.control_inputs for other in others)):
            return False
    elif not node.traits.initializes_table:
        return False
    operands = (value.producer for value in node.inputs[1:])
    sources = reachable(operands, lambda other: (value.producer for value in other.inputs))
    return not any(n.traits.input or n.traits.optional_input or n.traits.random for n in sources)


def fill_tables(
    rewriter: Rewriter, flows: Flows, filler: InitialValues, handles: list[Node]
) -> list[Node]:
    """Make each table's uses wait for a node that fills it, and return those nodes."""
    writers = []
    own = {
        resource_of(handle)
        for handle in handles
        if any(is_fill(use.node) for use in flows.uses(handle))
    }
    for handle in handles:
        uses, fills_itself = list(handle.output().uses), resource_of(handle) in own
        writer = filler.table_writer(handle, fills_itself=fills_itself)
        handle.update_attrs({RESOURCE: None})
        if writer is None and not fills_itself:
            raise refusal(handle, f"Nothing in the model fills the table {quote(handle.id)}.")
        if writer is None:
            continue
        if "Dense" in handle.op:
            _refuse_export(flows, handle)
        writers.append(writer)
        if "Mutable" not in handle.op and len(writer.inputs) == 3:
            _drop_repeated_keys(writer)
        op = "RefIdentity" if dtypes.is_ref(handle.output().dtype or "") else "Identity"
        filled = handle.graph.add(op, [handle.output()], id=f"{handle.id}/filled")
        filled.add_control_inputs([writer])
        for node, position in uses:
            node.set_input(position, filled.output())
        # Two frozen models in one process must not find each other's table by its name.
        handle.update_attrs({"shared_name": None, "use_node_name_sharing": None})
        rewriter.note("Is filled from constants, and its lookups wait for that.", handle)
    return writers


def _refuse_export(flows: Flows, handle: Node) -> None:
    for node, _ in flows.uses(handle):
        if node.op.startswith("LookupTableExport"):
            message = (
                f"{quote(node.label)} exports the buckets of the dense table {quote(handle.id)}, "
                "and a frozen table has its entries in other buckets."
            )
            raise refusal(node, message)


def unpack_buckets(writer: Node) -> None:
    """Replace the import of a dense table's buckets with an insert of its entries.

    A dense table is saved as its buckets, whose shape an import refuses if it is known.
    """
    handle = writer.inputs[0].producer
    if "Dense" not in handle.op or not writer.op.startswith("LookupTableImport"):
        return
    tensors = [behind_identities(value).constant for value in (*writer.inputs[1:], *handle.inputs)]
    arrays = [tensor.numpy() for tensor in tensors if tensor]
    try:
        keys, values, *unused = arrays if all(tensors) else []
        is_used = np.all([(keys != key.reshape(-1)).any(axis=1) for key in unused], axis=0)
        shapes = unused[0].shape, handle.attr("value_shape")
        rows = [
            a[is_used].reshape(is_used.sum(), *s)
            for a, s in zip((keys, values), shapes, strict=True)
        ]
    except (ValueError, IndexError, TypeError):
        message = f"The buckets of the table {quote(handle.id)} are no constants that fit it."
        raise refusal(handle, message) from None
    types = [value.dtype for value in writer.inputs[1:]]
    b = Builder(writer, after=handle.control_inputs)
    b.become(writer.op.replace("Import", "Insert"), writer.inputs[0], *map(b.const, rows, types))


def _drop_repeated_keys(writer: Node) -> None:
    """Deduplicate the keys: a second import fails unless it has as many as the table holds."""
    table, keys, values = writer.inputs
    if not _are_distinct(behind_identities(keys)):
        b = Builder(writer, after=table.producer.control_inputs)
        unique, positions = b.Unique(b.Reshape(keys, [-1])).producer.outputs
        writer.set_inputs([table, unique, b.DynamicStitch(positions, b.Reshape(values, [-1]))])


def _are_distinct(keys: Value) -> bool:
    held = keys.constant
    if held and held.is_available and held.size <= _MAX_COMPARED:
        return len(set(held.numpy().flat)) == held.size
    return keys.producer.op == "Range"
