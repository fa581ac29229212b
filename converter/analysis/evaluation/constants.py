"""Finds the values that are the same on every run, and computes them."""

import math
from collections.abc import Callable, Container, Iterator

from graphdef_ir.converter.analysis.effects import written_in_place
from graphdef_ir.converter.analysis.evaluation.budget import Budget
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, require
from graphdef_ir.converter.analysis.evaluation.kernel_table import KERNELS, is_well_formed
from graphdef_ir.converter.analysis.identities import is_loop_invariant
from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor, Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

_MAX_CALL_DEPTH = 32


class Constants:
    """Finds stored constants. It stays valid while nodes turn into constants or are erased."""

    def __init__(
        self, module: Module, never_feeds: Callable[[Anchor], bool] = lambda _: False
    ) -> None:
        self._module = module
        self._calls = module.analysis(CallGraph, module)
        self._sites: dict[Function, list[CallSite]] = {}
        self._passed: dict[Arg, LazyTensor | None] = {}
        self.written = written_in_place(module)
        self._fed = {
            node
            for graph in module.graphs
            for anchor in graph.anchors
            if not (anchor.is_signature_output or never_feeds(anchor))
            for node in anchor.predecessors
        }
        """A signature's input, a saver's file name and the like may be given another value."""

    def is_never_fed_or_overwritten(self, node: Node) -> bool:
        is_ambiguous = node.id in node.graph.ambiguous
        return not (node in self._fed or node in self.written or is_ambiguous)

    def can_compute(self, node: Node) -> bool:
        return (
            node.op in KERNELS and self.is_never_fed_or_overwritten(node) and is_well_formed(node)
        )

    def tensor(self, value: Value, depth: int = 0) -> LazyTensor | None:
        """Return the tensor of a Const, or of an arg to which every caller passes that Const."""
        node = value.producer
        if not self.is_never_fed_or_overwritten(node):
            return None
        if isinstance(node, Arg) and isinstance(node.graph, Function) and depth < _MAX_CALL_DEPTH:
            if node not in self._passed:
                self._find_passed(node.graph, depth)
            return self._passed[node]
        tensor = value.constant
        return tensor if tensor and dtypes.canonical(tensor.record.dtype) == value.dtype else None

    def _find_passed(self, function: Function, depth: int) -> None:
        self._passed |= dict.fromkeys(function.args)  # For a function that calls itself.
        sites = self.sites_of(function)
        operands = [site.operands for site in sites]
        loop_bodies = [site.callees[1] for site in sites if site.kind == "while"]
        for index, arg in enumerate(function.args if sites else ()):
            first, *others = [self.tensor(given[index], depth + 1) for given in operands]
            is_same = all(other and first and _is_same(first, other) for other in others)
            if is_same and all(is_loop_invariant(body, index) for body in loop_bodies):
                self._passed[arg] = first

    def sites_of(self, function: Function) -> list[CallSite]:
        """Return all calls of `function`, or none if it may have callers that cannot be seen."""
        if function not in self._sites:
            callers = self._calls.callers(function) if self._module.graph else []
            site = call_site(callers[0]) if callers else None
            for other in (site and self._calls.group(site)) or ():
                for callee in other.callees:
                    self._sites.setdefault(callee, []).append(other)
        return self._sites.setdefault(function, [])


def _is_same(one: LazyTensor, other: LazyTensor) -> bool:
    # `==` takes -0.0 for 0.0.
    a, b = one.record, other.record
    return a is b or (a == b and repr((a.values, a.fill)) == repr((b.values, b.fill)))


class Evaluator:
    """Computes values from the constants before them, and leaves the graph as it is."""

    def __init__(self, module: Module, constants: Constants | None = None) -> None:
        self.constants = constants or Constants(module)
        self._budget = Budget(module)
        self._depths: dict[Value, float] = {}
        self._arrays: dict[Value, Array | Unsure] = {}

    def is_constant(self, value: Value, max_depth: float = math.inf) -> bool:
        """Whether `value` comes from constants alone, through fewer than `max_depth` ops."""
        for one in self._operands_first(value, self._depths):
            depths = [self._depths.get(operand, math.inf) for operand in self._operands(one)]
            is_stored = self.constants.tensor(one) is not None
            self._depths[one] = 0 if is_stored else 1 + max(depths, default=math.inf)
        return self._depths[value] < max_depth

    def array(self, value: Value) -> Array:
        """Return what `value` holds on every run, or raise `Unsure`."""
        for one in self._operands_first(value, self._arrays):
            try:
                self._arrays[one] = self._compute(one, [*map(self._known, self._operands(one))])
            except Unsure as reason:
                self._arrays[one] = reason
        return self._known(value)

    def forget(self) -> None:
        """Free the arrays that were computed."""
        self._arrays.clear()

    def _known(self, value: Value) -> Array:
        known = self._arrays.get(value, Unsure())  # It is missing only on a cycle.
        if isinstance(known, Unsure):
            raise type(known)
        return known

    def _operands(self, value: Value) -> list[Value]:
        return value.producer.inputs if self.constants.can_compute(value.producer) else []

    def _compute(self, value: Value, operands: list[Array]) -> Array:
        if tensor := self.constants.tensor(value):
            return self._budget.read(tensor)
        require(operands)
        return self._budget.evaluate(value.producer, operands)[value.port]

    def _operands_first(self, value: Value, done: Container[Value]) -> Iterator[Value]:
        """Yield what `value` needs, and then `value`. The caller must add each to `done`."""
        pending, entered = [value], set[Value]()
        while pending:
            if (top := pending[-1]) in done:
                pending.pop()
            elif top in entered:
                yield top
            else:
                entered.add(top)
                pending += [operand for operand in self._operands(top) if operand not in entered]
