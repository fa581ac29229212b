"""Adds nodes before a node, so that a rewrite reads as its formula: `b.Mul(x, b.const(2))`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

from graphdef_ir.converter.ir.families import BATCH_NORMS
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.inference import input_sizes
from graphdef_ir.converter.ir.ops.ports import Ports
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.kinds import key_of
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.schemas.ops import OpDef
from graphdef_ir.schemas.values import AttrValue


class Builder:
    """Adds nodes before `node`: on its device, in its v1 frame and branch, after what it awaits.

    `b.Op(*inputs, **attrs)` returns output 0 of a new node. An attr is a plain Python value or an
    `AttrValue`. An input that is no `Value` becomes a constant, of the dtype that the op or its
    other inputs ask for, and else int32.

    `dtype` is the default of `const`, and the `T` of a node whose inputs do not tell it.
    `after` replaces the nodes that constants wait for, if an input of `node` is about to go.
    """

    def __init__(
        self, node: Node, *, dtype: str | None = None, after: Iterable[Node] | None = None
    ) -> None:
        self.node = node
        self._dtype = dtype
        self._computed: set[Node] = set()
        if after is not None:
            self._guards = list(after)

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if not op[0].isupper():
            raise AttributeError(op)
        return partial(self.add, op)

    def add(self, op: str, /, *inputs: Any, **attrs: Any) -> Value:
        node = self.node
        operands, typed = self._arguments(op, inputs, attrs)
        new = node.graph.add(op, operands, typed, id=f"{node.id}/{op}", before=node)
        new.device = node.device
        if self._computed.isdisjoint(value.producer for value in operands):
            new.add_control_inputs(node.control_inputs if operands else self._guards)
        if operands:
            self._computed.add(new)
        return new.output()

    def const(self, value: Any, dtype: str | None = None, *, name: str = "Const") -> Value:
        """Add a constant. By default it has the builder's dtype, or else the node's `T`."""
        node = self.node
        dtype = dtypes.base(dtype or self._dtype or node.attr("T") or "")
        if name == "Const" and node.op in BATCH_NORMS:
            name = "constant"  # Grappler takes `Const` for the epsilon, even if the name is in use.
        new = node.graph.add_constant(value, dtype, id=f"{node.id}/{name}", before=node)
        new.device = node.device
        new.add_control_inputs(self._guards)
        return new.output()

    def cast(self, value: Value, dtype: str | None) -> Value:
        return value if value.dtype == dtype else self.Cast(value, DstT=dtype)

    def copy(self, *inputs: Any) -> Value:
        """Add a node with the same op and public attrs, and by default the same inputs."""
        return self.add(self.node.op, *(inputs or self.node.inputs), **self.node.attrs.public())

    def become(self, op: str, /, *inputs: Any, **attrs: Any) -> None:
        """Turn the node itself into `op`. It keeps its id, its readers and its control edges."""
        self.node.become(op, *self._arguments(op, inputs, attrs))

    @cached_property
    def _guards(self) -> list[Node]:
        return v1_guards(self.node, self.node.inputs)

    def _arguments(
        self, op: str, inputs: Sequence[Any], attrs: dict[str, Any]
    ) -> tuple[list[Value], dict[str, AttrValue]]:
        definition = self.node.graph.module.ops.definition(op) or OpDef(name=op)
        kinds = {attr.name: attr.type for attr in definition.attrs}
        typed = {
            name: value
            if isinstance(value, AttrValue)
            else AttrValue(**{key_of(kinds[name]): value})
            for name, value in attrs.items()
        }
        sizes = input_sizes(Ports(definition, typed), len(inputs)) or ()
        args = [
            arg for arg, size in zip(definition.inputs, sizes, strict=False) for _ in range(size)
        ]
        known = {name: value.type for name, value in typed.items()}
        for arg, given in zip(args, inputs, strict=False):
            if isinstance(given, Value) and arg.type_attr:
                known[arg.type_attr] = known.get(arg.type_attr) or given.dtype
        if self._dtype and known.get("T", "") is None:
            known["T"], typed["T"] = self._dtype, AttrValue(type=self._dtype)
        wanted = {at: arg.type or known.get(arg.type_attr or "") for at, arg in enumerate(args)}
        operands = [
            given if isinstance(given, Value) else self.const(given, wanted.get(at) or "int32")
            for at, given in enumerate(inputs)
        ]
        return operands, typed


def v1_guards(node: Node, inputs: Iterable[Value]) -> list[Node]:
    """Return what a constant must wait for, to lie in the v1 frame and branch of these inputs."""
    graph = node.graph
    # The module's table of traits answers at once for a model with no v1 control flow.
    has_flow = any(traits.v1_control_flow for traits in graph.module.traits.values())
    if not (has_flow and any(other.traits.v1_control_flow for other in graph.by_id.values())):
        return []
    guards = [*node.control_inputs]
    for value in inputs:
        source = value.producer
        guards += source.control_inputs if source.traits.constant else [pivot(value, node)]
    return guards
