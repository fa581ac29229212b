"""Respells tensor lists and TensorArrays, so that unwritten items read as zeros."""

from collections.abc import Callable

from graphdef_ir.converter.analysis.evaluation.kernel_table import is_well_formed
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.targets.tfjs.inferred import shape_of, type_of
from graphdef_ir.converter.targets.tfjs.unwritten_items import SEE_LENGTH, reserved_lists
from graphdef_ir.schemas.values import AttrValue


def fill_unwritten_items(written: dict[Graph, list[Node]]) -> None:
    """Append zeros where a list is stacked, or start a list that may have gaps from zeros."""
    lists = reserved_lists(written)
    sizes = {
        user: held.node.inputs[1]
        for held in lists
        for user in held.users
        if held.is_sequential and user.op in SEE_LENGTH
    }
    shapes = {held.node: held.item_shape for held in lists if not held.is_sequential}
    for node in filter(is_well_formed, [*sizes, *shapes]):
        b = Builder(node)
        if node.op == "TensorListLength":
            b.become("Maximum", b.copy(), sizes[node])
        elif node.op == "TensorListStack":
            _become_padded(b, _stacked(b, *node.inputs), sizes[node])
        elif (item := shapes[node]) is not None:
            declared, size = node.inputs
            zeros = _zeros(b, b.Pack(size, *item), node.attr("element_dtype"))
            b.become("TensorListFromTensor", zeros, declared)


def _zeros(b: Builder, shape: Value, dtype: str | None) -> Value:
    return b.Fill(shape, b.const("" if dtype == "string" else 0, dtype))


def _become_padded(b: Builder, items: Value, size: Value) -> None:
    """Turn the node into `items`, with rows of zeros appended until there are `size` rows."""
    shape = b.Shape(items)
    missing = b.Maximum(b.Sub(size, b.Slice(shape, [0], [1])), 0)
    zeros = _zeros(b, b.ConcatV2(missing, b.Slice(shape, [1], [-1]), 0), items.dtype)
    b.become("ConcatV2", items, zeros, 0)


def _stacked(b: Builder, handle: Value, item_shape: Value) -> Value:
    """Gather every item: TensorListStack throws for an empty list."""
    dtype, every = b.node.attr("element_dtype"), b.Range(0, b.TensorListLength(handle), 1)
    items = b.TensorListGather(handle, every, item_shape, element_dtype=dtype)
    # A gather of nothing gives float32.
    return items if dtype in ("float32", "string") else b.Cast(items, DstT=dtype)


def _stack(b: Builder, handle: Value, item_shape: Value) -> None:
    known = type_of(handle).handle
    if not (known and isinstance(known.length, int) and known.length > 0):
        b.become("Identity", _stacked(b, handle, item_shape))


def _gather(b: Builder, handle: Value, indices: Value, last: Value) -> None:
    """Gather as many items as there are indices: the kernel stops at the number of items."""
    if indices.producer.op != "Range":
        distinct = b.Unique(indices)
        positions = b.ExpandDims(distinct.producer.output(1), 1)
        b.become("GatherNd", b.copy(handle, distinct, last), positions)
    elif b.node.op == "TensorArrayGatherV3":
        _become_padded(b, b.copy(), b.Size(indices))


def _array_size(b: Builder, handle: Value, _: Value) -> None:
    """Count the unwritten items too."""
    if handle.producer.op == "TensorArrayV3":
        b.become("Maximum", b.copy(), handle.producer.inputs[0])


def free_item_shapes(nodes: list[Node]) -> None:
    """Give a TensorArray the rank of its items, or TensorFlow.js holds all to the first's shape."""
    arrays = [
        node
        for node in nodes
        if node.op == "TensorArrayV3"
        and node.attr("element_shape") == "unknown"
        and not node.attr("identical_element_shapes")
    ]
    for array in arrays:
        if len(ranks := _item_ranks(array)) == 1:
            array.update_attrs({"element_shape": AttrValue(shape=[-1] * ranks.pop())})


def _item_ranks(array: Node) -> set[int]:
    def handed_on(value: Value) -> list[Value]:
        return [out for node in value.consumers for out in node.outputs if out.dtype == "resource"]

    users = [node for value in reachable([array.output()], handed_on) for node in value.consumers]
    items = [item for n in users if n.op == "TensorArrayWriteV3" for item in n.inputs[2:3]]
    return {len(shape) for shape in map(shape_of, items) if shape is not None}


SPELLINGS: dict[str, Callable[..., None]] = {
    "TensorArrayGatherV3": _gather,
    "TensorArraySizeV3": _array_size,
    "TensorListGather": _gather,
    "TensorListStack": _stack,
}
