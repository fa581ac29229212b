"""Applies a change to nodes as a transaction: a change that is refused is rolled back."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from graphdef_ir.converter.analysis.checks.context import loads_object_graph
from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.shapes.faults import STALE, ShapeFault
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.analysis.shapes.types import to_recorded
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import Anchor
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES, compatible
from graphdef_ir.converter.passes.surgery.live_shapes import LiveShapes, is_local
from graphdef_ir.converter.passes.surgery.node_checks import (
    node_faults,
    read_types,
    require_read_types,
)
from graphdef_ir.converter.rewrite.lookup import members_by_name
from graphdef_ir.converter.rewrite.recorded_shapes import record_shapes
from graphdef_ir.converter.rewrite.stale_shapes import Downstream, forget


class Editor:
    """Checks each change to `module`, and keeps the cached shapes and analyses up to date."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._shapes: LiveShapes | None = None
        self._downstream: Downstream | None = None

    @property
    def shapes(self) -> LiveShapes:
        self._shapes = self._shapes or LiveShapes(self.module)
        return self._shapes

    @contextmanager
    def in_graph(self, graph: Graph, op: str = "") -> Iterator[Contexts]:
        """Keep the analyses that the block cannot outdate. `op` is an op that the block adds."""
        module = self.module
        contexts = module.analysis(Contexts, graph)
        module.analysis(members_by_name, graph)
        has_flow = contexts.enclosed or module.traits[op or "NoOp"].v1_control_flow
        with module.preserving(members_by_name, *([] if has_flow else [Contexts])):
            yield contexts

    def admit(self, new: list[Node], shapes: LiveShapes) -> None:
        """Check nodes that were just added. `shapes` were inferred before that."""
        for node in new:
            for fault in node_faults(node):
                raise fault
            if is_local(node):
                shapes.add(node)
            else:
                self._shapes = self._downstream = None
                for found in self._faults():
                    is_inside = found.node.graph is not node.graph
                    if found.node is node or (is_inside and found.node not in shapes.faulty):
                        raise Fault(found.code, found.message)

    def attempt(
        self, nodes: list[Node], change: Callable[[], None], *, keeps_shapes: bool = False
    ) -> None:
        """Run `change`, and roll it back if it adds a fault.

        It may alter the op, the attrs and the inputs of `nodes`.
        """
        shapes, before = self.shapes, _Snapshot(nodes)
        plain = [node for node in nodes if type(node) is Node]
        known = {n: ({f.message for f in node_faults(n)}, read_types(n)) for n in plain}
        try:
            change()
            for node, (messages, types) in known.items():
                for fault in node_faults(node):
                    if fault.message not in messages:
                        raise fault
                require_read_types(node, types)
            unsure = [] if keeps_shapes else shapes.follow(nodes)
            if restated := [node for node in plain if before.has_new_record(node)]:
                self._require_true_records(restated)
                self._shapes = None
            if unsure is None:
                self._require_no_new_faults(before, change)
                self._require_loadable(shapes, before)
        except Fault:
            before.restore()
            raise
        if unsure is None:
            self._shapes = self._downstream = None
        self._drop_stale_shapes(nodes if unsure is None else unsure, before)

    def _require_no_new_faults(self, before: "_Snapshot", change: Callable[[], None]) -> None:
        if faults := self._faults():
            before.restore()
            old = {fault.node for fault in self._faults()}
            for fault in faults:
                if fault.node not in old:
                    raise Fault(fault.code, fault.message)
            change()

    def _require_true_records(self, nodes: list[Node]) -> None:
        for fault in Shapes(self.module).faults:
            if fault.code == STALE and fault.node in nodes:
                raise Fault(fault.code, fault.message)

    def _require_loadable(self, old: LiveShapes, before: "_Snapshot") -> None:
        """Refuse a new result shape for a function whose shapes the object graph has stored."""
        module = self.module
        if not loads_object_graph(module.shell):
            return
        new = Shapes(module)
        for function in (f for f in module.functions if f.id in module.anchored):
            for result in (result for result in function.results if result.inputs):
                was = to_recorded(old.type(before.inputs(result)[0]).shape)
                if not compatible(was, now := new.shape(result.inputs[0])):
                    raise Fault(
                        "shape-mismatch",
                        f"{quote(function.name)} would return the shape {now}, and "
                        f"`tf.saved_model.load` holds it to {was}. Freeze the model first.",
                    )

    def _faults(self) -> list[ShapeFault]:
        return Shapes(self.module, use_recorded=False).faults

    def _drop_stale_shapes(self, nodes: list[Node], before: "_Snapshot") -> None:
        """Drop the recorded shapes that may now be stale, since TensorFlow trusts them."""
        if not nodes:
            return
        module = self.module
        if self._downstream is None:
            module.analysis(CallGraph, module)
            self._downstream = Downstream(module)
        stale = self._downstream.more(nodes)
        for node in stale:
            # These two enforce their `shape`, and the change has been checked against it.
            is_enforced = node.traits.optional_input or node.op == "EnsureShape"
            if not (is_enforced or before.has_new_attrs(node)):
                is_dropped = forget(node)
            elif is_dropped := OUTPUT_SHAPES in node.attrs and not before.has_new_record(node):
                node.update_attrs({OUTPUT_SHAPES: None})
            self._shapes = None if is_dropped else self._shapes
        if anchors := [node for node in stale if isinstance(node, Anchor)]:
            record_shapes(Shapes(module), anchors)
            for anchor in anchors:
                info, [source] = anchor.info, anchor.predecessors
                if info and info.value and source.traits.input and info.shape is not None:
                    info.shape = source.output().shape


class _Snapshot:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self._attrs = {node: node.attrs for node in nodes}
        self._inputs = {node: [*node.inputs] for node in self._attrs}
        self._rest = {n: (n.op, n.traits, n.implied, n.full_type, n.hints) for n in self._attrs}

    def restore(self) -> None:
        for node, fields in self._rest.items():
            node.set_inputs(self._inputs[node])
            node.set_attrs(self._attrs[node])
            node.op, node.traits, node.implied, node.full_type, node.hints = fields

    def inputs(self, node: Node) -> list[Value]:
        return self._inputs.get(node, node.inputs)

    def has_new_attrs(self, node: Node) -> bool:
        """Whether the change set attrs. If so, a shape in them is the user's and must stay."""
        return self._attrs.get(node, node.attrs) is not node.attrs

    def has_new_record(self, node: Node) -> bool:
        old = self._attrs.get(node, node.attrs)
        return node.attrs.get(OUTPUT_SHAPES) is not old.get(OUTPUT_SHAPES)
