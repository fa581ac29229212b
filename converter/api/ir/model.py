"""A whole model."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, NoReturn

from graphdef_ir.converter.api.editing import typed_edits
from graphdef_ir.converter.api.ir.edit_keys import spelled_keys
from graphdef_ir.converter.api.ir.graph import Graph
from graphdef_ir.converter.api.ir.node import Node
from graphdef_ir.converter.api.ir.workspace import Workspace
from graphdef_ir.converter.api.sources import Either, Read, read_either
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir import node as core
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import PLACEHOLDER_OPS
from graphdef_ir.converter.protos.sources import ModelSource
from graphdef_ir.converter.serde.documents.sharing import with_nodes_apart
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.importing.document import read_weights
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import IR_VERSION, Document
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits

__all__ = ["Either", "Model", "read", "stripped_debug_info", "unfed_inputs"]


class Model:
    """A graph and its functions. `Model()` is an empty one, and `ir.load` reads one."""

    __slots__ = "__weakref__", "_workspace"

    def __init__(self) -> None:
        empty = Document(ir_version=IR_VERSION, graph=records.Graph())
        self._workspace = Workspace(to_core(empty), DEFAULT_LIMITS)

    def __repr__(self) -> str:
        module = self._workspace.module
        nodes = counted(sum(len(graph.nodes) for graph in module.graphs), "node")
        return f"<Model {module.shell.kind}: {nodes}, {counted(len(module.functions), 'function')}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("To copy a model, use `ir.load(model.to_document())`.")

    def _repr_svg_(self) -> str | None:
        return next((graph._repr_svg_() for graph in self.graphs()), None)

    @property
    def graph(self) -> Graph:
        """The top-level graph, or where there is none, the only function."""
        graphs = self._workspace.module.graphs
        if self._workspace.module.graph is None and len(graphs) != 1:
            message = f"This library has no graph, and {counted(len(graphs), 'function')}."
            raise InvalidError.of("not-a-graph", f"{message} See `model.functions`.")
        return Graph._of(self._workspace, graphs[0])

    @property
    def functions(self) -> Mapping[str, Graph]:
        """By id, which starts as the name."""
        listed = self._workspace.module.by_id.items()
        return MappingProxyType({id: Graph._of(self._workspace, f) for id, f in listed})

    def graphs(self) -> list[Graph]:
        """The graph, and then every function."""
        return [Graph._of(self._workspace, graph) for graph in self._workspace.module.graphs]

    def find(self, op_type: str | None = None, *, name: str | None = None) -> list[Node]:
        """As `Graph.find`, in the graph and in every function."""
        return [node for graph in self.graphs() for node in graph.find(op_type, name=name)]

    def edit(self, edit: str, /, **keys: Any) -> list[Change]:
        """Runs an edit, such as `model.edit("extract", outputs=[value])`. Write `from` as `from_`.

        The nodes, values and functions that the edit keeps stay usable.
        """
        plain = spelled_keys(self._workspace, edit, keys)
        return self._workspace.edit(typed_edits([{**plain, "edit": edit}], self._workspace.limits))

    def to_document(self) -> Document:
        """A copy as a document, which every function of `graphdef_ir` takes."""
        return with_nodes_apart(from_core(self._workspace.module))


def stripped_debug_info(model: Model) -> bool:
    return model._workspace.stripped_debug_info


def unfed_inputs(model: Model) -> Iterator[str]:
    """Says where a signature needs a Placeholder that it does not take."""
    graph = model._workspace.module.graph
    fed, ends = defaultdict[object, set[core.Node]](set), defaultdict[object, list[core.Node]](list)
    for anchor in graph.anchors if graph else ():
        if anchor.is_signature_output:
            ends[anchor.path[1]].append(anchor)
        elif anchor.info:
            fed[anchor.path[1]].update(anchor.predecessors)
    for key, outputs in ends.items():
        for name in _placeholders_before(outputs, fed[key]):
            yield f"The signature {quote(key)} needs the input {quote(name)}, and does not take it."


def _placeholders_before(ends: list[core.Node], fed: set[core.Node]) -> list[str]:
    needed = reachable(ends, lambda node: () if node in fed else node.predecessors)
    return sorted(node.name for node in needed - fed if node.op in PLACEHOLDER_OPS)


def read(
    source: Either, weights: ModelSource | None, tags: str | None, limits: Limits
) -> tuple[Model, Read]:
    found, model = read_either(source, limits, tags=tags), Model()
    held = None if weights is None else read_weights(weights, limits)
    model._workspace = Workspace(to_core(found.document, held), limits)
    return model, found
