"""What the handles of one model share: its core, and which handle stands for what."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, NoReturn, Self, TypeVar
from weakref import WeakValueDictionary

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir import node as core
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.passes.surgery.editor import Editor
from graphdef_ir.converter.pipelines.edits import apply_edits
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.documents.sharing import share_attrs, with_nodes_apart
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Edit, StripDebugInfo
from graphdef_ir.schemas.options import Limits

Part = core.Node | core.Value | Graph
P = TypeVar("P", bound=Part)


class Workspace:
    def __init__(self, module: Module, limits: Limits) -> None:
        self.changes, self.limits = Editor(module), limits
        self.graphs = set(module.graphs)
        self.stripped_debug_info = False
        """Whether saving must leave out the file in which a SavedModel has more of it."""
        self.handles: WeakValueDictionary[Part, Handle[Any]] = WeakValueDictionary()

    @property
    def module(self) -> Module:
        return self.changes.module

    def edit(self, edits: list[Edit]) -> list[Change]:
        """Edits work on a copy, so that one which is refused half way leaves no trace."""
        document = with_nodes_apart(from_core(self.module))
        share_attrs(document)
        trial = to_core(document, self.module.weights)
        twins = self._twins(trial)
        apply_edits(rewriter := Rewriter(trial), edits)
        handles, self.handles = dict(self.handles), WeakValueDictionary()
        for part, handle in handles.items():
            handle._part = twin = _successor(twins.get(part, part))
            self.handles.setdefault(twin, handle)
        self.changes, self.graphs = Editor(trial), set(trial.graphs)
        self.stripped_debug_info |= any(isinstance(edit, StripDebugInfo) for edit in edits)
        return rewriter.changes

    def _twins(self, trial: Module) -> dict[Part, Part]:
        twins: dict[Part, Part] = {}
        for graph, other in zip(self.module.graphs, trial.graphs, strict=True):
            twins[graph] = other
            for node, twin in zip(graph.members, other.members, strict=True):
                twins[node] = twin
                for key, value in node.values.items():
                    if value in self.handles:
                        is_port = isinstance(key, int)
                        twins[value] = (
                            twin.output(value.port) if is_port else twin.values.get(key, value)
                        )
        return twins


def _successor(part: Part) -> Part:
    """A node that an edit has put in the place of another, under its id, is still that node."""
    if isinstance(part, core.Value) and part.producer.is_erased and part.port >= 0:
        node = _successor(part.producer)
        return node.output(part.port) if isinstance(node, core.Node) else part
    heir = part.survivor if isinstance(part, core.Node) else None
    return heir if heir and isinstance(part, core.Node) and heir.id == part.id else part


class Handle(Generic[P]):
    """There is just one for each part of a model, so `is` tells whether two are the same."""

    __slots__ = "__weakref__", "_part", "_workspace"
    _part: P
    _workspace: Workspace

    def __init__(self) -> None:
        raise TypeError(f"A {type(self).__name__} comes from a Model, as with `model.graph.add`.")

    def __reduce__(self) -> NoReturn:
        raise TypeError("To copy a model, use `ir.load(model.to_document())`.")

    @classmethod
    def _of(cls, workspace: Workspace, part: P) -> Self:
        handle = workspace.handles.get(part)
        if not isinstance(handle, cls):
            handle = workspace.handles[part] = cls.__new__(cls)
            handle._workspace, handle._part = workspace, part
        return handle

    @property
    def _is_removed(self) -> bool:
        part = self._part
        if isinstance(part, core.Value) and part.producer.values.get(part.port, part) is not part:
            return True
        node = part.producer if isinstance(part, core.Value) else part
        graph = node.graph if isinstance(node, core.Node) else node
        assert isinstance(graph, Graph)
        return graph not in self._workspace.graphs or getattr(node, "is_erased", False)

    @property
    def _live(self) -> P:
        if self._is_removed:
            raise InvalidError.of("invalid-edit", f"{self!r} is no longer in its model.")
        return self._part


@contextmanager
def refusing(at: core.Node | Graph) -> Iterator[None]:
    """Turns a `Fault` into an `InvalidError` that says where."""
    try:
        yield
    except Fault as fault:
        graph = at.graph if isinstance(at, core.Node) else at
        function = graph.id if isinstance(graph, Function) else None
        near = suggest(*fault.near, 3) if fault.near else ""
        inside = f" (In the function {quote(function)}.)" if function else ""
        node = at.id if isinstance(at, core.Node) else None
        message = fault.message + near + inside
        raise InvalidError.of(fault.code, message, function=function, node=node) from None
