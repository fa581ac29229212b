"""Tells a model from what saves, initialises and trains it, whose lines a picture can spare."""

from typing import NamedTuple

from graphdef_ir.converter.analysis.interface import fed_by_loaders, savers
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.views.inspect.outputs import GRADIENT_SCOPE

# What `tf.saved_model.save` calls its saver's functions. Their bodies may not be at hand.
_SAVER_FUNCTIONS = ("__inference__traced_save_", "__inference__traced_restore_")


class Upkeep(NamedTuple):
    saving: set[Node]
    """What saves, restores or initialises the variables."""
    training: set[Node]
    """The gradients, and all that follows from them."""


def upkeep_of(graph: Graph) -> Upkeep:
    roots = savers(graph) | {node for node in graph.nodes if _calls_saver(node)}
    saving = _with_successors(roots) | fed_by_loaders(graph, roots)
    training = _with_successors({n for n in graph.nodes if GRADIENT_SCOPE.search(n.id)})
    saving |= {node for node in graph.nodes if node not in training and _groups_assignments(node)}
    return Upkeep(saving, training)


def _with_successors(nodes: set[Node]) -> set[Node]:
    return reachable(nodes, lambda node: node.successors)


def _calls_saver(node: Node) -> bool:
    callee = node.attrs["f"].func if node.traits.call and "f" in node.attrs else None
    return callee is not None and callee.function.startswith(_SAVER_FUNCTIONS)


def _groups_assignments(node: Node) -> bool:
    awaited = node.control_inputs if node.op == "NoOp" else ()
    return bool(awaited) and all(other.op.startswith("Assign") for other in awaited)
