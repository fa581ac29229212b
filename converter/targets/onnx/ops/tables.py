"""Lookup tables, which freezing leaves with one node that fills them from constants."""

from dataclasses import dataclass

import numpy as np

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.pipelines.freeze.tables import is_fill
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import append_axes
from graphdef_ir.converter.targets.onnx.lowering import NodeBuilder, lowers

_WRITES = ("LookupTableInsert", "LookupTableRemove", "LookupTableImport", "InitializeTable")


@dataclass(frozen=True)
class Table:
    keys: list[bytes] | list[int]
    """No two are equal."""
    values: Tensor
    """A constant, with one row for each key."""


@lowers("HashTable", "MutableHashTable", "MutableHashTableOfTensors")
@lowers("HashTableV2", "MutableHashTableV2", "MutableHashTableOfTensorsV2")
@lowers("MutableDenseHashTableV2")
def table(b: NodeBuilder, *unused_keys: Tensor, value_dtype: str) -> Table:
    module = b.node.graph.module
    fills = [node for node in b.node.consumers if node.op.startswith(_WRITES)]
    if len(fills) != 1 or len(fills[0].inputs) != 3 or module.analysis(_has_later_writes, module):
        raise UnsupportedError("ONNX has only tables that are filled once, as by `freeze`.")
    if any(key.shape != () for key in unused_keys):
        raise UnsupportedError("ONNX has no tables whose keys are vectors.")
    keys, values = _entries(*fills[0].inputs[1:])
    rows = dict(zip(keys.ravel().tolist(), range(keys.size), strict=True))
    values = values.reshape(keys.size, *(b.node.attr("value_shape") or ()))
    return Table([*rows], b.const(values[np.array([*rows.values()], int)], value_dtype))


@lowers("LookupTableFind", "LookupTableFindV2", taking=Table)
def find(b: NodeBuilder, table: Table, keys: Tensor, default: Tensor) -> Tensor:
    """LabelEncoder finds the row, so the values may have any dtype and shape."""
    count, values = len(table.keys), table.values
    if not count:
        return b.Expand(default, b.vector(b.sizes(keys), b.sizes(values, 1)))
    is_text = keys.dtype == "string"
    attrs = {"keys_strings" if is_text else "keys_int64s": table.keys}
    inputs = [keys if is_text else b.cast(keys, "int64")]
    [rows] = b.add(
        "LabelEncoder", inputs, ["int64"], values_int64s=[*range(count)], default_int64=-1, **attrs
    )
    if default.array is not None and default.shape == values.dims[1:] and values.array is not None:
        extended = np.concatenate([values.array, default.array[None]])
        return b.Gather(b.const(extended, values.dtype), rows)
    is_missing = append_axes(b, b.Less(rows, 0), values.rank - 1)
    return b.Where(is_missing, default, b.Gather(values, rows))


@lowers("LookupTableSize", "LookupTableSizeV2", taking=Table)
def size(b: NodeBuilder, table: Table) -> Tensor:
    return b.const(len(table.keys), "int64")


def _has_later_writes(module: Module) -> bool:
    """Nothing reads the output of a write, so it would otherwise be dropped unnoticed."""

    def is_later_write(node: Node) -> bool:
        is_write = node.op.startswith(_WRITES)
        return is_write and not (node.inputs[0].producer.traits.table and is_fill(node))

    return any(is_later_write(node) for graph in module.graphs for node in graph.nodes)


def _entries(keys: Value, values: Value) -> tuple[Array, Array]:
    """Looks through the nodes with which freezing drops repeated keys."""
    unique, stitch = behind_identities(keys).producer, behind_identities(values).producer
    is_pair = (unique.op, stitch.op) == ("Unique", "DynamicStitch")
    if is_pair and stitch.inputs[:-1] == [unique.output(1)]:
        keys, values = unique.inputs[0], stitch.inputs[1]
    module = keys.producer.graph.module
    evaluator = module.analysis(Evaluator, module)
    try:
        return evaluator.array(keys), evaluator.array(values)
    except Unsure:
        raise UnsupportedError("ONNX needs constants for the table's keys and values.") from None
