"""Nodes, their attrs, and the values between them."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable, Iterator, MutableMapping
from typing import TYPE_CHECKING, Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from graphdef_ir.converter.analysis.shapes.types import spelled, to_recorded
from graphdef_ir.converter.api.ir import python_values
from graphdef_ir.converter.api.ir.workspace import Handle, Workspace, refusing
from graphdef_ir.converter.api.tensors import with_values
from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir import graph as core_graph
from graphdef_ir.converter.ir import node as core
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.surgery import operations
from graphdef_ir.converter.passes.surgery.node_checks import require_device
from graphdef_ir.converter.protos.arguments import require_string
from graphdef_ir.schemas.values import AttrValue, FuncValue, Tensor

if TYPE_CHECKING:
    from graphdef_ir.converter.api.ir.graph import Graph

_MAX_SHOWN = 4


class Usage(NamedTuple):
    """A node that reads a value, and the index of that input."""

    node: Node
    idx: int


class Value(Handle[core.Value]):
    """A tensor: one output of a node, or an arg of a function."""

    __slots__ = ()

    def __repr__(self) -> str:
        if self._is_removed:
            return f"<removed Value {_tensor_name(self._part)}>"
        dims = self._workspace.changes.shapes.type(self._part).shape
        return f"<Value {self.name} {self.dtype or 'any dtype'} {spelled(dims)}>"

    @property
    def name(self) -> str:
        """What TensorFlow calls it, such as `dense/Relu:0`."""
        return _tensor_name(self._live)

    @property
    def graph(self) -> Graph:
        return graph_handle(self._workspace, self._live.producer.graph)

    @property
    def dtype(self) -> str | None:
        """Such as `float32`. None if its op has no definition."""
        return self._live.dtype

    @property
    def shape(self) -> tuple[int | None, ...] | None:
        """Inferred, with None for a size that is not known. None if not even the rank is."""
        dims = self._workspace.changes.shapes.type(self._live).shape
        return python_values.shape_tuple(to_recorded(dims))

    @property
    def const_value(self) -> Tensor | None:
        """The tensor of a constant, and else None. Assign an array to change it."""
        held = self._live.constant
        return copy.deepcopy(held.record) if held else None

    @const_value.setter
    def const_value(self, array: ArrayLike | Tensor) -> None:
        node = self._live.producer
        with refusing(node):
            tensor = python_values.to_tensor(array, self._constant().record.dtype)
            attrs = python_values.to_attrs(self._workspace.module, None, {"value": tensor})
            operations.set_attrs(self._workspace.changes, node, attrs)

    def numpy(self) -> NDArray[Any]:
        """The read-only array of a constant."""
        with refusing(self._live.producer):
            return _array(self._constant())

    def producer(self) -> Node | None:
        """None for an arg."""
        return next(iter(node_handles(self._workspace, [self._live.producer])), None)

    def index(self) -> int | None:
        """Which output of its node it is. None where a custom op's output has only a name."""
        return self._live.port if self._live.port >= 0 else None

    def uses(self) -> list[Usage]:
        uses = (use for use in self._live.uses if type(use[0]) is core.Node)
        return [Usage(Node._of(self._workspace, node), index) for node, index in uses]

    def consumers(self) -> list[Node]:
        return node_handles(self._workspace, self._live.consumers)

    def replace_all_uses_with(self, replacement: Value | Node) -> None:
        """What read this now reads `replacement`, but for the nodes that compute that."""
        old = self._live
        with refusing(old.producer):
            new = core_value(replacement, old.producer.graph)
            operations.move_uses(self._workspace.changes, old, new)

    def _constant(self) -> LazyTensor:
        node = self._part.producer
        if self._part.constant is None:
            cure = (
                " Freeze the model first."
                if node.traits.reads_state or node.traits.variable
                else ""
            )
            raise Fault("invalid-edit", f"{quote(node.name)} is a {node.op}, not a Const.{cure}")
        return self._part.constant


class Node(Handle[core.Node]):
    """An operation. Assigning to a property changes the graph."""

    __slots__ = ()

    def __repr__(self) -> str:
        node = self._part
        if self._is_removed:
            return f"<removed Node {node.name}>"
        inputs = [_tensor_name(value).removesuffix(":0") for value in node.inputs[:_MAX_SHOWN]]
        more = ["…"] * (len(node.inputs) > _MAX_SHOWN)
        return f"<Node {node.name} = {node.op}({', '.join(inputs + more)})>"

    @property
    def id(self) -> str:
        """What the edges of a document call it. It starts as the name, and a new name leaves it."""
        return self._live.id

    @property
    def name(self) -> str:
        return self._live.name

    @name.setter
    def name(self, name: str) -> None:
        require_string("name", name)
        with refusing(self._live):
            operations.rename(self._workspace.changes, self._part, name)

    @property
    def op_type(self) -> str:
        """Such as `Relu`. With another, the node keeps its inputs, its attrs and its uses."""
        return self._live.op

    @op_type.setter
    def op_type(self, op: str) -> None:
        require_string("op_type", op)
        with refusing(self._live):
            operations.set_op(self._workspace.changes, self._part, op)

    @property
    def device(self) -> str:
        return self._live.device

    @device.setter
    def device(self, device: str) -> None:
        require_string("device", device)
        with refusing(self._live):
            require_device(self._part.graph, device)
        self._part.device = device

    @property
    def graph(self) -> Graph:
        return graph_handle(self._workspace, self._live.graph)

    @property
    def attributes(self) -> MutableMapping[str, Any]:
        """Its attrs as plain values, defaults included."""
        return _Attributes(self)

    @property
    def inputs(self) -> tuple[Value, ...]:
        return tuple(Value._of(self._workspace, value) for value in self._live.inputs)

    @property
    def outputs(self) -> tuple[Value, ...]:
        return tuple(Value._of(self._workspace, value) for value in self._live.outputs)

    @property
    def control_inputs(self) -> tuple[Node, ...]:
        """The nodes that it waits for without reading them."""
        return tuple(node_handles(self._workspace, self._live.control_inputs))

    @control_inputs.setter
    def control_inputs(self, nodes: Iterable[Node]) -> None:
        node = self._live
        # An arg has no handle, so the caller cannot have meant to drop it.
        unseen = [other for other in node.control_inputs if type(other) is not core.Node]
        with refusing(node):
            others = core_nodes(nodes, node.graph)
            operations.set_control_inputs(self._workspace.changes, node, unseen + others)

    def predecessors(self) -> list[Node]:
        """The nodes that it reads or waits for."""
        return node_handles(self._workspace, self._live.predecessors)

    def successors(self) -> list[Node]:
        return node_handles(self._workspace, self._live.successors)

    def replace_input_with(self, index: int, value: Value | Node | ArrayLike) -> None:
        """An array becomes a constant."""
        node, index = self._live, operator.index(index)
        if not -len(node.inputs) <= index < len(node.inputs):
            raise IndexError(f"{self!r} has {counted(len(node.inputs), 'input')}.")
        dtype = node.inputs[index].dtype
        with refusing(node):
            new: core.Value | Tensor
            if isinstance(value, Value | Node):
                new = core_value(value, node.graph)
            else:
                new = python_values.to_tensor(value, dtype and dtypes.base(dtype))
            operations.set_input(self._workspace.changes, node, index % len(node.inputs), new)

    def replace_with(self, replacement: Node) -> None:
        """Removes this node. `replacement` takes its name, its uses and its control edges."""
        with refusing(self._live):
            [new] = core_nodes([replacement], self._part.graph)
            operations.replace(self._workspace.changes, self._part, new)


class _Attributes(MutableMapping[str, Any]):
    def __init__(self, node: Node) -> None:
        self._node, self._workspace = node, node._workspace

    def __repr__(self) -> str:
        return repr(dict(self))

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._all()))

    def __len__(self) -> int:
        return len(self._all())

    def __contains__(self, key: object) -> bool:
        return key in self._all()

    def __getitem__(self, key: str) -> Any:
        with refusing(self._node._live):
            return python_values.from_attr(self._all()[key], self._read)

    def __setitem__(self, key: str, value: Any) -> None:
        node, module = self._node._live, self._workspace.module
        given = {key: with_func_values(value, node.graph)}
        if key == "value" and node.traits.constant and node.attr("dtype"):
            given = {"dtype": node.attr("dtype"), **given}
        with refusing(node):
            definition = node.ports.definition if node.ports else None
            attrs = python_values.to_attrs(module, definition, given, node.attrs)
            operations.set_attrs(self._workspace.changes, node, attrs)

    def __delitem__(self, key: str) -> None:
        """An attr that has a default goes back to that."""
        if key not in self:
            raise KeyError(key)
        with refusing(self._node._live):
            operations.set_attrs(self._workspace.changes, self._node._live, {key: None})

    def clear(self) -> None:
        raise TypeError("A node cannot be without attrs. Delete them one by one.")

    def _all(self) -> dict[str, AttrValue]:
        node = self._node._live
        return {**self._workspace.module.defaults(node.op), **node.attrs}

    def _read(self, held: Tensor | FuncValue) -> Any:
        module = self._workspace.module
        if isinstance(held, Tensor):
            return _array(LazyTensor(held, module.weights))
        function = None if held.attrs else module.by_id.get(held.function)
        return graph_handle(self._workspace, function) if function else copy.deepcopy(held)


def node_handles(workspace: Workspace, nodes: Iterable[core.Node]) -> list[Node]:
    """Without args, results and anchors, which are no nodes to a user."""
    return [Node._of(workspace, node) for node in dict.fromkeys(nodes) if type(node) is core.Node]


def graph_handle(workspace: Workspace, graph: core_graph.Graph) -> Graph:
    from graphdef_ir.converter.api.ir.graph import Graph

    return Graph._of(workspace, graph)


def core_value(given: object, graph: core_graph.Graph) -> core.Value:
    """A node with one output stands for that."""
    if isinstance(given, Node):
        if len(given.outputs) != 1:
            have = counted(len(given.outputs), "output")
            raise Fault("invalid-edge", f"{given!r} has {have}. Take one of its `outputs`.")
        given = given.outputs[0]
    if not isinstance(given, Value):
        raise TypeError(f"Expected a Value or a Node, not {type(given).__name__}.")
    _require_in(given, given._live.producer.graph, graph)
    return given._part


def core_nodes(given: Iterable[object], graph: core_graph.Graph) -> list[core.Node]:
    nodes = []
    for node in given:
        if not isinstance(node, Node):
            raise TypeError(f"Expected a Node, not {type(node).__name__}.")
        _require_in(node, node._live.graph, graph)
        nodes.append(node._part)
    return nodes


def with_func_values(given: Any, graph: core_graph.Graph) -> Any:
    """An attr's value, with each function in it as a `FuncValue`."""
    if isinstance(given, list | tuple) and given and isinstance(given[0], Handle):
        return [with_func_values(item, graph) for item in given]
    if not isinstance(given, Handle):
        return given
    function = given._live
    if not isinstance(function, core_graph.Function) or function.module is not graph.module:
        raise InvalidError.of("attr-kind", f"{given!r} is no function of this model.")
    return FuncValue(function=function.id)


def _require_in(handle: object, own: core_graph.Graph, graph: core_graph.Graph) -> None:
    if own is not graph:
        where = quote(own.name) if own.module is graph.module else "another model"
        raise Fault("invalid-edge", f"{handle!r} lies in {where}, and not in {quote(graph.name)}.")


def _tensor_name(value: core.Value) -> str:
    node = value.producer
    return node.name + (value.edge.removeprefix(node.id) or ":0")


def _array(tensor: LazyTensor) -> NDArray[Any]:
    return with_values(tensor.record.dtype, tensor.numpy())
