"""Refuses graphs that need their host program: for Python functions, or to set up a resource."""

from graphdef_ir.converter.analysis.effects import Effects
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.pipelines.freeze.handles import is_handle, refusal
from graphdef_ir.converter.pipelines.freeze.load_steps import writers_of

_PYTHON_OPS = ("PyFunc", "PyFuncStateless", "EagerPyFunc")
_READY_AT_ONCE = ("MutexV2", "OneShotIterator")


class HostResources:
    """Iterators, queues and the like, which work only after something else has set them up."""

    def __init__(self, graph: Graph) -> None:
        """Record the writers of each resource. Call this before the graph is pruned."""
        effects = Effects(graph.module)
        self._writers = {
            node: writers_of(node, effects) for node in graph.nodes if _is_lasting_state(node)
        }
        self._lost: dict[Node, Node] = {}

    def note_losses(self) -> None:
        """Record the writers that pruning removed. Call this before inlining erases any calls."""
        for node, writers in self._writers.items():
            if lost := [w for w in writers if w.is_erased and not w.traits.iterates]:
                self._lost[node] = min(lost, key=lambda writer: bool(writer.outputs))

    def refuse(self) -> None:
        for node, writer in self._lost.items():
            if not node.is_erased:
                reader = next((other for other in node.consumers if other.outputs), None)
                cure = (
                    f" To feed {quote(reader.id)} yourself, make it an `input`." if reader else ""
                )
                message = (
                    f"The outputs need {quote(node.id)} ({node.op}), which works only after "
                    f"{quote(writer.id)} ({writer.op}) has run.{cure}"
                )
                raise refusal(node, message)


def refuse_python(module: Module) -> None:
    for node in (node for graph in module.graphs for node in graph.nodes):
        if node.op in _PYTHON_OPS:
            message = f"{quote(node.id)} calls a Python function, which the model does not hold."
            raise refusal(node, message)


def _is_lasting_state(node: Node) -> bool:
    """Whether it names state that outlives a run, as a TensorArray does not."""
    if not node.traits.writes_state or is_handle(node) or node.op in _READY_AT_ONCE:
        return False
    dtype = node.output().dtype
    is_named = not node.inputs or node.attr("shared_name") is not None
    return is_named and (dtype in (None, "resource") or dtypes.is_ref(dtype or ""))
