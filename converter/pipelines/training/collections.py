"""Reduces a meta graph's collections to the nodes that stay."""

from collections.abc import Iterator

from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.protos.messages import Proto, message_class, parse_stored
from graphdef_ir.converter.serde.containers.packed import VARIABLE_COLLECTIONS, pack, unpack
from graphdef_ir.schemas.containers import Collection, Packed

_LOADED = ("saved_model_main_op", "legacy_init_op", "saved_model_assets")
_CollectionDef = message_class("CollectionDef")


def is_fixed(name: str, collection: Collection) -> bool:
    """Whether a collection stays whole: a loader needs it, or its names cannot be told."""
    return name in _LOADED or not (collection.nodes or collection.tensors or collection.packed)


def reduced(collections: dict[str, Collection], graph: Graph) -> dict[str, Collection]:
    """Keep the entries whose nodes the graph's anchors need. A variable keeps its initializer."""
    live = _needed(graph, [node.id for anchor in graph.anchors for node in anchor.predecessors])
    items = {n: [*_items(n, one.packed)] for n, one in collections.items() if one.packed}
    variables = (item for name in VARIABLE_COLLECTIONS for item in items.get(name, ()))
    kept = [ids for one, ids in variables if _variable_id(one) in live]
    with_initializers = live | _needed(graph, [id for ids in kept for id in ids])
    found = {}
    for name, old in collections.items():
        merged = _CollectionDef()
        for one, ids in items.get(name, ()):
            is_variable = name in VARIABLE_COLLECTIONS
            if _variable_id(one) in live if is_variable else ids <= with_initializers:
                merged.MergeFrom(one)
        if merged.ListFields():
            found[name] = Collection(packed=pack(merged, name))
        elif nodes := [id for id in old.nodes or () if id in live]:
            found[name] = Collection(nodes=nodes)
        elif tensors := [edge for edge in old.tensors or () if producer(edge) in live]:
            found[name] = Collection(tensors=tensors)
    return found


def _needed(graph: Graph, ids: list[str]) -> set[str]:
    starts: list[Node] = [graph.by_id[id] for id in ids if id in graph.by_id]
    return {node.id for node in reachable(starts, lambda node: node.predecessors)}


def _items(name: str, packed: Packed) -> Iterator[tuple[Proto, set[str]]]:
    """Yield each entry as a collection of its own, with the ids that it names."""
    message = parse_stored("CollectionDef", unpack(packed, "CollectionDef", name))
    kind = message.WhichOneof("kind")
    for value in getattr(message, kind).value if kind else ():
        one = _CollectionDef(**{kind: {"value": [value]}})
        yield one, set(pack(one, name).nodes)


def _variable_id(one: Proto) -> str:
    names = [parse_stored("VariableDef", value).variable_name for value in one.bytes_list.value]
    return producer("".join([*names, *one.node_list.value]))
