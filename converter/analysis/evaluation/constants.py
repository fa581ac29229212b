"""Which values are constant on every run, and what they hold."""

from graphdef_ir.converter.analysis.effects import written_in_place
from graphdef_ir.converter.analysis.evaluation.evaluator import (
    KERNELS,
    MAX_ELEMENTS,
    is_well_formed,
)
from graphdef_ir.converter.analysis.evaluation.kernel import TooLarge, TooSlow, Unsure, require
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.calls import CallGraph, CallSite, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

# The notes on what was left alone. They name no node, so they can be counted.
KEPT_DETACHED = "Kept: it needs a detached tensor. Give the model as `weights`."
KEPT_LARGE = "Kept: its result would be too large."
KEPT_SLOW = "Kept: folding has taken all the time that it may. A second run may go further."
_MAX_CALL_DEPTH = 32


class Detached(Unsure):
    pass


class Constants:
    """It stays true while nodes turn into constants or are erased."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._calls = module.analysis(CallGraph, module)
        self._sites: dict[Function, list[CallSite]] = {}
        self._passed: dict[Arg, LazyTensor | None] = {}
        self.written = written_in_place(module)
        self.fed = {
            node
            for graph in module.graphs
            for anchor in graph.anchors
            if not anchor.is_signature_output
            for node in anchor.predecessors
        }
        """A signature's input, a saver's file name and the like may be given another value."""

    def is_steady(self, node: Node) -> bool:
        """Whether its outputs always are what it computed."""
        is_ambiguous = node.id in node.graph.ambiguous
        return not (node in self.fed or node in self.written or is_ambiguous)

    def can_compute(self, node: Node) -> bool:
        return node.op in KERNELS and self.is_steady(node) and is_well_formed(node)

    def held(self, value: Value, depth: int = 0) -> LazyTensor | None:
        """The tensor of a Const, or of an arg to which every caller passes that Const."""
        node = value.producer
        if not self.is_steady(node):
            return None
        if isinstance(node, Arg) and isinstance(node.graph, Function) and depth < _MAX_CALL_DEPTH:
            if node not in self._passed:
                self._find_passed(node.graph, depth)
            return self._passed[node]
        tensor = value.constant
        return tensor if tensor and dtypes.canonical(tensor.record.dtype) == value.dtype else None

    def _find_passed(self, function: Function, depth: int) -> None:
        self._passed |= dict.fromkeys(function.args)  # For a function that calls itself.
        sites = self._sites_of(function)
        operands = [site.operands for site in sites]
        for index, arg in enumerate(function.args if sites else ()):
            first, *others = [self.held(given[index], depth + 1) for given in operands]
            is_same = all(other and first and _is_same(first, other) for other in others)
            if is_same and all(_is_invariant(site, index) for site in sites):
                self._passed[arg] = first

    def _sites_of(self, function: Function) -> list[CallSite]:
        """Empty unless they are all that can run it. Without a graph, anyone may."""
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


def _is_invariant(site: CallSite, index: int) -> bool:
    if site.kind != "while":
        return True
    body, seen = site.callees[1], set()
    node = body.results[index].inputs[0].producer
    while node.op == "Identity" and node.inputs and node not in seen:
        seen.add(node)
        node = node.inputs[0].producer
    return node is body.args[index]


def array_of(tensor: LazyTensor) -> Array:
    """Or else `Unsure`."""
    if not tensor.is_available:
        raise Detached
    if tensor.record.fill is not None and tensor.size > MAX_ELEMENTS:
        raise TooLarge
    require(tensor.record.dtype in _COMPUTED_DTYPES)
    try:
        return tensor.numpy()
    except (Fault, ValueError) as error:  # numpy allows fewer dimensions than TensorFlow.
        raise Unsure from error


_COMPUTED_DTYPES = {dtype for kernel in KERNELS.values() for dtype in kernel.dtypes}


def note_for(reason: Unsure) -> str | None:
    """None unless the user can do something about it, or would wonder."""
    return {Detached: KEPT_DETACHED, TooLarge: KEPT_LARGE, TooSlow: KEPT_SLOW}.get(type(reason))
