"""Refuses a document that is past a limit."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from graphdef_ir.converter.errors import TooLargeError
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.protos.counting import setting, too_many_nodes
from graphdef_ir.converter.serde.documents.weights import without_weights
from graphdef_ir.converter.serde.index.symbol_table import distinct_attrs, members_of
from graphdef_ir.converter.serde.regions.slots import levels
from graphdef_ir.schemas.containers import TensorInfo
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Body, Function, Region
from graphdef_ir.schemas.options import Limits
from graphdef_ir.schemas.values import AttrValue, FullType, FuncValue


class _Node(msgspec.Struct, gc=False):
    regions: "dict[str, _Body | list[_Body] | None] | None" = None


class _Body(msgspec.Struct, gc=False):
    nodes: list[_Node] = []

    def count(self) -> int:
        held = [each for node in self.nodes if node.regions for each in node.regions.values()]
        regions = [body for each in held for body in (each if isinstance(each, list) else [each])]
        return len(self.nodes) + sum(region.count() for region in regions if region)


class _Outline(msgspec.Struct, gc=False):
    """As much of a document, or of a request that holds some, as it takes to count nodes."""

    graph: _Body | None = None
    functions: list[_Body] = []
    document: "_Outline | None" = None
    before: "_Outline | None" = None
    after: "_Outline | None" = None
    parts: "list[_Outline]" = []

    def enforce(self, limits: Limits) -> None:
        enforce_node_count(sum(b.count() for b in [self.graph, *self.functions] if b), limits)
        for held in filter(None, [self.document, self.before, self.after, *self.parts]):
            held.enforce(limits)


def limit_nodes_in_json(body: bytes, limits: Limits) -> None:
    """Before the nodes are built, which takes many times their size in memory."""
    if len(body) > 2 * limits.max_nodes and without_weights(body).count(b"{") > limits.max_nodes:
        # What is wrong with a document that has no outline is for its reader to say.
        with suppress(msgspec.DecodeError, ValueError):
            msgspec.json.decode(body, type=_Outline).enforce(limits)


def limit_nodes_in_packed(packed: bytes, limits: Limits) -> None:
    if len(packed) > limits.max_nodes:
        with suppress(msgspec.DecodeError, ValueError):
            msgspec.msgpack.decode(packed, type=_Outline).enforce(limits)


def enforce_limits(document: Document, limits: Limits, place: Place) -> None:
    nested = [*levels(document)]
    bodies = [body for each in nested for body in each]
    enforce_node_count(sum(len(body.nodes) for body in bodies), limits)
    if len(nested) - 1 > limits.max_nesting:
        raise too_deep(limits, place)
    level = [*_nesting_values(document, bodies)]
    for _ in range(limits.max_nesting):
        level = [inner for value in level for inner in _inside(value)]
        if not level:
            return
    raise too_deep(limits, place)


def enforce_node_count(count: int, limits: Limits) -> None:
    if count > limits.max_nodes:
        raise too_many_nodes(limits, count)


def too_deep(limits: Limits, place: Place) -> TooLargeError:
    return TooLargeError.of(
        "too-deep",
        f"Values are nested deeper than the limit of {limits.max_nesting} levels "
        f"({setting('max_nesting')}).",
        pointer=place.pointer,
    )


def _nesting_values(document: Document, bodies: list[Body]) -> Iterator[Any]:
    """The outermost of each value that can hold others of its kind."""
    yield document.metadata
    for signature in document.signatures.values():
        yield from [*signature.inputs.values(), *signature.outputs.values()]
    if document.meta_graph is not None:
        yield from (asset.tensor for asset in document.meta_graph.assets)
    for body in bodies:
        members = members_of(body)
        if isinstance(body, Region) and body.source:
            members += [m for c in body.source.captures for m in (c.arg, c.result) if m]
        yield from [member.full_type for member in members if member.full_type is not None]
        yield from [node.metadata for node in body.nodes if node.metadata is not None]
        values = [value for attrs in distinct_attrs(members).values() for value in attrs.values()]
        if isinstance(body, Function):
            yield body.metadata
            values += body.attrs.values()
            values += [v for a in body.func_attrs for v in (a.default, a.allowed_values) if v]
        yield from _funcs(values)


def _inside(value: Any) -> list[Any]:
    match value:
        case FuncValue():
            return _funcs([*value.attrs.values()])
        case FullType():
            return value.args
        case TensorInfo(composite=composite) if composite is not None:
            return composite.components
        case dict() | list():
            items = value.values() if isinstance(value, dict) else value
            return [item for item in items if isinstance(item, dict | list)]
    return []


def _funcs(values: list[AttrValue]) -> list[FuncValue]:
    single = [value.func for value in values if value.func is not None]
    return single + [func for value in values if value.funcs for func in value.funcs]
