"""Finds the tensor lists and v1 loops that TensorFlow.js cannot run."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.lists import is_new_list, list_users, shared_lists
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.targets.tfjs.inferred import constant_of, type_of
from graphdef_ir.converter.targets.tfjs.unwritten_items import reserved_lists

_SHARED = "TensorFlow.js changes a tensor list in place, so it cannot have a second user."
_GAPS = (
    "TensorFlow.js has no zeros for the unwritten items of a tensor list, and this list may have "
    "some. Write it from index 0 up, or give its items a fixed shape."
)
_UNEQUAL = (
    "TensorFlow.js cannot read from a tensor list whose items differ in shape, as these may. "
    "Pad the items to a fixed shape."
)
_NESTED = (
    "TensorFlow.js cannot run a v1 loop inside another. Save the model with v2 control flow, "
    "whose `While` nodes it can nest."
)


def unsupported_flow(written: dict[Graph, list[Node]]) -> Iterator[tuple[Node, str]]:
    """Yield each node at fault, with the cause."""
    nodes = [node for nodes in written.values() for node in nodes]
    yield from ((v.producer, _SHARED) for v in shared_lists([*written]) if not is_new_list(v))
    yield from ((held.node, _GAPS) for held in reserved_lists(written) if not held.is_sequential)
    yield from ((node, _GAPS) for node in nodes if _scatters_with_gaps(node))
    yield from ((node, _UNEQUAL) for node in _reads_of_unequal_items([*written], nodes))
    yield from ((node, _NESTED) for node in _nested_enters(nodes))


def _scatters_with_gaps(node: Node) -> bool:
    if node.op not in ("TensorListScatter", "TensorListScatterV2") or len(node.inputs) < 3:
        return False
    indices, *size = map(constant_of, (node.inputs[1], *node.inputs[3:]))
    if indices is None or any(known is None for known in size):
        return node.inputs[1].producer.op != "Range"
    length = max([indices.size, *(int(known.max()) for known in size if known is not None)])
    return len({*indices.flat}) < max(length, indices.max(initial=-1) + 1)


def _reads_of_unequal_items(graphs: list[Graph], nodes: list[Node]) -> list[Node]:
    reads = [node for node in nodes if node.op == "TensorListGetItem" and _may_be_unequal(node)]
    if not reads:
        return []
    writers = [node for node in nodes if node.op in ("TensorListPushBack", "TensorListSetItem")]
    after_writes = {user for users in list_users(graphs, writers).values() for user in users}
    return [node for node in reads if node in after_writes]


def _may_be_unequal(read: Node) -> bool:
    handle = type_of(read.inputs[0]).handle if read.inputs else None
    if handle is None:
        return True
    return all(shape is None or None in shape for shape in (*handle.shapes, *handle.stored))


def _nested_enters(nodes: list[Node]) -> list[Node]:
    enters = [node for node in nodes if node.op == "Enter"]
    first = [successor for enter in enters for successor in enter.successors]
    inside = reachable(first, lambda node: [] if node.op == "Exit" else node.successors)
    return [enter for enter in enters if enter in inside]
