"""What every edit works on: the document, ways to find what the edit names, and its changes."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

from graphdef_ir.converter.checks.edges import require_unambiguous
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, counted, quote
from graphdef_ir.converter.graph.edges import producer
from graphdef_ir.converter.graph.opaque import names_in, opaque_container_bytes
from graphdef_ir.converter.graph.references import Use, outside_references
from graphdef_ir.converter.graph.wiring import Wiring, wire_up
from graphdef_ir.converter.values import dtypes
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.edits import Change
from graphdef_ir.schemas.graph import Member, Result


class Draft:
    """Good for one edit: `wirings` show the bodies as they were before it."""

    def __init__(self, document: Document, changes: list[Change]) -> None:
        self.document = document
        self.wirings = wire_up(document)
        self._changes = changes

    def note(self, message: str, wiring: Wiring | None = None, node: str | None = None) -> None:
        function = wiring.place.function if wiring else None
        self._changes.append(Change(function=function, node=node, message=message))

    def body(self, function: str | None) -> Wiring:
        """The function of that id; for None, the graph or else the only function."""
        if function is None:
            if self.document.graph is None and len(self.wirings) != 1:
                have = counted(len(self.wirings), "function")
                raise Fault("unknown-function", f"The document has no graph, and {have}.")
            return self.wirings[0]
        found = [wiring for wiring in self.wirings if wiring.place.function == function]
        if len(found) > 1:
            message = f"Several functions have the id {quote(function)}. Give each its own `id`."
            raise Fault("ambiguous-reference", message, "function")
        if not found:
            near = function, [candidate.id for candidate in self.document.functions]
            message = f"No function has the id {quote(function)}."
            raise Fault("unknown-function", message, "function", near=near)
        return found[0]

    def graph(self) -> Wiring:
        if self.document.graph is None:
            message = "This edit needs a top-level graph. Export a function as a graph_def first."
            raise Fault("not-a-graph", message)
        return self.wirings[0]

    def member(self, wiring: Wiring, id: str) -> Member:
        require_unambiguous(wiring, id)
        try:
            return wiring.member(id, "unknown-node")
        except Fault as fault:
            holder = next((w for w in self.wirings if w.as_function and id in w.members), None)
            if holder is None:
                raise
            message = f"{fault.message} The function {quote(holder.place.function)} has one."
            raise Fault(fault.code, message, near=fault.near) from None

    def tensor(self, wiring: Wiring, edge: str) -> str:
        """The one spelling of an edge that must carry one tensor."""
        self.member(wiring, producer(edge))
        if len(wiring.resolve(edge).types() or ()) != 1:
            message = f"{quote(edge)} is a list. Name one tensor of it."
            raise Fault("invalid-edge", message)
        return wiring.canonical(edge)

    def named_outside(self, wiring: Wiring) -> set[str]:
        """The ids that signatures and the rest of a meta graph need."""
        return self._named_outside.get(id(wiring.body), set())

    @functools.cached_property
    def _named_outside(self) -> dict[int, set[str]]:
        opaque = [names_in(data) for data, _ in opaque_container_bytes(self.document)]
        named: dict[int, set[str]] = {id(self.document.graph): set().union(*opaque)}
        for reference in outside_references(self.document):
            if reference.use is not Use.LABEL:
                named.setdefault(id(reference.body), set()).add(reference.id)
        return named


def results_by_name(wiring: Wiring) -> dict[str, Result]:
    """The results that a user can name where an edge is wanted. A node's id comes first."""
    named = {r.name: r for r in reversed(wiring.body.results) if r.name not in wiring.members}
    return named | {result.id: result for result in wiring.body.results if result.id}


def require_same_dtype(wiring: Wiring, old: str, new: str) -> None:
    was, given = wiring.dtype(old), wiring.dtype(new)
    if was and given and dtypes.base(was) != dtypes.base(given):
        message = f"{quote(old)} is {was}, and {quote(new)} is {given}. Put a Cast between them."
        raise Fault("dtype-mismatch", message)


@contextmanager
def refusing_at(place: Place) -> Iterator[None]:
    """Turns a `Fault` into the refusal of the request, in which `place` lies."""
    findings = Findings(matches=3)
    with findings.catching(place):
        yield
    if findings.errors:
        raise findings.refusal()
