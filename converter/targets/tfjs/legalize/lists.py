"""Respells tensor lists and TensorArrays, so that unwritten items read as zeros."""

from graphdef_ir.converter.analysis.evaluation.evaluator import is_well_formed
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.targets.tfjs.legalize.site import Site, Spellings, sites_of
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
    for site in sites_of(filter(is_well_formed, [*sizes, *shapes])):
        node = site.node
        if node.op == "TensorListLength":
            node.become("Maximum", [site.copy(), sizes[node]])
        elif node.op == "TensorListStack":
            _become_padded(site, _stacked(site, *node.inputs), sizes[node])
        elif (shape := shapes[node]) is not None:
            _start_from_zeros(site, shape, *node.inputs)


def _start_from_zeros(site: Site, item: list[int], declared: Value, size: Value) -> None:
    shape = site.add("Pack", size, *map(site.constant, item))
    zeros = site.add("Fill", shape, site.zero(site.node.attr("element_dtype")))
    site.node.become("TensorListFromTensor", [zeros, declared])


def _become_padded(site: Site, items: Value, size: Value) -> None:
    """Turn the node into `items`, with rows of zeros appended until there are `size` rows."""
    shape, first, one = site.add("Shape", items), site.constant([0]), site.constant([1])
    missing = site.add(
        "Maximum", site.add("Sub", size, site.add("Slice", shape, first, one)), first
    )
    rest, axis = site.add("Slice", shape, one, site.constant([-1])), site.constant(0)
    zeros = site.add("Fill", site.add("ConcatV2", missing, rest, axis), site.zero(items.dtype))
    site.node.become("ConcatV2", [items, zeros, axis])


def _stacked(site: Site, handle: Value, item_shape: Value) -> Value:
    """Gather every item: TensorListStack throws for an empty list."""
    dtype = site.node.attr("element_dtype")
    length = site.add("TensorListLength", handle)
    length.producer.add_control_inputs(site.node.control_inputs)
    operands = handle, site.count_to(length), item_shape
    items = site.add("TensorListGather", *operands, element_dtype=AttrValue(type=dtype))
    if dtype in ("float32", "string"):
        return items
    # A gather of nothing gives float32.
    return site.add("Cast", items, DstT=AttrValue(type=dtype))


def _stack(site: Site, handle: Value, item_shape: Value) -> None:
    known = site.types[0].handle
    if not (known and isinstance(known.length, int) and known.length > 0):
        site.node.become("Identity", [_stacked(site, handle, item_shape)])


def _gather(site: Site, handle: Value, indices: Value, last: Value) -> None:
    """Gather as many items as there are indices: the kernel stops at the number of items."""
    if indices.producer.op != "Range":
        distinct = site.add("Unique", indices)
        positions = site.add("ExpandDims", distinct.producer.output(1), site.constant(1))
        site.node.become("GatherNd", [site.copy(handle, distinct, last), positions])
    elif site.node.op == "TensorArrayGatherV3":
        _become_padded(site, site.copy(), site.add("Size", indices))


def _array_size(site: Site, handle: Value, _: Value) -> None:
    """Count the unwritten items too."""
    if handle.producer.op == "TensorArrayV3":
        site.node.become("Maximum", [site.copy(), handle.producer.inputs[0]])


def free_item_shapes(nodes: list[Node]) -> None:
    """Give a TensorArray the rank of its items, or TensorFlow.js holds all to the first's shape."""
    arrays = [
        node
        for node in nodes
        if node.op == "TensorArrayV3"
        and node.attr("element_shape") == "unknown"
        and not node.attr("identical_element_shapes")
    ]
    for array, ranks in [(array, _item_ranks(array)) for array in arrays]:
        if len(ranks) == 1:
            array.update_attrs({"element_shape": AttrValue(shape=[-1] * ranks.pop())})


def _item_ranks(array: Node) -> set[int]:
    def handed_on(value: Value) -> list[Value]:
        return [out for node in value.consumers for out in node.outputs if out.dtype == "resource"]

    users = [node for value in reachable([array.output()], handed_on) for node in value.consumers]
    items = [item for n in users if n.op == "TensorArrayWriteV3" for item in n.inputs[2:3]]
    return {len(s) for item in items if isinstance(s := _shapes(array).shape(item), list)}


def _shapes(node: Node) -> Shapes:
    return node.graph.module.analysis(Shapes, node.graph.module)


SPELLINGS: Spellings = {
    "TensorArrayGatherV3": _gather,
    "TensorArraySizeV3": _array_size,
    "TensorListGather": _gather,
    "TensorListStack": _stack,
}
