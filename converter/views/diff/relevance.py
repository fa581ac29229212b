"""Tells the differences in what the signatures compute from those in training and saving."""

from functools import cached_property

from graphdef_ir.converter.analysis.dataflow import needed_nodes
from graphdef_ir.converter.analysis.restoring import initial_reads, restored_keys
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
        graph, found = self._module.graph, dict[str, set[Node]]()
        for handle, key in restored_keys(graph).items() if graph else ():
            originals = (value for read in initial_reads(handle) for value in read.inputs)
            found.setdefault(key, set()).update(one.producer for one in (handle, *originals))
        return found
