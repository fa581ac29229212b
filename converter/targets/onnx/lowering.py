"""Walks a TensorFlow graph, and has each node's lowering add ONNX nodes for it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from graphdef_ir.converter.analysis.shapes.dims import Dims
from graphdef_ir.converter.analysis.shapes.faults import STALE
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir import graph as core
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.targets.onnx import kernels
from graphdef_ir.converter.targets.onnx.builder import Builder
from graphdef_ir.converter.targets.onnx.graph import Graph, Op, Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.layer_norms import find_layer_norms

F = TypeVar("F", bound=Callable[..., Any])
Lowered = Any
"""A `Tensor`, or what stands for a value that ONNX lacks: a table, a list, complex numbers."""


class _Rule(NamedTuple):
    lower: Callable[..., Any]
    attrs: list[str]


RULES: dict[str, dict[type, _Rule]] = {}


def lowers(*ops: str, taking: type = Tensor) -> Callable[[F], F]:
    """Registers `f(b, *inputs, **attrs)`, which returns the node's output or a list of them.

    Each keyword-only parameter gets the attr of that name. A node with an input that is no `Tensor`
    needs a lowering that is `taking` the class of that input, or `object` for any.
    """

    def register(function: F) -> F:
        parameters = inspect.signature(function).parameters.values()
        rule = _Rule(function, [p.name for p in parameters if p.kind is p.KEYWORD_ONLY])
        for op in ops:
            assert taking not in RULES.setdefault(op, {}), f"{op} has two lowerings"
            RULES[op][taking] = rule
        return function

    return register


class Lowering:
    """Lowers one model, and goes on after a refusal, so that all of them are found at once."""

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self._layer_norms = cache(partial(find_layer_norms, shapes=shapes))
        self.refusals: dict[Node, Fault] = {
            fault.node: UnsupportedError(fault.message)
            for fault in shapes.faults
            if fault.code != STALE and not fault.is_conditional
        }
        """It starts with the nodes whose shapes are sure not to fit."""
        self.entered: set[core.Function] = set()
        """The functions that are being lowered."""
        self.narrowed: dict[Node, set[str]] = {}

    def run(
        self, graph: Graph, given: Mapping[Value, Lowered], wanted: Sequence[Value]
    ) -> list[Lowered]:
        """Adds to `graph` what computes `wanted` from `given`. None stands for what is refused."""
        values = dict(given)
        needed = reachable(
            (value.producer for value in wanted if value not in given),
            lambda node: (value.producer for value in node.inputs if value not in given),
        )
        for node in topological_order(next(iter(needed)).graph).members if needed else ():
            if node in needed:
                self._lower(node, graph, values)
        return [self._described(value, values.get(value)) for value in wanted]

    def _lower(self, node: Node, graph: Graph, values: dict[Value, Lowered]) -> None:
        b, first = NodeBuilder(self, graph, node), len(graph.ops)
        inputs = [self._described(value, values.get(value)) for value in node.inputs]
        outputs: Lowered
        try:
            if node in self.refusals:
                raise self.refusals[node]
            if node.op not in RULES:
                raise UnsupportedError("ONNX has no such op.")
            if any(one is None for one in inputs):
                return  # The refusal lies earlier.
            for dtype in (dtypes.base(value.dtype or "") for value in node.outputs):
                if dtype.startswith(("float8", "float4", "int4", "int2", "uint4", "uint2")):
                    raise UnsupportedError(f"ONNX Runtime cannot compute with {dtype}.")
            rule, norm = _rule(node, inputs), self._layer_norms(node.graph).get(node)
            if norm and values.get(norm.x):
                outputs = norm.lower(b, values[norm.x])
            else:
                outputs = rule.lower(b, *inputs, **{name: node.attr(name) for name in rule.attrs})
        except Fault as fault:
            self.refusals[node] = fault
            outputs = [_stand_in(b, value) for value in node.outputs]
        outputs = outputs if isinstance(outputs, list) else [outputs]
        if outputs and isinstance(outputs[0], Tensor) and outputs[0].source in graph.ops[first:]:
            outputs[0].source.name = node.name
        if b.narrowed:
            self.narrowed[node] = b.narrowed
        for value, output in zip(node.outputs, outputs, strict=False):
            is_plain = isinstance(output, Tensor) and not output.is_sequence
            assert not is_plain or output.dtype == dtypes.base(value.dtype or ""), node
            values.setdefault(value, output)
        if lacking := [v for v in node.outputs[len(outputs) :] if v.uses]:
            self.refusals[node] = UnsupportedError(f"ONNX lacks its output {lacking[0].port}.")

    def _described(self, value: Value, lowered: Lowered) -> Lowered:
        """Adds what shape inference knows: the shape, and the elements of a small tensor."""
        if not isinstance(lowered, Tensor) or lowered.array is not None or lowered.is_sequence:
            return lowered
        if lowered.dtype in ("int32", "int64") and isinstance(lowered.source, Op):
            known = self.shapes.constant(value)
            if known is not None:
                return Builder(Graph(), value.producer.name).const(known, lowered.dtype)
        shape = self.shapes.type(value).shape
        return lowered if shape is None else replace(lowered, shape=shape)


class NodeBuilder(Builder):
    """The builder that a lowering gets. It knows the node that is being lowered."""

    def __init__(self, lowering: Lowering, graph: Graph, node: Node) -> None:
        super().__init__(graph, node.name)
        self.lowering, self.node = lowering, node

    def output_dtype(self, port: int = 0) -> str:
        return dtypes.base(self.node.output(port).dtype or "")

    def output_shape(self) -> Dims | None:
        return self.lowering.shapes.type(self.node.output()).shape

    def call(
        self, function: core.Function, operands: Sequence[Lowered], wanted: Sequence[Value]
    ) -> list[Lowered]:
        """Lowers what a function needs for `wanted` into the graph that is being built."""
        if function in self.lowering.entered:
            raise UnsupportedError("ONNX has no recursion.")
        given = dict(zip((arg.output() for arg in function.args), operands, strict=True))
        self.lowering.entered.add(function)
        results = self.lowering.run(self.graph, given, wanted)
        self.lowering.entered.remove(function)
        if any(result is None for result in results):
            raise UnsupportedError("A node in its function is refused.")
        return results


def _rule(node: Node, inputs: list[Lowered]) -> _Rule:
    rules = RULES[node.op]
    kind = next((type(one) for one in inputs if not isinstance(one, Tensor)), Tensor)
    if rule := rules.get(kind) or rules.get(object):
        return rule
    listed = ", ".join(dict.fromkeys(str(value.dtype) for value in node.inputs))
    raise UnsupportedError(f"ONNX cannot do this on {listed}.")


def _stand_in(b: Builder, value: Value) -> Tensor | None:
    """Takes the place of a refused output, so that the nodes after it are still tried."""
    dtype = dtypes.base(value.dtype or "")
    return b.add("Refused", [], [dtype])[0] if kernels.can_hold(dtype) else None
