"""What inlining must know of a function's body. It is worked out once for all its calls."""

from functools import cached_property

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg, Missing
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.rewrite.control_edges import awaited, own_effect, upstream_effects

# Past this many results, a control edge is cheaper than the search that would spare it.
_MAX_SEARCHED_RESULTS = 64


class Body:
    def __init__(self, function: Function, effects: Effects, *, is_pruned: bool = False) -> None:
        """If it `is_pruned`, only what its results and control results need is run."""
        self.function = function
        self.order = topological_order(function)
        self.enclosed = Contexts(function).enclosed.keys()
        self.upstream = upstream_effects(function, effects)
        self.returned = [result.inputs[0] for result in function.results]
        own = {node: own_effect(node, effects) for node in function.nodes}
        stateful = (n for n in own if own[n] >= Effect.REPORTS and not n.traits.in_place)
        promised = [] if is_pruned else [*stateful]
        promised += [node for end in function.control_results for node in end.control_inputs]
        promised += [node for end in function.results for node in end.control_inputs]
        ends = [*promised, *(value.producer for value in self.returned)]
        self.live = reachable(ends, lambda node: node.predecessors)
        self.acting = [node for node in own if own[node] and node in self.live]
        self.effect = max(map(own.__getitem__, self.acting), default=Effect.NONE)
        self._before: dict[Node, set[Node]] = {}

    @cached_property
    def obstacle(self) -> str | None:
        """Why the function cannot be inlined anywhere, or None."""
        if self.order.cyclic or self.function.ambiguous or Missing in map(type, self.live):
            return "its function is broken"
        if any(node.traits.input and type(node) is Node for node in self.live):
            return "its function holds an input that is no arg"
        is_dead = any(value.producer in self.enclosed for value in self.returned)
        if is_dead or None in self._outside.values():
            return "a result or an effect of its function never leaves a v1 branch"
        return None

    @cached_property
    def has_plain_edges(self) -> bool:
        return all(node.has_plain_edges for node in self.live)

    @cached_property
    def sources(self) -> list[Node]:
        """The nodes that would start as soon as the args are there, or sooner."""
        return [
            node
            for node in self.function.nodes
            if node in self.live
            if all(isinstance(other, Arg) for other in node.predecessors)
        ]

    @cached_property
    def first(self) -> list[Node]:
        """The first effects. Whatever these wait for comes before every effect."""
        if self.enclosed:
            return self.sources
        later = set[Node]()
        acting = set(self.acting)
        for node in self.order.members:
            if any(other in acting or other in later for other in awaited(node)):
                later.add(node)
        return [node for node in self.acting if node not in later]

    @cached_property
    def last(self) -> list[Node]:
        """The last effects. When these have run, every effect has."""
        ends = [*dict.fromkeys(self._outside.get(node) or node for node in self.acting)]
        earlier = reachable((other for node in ends for other in awaited(node)), awaited)
        return [node for node in ends if node not in earlier]

    def before(self, value: Value) -> set[Node]:
        """Return the nodes and args that have surely run when the returned `value` is there."""
        node = value.producer
        if len(self.returned) > _MAX_SEARCHED_RESULTS or (node.traits.call and not awaited(node)):
            return set()
        if node not in self._before:
            self._before[node] = reachable([node], awaited)
        return self._before[node]

    @cached_property
    def _outside(self) -> dict[Node, Node | None]:
        """Maps each effect in a v1 cond or loop to a later node outside, to wait for instead."""
        inner = [node for node in self.acting if node in self.enclosed]
        if not inner:
            return {}
        found: dict[Node, Node] = {}
        for node in self.order.members:
            pending = [node] if node in self.live and node not in self.enclosed else []
            while pending:
                earlier = [n for n in pending.pop().predecessors if n in self.enclosed]
                pending += (new := [other for other in earlier if other not in found])
                found |= dict.fromkeys(new, node)
        return {node: found.get(node) for node in inner}
