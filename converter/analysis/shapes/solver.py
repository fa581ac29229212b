"""Inference through calls, branches and loops.

A function is run once for each different list of arg types, in terms of symbols of its own args.
Each call puts its own sizes in their place. Past a budget, a function is run for any args at all.
"""

import functools
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import TypeVar

from graphdef_ir.converter.analysis.shapes.constants import as_numbers
from graphdef_ir.converter.analysis.shapes.dims import Atom, Dim, Dims, Symbol, product, size_of
from graphdef_ir.converter.analysis.shapes.propagation import Call, Run
from graphdef_ir.converter.analysis.shapes.records import Records
from graphdef_ir.converter.analysis.shapes.registry import all_rules
from graphdef_ir.converter.analysis.shapes.types import (
    UNKNOWN,
    Type,
    from_recorded,
    join,
    with_symbols,
)
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.calls import CallSite, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.values.elements import Array

T = TypeVar("T")
Steps = Generator[Run, None, T]
"""It yields the runs that it waits for, so that calls may nest deeper than Python's stack."""
Adjust = Callable[[Node, list[Type]], list[Type]]
"""Takes a node and the types of its inputs, and returns the types that its rule is to see."""

_MAX_ROUNDS = 12
_FREE_RUNS = 4
_SPARE_VISITS = 50_000
_MAX_OUTPUTS = 2**16
_MAX_CONSTANT = 2**16


class Solver:
    """What all the runs over one module share."""

    def __init__(
        self,
        module: Module,
        given: Mapping[Node, Dims | None],
        *,
        use_recorded: bool,
        no_empty_axes: bool = False,
        adjust: Adjust | None = None,
    ) -> None:
        self.given, self.use_recorded, self.adjust = given, use_recorded, adjust
        self.no_empty_axes = no_empty_axes
        self.rules = all_rules()
        self.fed: dict[Value, Dims | None] = {
            anchor.inputs[0]: from_recorded(anchor.info.shape)
            for anchor in (module.graph.anchors if module.graph else ())
            if anchor.info and anchor.inputs and not anchor.is_signature_output
            if not anchor.inputs[0].producer.traits.input
        }
        """The inputs of signatures that the graph could also compute, with their stated shapes."""
        self.records = Records()
        self.malformed: dict[Node, Exception] = {}
        self._orders: dict[Graph, list[Node]] = {}
        self._runs: dict[tuple[Graph, tuple[Type, ...], bool], Run] = {}
        self._counts: Counter[Function] = Counter()
        self._spare = _SPARE_VISITS + _FREE_RUNS * sum(len(graph.nodes) for graph in module.graphs)
        self._active: set[Graph] = set()

    def order(self, graph: Graph) -> list[Node]:
        if graph not in self._orders:
            self._orders[graph] = graph.module.analysis(topological_order, graph).members
        return self._orders[graph]

    def is_well_formed(self, node: Node) -> bool:
        ports = node.ports
        if ports is None or ports.input_count != len(node.inputs):
            return False
        for value in node.inputs:
            if value.is_list:
                return False
        return (ports.output_count or 0) <= _MAX_OUTPUTS

    def constant(self, value: Value, type: Type) -> Array | None:
        if value in self.fed or value.producer in self.given:
            return None
        if (array := as_numbers(type, value.dtype)) is not None:
            return array
        held = value.constant
        try:
            return held.numpy() if held and held.size <= _MAX_CONSTANT else None
        except (Fault, ValueError):
            return None

    def run_for_any_args(self, graph: Graph) -> Run:
        waiting: list[Iterator[Run]] = [self._run(graph, (UNKNOWN,) * len(graph.args), False)]
        while waiting:
            if needed := next(waiting[-1], None):
                waiting.append(needed.steps())
            else:
                waiting.pop()
        return self._runs[graph, (UNKNOWN,) * len(graph.args), False]

    def call(self, node: Node, types: list[Type], is_suspect: bool) -> Steps[Call | None]:
        """None for a call that is not understood, and for recursion."""
        site = node.graph.module.analysis(call_site, node)
        if site is None or not self._active.isdisjoint(site.callees):
            return None
        operands = types[site.first_operand :]
        if site.kind == "while":
            return (yield from self._loop(site, operands, is_suspect))
        runs, options = [], []
        for callee in _taken(site, types[0]) if site.first_operand else site.callees:
            run, results = yield from self._apply(site, callee, operands, is_suspect)
            runs.append(run)
            options.append(results)
        outputs = [functools.reduce(join, each) for each in zip(*options, strict=True)]
        return Call(outputs, runs, any(map(_returns_suspect, runs)), site.kind == "call")

    def _loop(self, site: CallSite, state: list[Type], is_suspect: bool) -> Steps[Call | None]:
        (cond, body), passes = site.callees, list[Run]()
        if len(state) != len(body.results):
            return None
        for round in range(_MAX_ROUNDS + 1):
            if round == _MAX_ROUNDS:
                state = [UNKNOWN] * len(state)
            run, results = yield from self._apply(site, body, state, is_suspect)
            passes.append(run)
            is_suspect = is_suspect or bool(run.stale) or _returns_suspect(run)
            state, before = [*map(join, state, results)], state
            if state == before:
                break
        tested, _ = yield from self._apply(site, cond, state, is_suspect)
        return Call(state, [tested, passes[-1]], is_suspect, first_pass=passes[0])

    def _apply(
        self, site: CallSite, function: Function, operands: Sequence[Type], is_suspect: bool
    ) -> Steps[tuple[Run, list[Type]]]:
        """The run of a function, and its results in the caller's terms."""
        args, actual = _abstracted(function, operands)
        if (function, args, is_suspect) not in self._runs and not self._can_afford(function):
            args, actual = (UNKNOWN,) * len(args), {}
        run = yield from self._run(function, args, is_suspect)
        # What the function made is named after this call, since another call makes other sizes.
        # The branches of an If, and the passes of a loop, have nothing of that in common.
        results = [run.type(result.inputs[0]) for result in function.results]
        for port, type in enumerate(results if site.kind == "call" else ()):
            for axis, dim in enumerate(type.shape or ()):
                if isinstance(dim, Symbol) and len(dim.atoms) == dim.factor == 1:
                    actual.setdefault(dim.atoms[0], size_of(site.node.output(port), axis))

        def in_caller(symbol: Symbol) -> Dim:
            return product([symbol.factor, *map(actual.get, symbol.atoms)])

        return run, [with_symbols(type, in_caller) for type in results]

    def _can_afford(self, function: Function) -> bool:
        self._counts[function] += 1
        if self._counts[function] > _FREE_RUNS:
            self._spare -= len(self.order(function))
        return self._counts[function] <= _FREE_RUNS or self._spare > 0

    def _run(self, graph: Graph, args: tuple[Type, ...], is_suspect: bool) -> Steps[Run]:
        key = graph, args, is_suspect
        if key not in self._runs:
            given: dict[Node, Type] = dict(zip(graph.args, args, strict=True))
            self._runs[key] = Run(self, graph, given, is_suspect=is_suspect)
            self._active.add(graph)
            yield self._runs[key]
            self._active.remove(graph)
        return self._runs[key]


def _returns_suspect(run: Run) -> bool:
    return not run.suspect.isdisjoint(run.graph.results)


def _abstracted(
    function: Function, operands: Sequence[Type]
) -> tuple[tuple[Type, ...], dict[Atom, Dim]]:
    """The operands in terms of the function's own args, and what each of those atoms stands for."""
    own: dict[Symbol, Symbol] = {}
    pairs = [(arg.output(), type) for arg, type in zip(function.args, operands, strict=True)]
    for value, type in pairs:
        for axis, dim in enumerate(type.shape or ()):
            if isinstance(dim, Symbol) and dim not in own:
                own[dim] = size_of(value, axis)

    def renamed(value: Value, symbol: Symbol) -> Symbol:
        return own.get(symbol) or own.setdefault(symbol, size_of(value, f"held{len(own)}"))

    args = tuple(with_symbols(type, functools.partial(renamed, value)) for value, type in pairs)
    return args, {inner.atoms[0]: outer for outer, inner in own.items()}


def _taken(site: CallSite, selector: Type) -> Sequence[Function]:
    """The branches that may run."""
    choice = selector.elements[0] if selector.elements and selector.shape == () else None
    if not isinstance(choice, int):
        return site.callees
    if site.kind == "if":
        return [site.callees[0 if choice else 1]]
    return [site.callees[choice if 0 <= choice < len(site.callees) else -1]]
