"""Shape inference over a whole module. Use it as `module.analysis(Shapes, module)`."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.shapes.dims import Dim, Dims, size_of
from graphdef_ir.converter.analysis.shapes.faults import STALE, ShapeFault, called_by
from graphdef_ir.converter.analysis.shapes.propagation import Run
from graphdef_ir.converter.analysis.shapes.solver import Adjust, Solver
from graphdef_ir.converter.analysis.shapes.types import (
    UNKNOWN,
    Type,
    from_recorded,
    join,
    to_recorded,
)
from graphdef_ir.converter.ir.calls import INTERFACE, CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.schemas.values import Shape

Caller = tuple[Run, Node] | None


class Shapes:
    """What holds of each tensor whenever it is computed, in every call of its function.

    `inputs` gives input nodes a shape in place of their own. Without `use_recorded`, records such
    as `_output_shapes` are ignored. With `is_closed`, only the calls that the graph makes count.
    `adjust` lets a pass see what a change would give before it makes the change.
    With `no_empty_axes`, a free size is taken not to be 0. That is for reports, never for passes.
    A value that is made after the analysis is unknown to it.
    """

    def __init__(
        self,
        module: Module,
        inputs: Mapping[Node, Shape] | None = None,
        *,
        use_recorded: bool = True,
        no_empty_axes: bool = False,
        is_closed: bool = False,
        adjust: Adjust | None = None,
    ) -> None:
        given = {node: from_recorded(shape) for node, shape in (inputs or {}).items()}
        self._module = module
        self._solver = Solver(
            module, given, use_recorded=use_recorded, no_empty_axes=no_empty_axes, adjust=adjust
        )
        self._runs: dict[Graph, list[Run]] = defaultdict(list)
        self._callers: dict[Run, Caller] = {}
        self._symbols: dict[tuple[Graph, Dims], Dim] = {}
        if is_closed and module.graph is not None:
            self._adopt(self._solver.run_for_any_args(module.graph))
        else:
            self._solve()

    def type(self, value: Value) -> Type:
        """Each size is an int or a symbol. Symbols can be compared within one graph or function."""
        graph = value.producer.graph
        runs = self._runs.get(graph, ())
        if len(runs) <= 1:
            return runs[0].type(value) if runs else UNKNOWN
        types = [run.type(value) for run in runs]
        joined = functools.reduce(join, types)
        if not joined.shape:
            return joined
        # Two sizes that are equal in each call share a symbol, though the calls differ.
        columns = enumerate(zip(*(type.shape or () for type in types), strict=True))
        dims = [
            self._symbols.setdefault((graph, sizes), size_of(value, axis)) if dim is None else dim
            for dim, (axis, sizes) in zip(joined.shape, columns, strict=True)
        ]
        return joined._replace(shape=tuple(dims))

    def covers(self, graph: Graph) -> bool:
        """Whether shapes were inferred in `graph`. With `is_closed`, some functions never run."""
        return graph in self._runs

    def shape(self, value: Value) -> Shape:
        return to_recorded(self.type(value).shape)

    def constant(self, value: Value) -> Array | None:
        """Its elements, if all are known and they are not very many."""
        return self._solver.constant(value, self.type(value))

    @functools.cached_property
    def faults(self) -> list[ShapeFault]:
        """At most one for a node, and none for what only follows from another."""
        callers = self._callers | self._first_passes()
        if not any(run.faults for run in callers):
            return []
        certain = reachable(map(self._solver.run_for_any_args, self._roots()), self._sure_callees)
        found: dict[Node, ShapeFault] = {}
        for run in sorted(callers, key=lambda run: run not in certain):
            for node, fault in run.faults.items():
                caller, message = callers[run], fault.message
                if caller and (fault.code != STALE or not node.inputs):
                    message += called_by(caller[1], caller[0].input_types(caller[1]))
                is_conditional = run not in certain or self._is_enclosed(node)
                found.setdefault(node, ShapeFault(node, fault.code, message, is_conditional))
        return list(found.values())

    @property
    def ops_without_rule(self) -> list[str]:
        return sorted({op for run in self._callers for op in run.ops_without_rule})

    @property
    def malformed(self) -> Mapping[Node, Exception]:
        """The nodes whose rule could not read their attrs. Their outputs are unknown."""
        return self._solver.malformed

    def _solve(self) -> None:
        module, solver = self._module, self._solver
        pending: list[Function] = []
        if module.graph is not None:
            pending += self._adopt(solver.run_for_any_args(module.graph))
        pending += self._entry_points()
        opened: set[Function] = set()
        # The functions that nothing runs come last.
        for function in (None, *module.functions):
            pending += [function] if function and function not in self._runs else []
            while pending:
                if (entry := pending.pop()) not in opened:
                    opened.add(entry)
                    pending += self._adopt(solver.run_for_any_args(entry))

    def _roots(self) -> list[Graph]:
        """What the document is there to run: its graph, or else the functions that none calls."""
        module = self._module
        if module.graph is not None:
            return [module.graph]
        calls = CallGraph(module)
        return [f for f in module.functions if all(n.graph is f for n in calls.callers(f))]

    def _entry_points(self) -> list[Function]:
        """The functions that may be called from outside, with args that are not seen here."""
        module, shell = self._module, self._module.shell
        ids = {*module.anchored, *(e.gradient for e in shell.gradients)}
        ids |= {entry.gradient for entry in shell.registered_gradients}
        ids |= {id for function in module.functions for _, id in function.attrs.functions}
        is_library = module.graph is None or not module.graph.nodes
        return [f for f in module.functions if is_library or f.id in ids or INTERFACE in f.attrs]

    def _adopt(self, root: Run) -> list[Function]:
        """Counts a run and those that it leads to. Returns the functions they use in other ways."""
        by_id, others = self._module.by_id, list[Function]()
        pending: list[tuple[Run, Caller]] = [(root, None)]
        while pending:
            run, caller = pending.pop()
            if run in self._callers:
                continue
            self._callers[run] = caller
            self._runs[run.graph].append(run)
            for node in self._solver.order(run.graph) if by_id else ():
                if node in run.calls:
                    pending += [(callee, (run, node)) for callee in run.calls[node].runs]
                elif node.traits.call or node.attrs.functions:
                    ids = [node.op, *(id for _, id in node.attrs.functions)]
                    others += [by_id[id] for id in ids if id in by_id]
        return others

    def _first_passes(self) -> dict[Run, Caller]:
        """Of loops, with the calls that they are sure to make. Only their faults count."""
        found: dict[Run, Caller] = {}
        pending = list(self._callers)
        while pending:
            run = pending.pop()
            for node, call in run.calls.items():
                for callee in call.runs if call.is_sure else filter(None, [call.first_pass]):
                    if callee not in found and callee not in self._callers:
                        found[callee] = run, node
                        pending.append(callee)
        return found

    def _sure_callees(self, run: Run) -> Iterator[Run]:
        for node, call in run.calls.items():
            if call.is_sure and not self._is_enclosed(node):
                yield from call.runs

    def _is_enclosed(self, node: Node) -> bool:
        return self._module.analysis(Contexts, node.graph).of_node(node).depth > 0


def computed_shapes(module: Module) -> Shapes:
    """Infer without the records. A stale one must not decide what a graph computes."""
    return Shapes(module, use_recorded=False)
