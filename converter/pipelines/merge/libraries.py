"""Joins libraries: equal functions are shared, and different ones of one name are kept apart."""

import graphlib
import hashlib

import msgspec

from graphdef_ir.converter.analysis.reachability import opaque_names
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.attrs import Role
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.ops.definitions import parse_op_def
from graphdef_ir.converter.serde.from_core import function_record
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.document import Document, Gradient, RegisteredGradient
from graphdef_ir.schemas.ops import OpDef


class Library:
    """Gathers the functions, gradients and custom ops of the parts."""

    def __init__(self, parts: list[Document], changes: list[Change]) -> None:
        self.functions: dict[str, Function] = {}
        self.gradients: list[Gradient] = []
        self.registered_gradients: dict[str, RegisteredGradient] = {}
        self.op_defs: dict[str, tuple[OpDef, str]] = {}
        self._changes = changes
        self._maker = NameMaker(text for p in parts for f in p.functions for text in (f.id, f.name))
        self._ids_by_digest: dict[bytes, str] = {}

    def add(self, part: Module) -> None:
        ids: dict[str, str] = {}
        new: dict[str, Function] = {}
        for function, digest in zip(part.functions, _digests(part), strict=True):
            if function.id in ids and self._ids_by_digest.get(digest) != ids[function.id]:
                message = f"Several functions have the id {quote(function.id)}."
                raise Fault("ambiguous-reference", message, "document", "functions")
            if digest not in self._ids_by_digest:
                is_taken = function.id in self.functions
                id = self._maker.fresh(function.id) if is_taken else function.id
                self._ids_by_digest[digest], new[id] = id, function
                if is_taken:
                    cause = "the id of a different function in an earlier part"
                    message = f"Was {quote(function.id)}, {cause}."
                    self._changes.append(Change(function=id, message=message))
            ids[function.id] = self._ids_by_digest[digest]
        if moved := {old: id for old, id in ids.items() if old != id}:
            _refuse_opaque_calls(part, moved)
            part.rename_functions(moved)
        self.functions |= new
        self.gradients += [entry for entry in part.shell.gradients if entry.function in new]
        for index, entry in enumerate(part.shell.registered_gradients):
            if (
                self.registered_gradients.setdefault(entry.op_type, entry).gradient
                != entry.gradient
            ):
                message = f"An earlier part has another gradient for {quote(entry.op_type)}."
                raise Fault("merge-conflict", message, "document", "registered_gradients", index)
        for text in part.shell.op_defs:
            definition = parse_op_def(text)
            if self.op_defs.setdefault(definition.name, (definition, text))[0] != definition:
                message = f"An earlier part defines the op {quote(definition.name)} differently."
                raise Fault("merge-conflict", message, "document", "op_defs")


def _digests(part: Module) -> list[bytes]:
    """Return a digest of each function, which covers its callees and its gradient."""
    calls, gradients = CallGraph(part, part.functions), part.shell.gradients
    callees: dict[str, set[str]] = {id: set() for id in part.by_id}
    for function in part.functions:
        named = {id for role, id in calls.mentions(function) if role is not Role.LABEL}
        callees[function.id] |= {id for id in named if id in callees}
    for entry in gradients:
        if entry.function in callees and entry.gradient in callees:
            callees[entry.function].add(entry.gradient)
    own = [_hash(msgspec.json.encode(function_record(f), order="sorted")) for f in part.functions]
    digests = {function.id: digest for function, digest in zip(part.functions, own, strict=True)}
    try:
        for id in graphlib.TopologicalSorter(callees).static_order():
            digests[id] = _hash(digests[id], *(digests[callee] for callee in sorted(callees[id])))
    except graphlib.CycleError:
        # With recursion, a function that calls any is shared only between equal libraries.
        whole = _hash(*sorted(own), msgspec.json.encode(gradients))
        digests = {id: _hash(held, whole if callees[id] else b"") for id, held in digests.items()}
    return [_hash(digest, digests[f.id]) for f, digest in zip(part.functions, own, strict=True)]


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()


def _refuse_opaque_calls(part: Module, moved: dict[str, str]) -> None:
    for graph in part.graphs:
        for name in sorted(name for name in opaque_names(graph) if name in moved):
            where = f"a `proto` attr in {quote(graph.name)}"
            message = f"{quote(name)} needs another id, but the bytes of {where} name it."
            raise Fault("rename-blocked", message, "document")
