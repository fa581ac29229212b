"""A whole model."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from graphdef_ir.converter.api.ir.edit_keys import spelled_keys
from graphdef_ir.converter.api.ir.graph import Graph
from graphdef_ir.converter.api.ir.node import Node, Value
from graphdef_ir.converter.api.ir.variables import Variables
from graphdef_ir.converter.api.ir.workspace import Workspace
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import counted
from graphdef_ir.converter.ir import node as core_node
from graphdef_ir.converter.model import model as core
from graphdef_ir.converter.pipelines.requested_edits import typed_edits
from graphdef_ir.converter.serde.documents.sharing import with_nodes_apart
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import IR_VERSION, Document


class Signature(NamedTuple):
    """One way to call a model. A part of a sparse tensor has a key such as `ids/values`."""

    inputs: Mapping[str, Value]
    outputs: Mapping[str, Value]


class Model:
    """A graph and its functions. `Model()` is an empty one, and `ir.load` reads one."""

    __slots__ = "__weakref__", "_workspace"

    def __init__(self) -> None:
        empty = Document(ir_version=IR_VERSION, graph=records.Graph())
        self._workspace = Workspace(core.Model(empty))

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

    @property
    def signatures(self) -> Mapping[str, Signature]:
        """By name. Each maps the keys of its `inputs` and `outputs` to their present values."""

        def handles(values: Mapping[str, core_node.Value]) -> Mapping[str, Value]:
            return MappingProxyType({k: Value._of(self._workspace, v) for k, v in values.items()})

        listed = self._workspace.module.signatures.items()
        return MappingProxyType(
            {name: Signature(handles(one.inputs), handles(one.outputs)) for name, one in listed}
        )

    @property
    def variables(self) -> Variables:
        """The values by key or name, to read or to assign. A frozen model has its weights here."""
        return Variables(self._workspace.model)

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
        [typed] = typed_edits([{**plain, "edit": edit}], self._workspace.model.limits)
        return self._workspace.edit(typed)

    def to_document(self) -> Document:
        """A copy as a document, which every function of `graphdef_ir` takes."""
        self._workspace.model.sources.require_unchanged_state("A document")
        return with_nodes_apart(self._workspace.model.document)

    def as_model(self) -> core.Model:
        """Return a copy for the functions of `graphdef_ir`. It knows the variables and assets."""
        return self._workspace.model.copy()


def wrap(model: core.Model) -> Model:
    """Return the public handle of a model, which it takes over."""
    handle = Model.__new__(Model)
    handle._workspace = Workspace(model)
    return handle
