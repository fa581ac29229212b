"""Sums up the changes in a saver's functions, which follow from those of the variables."""

from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.schemas.changes import Change

_CHECKPOINT_OPS = ("SaveV2", "RestoreV2")


def saver_functions(module: Module) -> set[str]:
    """The ids of the functions that the saver's nodes call in order to save or restore."""
    anchors = module.graph.anchors if module.graph else []
    nodes = [n for a in anchors if a.lies_under("meta_graph", "saver") for n in a.predecessors]
    called = CallGraph(module, graphs=()).run_by(nodes)
    return {f.id for f in called if any(node.op in _CHECKPOINT_OPS for node in f.nodes)}


def sum_up(changes: list[Change], functions: set[str]) -> list[Change]:
    """Replace two or more changes in the saver's functions with one that counts them."""
    others = [change for change in changes if change.function not in functions]
    count = len(changes) - len(others)
    if count < 2:
        return changes
    return [*others, Change(message=f"The saver's functions differ in {count:,} places.")]
