"""Lookup tables. The handle of each has the shape of one key and that of one value."""

from graphdef_ir.converter.analysis.shapes.combinators import concat, merge
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.patterns import signatures
from graphdef_ir.converter.analysis.shapes.registry import Outputs, rule
from graphdef_ir.converter.analysis.shapes.types import Handle, Type

signatures(
    {
        "LookupTableSize": "[2] -> []",
        "LookupTableSizeV2": "[] -> []",
        "LookupTableInsert LookupTableImport": "[2] ->",
        "LookupTableInsertV2 LookupTableImportV2": "[] ->",
        "LookupTableRemoveV2": "[] [?,*K] ->",
        "InitializeTable": "[2] [n] [n] ->",
        "InitializeTableV2": "[] [n] [n] ->",
        "InitializeTableFromTextFile": "[2] [] ->",
        "InitializeTableFromTextFileV2": "[] [] ->",
    }
)


@rule("HashTable MutableHashTable MutableHashTableOfTensors MutableDenseHashTable")
@rule("HashTableV2 MutableHashTableV2 MutableHashTableOfTensorsV2 MutableDenseHashTableV2")
@rule("AnonymousHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors")
@rule("AnonymousMutableDenseHashTable")
def table(c: RuleContext) -> Outputs:
    key = c.shape(0) if c.types else ()
    value = () if c.attr("value_shape") is None else c.attr_shape("value_shape")
    return Type(_handle_shape(c), handle=Handle((key, value)))


@rule("LookupTableFind LookupTableFindV2")
def find(c: RuleContext) -> Outputs:
    key, value = _entry(c)
    if c.node.op == "LookupTableFind":
        c.at_most(2, 1)
    keys = None if key is None else c.at_least(1, len(key))
    if keys is None or key is None:
        return None
    merge(keys[len(keys) - len(key) :], key)
    return concat(keys[: len(keys) - len(key)], value)


@rule("LookupTableExport LookupTableExportV2")
def export(c: RuleContext) -> Outputs:
    value, source = _entry(c)[1], c.node_in_graph().inputs[0].producer.op
    # A dense table gives its buckets, which are matrices even where a key is a scalar.
    is_plain = "HashTable" in source and "Dense" not in source
    return [(None,), concat([None], value)] if is_plain else None


def _handle_shape(c: RuleContext) -> Dims:
    """A ref names its table by two strings."""
    return () if c.node.op.endswith("V2") or c.node.op.startswith("Anonymous") else (2,)


def _entry(c: RuleContext) -> tuple[Dims | None, ...]:
    merge(c.shape(0), _handle_shape(c))
    handle = c.types[0].handle
    return handle.shapes if handle and len(handle.shapes) == 2 else (None, None)
