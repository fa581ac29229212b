"""One run of the rules over one graph, for given types of its args."""

from __future__ import annotations

import functools
import heapq
import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.shapes import faults, records
from graphdef_ir.converter.analysis.shapes.combinators import compatible, merge
from graphdef_ir.converter.analysis.shapes.constants import TRACKED_TYPES, holding, is_small
from graphdef_ir.converter.analysis.shapes.context import RuleContext
from graphdef_ir.converter.analysis.shapes.dims import MAX_SIZE, Dims, size_of
from graphdef_ir.converter.analysis.shapes.faults import STALE, ShapeFault
from graphdef_ir.converter.analysis.shapes.registry import EVALUATORS, Outputs
from graphdef_ir.converter.analysis.shapes.types import (
    MAX_ELEMENTS,
    MAX_RANK,
    UNKNOWN,
    Type,
    from_recorded,
    join,
    join_shapes,
    to_recorded,
)
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import NO_PORT, Node, Value
from graphdef_ir.converter.ir.order import dependencies
from graphdef_ir.converter.ir.traits import CALL_KINDS

if TYPE_CHECKING:
    from graphdef_ir.converter.analysis.shapes.solver import Solver

# What a rule raises on an attr that is missing or of the wrong kind, which the checks report.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_MAX_VISITS = 12
_UNKNOWNS = itertools.repeat(UNKNOWN)


class Call(NamedTuple):
    """What a call, an If, a Case or a While comes to."""

    outputs: Outputs
    runs: list[Run]
    is_suspect: bool
    """Whether a result follows a fault or a stale record."""
    is_sure: bool = False
    """Whether the runs happen whenever the node runs."""
    first_pass: Run | None = None
    """Of a loop's body. A fault makes its results unknown, which hides it from the later passes."""


class Run:
    def __init__(
        self, solver: Solver, graph: Graph, args: Mapping[Node, Type], *, is_suspect: bool = False
    ) -> None:
        self.solver, self.graph = solver, graph
        self.faults: dict[Node, ShapeFault] = {}
        self.stale: set[Node] = set()
        """The nodes whose records are contradicted."""
        self.suspect: set[Node] = set()
        """Those, and all after them: their records may be as old, so they are not trusted."""
        self.is_suspect = is_suspect
        """All its nodes are suspect, since its caller is."""
        self.calls: dict[Node, Call] = {}
        self.ops_without_rule: set[str] = set()
        self._args = args
        self._types: dict[Value, Type] = {}
        self._outputs: dict[Node, Outputs] = {}
        # By op, attrs and input types. Each holds those types, so that no others get their ids.
        self._ruled: dict[tuple[object, ...], tuple[Outputs, list[Type]]] = {}
        self._distinct: dict[Type, Type] = {}

    def steps(self) -> Iterator[Run]:
        """Visits the nodes, and yields each run of a function that must be complete first."""
        order = self.solver.order(self.graph)
        for node in order:
            if node.traits.call:
                yield from self._call(node)
            self._visit(node)
        yield from self._settle_loops(order)
        self._ruled, self._distinct = {}, {}

    def visit_alone(self, node: Node, inputs: Mapping[Value, Type]) -> None:
        """In place of `steps`, for one node that is no call and no Merge."""
        self._types |= inputs
        self._visit(node)

    def type(self, value: Value) -> Type:
        found = self._types.get(value)
        if found is not None:
            return found
        # A node may claim thousands of outputs that nothing reads, so these are made on demand.
        outputs = self._outputs.get(value.producer)
        return _named(value, _at(outputs, value.port)) if value.port != NO_PORT else UNKNOWN

    def input_types(self, node: Node) -> list[Type]:
        return [*map(self._types.get, node.inputs, _UNKNOWNS)]

    def _call(self, node: Node) -> Iterator[Run]:
        self.calls.pop(node, None)
        is_suspect = self.is_suspect or node in self.suspect or self._follows_suspect(node)
        if call := (yield from self.solver.call(node, self.input_types(node), is_suspect)):
            self.calls[node] = call
            if call.is_suspect:
                self.suspect.add(node)
            elif call.first_pass and self.solver.use_recorded and not is_suspect:
                self._check_invariants(node, call.first_pass)

    def _check_invariants(self, loop: Node, first_pass: Run) -> None:
        """TensorFlow holds a loop to its `output_shapes`, or else to the shapes that enter it."""
        stated = [*map(from_recorded, loop.attr("output_shapes") or ())]
        promised = stated or [type.shape for type in self.input_types(loop)]
        for port, (shape, result) in enumerate(
            zip(promised, first_pass.graph.results, strict=False)
        ):
            found = first_pass.type(result.inputs[0]).shape
            if not compatible(shape, found):
                message = faults.changed_in_loop(loop.output(port), shape, found)
                self.faults.setdefault(loop, ShapeFault(loop, STALE, message))
                self.stale.add(loop)
                self.suspect.add(loop)

    def _visit(self, node: Node) -> None:
        solver, types = self.solver, self.input_types(node)
        if solver.adjust:
            types = solver.adjust(node, types)
        if self.is_suspect or (self.suspect and self._follows_suspect(node)):
            self.suspect.add(node)
        try:
            outputs = self._infer(node, types)
        except Fault as fault:
            message = faults.cannot_run(node, fault.message, types)
            self.faults.setdefault(node, ShapeFault(node, fault.code, message))
            outputs = None
            self.suspect.add(node)
        if node in solver.given:
            outputs = self._with_given(node)
        elif solver.use_recorded and (recorded := solver.records.of_outputs(node)):
            outputs = self._with_records(node, outputs, recorded, types)
        self._outputs[node] = outputs
        for value in node.values.values():
            if value.port != NO_PORT:
                found = outputs if type(outputs) is Type else _at(outputs, value.port)
                if value in solver.fed and node not in solver.given:
                    found = _fed(found, solver.fed[value])
                self._types[value] = _named(value, found)

    def _follows_suspect(self, node: Node) -> bool:
        return any(value.producer in self.suspect for value in node.inputs)

    def _infer(self, node: Node, types: list[Type]) -> Outputs:
        key = node.op, id(node.attrs), *map(id, types)
        if known := self._ruled.get(key):
            return known[0]
        solver = self.solver
        if isinstance(node, Arg):
            return self._args.get(node)
        if node.traits.call:
            if CALL_KINDS.get(node.op) == "case" and types:
                RuleContext(node, types, solver.constant).scalars(0)
            return self.calls[node].outputs if node in self.calls else None
        if node.traits.merge:
            return [self._merged(node), ()]
        rule = solver.rules.get(node.op)
        if rule is None:
            if type(node) is Node and node.output_count != 0:
                self.ops_without_rule.add(node.op)
            return None
        if not solver.is_well_formed(node):
            return None
        try:
            context = RuleContext(node, types, solver.constant, solver.no_empty_axes)
            outputs = rule(context)
            if node.op in EVALUATORS and any(type.elements for type in types):
                outputs = _evaluated(context, outputs)
            outputs = self._shared(outputs)
        except _MALFORMED as error:
            solver.malformed[node] = error
            return None
        # An edge that reads a whole list is unknown too, and no rule may see it.
        if context.is_reusable and UNKNOWN not in types:
            self._ruled[key] = outputs, types
        return outputs

    def _shared(self, outputs: Outputs) -> Outputs:
        """Make equal types one object, so that the nodes which read them can share a result."""
        if type(outputs) is list:
            return [self._first_equal(_at(outputs, port)) for port in range(len(outputs))]
        return self._first_equal(_at(outputs, 0))

    def _first_equal(self, found: Type) -> Type:
        # Elements may differ and yet be equal, as 1 and 1.0 are.
        return found if found.elements else self._distinct.setdefault(found, found)

    def _with_given(self, node: Node) -> Outputs:
        shape = self.solver.given[node]
        stated = [Type(records.declared(node)), *self.solver.records.of_outputs(node)]
        if any(join_shapes(type.shape, shape) != type.shape for type in stated):
            self.suspect.add(node)
        return [shape]

    def _with_records(
        self, node: Node, outputs: Outputs, recorded: list[Type], types: list[Type]
    ) -> Outputs:
        if len(recorded) == 1 and records.adds_nothing(recorded[0], only := _at(outputs, 0)):
            return [only]
        found = [_at(outputs, port) for port in range(len(recorded))]
        if all(map(records.adds_nothing, recorded, found)):
            return found
        for port, (type, record) in enumerate(zip(found, recorded, strict=True)):
            if not compatible(type.shape, record.shape):
                if node not in self.suspect:
                    value = node.output(port)
                    message = faults.contradicted(value, record.shape, type.shape, types)
                    self.faults[node] = ShapeFault(node, STALE, message)
                self.stale.add(node)
                self.suspect.add(node)
        if node in self.suspect:
            return outputs
        return [
            Type(merge(type.shape, record.shape), type.elements, type.handle or record.handle)
            for type, record in zip(found, recorded, strict=True)
        ]

    def _merged(self, node: Node) -> Type:
        """A back edge that has not been reached adds nothing yet."""
        reached = [
            self.type(value)
            for value in node.inputs
            if value in self._types or not value.producer.traits.next_iteration
        ]
        if node in self._outputs and any(v.producer.traits.next_iteration for v in node.inputs):
            # It only ever grows wider, so that the loop comes to rest.
            reached.append(_at(self._outputs[node], 0))
        return functools.reduce(join, reached) if reached else UNKNOWN

    def _settle_loops(self, order: list[Node]) -> Iterator[Run]:
        """Sweeps over what the back edges change, until they change nothing."""
        merges = [n for n in order if n.traits.merge]
        heads = [n for n in merges if any(v.producer.traits.next_iteration for v in n.inputs)]
        if not heads:
            return
        unsettled = self._unsettled(order)
        position = {node: index for index, node in enumerate(order)}
        pending = [(0, position[node]) for node in heads]
        queued, budget = set(heads), _MAX_VISITS * len(order)
        while pending:
            sweep, index = heapq.heappop(pending)
            queued.remove(node := order[index])
            before = self._state(node)
            if (budget := budget - 1) == 0:
                self._outputs |= dict.fromkeys(heads)
                for each in order:
                    yield from self._revisit(each, unsettled)
                return
            yield from self._revisit(node, unsettled)
            for user in node.consumers if self._state(node) != before else ():
                if user in position and user not in queued:
                    queued.add(user)
                    heapq.heappush(pending, (sweep + (position[user] <= index), position[user]))

    def _state(self, node: Node) -> object:
        return [self._types.get(value) for value in node.values.values()], node in self.suspect

    def _unsettled(self, order: list[Node]) -> set[Node]:
        """The nodes that may never see the types of a loop's first pass.

        Those lie after a loop, or in a branch that the first pass may not take.
        """
        contexts, found = self.graph.module.analysis(Contexts, self.graph), set[Node]()
        for node in order:
            predicate = contexts.of_node(node).predicate
            is_in_branch = predicate is not None and predicate.producer.op != "LoopCond"
            if is_in_branch or node.traits.exit or not found.isdisjoint(dependencies(node)):
                found.add(node)
        return found

    def _revisit(self, node: Node, unsettled: set[Node]) -> Iterator[Run]:
        earlier = None
        if node in unsettled:
            earlier = self.faults.pop(node, None)
            self.stale.discard(node)
            self.suspect.discard(node)
        if node.traits.call:
            yield from self._call(node)
        self._visit(node)
        # In a loop it follows itself, which must not silence it.
        if earlier and earlier.code == STALE and node in self.stale:
            self.faults.setdefault(node, earlier)


def _at(outputs: Outputs, port: int) -> Type:
    output: Any = outputs
    if type(output) is list:
        output = output[port] if port < len(output) else None
    return output if type(output) is Type else Type(output)


def _evaluated(context: RuleContext, outputs: Outputs) -> Outputs:
    node = context.node
    dtype = node.output_type(0)
    if dtype not in TRACKED_TYPES or context.output_count > MAX_ELEMENTS:
        return outputs
    types = [_at(outputs, port) for port in range(context.output_count)]
    if not all(is_small(type.shape) for type in types):
        return outputs
    found = EVALUATORS[node.op](context)
    if found is None:
        return outputs
    arrays = found if isinstance(found, list) else [found]
    return [holding(t.shape, array, dtype) for t, array in zip(types, arrays, strict=True)]


def _fed(computed: Type, stated: Dims | None) -> Type:
    """A caller may feed anything of the stated shape in place of what the graph computes."""
    plain = from_recorded(to_recorded(computed.shape))
    return Type(plain if stated is None else join_shapes(plain, stated))


def _named(value: Value, found: Type) -> Type:
    """With a symbol for each size that is not known."""
    shape = found.shape
    if not shape:
        return found
    if len(shape) > MAX_RANK:
        return UNKNOWN
    for dim in shape:
        if dim is None or (type(dim) is int and not 0 <= dim <= MAX_SIZE):
            break
    else:
        return found
    dims = [
        size_of(value, axis) if d is None or (type(d) is int and not 0 <= d <= MAX_SIZE) else d
        for axis, d in enumerate(shape)
    ]
    return Type(tuple(dims), found.elements, found.handle)
