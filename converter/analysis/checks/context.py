"""How TensorFlow will come to read a body, which decides how strict it is."""

from typing import NamedTuple

from graphdef_ir.converter.ir.shapes import producer_version
from graphdef_ir.schemas.document import Document

# How many messages enclose a node of the top-level graph, and one of a function.
_NODE_DEPTHS = {
    "function_def": (1, 1),
    "function_library": (2, 2),
    "graph_def": (1, 3),
    "meta_graph": (2, 4),
    "saved_model": (3, 5),
}


class Context(NamedTuple):
    producer: int
    in_function: bool
    imported: bool
    """Whether it goes through `import_graph_def`, which reads shapes and respells devices."""
    inferred: bool
    """Whether import infers its shapes, as it also does through direct calls."""
    node_depth: int


def context_of(document: Document, *, in_function: bool, called: bool = False) -> Context:
    """Return what the checks must know about where a body lies.

    `called` says that direct calls lead to the function from the top-level graph.
    """
    imported = not in_function or loads_object_graph(document)
    depth = _NODE_DEPTHS[document.kind][in_function]
    return Context(producer_version(document), in_function, imported, imported or called, depth)


def loads_object_graph(document: Document) -> bool:
    """Whether `tf.saved_model.load` rebuilds every function. It does for a lone meta graph."""
    meta = document.meta_graph
    return meta is not None and meta.object_graph is not None and not meta.others
