"""The nodes that are no operations: args, results, anchors, and what a broken edge names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Literal, NamedTuple

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import NO_ATTRS, Attrs, Path
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import Edge, Selection, select_in_arg
from graphdef_ir.converter.ir.ops.ports import port_dtype, span_of
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.containers import TensorInfo

if TYPE_CHECKING:
    from graphdef_ir.converter.ir.graph import Graph

Side = Literal["inputs", "outputs"]
SIDES: tuple[Side, Side] = ("inputs", "outputs")
# Of the path to a tensor in a signature's entry, these steps do not tell parts apart.
_FILLER_STEPS = ("sparse", "composite", "components")


class Arg(Node):
    """An argument. Its attrs have no `tf.` prefix. `spec` holds the keys that a node lacks."""

    __slots__ = ("spec",)

    def __init__(self, graph: Graph, spec: records.Arg, attrs: Attrs = NO_ATTRS) -> None:
        super().__init__(graph, "_Arg", spec.id, attrs)
        self.spec, self.name = spec, spec.name

    def select(self, edge: Edge) -> Selection[Node]:
        span = span_of(self.spec, {})
        # The bare id of a list arg is the whole list, so its elements have no ports.
        return select_in_arg(self, span, edge)._replace(port=None if span.is_list else 0)

    @property
    def output_count(self) -> int | None:
        return None if self.spec.number_attr or self.spec.type_list_attr else 1

    def output_type(self, port: int) -> str | None:
        spec = self.spec
        return None if spec.type_attr or spec.type_list_attr else port_dtype(spec.type, spec.is_ref)


class Result(Node):
    """Reads what is returned. Its attrs and `spec` are as those of an arg."""

    __slots__ = "has_implied_type", "spec"

    def __init__(self, graph: Graph, spec: records.Result, attrs: Attrs = NO_ATTRS) -> None:
        super().__init__(graph, "_Retval", spec.id, attrs)
        self.spec, self.name = spec, spec.name
        self.has_implied_type = False

    def select(self, edge: Edge) -> Selection[Node]:
        raise Fault("port-out-of-range", f"{quote(edge.id)} is a result, which has no outputs.")

    @property
    def value(self) -> Value | None:
        return self.inputs[0] if self.inputs else None


class ControlResult(Node):
    """Waits for what must run whenever its function does."""

    __slots__ = ("is_unbound",)

    def __init__(self, graph: Graph, name: str) -> None:
        super().__init__(graph, "_Retval", "")
        self.name, self.is_unbound = name, False


class Entry(NamedTuple):
    """Where a tensor lies in a signature."""

    signature: str
    side: Side
    key: str
    part: tuple[str, ...] = ()
    """The path to a part of a sparse or composite tensor, such as `sparse`, `values`."""


def flat_key(key: str, *part: str) -> str:
    """Return an entry's key, which for a part also says which one it is: `ids/values`."""
    return "/".join([key, *(step for step in part if step not in _FILLER_STEPS)])


class Anchor(Node):
    """A use from outside the graph: it reads a value, or has a node as its control input."""

    __slots__ = "entry", "info", "path", "write"

    def __init__(
        self,
        graph: Graph,
        path: Path,
        write: Callable[[str], None] | None = None,
        info: TensorInfo | None = None,
    ) -> None:
        super().__init__(graph, "_Retval", "")
        self.path = path
        """Where it lies in the document, such as `signatures`, key, `outputs`, key, `value`."""
        self.write = write
        """Gives the document its edge or id. None for a name in bytes that cannot follow."""
        self.info = info
        """The dtype and shape that a signature records for it."""
        self.entry: Entry | None = None
        if info is not None:
            _, signature, side, key, *steps = map(str, path)
            part = tuple(step for step in steps if step != "value")
            self.entry = Entry(signature, "inputs" if side == "inputs" else "outputs", key, part)

    def lies_under(self, *steps: str) -> bool:
        """Whether it comes from that part of the document, such as `meta_graph`, `saver`."""
        return self.path[: len(steps)] == steps

    @property
    def origin(self) -> str:
        """Where it comes from, for a message: `signatures/serving_default/outputs/y`."""
        return "/".join(map(str, self.path[:4]))

    @property
    def target(self) -> str:
        """The anchored edge, or the anchored node's id if the anchor reads no value."""
        return self.inputs[0].edge if self.inputs else self.predecessors[0].id

    @property
    def is_signature_output(self) -> bool:
        return self.entry is not None and self.entry.side == "outputs" and bool(self.inputs)

    def set_input(self, index: int, value: Value) -> None:
        self.set_inputs([value])

    def set_inputs(self, values: Iterable[Value]) -> None:
        with self._counted():
            super().set_inputs(values)

    def add_control_inputs(self, nodes: Iterable[Node]) -> None:
        with self._counted():
            super().add_control_inputs(nodes)

    def remove_control_inputs(self, nodes: Iterable[Node]) -> None:
        with self._counted():
            super().remove_control_inputs(nodes)

    @contextmanager
    def _counted(self) -> Iterator[None]:
        counts = self.graph.anchored
        for node in self.predecessors:
            counts[node] -= 1
        yield
        for node in self.predecessors:
            counts[node] = counts.get(node, 0) + 1


class Missing(Node):
    """Stands for an id that something names and the graph lacks."""

    __slots__ = ()

    def __init__(self, graph: Graph, id: str) -> None:
        super().__init__(graph, "", id)

    def select(self, edge: Edge) -> Selection[Node]:
        raise Fault("unknown-node", f"No node {quote(edge.id)}.")
