"""What the handles of one model share: its core, and which handle stands for what."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic, NoReturn, Self, TypeVar
from weakref import WeakValueDictionary

from msgspec.structs import replace

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir import node as core
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.surgery.editor import Editor
from graphdef_ir.converter.pipelines.edits import run_edits
from graphdef_ir.converter.serde.documents.sharing import unshared
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.edits import Edit, SetName

Part = core.Node | core.Value | Graph
P = TypeVar("P", bound=Part)


class Workspace:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.handles: WeakValueDictionary[Part, Handle[Any]] = WeakValueDictionary()
        self._follow({})

    @property
    def module(self) -> Module:
        return self.model.module

    def edit(self, edit: Edit) -> list[Change]:
        """Apply an edit in place. If it is refused half way, the model is built again as it was."""
        # A rename refuses before it changes anything, so it needs no record to go back to.
        before = None if isinstance(edit, SetName) else _Record(self)
        if before:
            self.module.version += 1  # Handles set some fields, such as a device, uncounted.
        try:
            changes = run_edits(self.model, [edit])
        except BaseException:
            if before:
                self._follow(before.restore(self.model))
            raise
        self._follow({part: _successor(part) for part in self.handles} if before else {})
        return changes

    def _follow(self, moved: dict[Part, Part]) -> None:
        """Point the handles at the parts that have taken the place of theirs."""
        self.changes, self.graphs = Editor(self.module), set(self.module.graphs)
        for old, new in moved.items():
            if new is not old and (handle := self.handles.pop(old, None)) is not None:
                handle._part = new
                self.handles.setdefault(new, handle)


class _Record:
    """A model as it was before an edit, and the position in it of each part that has a handle."""

    def __init__(self, workspace: Workspace) -> None:
        document = workspace.model.document
        # Nodes are new records, and their attrs never change in place. The rest may.
        rest = unshared(replace(document, graph=None, functions=[]))
        self._document = replace(rest, graph=document.graph, functions=document.functions)
        self._members = {graph: graph.members for graph in workspace.module.graphs}
        values = (part for part in workspace.handles if isinstance(part, core.Value))
        self._outputs = {v: (v.producer, v.port, v.edge[len(v.producer.id) :]) for v in values}

    def restore(self, model: Model) -> dict[Part, Part]:
        """Give `model` the recorded content. Return the new part for each old one."""
        model.module = to_core(self._document, model.module.weights)
        twins: dict[Part, Part] = {}
        for (graph, members), twin in zip(self._members.items(), model.module.graphs, strict=True):
            twins |= dict(zip([graph, *members], [twin, *twin.members], strict=True))
        for value, (producer, port, suffix) in self._outputs.items():
            if isinstance(node := twins.get(producer), core.Node):
                twins[value] = node.output(port) if port >= 0 else node.values.get(suffix, value)
        return twins


def _successor(part: Part) -> Part:
    """Return the part that an edit has put in its place under the same id, or else `part`."""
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
