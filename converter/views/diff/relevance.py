"""Tells the differences in what the signatures compute from those in training and saving."""

from functools import cached_property

from graphdef_ir.converter.analysis.dataflow import Dataflow, needed_nodes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.schemas.changes import Change

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


class Served:
    """What one model's signatures need. Without a signature, that may be anything."""

    def __init__(self, module: Module) -> None:
        self._module = module
        anchors = module.graph.anchors if module.graph and module.signatures else []
        roots = [
            node
            for anchor in anchors
            if anchor.lies_under("signatures") or any(s in _INIT_COLLECTIONS for s in anchor.path)
            if not anchor.lies_under("signatures", "__saved_model_train_op")
            for node in anchor.predecessors
        ]
        self._nodes = needed_nodes(module, roots)
        self._places = {
            (node.graph.id, None) if isinstance(node.graph, Function) else (None, node.label)
            for node in self._nodes
        }

    def holds(self, change: Change) -> bool:
        place = change.function, None if change.function else change.node
        return not self._nodes or place == (None, None) or place in self._places

    def may_read(self, key: str) -> bool | None:
        """Whether they need the variable with this checkpoint key. None if the saver lacks it."""
        if not self._nodes:
            return True
        return not self._nodes.isdisjoint(self._variables[key]) if key in self._variables else None

    @cached_property
    def _variables(self) -> dict[str, set[Node]]:
        """The variables that the saver restores from each key."""
        nodes = {node for graph in self._module.graphs for node in graph.nodes}
        flow, found = Dataflow(self._module, nodes), dict[str, set[Node]]()
        keys = {node: _restored_keys(node) for node in nodes if node.op == "RestoreV2"}
        for node in (n for n in nodes if n.op in ("Assign", "AssignVariableOp") and n.inputs[1:]):
            for value in flow.origins(node.inputs[1]):
                for key in keys.get(value.producer, [])[value.port : value.port + 1]:
                    handles = flow.origins(node.inputs[0])
                    found.setdefault(key, set()).update(handle.producer for handle in handles)
        for variables in found.values():
            # Keras 3 saves a copy of each weight, and computes with the original.
            writes = [n for one in variables for n in one.consumers if n.op == "AssignVariableOp"]
            reads = [n for w in writes if (n := w.inputs[-1].producer).op == "ReadVariableOp"]
            variables.update(value.producer for read in reads for value in read.inputs)
        return found


def _restored_keys(node: Node) -> list[str]:
    held = node.inputs[1].constant if node.inputs[1:] else None
    if not (held and held.record.dtype == "string" and held.size == node.output_count):
        return []
    try:
        return [key.decode(errors="replace") for key in held.numpy().flat]
    except Fault:
        return []
