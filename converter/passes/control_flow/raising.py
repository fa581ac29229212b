"""Raises v1 control flow: each cond becomes an If or a Case, and each loop a While.

It keeps what the data edges compute, and drops the control edges of what it moves. So it is only
for a frozen graph. What is no whole cond or loop stays as it is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from graphdef_ir.converter.analysis.contexts import is_loop_merge
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import ancestors_among, reachable, topological_order
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable
from graphdef_ir.schemas.values import AttrValue, FuncValue


class _Branch(NamedTuple):
    predicate: Value
    port: int


_Frame = tuple[str, ...]
"""The names of a loop and of those around it."""
_Guards = frozenset[_Branch | _Frame]
"""The branches that must be taken for a value to be live, and the frames that it lies in."""


class _Slice(NamedTuple):
    """What computes `results` inside a branch or a loop."""

    results: list[Value]
    nodes: set[Node]
    entries: list[Value]
    """What those read from elsewhere."""


def raise_control_flow(module: Module) -> None:
    for graph in list(module.graphs):
        nodes = graph.nodes
        if any(node.traits.merge for node in nodes) and not any(map(is_awaited_write, nodes)):
            _Raiser(graph).run()
            erase_unreachable(graph, [*graph.anchors, *graph.control_results])


def is_awaited_write(node: Node) -> bool:
    """Whether a control edge, and not just its flow, orders this write to a TensorArray."""
    writes = ("TensorArrayWrite", "TensorArrayScatter", "TensorArraySplit")
    return node.op.startswith(writes) and bool(node.control_outputs)


class _Raiser:
    """Merges and Exits turn into Identities, so that the values that guards name stay valid."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._guards: dict[Node, _Guards] = {}
        self._frames: dict[Node, _Frame] = {}
        self._conds: dict[tuple[_Guards, Value], list[Node]] = defaultdict(list)
        self._loops: dict[_Frame, list[Node]] = defaultdict(list)
        """The Merges and the LoopCond of each."""
        self._predicates: dict[Node, Value] = {}
        self._widths: dict[Value, set[int]] = defaultdict(set)
        """How many outputs the Switches on each predicate have."""
        self._positions: dict[Node, int] = {}
        self._moved: set[Node] = set()
        for node in topological_order(graph).members:
            self._place(node)

    def run(self) -> None:
        """Goes from the inside out, so that each body holds plain nodes by the time it moves."""
        jobs: list[tuple[int, Callable[[], None]]] = []
        for frame, nodes in self._loops.items():
            depth = max(len(self._guards[node]) for node in nodes)
            jobs.append((depth, partial(self._raise_loop, frame, nodes)))
        for (outer, predicate), merges in self._conds.items():
            jobs.append((len(outer) + 1, partial(self._raise_conds, predicate, merges)))
        for _, job in sorted(jobs, key=lambda job: -job[0]):
            job()

    def _place(self, node: Node) -> None:
        given = [self._guards_of(value) for value in node.inputs]
        awaited = [self._guards.get(other, frozenset()) for other in node.control_inputs]
        guards: _Guards = frozenset().union(*given, *awaited)
        frame = max((self._frames.get(n, ()) for n in node.predecessors), key=len, default=())
        if node.traits.enter:
            frame = (*frame, node.attr("frame_name"))
            guards |= {frame}
        elif node.traits.exit:
            frame, guards = frame[:-1], guards - {frame}
        elif node.traits.switch:
            self._predicates[node] = behind_identities(node.inputs[1])
            self._widths[self._predicates[node]].add(len(node.outputs))
        elif node.op == "LoopCond" or is_loop_merge(node):
            self._loops[frame].append(node)
        elif node.traits.merge and given:
            outer = frozenset.intersection(*given)
            if predicate := self._chooser([one - outer for one in given]):
                guards = outer
                self._conds[outer, predicate].append(node)
        self._guards[node], self._frames[node] = guards, frame
        self._positions[node] = len(self._positions)

    def _chooser(self, guards: list[_Guards]) -> Value | None:
        """The predicate, if `guards` are just its branches, one each."""
        first = next(iter(guards[0]), None)
        if not isinstance(first, _Branch) or self._widths[first.predicate] != {len(guards)}:
            return None
        branches = {frozenset([_Branch(first.predicate, port)]) for port in range(len(guards))}
        return first.predicate if branches == set(guards) else None

    def _guards_of(self, value: Value) -> _Guards:
        guards, predicate = (
            self._guards.get(value.producer, frozenset()),
            self._predicates.get(value.producer),
        )
        if predicate is None or predicate.producer.op == "LoopCond":
            return guards
        return guards | {_Branch(predicate, value.port)}

    def _is_switch(self, value: Value, predicate: Value) -> bool:
        return self._predicates.get(value.producer) is predicate

    def _raise_conds(self, predicate: Value, merges: list[Node]) -> None:
        """Merges share an If if they share nodes, unless one is computed from another."""
        neighbours: dict[Node, list[Node]] = defaultdict(list)
        for merge in merges:
            for branch in self._branches(predicate, [merge]):
                for node in (node for node in branch.nodes if not node.traits.constant):
                    neighbours[merge].append(node)
                    neighbours[node].append(merge)
        left = set(merges)
        for merge in (merge for merge in merges if merge in left):
            group = self._in_order(reachable([merge], neighbours.__getitem__) & left)
            left.difference_update(group)
            is_chained = any(len(ancestors_among(one, group)) > 1 for one in group)
            for together in [[one] for one in group] if is_chained else [group]:
                self._raise_cond(predicate, together)

    def _branches(self, predicate: Value, merges: list[Node]) -> list[_Slice]:
        def sliced(branch: _Branch) -> _Slice:
            return self._slice(
                [v for merge in merges for v in merge.inputs if branch in self._guards_of(v)],
                lambda v: self._is_switch(v, predicate) or branch not in self._guards_of(v),
            )

        return [sliced(_Branch(predicate, port)) for port in range(len(merges[0].inputs))]

    def _raise_cond(self, predicate: Value, merges: list[Node]) -> None:
        branches, name = self._branches(predicate, merges), merges[0].name
        if not self._can_move(branches):
            return
        sources = {
            entry: entry.producer.inputs[0] if self._is_switch(entry, predicate) else entry
            for branch in branches
            for entry in branch.entries
        }
        operands, functions = [*dict.fromkeys(sources.values())], []
        indexed = [merge for merge in merges if merge.output(1).uses]
        for branch in branches:
            function = self._function("branch", operands, _indexes(operands, sources), branch)
            for merge in indexed:
                index = merge.inputs.index(branch.results[merges.index(merge)])
                function.add_result(function.add_constant(index, "int32").output(), merge.id)
            functions.append(function)
        attrs = {"Tout": AttrValue(types=[str(result.spec.type) for result in function.results])}
        if is_if := dtypes.base(predicate.dtype or "") == "bool":
            attrs["else_branch"], attrs["then_branch"] = map(_reference, functions)
        else:
            attrs["branches"] = AttrValue(funcs=[FuncValue(function=f.id) for f in functions])
        op, guards = "If" if is_if else "Case", self._guards[merges[0]]
        node = self._add(op, [predicate, *operands], attrs, name, guards)
        for port, merge in enumerate(indexed, len(merges)):
            merge.output(1).replace_all_uses_with(node.output(port))
        for port, merge in enumerate(merges):
            merge.remove_outputs([1])
            _forward(merge, node.output(port))

    def _raise_loop(self, frame: _Frame, nodes: list[Node]) -> None:
        merges = [node for node in nodes if node.traits.merge]
        tests = [node for node in nodes if not node.traits.merge]
        sources = ([value.producer for value in merge.inputs] for merge in merges)
        ends = [sorted(pair, key=lambda node: node.traits.next_iteration) for pair in sources]
        is_whole = all(
            len(e) == 2 and e[0].traits.enter and e[1].traits.next_iteration for e in ends
        )
        if len(tests) != 1 or not is_whole or any(merge.output(1).uses for merge in merges):
            return
        ports = {merge.output(): port for port, merge in enumerate(merges)}
        switches = [node for node in tests[0].consumers if node.traits.switch]
        if not all(switch.inputs[0] in ports for switch in switches):
            return
        ports |= {switch.output(1): ports[switch.inputs[0]] for switch in switches}

        def is_entry(value: Value) -> bool:
            node = value.producer
            return value in ports or (node.traits.enter and self._frames[node] == frame)

        cond = self._slice(tests[0].inputs, is_entry)
        body = self._slice([again.inputs[0] for _, again in ends], is_entry)
        if not self._can_move([cond, body]):
            return
        fixed = [v for v in dict.fromkeys([*cond.entries, *body.entries]) if v not in ports]
        ports |= {value: port for port, value in enumerate(fixed, len(merges))}
        enters = [*(enter for enter, _ in ends), *(value.producer for value in fixed)]
        operands = [enter.inputs[0] for enter in enters]
        slices = {"cond": cond, "body": body._replace(results=[*body.results, *fixed])}
        attrs = {k: _reference(self._function(k, operands, ports, s)) for k, s in slices.items()}
        guards = self._guards[tests[0]].union(*(self._guards[enter] for enter in enters)) - {frame}
        loop = self._add("While", operands, attrs, tests[0].name, guards)
        for switch in switches:
            for node in (node for node in switch.output(0).consumers if node.traits.exit):
                _forward(node, loop.output(ports[switch.inputs[0]]))

    def _slice(self, results: Sequence[Value], is_entry: Callable[[Value], bool]) -> _Slice:
        values = reachable(results, lambda v: () if is_entry(v) else v.producer.inputs)
        entries = sorted(
            filter(is_entry, values), key=lambda v: (self._positions[v.producer], v.port)
        )
        return _Slice([*results], {v.producer for v in values.difference(entries)}, entries)

    def _can_move(self, slices: list[_Slice]) -> bool:
        """A node may be copied into several functions, unless it could draw random numbers."""
        for one in slices:
            drawing = {node for node in one.nodes if node.traits.random or node.traits.call}
            if drawing & self._moved or not all(node.has_plain_edges for node in one.nodes):
                return False
            self._moved |= drawing
        return True

    def _function(
        self, stem: str, operands: list[Value], ports: Mapping[Value, int], part: _Slice
    ) -> Function:
        """Copy a slice into a new function. `ports` says which arg stands for each entry."""
        function = self._graph.module.add_function(stem)
        args = [function.add_arg("arg", operand.dtype) for operand in operands]
        values = {entry: args[port].output() for entry, port in ports.items()}
        for copy in function.clone(self._in_order(part.nodes), values).values():
            copy.remove_control_inputs(copy.control_inputs)
        for port, result in enumerate(part.results):
            function.add_result(values[result], f"result_{port}")
        return function

    def _add(
        self, op: str, inputs: list[Value], attrs: dict[str, AttrValue], name: str, guards: _Guards
    ) -> Node:
        node = self._graph.add(op, inputs, attrs, id=f"{name}/{op}")
        self._guards[node], self._positions[node] = guards, len(self._positions)
        return node

    def _in_order(self, nodes: Iterable[Node]) -> list[Node]:
        return sorted(nodes, key=self._positions.__getitem__)


def _indexes(operands: list[Value], sources: Mapping[Value, Value]) -> dict[Value, int]:
    ports = {operand: port for port, operand in enumerate(operands)}
    return {entry: ports[source] for entry, source in sources.items()}


def _reference(function: Function) -> AttrValue:
    return AttrValue(func=FuncValue(function=function.id))


def _forward(node: Node, value: Value) -> None:
    node.remove_control_inputs(node.control_inputs)
    node.become("Identity", [value])
