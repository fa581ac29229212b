"""A part of the top-level graph that `tf.saved_model.load` must run as a function."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import INPUT_SHAPES
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.pipelines.loaders.bindings import Bindings
from graphdef_ir.converter.serde.containers.loaders import COPY_PREFIX
from graphdef_ir.converter.serde.containers.object_graph import MISMATCH
from graphdef_ir.schemas.values import AttrValue, FuncValue


@dataclass
class EntryPoint:
    """A signature, or what initialises one table."""

    graph: Graph
    bindings: Bindings
    inputs: dict[str, Value] = field(default_factory=dict)
    """By key, in the order of the function's args."""
    outputs: Sequence[Value] = ()
    """In the order of the function's results."""
    targets: Sequence[Node] = ()
    """The nodes to run for their effects."""

    def is_call_of(self, function: str, captures: list[int]) -> bool:
        """Whether it is just one call of the function, with the operands that the loader passes."""
        nodes = self.nodes()
        site = call_site(nodes[0]) if len(nodes) == 1 else None
        if site is None or site.kind != "call" or site.callees[0].id != function:
            return False
        given, count = site.operands, len(self.inputs)
        return (
            given[:count] == [*self.inputs.values()]
            and [self.bindings.numbers.get(value) for value in given[count:]] == captures
            and (bool(self.targets) or site.node.outputs == [*self.outputs])
        )

    def nodes(self) -> list[Node]:
        """Return what runs, apart from the inputs and the tensors of objects."""
        fed, bound = {*self.inputs.values()}, self.bindings.numbers

        def computing(values: Sequence[Value]) -> Iterator[Node]:
            return (value.producer for value in values if value not in fed and value not in bound)

        def before(node: Node) -> Iterator[Node]:
            yield from computing(node.inputs)
            for other in node.control_inputs:
                is_input = other.traits.input or other.traits.optional_input
                is_given = other.output() in bound or (is_input and other.output() in fed)
                if not (is_given or other in self.bindings.asset_writes):
                    yield other

        needed = reachable([*computing(self.outputs), *self.targets], before)
        return sorted(needed, key=self.graph.module.analysis(_positions, self.graph).__getitem__)

    def copy(self, name: str) -> tuple[Function, list[int]]:
        """Return a new function that does the same, and the objects that it captures."""
        module, nodes = self.graph.module, self.nodes()
        for node in nodes:
            _require_copyable(node)
        effects, enclosed = Effects(module), Contexts(self.graph).enclosed
        function = module.add_function(COPY_PREFIX + name_for(name))
        values: dict[Value, Value] = {}
        for key, value in self.inputs.items():
            arg = function.add_arg(name_for(key), value.dtype)
            arg.update_attrs({"_user_specified_name": AttrValue(string=key)})
            values[value] = arg.output()
        captures: dict[int, Value] = {}
        for value in (*(value for node in nodes for value in node.inputs), *self.outputs):
            if value not in values and (number := self.bindings.numbers.get(value)) is not None:
                if number not in captures:
                    captures[number] = function.add_arg("captured", value.dtype).output()
                values[value] = captures[number]
        shapes = [value.shape for value in self.inputs.values()] + ["unknown"] * len(captures)
        function.attrs = function.attrs.updated({INPUT_SHAPES: AttrValue(shapes=shapes)})
        for node, copy in function.clone(nodes, values).items():
            copy.name, copy.colocate_with, copy.mentions = copy.id, (), None
            copy.update_attrs({"_class": None})
            if node.traits.optional_input:
                copy.become("Identity", copy.inputs)
            function.spec.is_stateful |= effects.of(node) > Effect.NONE
            # A node in a v1 branch may be dead, and what it lies before runs it anyway.
            if effects.of(node) >= Effect.REPORTS and node not in enclosed:
                function.add_control_result(copy)
        for index, value in enumerate(self.outputs):
            # The loader tells results apart by their tensors, so each needs its own.
            function.add_result(function.add("Identity", [values[value]]).output(), f"out_{index}")
        return function, [*captures]


def add_call(graph: Graph, callee: Function, operands: Sequence[Value]) -> Node:
    attrs = {
        "f": AttrValue(func=FuncValue(function=callee.id)),
        "Tout": AttrValue(types=[result.spec.type or "" for result in callee.results]),
    }
    return graph.add("StatefulPartitionedCall", operands, attrs)


def _positions(graph: Graph) -> dict[Node, int]:
    return {node: index for index, node in enumerate((*graph.members, *graph.missing.values()))}


def _require_copyable(node: Node) -> None:
    name, traits = quote(node.label), node.traits
    makes_handle = traits.call and not node.inputs and node.output_type(0) == "resource"
    if traits.variable or traits.table or makes_handle:
        raise Fault(
            MISMATCH,
            f"{name} is a variable or a table that the object graph lacks, so "
            "`tf.saved_model.load` could not create it. Use a constant, or freeze the model first.",
        )
    if traits.input or type(node) is not Node:
        message = f"`tf.saved_model.load` would have no value for {name}. Make it an input."
        raise Fault(MISMATCH, message)
