"""Nodes and the values between them. Each edge is known from both of its ends."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Protocol

from msgspec.structs import replace

from graphdef_ir.converter.ir.attrs import COLOCATION_PREFIX, NO_ATTRS, Attrs, python_value
from graphdef_ir.converter.ir.ops.edges import Edge, Selection, parse_edge, select
from graphdef_ir.converter.ir.ops.ports import Ports
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES, SCALAR_PLACEHOLDERS
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.schemas.graph import NodeDebugInfo
from graphdef_ir.schemas.hints import NodeHints
from graphdef_ir.schemas.values import AttrValue, FullType, Shape

if TYPE_CHECKING:
    from graphdef_ir.converter.ir.graph import Graph

NO_PORT = -1
# A count is only a number in an attr, so a small document can claim billions of outputs.
_MAX_OUTPUTS = 2**16


class Value:
    """One output of a node."""

    __slots__ = "port", "producer", "uses"
    is_list = False

    def __init__(self, producer: Node, port: int) -> None:
        self.producer = producer
        self.port = port
        self.uses: dict[tuple[Node, int], None] = {}
        """Each node that reads it, with the index of that input. Results and anchors count."""

    def __repr__(self) -> str:
        return f"<Value {self.edge}>"

    @property
    def edge(self) -> str:
        """How a document spells it."""
        return f"{self.producer.id}:{self.port}" if self.port else self.producer.id

    @property
    def consumers(self) -> list[Node]:
        return [*{node: None for node, _ in self.uses}]

    @property
    def dtype(self) -> str | None:
        """None where it cannot be known, as for a custom op."""
        return self.producer.output_type(self.port)

    @property
    def shape(self) -> Shape:
        """What the graph declares or records. Nothing is inferred here."""
        node = self.producer
        declared: Shape | None = None
        if node.traits.constant:
            declared = self.constant.record.shape if self.constant else None
        elif (node.traits.input or node.traits.optional_input) and "shape" in node.attrs:
            declared = None if node.has_legacy_shape else node.attrs["shape"].shape
        if isinstance(declared, list):
            return declared
        shapes = node.attrs[OUTPUT_SHAPES].shapes if OUTPUT_SHAPES in node.attrs else None
        return shapes[self.port] if shapes and 0 <= self.port < len(shapes) else "unknown"

    @property
    def constant(self) -> LazyTensor | None:
        node = self.producer
        is_constant = node.traits.constant and self.port == 0
        return node.attrs.constant(node.graph.module.weights) if is_constant else None

    def replace_all_uses_with(self, other: Value) -> None:
        for node, index in list(self.uses):
            node.set_input(index, other)


class OpaqueValue(Value):
    """What an edge with no port reads: a custom op's named output, a generic list, or nothing."""

    __slots__ = "is_list", "known_dtype", "suffix"

    def __init__(self, producer: Node, suffix: str, dtype: str | None, is_list: bool) -> None:
        super().__init__(producer, NO_PORT)
        self.suffix, self.known_dtype, self.is_list = suffix, dtype, is_list

    @property
    def edge(self) -> str:
        return self.producer.id + self.suffix

    @property
    def dtype(self) -> str | None:
        return self.known_dtype


class Operation(Protocol):
    """What follows from a node's op and attrs alone, wherever the node lies."""

    op: str

    @property
    def ports(self) -> Ports | None: ...
    @property
    def has_legacy_shape(self) -> bool: ...
    def attr(self, name: str) -> Any: ...
    def output_type(self, port: int) -> str | None: ...


class Node:
    """Read its fields freely. Change its op, attrs and edges only through its methods."""

    __slots__ = (
        *("attrs", "colocate_with", "control_inputs", "control_outputs", "debug_info", "device"),
        *("full_type", "graph", "hints", "id", "implied", "inputs", "is_erased", "mentions"),
        *("metadata", "name", "op", "rank", "replacement", "spelled"),
        *("traits", "values", "_ports"),
    )

    def __init__(self, graph: Graph, op: str, id: str, attrs: Attrs = NO_ATTRS) -> None:
        self.graph = graph
        self.op = op
        self.traits = graph.module.traits[op]
        self.id = id
        self.name = id
        self.attrs = attrs
        self._ports: Ports | None = None
        self.inputs: list[Value] = []
        self.values: dict[int | str, Value] = {}
        """The outputs that have been asked for: by port, and the opaque ones by suffix."""
        self.control_inputs: dict[Node, None] = {}
        self.control_outputs: dict[Node, None] = {}
        self.colocate_with: tuple[Node, ...] = ()
        """These keep nothing alive: see `survivor`."""
        self.mentions: Mapping[str, Node] | None = None
        """The nodes that attrs such as `_class` name, by the name that stands there."""
        self.device = ""
        self.full_type: FullType | None = None
        self.debug_info: NodeDebugInfo | None = None
        self.metadata: Any = None
        self.hints: NodeHints | None = None
        self.implied = NO_ATTRS
        """The attrs that the document left to be filled in, and will leave out again."""
        self.spelled: Mapping[object, list[str]] | None = None
        """For a list of edges or ids, the unusual way in which the document wrote it."""
        self.is_erased = False
        self.replacement: Node | None = None
        self.rank = math.inf
        """No higher than that of any node after it, so a search backwards can stop early."""

    def __repr__(self) -> str:
        return f"<{self.op} {self.label}>"

    @property
    def label(self) -> str:
        """What a message calls it. A result may have no id."""
        return self.id or self.name

    @property
    def survivor(self) -> Node | None:
        """Itself, or once it is erased, what has taken its place."""
        node: Node | None = self
        while node is not None and node.is_erased:
            node = node.replacement
        if node is not self:
            self.replacement = node
        return node

    @property
    def ports(self) -> Ports | None:
        """None for an op that has no definition."""
        if self._ports is not None:
            return self._ports
        module = self.graph.module
        ports = module.ports(self.op, self.attrs)
        # The signature of a function may change, and that of an op cannot.
        self._ports = None if self.op in module.by_id else ports
        return ports

    def attr(self, name: str) -> Any:
        """The attr as a Python value, or else its default. None if there is neither."""
        value = self.attrs.get(name) or self.graph.module.defaults(self.op).get(name)
        return None if value is None else python_value(value)

    @property
    def has_legacy_shape(self) -> bool:
        """Whether its shape looks like a scalar's, and means any shape."""
        is_old = self.op == "Placeholder" and self.graph.module.producer < SCALAR_PLACEHOLDERS
        return is_old and "shape" in self.attrs and self.attrs["shape"].shape == []

    def output(self, port: int = 0) -> Value:
        value = self.values.get(port)
        if value is None:
            value = self.values[port] = Value(self, port)
        return value

    def read(self, suffix: str, limit: int = 1) -> list[Value]:
        """What the edge of its id and `suffix` reads, or a `Fault` that says why there is nothing.

        A list of more than `limit` tensors stays whole, as one opaque value.
        """
        picked = self.select(parse_edge(self.label + suffix))
        span = picked.carried()
        if picked.port is not None and span.size and span.size <= limit:
            return [self.output(picked.port + index) for index in range(span.size)]
        dtype = span.dtype_at(0) if span.size == 1 else None
        return [self.opaque_output(suffix, dtype, is_list=span.size != 1)]

    def select(self, edge: Edge) -> Selection[Node]:
        return select(self, self.ports, edge)

    def opaque_output(self, suffix: str, dtype: str | None, *, is_list: bool) -> Value:
        return self.values.setdefault(suffix, OpaqueValue(self, suffix, dtype, is_list))

    @property
    def output_count(self) -> int | None:
        ports = self.ports
        return None if ports is None else ports.output_count

    @property
    def outputs(self) -> list[Value]:
        """All of them; where their number is not known, those that have been asked for."""
        count = self.output_count
        if count is None or count > _MAX_OUTPUTS:
            return list(self.values.values())
        return [*map(self.output, range(count))]

    def output_type(self, port: int) -> str | None:
        ports = self.ports
        if ports is None or port == 0:
            return ports.first_type if ports else None
        types = ports.output_types
        return types[port] if types and port < len(types) else None

    @property
    def consumers(self) -> list[Node]:
        """The nodes that read any of its outputs."""
        return [*{node: None for value in self.values.values() for node, _ in value.uses}]

    @property
    def is_read(self) -> bool:
        """Whether it has consumers. This costs less than listing them."""
        for value in self.values.values():  # noqa: SIM110 (`any` would take twice as long)
            if value.uses:
                return True
        return False

    @property
    def list_consumers(self) -> list[Node]:
        """The nodes that read a whole list of its outputs through one edge that cannot be split."""
        return [node for value in self.values.values() if value.is_list for node, _ in value.uses]

    @property
    def colocations(self) -> list[Node]:
        """The nodes that must be on its device, whether `colocate_with` or `_class` says so."""
        if not (self.colocate_with or self.mentions):
            return []
        named = self.mentions or {}
        listed = self.attr("_class") if named else None
        keys = [str(entry).removeprefix(COLOCATION_PREFIX) for entry in listed or ()]
        others = [*self.colocate_with, *(named[key] for key in keys if key in named)]
        return [*filter(None, (other.survivor for other in others))]

    @property
    def predecessors(self) -> list[Node]:
        """What it reads or waits for. A node may be listed more than once."""
        # Every walk asks for these, and a comprehension would take half as long again.
        found = []
        for value in self.inputs:
            found.append(value.producer)
        found += self.control_inputs
        return found

    @property
    def successors(self) -> list[Node]:
        return [*self.consumers, *self.control_outputs]

    @property
    def is_anchored(self) -> bool:
        """Whether a signature or the meta graph names it, so that it must stay as it is."""
        return self.graph.anchored.get(self, 0) > 0

    @property
    def has_plain_edges(self) -> bool:
        """Whether each edge into and out of it is one tensor, of a node that is there."""
        for value in (*self.inputs, *self.values.values()):
            if value.port == NO_PORT and value.uses:
                return False
        return self.id not in self.graph.ambiguous

    def set_input(self, index: int, value: Value) -> None:
        del self.inputs[index].uses[self, index]
        self.inputs[index] = value
        self._use(index, value)

    def set_inputs(self, values: Iterable[Value]) -> None:
        old, self.inputs = self.inputs, list(values)
        for index, value in enumerate(old):
            del value.uses[self, index]
        for index, value in enumerate(self.inputs):
            self._use(index, value)
        self.graph.module.version += 1

    def add_control_inputs(self, nodes: Iterable[Node]) -> None:
        for node in list(nodes):
            self.control_inputs[node] = node.control_outputs[self] = None
            self._follow(node)

    def remove_control_inputs(self, nodes: Iterable[Node]) -> None:
        for node in list(nodes):
            del self.control_inputs[node], node.control_outputs[self]
        self.graph.module.version += 1

    def update_attrs(self, changes: Mapping[str, AttrValue | None]) -> None:
        """None removes an attr."""
        self.set_attrs(self.attrs.updated(changes))

    def set_attrs(self, attrs: Attrs) -> None:
        self.attrs, self._ports = attrs, None
        self.graph.module.version += 1

    def update_hints(self, **changes: Any) -> None:
        hints = self.hints and replace(self.hints, **changes)
        self.hints = None if hints == NodeHints() else hints

    def copy_fields(self, other: Node) -> None:
        """Copy all fields of `other` but its op, its attrs and its edges."""
        self.device, self.full_type, self.metadata = other.device, other.full_type, other.metadata
        self.colocate_with, self.mentions = other.colocate_with, other.mentions
        self.debug_info, self.hints = other.debug_info, other.hints
        # A graph and a function spell an edge differently.
        self.update_hints(source_inputs=[])

    def become(
        self, op: str, inputs: Iterable[Value] = (), attrs: Mapping[str, AttrValue] = NO_ATTRS
    ) -> None:
        """Turns into another op, with its types filled in. Its id, control edges and uses stay."""
        module = self.graph.module
        self.set_inputs(inputs)
        self.op, self.traits = op, module.traits[op]
        self.set_attrs(module.completed(op, attrs, self.inputs))
        self.implied, self.full_type, self.hints = NO_ATTRS, None, None

    def remove_outputs(self, ports: Iterable[int]) -> None:
        """Remove unread outputs, and move the later ones up. The caller must update the attrs."""
        gone = set(ports)
        outputs = self.outputs
        assert not any(outputs[port].uses for port in gone)
        self.values = {}
        for port, value in enumerate(v for v in outputs if v.port not in gone):
            self.values[port], value.port = value, port

    def _use(self, index: int, value: Value) -> None:
        value.uses[self, index] = None
        self._follow(value.producer)
        if self.implied and value.dtype is None:
            self.implied = NO_ATTRS  # Export could no longer fill them in.

    def _follow(self, earlier: Node) -> None:
        """Notes a new edge from `earlier`, and lowers the ranks that it contradicts."""
        self.graph.module.version += 1
        pending = [earlier] if earlier.rank > self.rank else None
        while pending:
            if (node := pending.pop()).rank > self.rank:
                node.rank = self.rank
                pending += node.predecessors
