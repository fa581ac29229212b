"""Finds the tensors that are made with a constant shape which has an old size in it.

Tracing turns `zeros_like(x)` into such a tensor, and no edge ties it to `x` any more.
"""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.shapes.dims import known
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Anchor, Result
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.passes.shapes.size_changes import SizeChanges, Suspect
from graphdef_ir.converter.passes.shapes.size_constants import (
    input_name,
    is_broadcast,
    uniform_element,
)

# By the names that op definitions give to inputs.
_SHAPE_INPUTS = {"dims", "shape", "multiples", "limit", "depth"}
_DATA_INPUTS = {"x", "y", "input", "tensor", "values", "features", "t", "e", "condition", "data"}
_DATA_INPUTS |= {"logits", "value", "inputs", "a", "diagonal", "indices"}


def constant_shapes(changes: SizeChanges) -> Iterator[Suspect]:
    for node in changes.nodes:
        if len(node.inputs) > 1 and is_broadcast(node):
            yield from _broadcast(changes, node)
    seen: set[tuple[Value, int]] = set()
    for node in filter(_may_be_given_a_shape, changes.nodes):
        if type(node) is Node and node.output_count == 1 and node.op != "Reshape":
            sizes = _old_sizes_in(changes, node.output())
            given = _given_shape(changes, node) if sizes else None
            readers = (_decisive_reader(changes, node, size, seen) for size in sizes)
            if given and (reader := next(filter(None, readers), None)):
                yield Suspect(reader, given)


def _broadcast(changes: SizeChanges, node: Node) -> Iterator[Suspect]:
    """Find a constant operand with a size above 1 in an axis that changes in another operand."""
    # Axes are counted from the end, as broadcasting aligns them.
    axes = {a - len(changes.old_shape(v)) for v in node.inputs for a in changes.axes(v)}
    for value in node.inputs if axes else ():
        shape = changes.old_shape(value)
        sizes = [known(shape[axis]) or 1 for axis in axes if 0 < -axis <= len(shape)]
        is_fixed = max(sizes, default=1) > 1 and not changes.axes(value)
        if is_fixed and value.producer not in changes.fed:
            yield Suspect(node, value)


def _old_sizes_in(changes: SizeChanges, value: Value) -> list[int]:
    """Return the sizes that `value` keeps although they change elsewhere."""
    shape, axes = changes.old_shape(value), changes.axes(value)
    kept = [(axis, known(size)) for axis, size in enumerate(shape) if axis not in axes]
    # Ones are everywhere. Only the first size can be a batch of 1.
    return [n for axis, n in kept if n and n in changes.new_sizes and (n > 1 or axis == 0)]


def _may_be_given_a_shape(node: Node) -> bool:
    ports = node.ports
    return node.traits.constant or bool(ports and _SHAPE_INPUTS & ports.input_names)


def _given_shape(changes: SizeChanges, node: Node) -> Value | None:
    """Return the constant that gives the output of `node` its shape."""
    value = node.output()
    if node.traits.constant:
        # A short vector of integers is a shape, an axis or an index.
        shape = changes.old_shape(value)
        is_data = value.dtype not in ("int32", "int64") or shape in changes.by_old_shape
        return value if is_data and uniform_element(value) is not None else None
    named = (v for i, v in enumerate(node.inputs) if input_name(node, i) in _SHAPE_INPUTS)
    return next((v for v in named if any(changes.fixed(v))), None)


def _decisive_reader(
    changes: SizeChanges, source: Node, size: int, seen: set[tuple[Value, int]]
) -> Node | None:
    """Follow an axis of `size` from `source`, and return the node at which it decides a result.

    Return None if it ends as the size of a weight, or is broadcast from 1.
    """
    start = source.output()
    is_copy = changes.old_shape(start) in changes.by_old_shape
    is_random = source.traits.random or source.op.startswith("StatelessRandom")
    pending = [start]
    while pending:
        if ((value := pending.pop()), size) in seen:
            continue
        seen.add((value, size))
        if _is_output(value) and (value is not start or is_copy or not source.traits.constant):
            return value.producer
        for reader, index in value.uses:
            if onward := _across_calls(changes, reader, index):
                pending += onward
            elif type(reader) is not Node or input_name(reader, index) not in _DATA_INPUTS:
                continue
            elif any(size in changes.old_sizes(other) for other in reader.inputs):
                # One random row is not noise for each row.
                if is_random or _concatenates_same_shape(changes, reader, value):
                    return reader
            elif reader.op == "Sum" and is_copy and size not in changes.old_shape(reader.output()):
                return reader
            elif reader.traits.pure and not _is_matched(changes, reader, value, size):
                outputs = reader.outputs if reader.output_count else []
                pending += [one for one in outputs if size in _old_sizes_in(changes, one)]
    return None


def _is_output(value: Value) -> bool:
    graph = value.producer.graph
    if isinstance(graph, Function) and graph.module.graph is not None:
        return False
    if graph.results or graph.module.shell.signatures:
        return any(
            isinstance(n, Result) or (isinstance(n, Anchor) and n.is_signature_output)
            for n in value.consumers
        )
    return not value.producer.successors


def _across_calls(changes: SizeChanges, reader: Node, index: int) -> list[Value]:
    """Return the args that an operand becomes, or the outputs that a result becomes."""
    graph = reader.graph
    if isinstance(reader, Result) and isinstance(graph, Function):
        sites = filter(None, map(call_site, changes.calls.callers(graph)))
        return [s.node.output(graph.results.index(reader)) for s in sites if s.kind != "while"]
    site = call_site(reader)
    if site is None or site.kind == "while" or index < site.first_operand:
        return []
    return site.args_for(index)


def _concatenates_same_shape(changes: SizeChanges, reader: Node, value: Value) -> bool:
    """Whether `reader` concatenates `value` with a tensor of the same traced shape."""
    others = (one for one in reader.inputs if changes.axes(one))
    is_twin = any(changes.old_shape(one) == changes.old_shape(value) for one in others)
    return reader.op in ("Concat", "ConcatV2") and is_twin


def _is_matched(changes: SizeChanges, reader: Node, value: Value, size: int) -> bool:
    """Whether another operand has that size too, and keeps it, as the channels of a bias do."""
    others = (one for one in reader.inputs if one is not value)
    return any(
        size in _old_sizes_in(changes, one) and uniform_element(one) is None for one in others
    )
