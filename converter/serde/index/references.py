"""Where a document names nodes and functions, for the checks, export's renames and anchors.

To rewrite references, list them first and then `point_at` each. Several may lead to one shared
attr value; each remembers what it held when it was listed, so the order does not matter.
"""

from collections.abc import Container, Iterator
from typing import Any

import msgspec

from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.attrs import COLOCATION_PREFIX, Path, Role, function_slots
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.serde.index.symbol_table import bodies, distinct_attrs
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, MetaGraph, Packed, TensorInfo
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Body, Function, Graph, Member, Node, Result


class Reference:
    """One mention of a node or a function, and the means to change it."""

    __slots__ = "_base", "_holder", "_key", "_path", "_prefix", "body", "is_edge", "text", "use"

    def __init__(
        self,
        use: Role,
        body: Body | None,
        base: Place,
        path: Path,
        holder: Any,
        key: Any,
        *,
        is_edge: bool = False,
        prefix: str = "",
    ) -> None:
        self.use = use
        self.body = body
        """Where a node's id is looked up; for a function, the body that mentions it, if any."""
        self.is_edge = is_edge
        self._base, self._path = base, path
        self._holder, self._key, self._prefix = holder, key, prefix
        held = holder[key] if isinstance(holder, list | dict) else getattr(holder, key)
        self.text: str = held[len(prefix) :]
        """The id, or the whole edge."""

    @property
    def id(self) -> str:
        return producer(self.text) if self.is_edge else self.text

    @property
    def member(self) -> str | None:
        """The label of the member that holds it, if one does."""
        return self._base.node

    @property
    def place(self) -> Place:
        return self._base.at(*self._path)

    def point_at(self, id: str) -> None:
        """Refers to `id` instead, at the same port."""
        self.replace(id + self.text[len(self.id) :])

    def replace(self, text: str) -> None:
        if isinstance(self._holder, list | dict):
            self._holder[self._key] = self._prefix + text
        else:
            setattr(self._holder, self._key, self._prefix + text)


def node_references(document: Document) -> Iterator[Reference]:
    """Every mention of a node, an arg or a result."""
    for body, place in bodies(document):
        yield from body_references(body, place)
    yield from outside_references(document)


def body_references(
    body: Body, place: Place, *, sound: set[str] | None = None
) -> Iterator[Reference]:
    """Yield the references to nodes that lie in `body` itself.

    With `sound`, it leaves out the data edges, and members that mention only ids in that set.
    """
    for key in ("args", "nodes", "results"):
        colocation = "_class" if key == "nodes" else "tf._class"
        for index, member in enumerate(getattr(body, key)):
            if (
                sound is None
                or (member.control_inputs and not sound.issuperset(member.control_inputs))
                or (member.colocate_with and not sound.issuperset(member.colocate_with))
                or colocation in member.attrs
            ):
                at = place.member(key, index, member)
                yield from _member_references(body, member, at, sound is None)
    if isinstance(body, Function):
        for index, control in enumerate(body.control_results):
            if control.node is not None:
                path = ("control_results", index, "node")
                yield Reference(Role.CONTROL, body, place, path, control, "node")


def outside_references(document: Document) -> Iterator[Reference]:
    """Yield the references to nodes in signatures, the meta graph and debug info."""
    graph = document.graph
    for key, signature in document.signatures.items():
        for side in ("inputs", "outputs"):
            for name, info in getattr(signature, side).items():
                place = Place().at("signatures", key, side, name)
                for reference in tensor_references(Role.SIGNATURE, graph, info, place):
                    reference.is_edge = key not in OPERATION_SIGNATURES or ":" in reference.text
                    yield reference
    if document.meta_graph is not None:
        yield from _meta_graph_references(document.meta_graph, graph)
    functions = {function.id: function for function in reversed(document.functions)}
    for use, packed, place in _packed_messages(document):
        for name in packed.nodes:
            yield Reference(use, graph, place, ("nodes", name), packed.nodes, name)
        for function_name, table in packed.function_nodes.items():
            body = functions.get(packed.functions.get(function_name, function_name))
            for name in table if body is not None else ():
                path = ("function_nodes", function_name, name)
                yield Reference(use, body, place, path, table, name)


def function_references(document: Document) -> Iterator[Reference]:
    """Every mention of a function. An op counts where it is a function's id."""
    ids = {function.id for function in document.functions}
    for body, place in bodies(document):
        yield from body_function_references(body, place, ids)
    yield from outside_function_references(document)


def outside_function_references(document: Document) -> Iterator[Reference]:
    """Yield the references to functions in gradients, the meta graph and debug info."""
    for key in ("gradients", "registered_gradients"):
        for index, entry in enumerate(getattr(document, key)):
            for field in ("function", "gradient") if key == "gradients" else ("gradient",):
                yield Reference(Role.GRADIENT, None, Place(), (key, index, field), entry, field)
    for use, packed, place in _packed_messages(document):
        for name in packed.functions:
            yield Reference(use, None, place, ("functions", name), packed.functions, name)
    aliases = document.meta_graph.function_aliases if document.meta_graph else []
    for index, alias in enumerate(aliases):
        path = ("meta_graph", "function_aliases", index, "function")
        yield Reference(Role.LABEL, None, Place(), path, alias, "function")


def _member_references(
    body: Body, member: Member, place: Place, inputs: bool
) -> Iterator[Reference]:
    if isinstance(member, Node):
        for index in range(len(member.inputs) if inputs else 0):
            path = ("inputs", index)
            yield Reference(Role.DATA, body, place, path, member.inputs, index, is_edge=True)
    elif inputs and isinstance(member, Result) and member.value:
        yield Reference(Role.DATA, body, place, ("value",), member, "value", is_edge=True)
    for index in range(len(member.control_inputs)):
        path = ("control_inputs", index)
        yield Reference(Role.CONTROL, body, place, path, member.control_inputs, index)
    for index in range(len(member.colocate_with)):
        path = ("colocate_with", index)
        yield Reference(Role.COLOCATION, body, place, path, member.colocate_with, index)
    if (key := class_key(member)) in member.attrs:
        yield from _class_references(body, member, key, place)


def class_key(member: Member) -> str:
    return "_class" if isinstance(member, Node) else "tf._class"


def _class_references(body: Body, member: Member, key: str, place: Place) -> Iterator[Reference]:
    value = member.attrs[key]
    if not value.strings:
        return
    # A node of another body may share the value, and must not follow this body's renames.
    entries = list(value.strings)
    member.attrs = member.attrs | {key: msgspec.structs.replace(value, strings=entries)}
    for index, entry in enumerate(entries):
        if entry.startswith(COLOCATION_PREFIX):
            path = ("attrs", key, "strings", index)
            prefix = COLOCATION_PREFIX
            yield Reference(Role.COLOCATION, body, place, path, entries, index, prefix=prefix)


def tensor_references(
    use: Role, graph: Graph | None, info: TensorInfo, place: Place
) -> Iterator[Reference]:
    """The edge of a dense tensor, or those of the parts of a sparse or composite one."""
    if info.value:
        yield Reference(use, graph, place, ("value",), info, "value", is_edge=True)
    for key in ("values", "indices", "dense_shape"):
        if info.sparse is not None and getattr(info.sparse, key):
            yield Reference(use, graph, place, ("sparse", key), info.sparse, key, is_edge=True)
    for index, component in enumerate(info.composite.components if info.composite else ()):
        at = place.at("composite", "components", index)
        yield from tensor_references(use, graph, component, at)


def _meta_graph_references(meta: MetaGraph, graph: Graph | None) -> Iterator[Reference]:
    use, place = Role.CONTAINER, Place("/meta_graph")
    for key in ("filename_tensor", "save_tensor", "restore_op"):
        if meta.saver is not None and getattr(meta.saver, key):
            is_edge = key != "restore_op"
            yield Reference(use, graph, place, ("saver", key), meta.saver, key, is_edge=is_edge)
    for index, asset in enumerate(meta.assets):
        if asset.tensor is not None:
            at = place.at("assets", index, "tensor")
            yield from tensor_references(use, graph, asset.tensor, at)
    for name, collection in meta.collections.items():
        for key in ("nodes", "tensors"):
            items = getattr(collection, key) or []
            for index in range(len(items)):
                path = ("collections", name, key, index)
                yield Reference(use, graph, place, path, items, index, is_edge=key == "tensors")


def _packed_messages(document: Document) -> Iterator[tuple[Role, Packed, Place]]:
    if document.debug_info is not None:
        yield Role.LABEL, document.debug_info, Place("/debug_info")
    meta, place = document.meta_graph, Place("/meta_graph")
    if meta is None:
        return
    if meta.object_graph is not None:
        yield Role.CONTAINER, meta.object_graph, place.at("object_graph")
    for name, collection in meta.collections.items():
        if collection.packed is not None:
            yield Role.CONTAINER, collection.packed, place.at("collections", name, "packed")


def body_function_references(body: Body, place: Place, ids: Container[str]) -> Iterator[Reference]:
    """Yield the references to functions in `body`. `ids` are those of the document's functions."""
    for index, node in enumerate(body.nodes if ids else ()):
        if node.op in ids:
            yield Reference(
                Role.CALL, body, place.member("nodes", index, node), ("op",), node, "op"
            )
    for key in ("args", "nodes", "results"):
        members = getattr(body, key)
        calling = {
            identity: slots
            for identity, attrs in distinct_attrs(members).items()
            if (slots := function_slots(attrs, ("attrs",)))
        }
        for index, member in enumerate(members if calling else ()):
            for slot in calling.get(id(member.attrs), ()):
                yield Reference(slot.role, body, place.member(key, index, member), *slot[1:])
    if isinstance(body, Function):
        slots = function_slots(body.attrs, ("attrs",))
        for index, attr in enumerate(body.func_attrs):
            values = {"default": attr.default, "allowed_values": attr.allowed_values}
            given = {key: value for key, value in values.items() if value is not None}
            slots += function_slots(given, ("tfg.func_attrs", index))
        yield from (Reference(slot.role, body, place, *slot[1:]) for slot in slots)
