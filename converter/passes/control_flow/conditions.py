"""Computes the conditions of branches that are the same on every run."""

from functools import cache, partial
from typing import NamedTuple

from graphdef_ir.converter.analysis.deadness import cond_merges
from graphdef_ir.converter.analysis.evaluation.constants import Constants, Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure, require
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values.elements import Array

CONTEXT_COLLECTIONS = ("cond_context", "while_context")
"""They describe v1 conds and loops to Python, which needs them only to add gradients."""
_MAX_ELEMENTS = 64


class Known(NamedTuple):
    array: Array
    is_free: bool
    """Whether the condition waits for nothing: no effect, and no v1 branch or loop."""


class Conditions(Evaluator):
    """Computes only small values. It looks through v1 loops, and into the branches that are taken.

    So one look decides a chain of conds, of which each gives the next its condition.
    """

    def __init__(self, module: Module, *, computes_floats: bool = False) -> None:
        """The last digit of a computed float may differ from TensorFlow's."""
        super().__init__(module, Constants(module, never_feeds=describes_context))
        self._computes_floats = computes_floats
        self._waiting: set[Value] = set()
        self._site, self._merges = cache(call_site), cache(cond_merges)
        self._passed = cache(partial(_passed_to_branch, constants=self.constants))

    def of(self, condition: Value) -> Known | None:
        try:
            return Known(self.array(condition), condition not in self._waiting)
        except Unsure:
            return None

    def _operands(self, value: Value) -> list[Value]:
        return self._sources(value) or super()._operands(value)

    def _sources(self, value: Value) -> list[Value]:
        """Return what a copy comes from: the condition if it has one, and last the original.

        Until that condition is computed, the originals of all branches are listed.
        """
        node = value.producer
        if not self.constants.is_never_fed_or_overwritten(node):
            return []
        if _passes_input_on(node):
            return node.inputs[:1]
        if isinstance(node, Arg) and not self.constants.tensor(value):
            return self._passed(node.graph).get(node, [])
        if node.op == "Merge" and value.port == 0 and node in self._merges(node.graph):
            condition, port = self._merges(node.graph)[node]
            choices = node.inputs if port else node.inputs[::-1]
            return self._chosen(condition, choices, "if")
        if is_cond(node) and (site := self._site(node)):
            choices = [branch.results[value.port].inputs[0] for branch in site.callees]
            return self._chosen(node.inputs[0], choices, site.kind)
        return self._false_term(node)

    def _false_term(self, node: Node) -> list[Value]:
        """Return the scalar that makes `reduce_all([a, b, ...])` false, whatever the others are."""
        if node.op != "All" or node.attr("keep_dims") or not self.constants.can_compute(node):
            return []
        terms, axes = node.inputs
        if terms.producer.op != "Pack" or not isinstance(self._arrays.get(terms), Unsure):
            return []
        if not (self.constants.can_compute(terms.producer) and self._is_zero(axes, max_rank=1)):
            return []
        return [term for term in terms.producer.inputs if self._is_zero(term, max_rank=0)][:1]

    def _is_zero(self, value: Value, max_rank: int) -> bool:
        known = self._arrays.get(value, Unsure())
        if isinstance(known, Unsure):
            return False
        return known.ndim <= max_rank and known.size == 1 and not known.item()

    def _chosen(self, condition: Value, choices: list[Value], kind: str) -> list[Value]:
        known = self._arrays.get(condition)
        if known is None or isinstance(known, Unsure):
            return [condition, *choices]
        index = branch_taken(kind, len(choices), known)
        return [] if index is None else [condition, choices[index]]

    def _compute(self, value: Value, operands: list[Array]) -> Array:
        node, tensor = value.producer, self.constants.tensor(value)
        waits = node.control_inputs or node.traits.v1_control_flow or node.traits.call
        # The terms that were not computed may wait for anything.
        if waits or self._false_term(node) or not self._waiting.isdisjoint(self._operands(value)):
            self._waiting.add(value)
        if self._sources(value):
            return operands[-1]
        is_exact = self._computes_floats or "float" not in (value.dtype or "")
        require(tensor.size <= _MAX_ELEMENTS if tensor else is_exact)
        array = super()._compute(value, operands)
        require(array.size <= _MAX_ELEMENTS)
        return array


def is_cond(node: Node) -> bool:
    return CALL_KINDS.get(node.op) in ("if", "case")


def branch_taken(kind: str, count: int, condition: Array) -> int | None:
    """Return which of its `count` branches an `if` or a `case` takes."""
    if kind == "if":
        # A scalar is true unless it is 0 or "". Any other tensor is true unless it is empty.
        return 0 if (condition.size if condition.ndim else condition.item()) else 1
    if condition.ndim or condition.dtype.kind != "i":
        return None
    return int(condition) if 0 <= condition < count else count - 1


def _passed_to_branch(graph: Graph, constants: Constants) -> dict[Node, list[Value]]:
    """Map each arg to its operand, if `graph` is the branch of one cond and has no other use."""
    sites = constants.sites_of(graph) if isinstance(graph, Function) else []
    if len(sites) != 1 or not is_cond(sites[0].node):
        return {}
    return {arg: [value] for arg, value in zip(graph.args, sites[0].operands, strict=True)}


def describes_context(anchor: Anchor) -> bool:
    """Whether the anchor comes from a collection that describes v1 conds or loops."""
    return any(anchor.lies_under("meta_graph", "collections", key) for key in CONTEXT_COLLECTIONS)


def _passes_input_on(node: Node) -> bool:
    return node.op in ("Identity", "Switch") or (node.op == "Enter" and node.attr("is_constant"))
