"""Writes functions and their library."""

import operator

import msgspec

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.ir.ops.signatures import ARG_FIELDS, HEAD, INPUT_ARG, NAMED_FIELDS
from graphdef_ir.converter.ir.values.attrs import AttrWriter
from graphdef_ir.converter.ir.values.spelling import document_unknown_fields, hinted_unknown_fields
from graphdef_ir.converter.protos import wire
from graphdef_ir.converter.protos.messages import (
    Proto,
    message_class,
    parse_stored,
    serialize,
    unknown_fields,
    without_fields,
)
from graphdef_ir.converter.serde.exporting.nodes import NodeWriter
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.interface import PREFIX, lower_attrs, relocate, without_prefix
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Arg, Function, Result
from graphdef_ir.schemas.hints import FunctionHints

_FunctionDef = message_class("FunctionDef")
_GradientDef = message_class("GradientDef")
_RegisteredGradient = message_class("RegisteredGradient")
_FUNCTION, _GRADIENT, _REGISTERED_GRADIENT = 1, 2, 3
_SIGNATURE, _NODE, _ATTR, _ARG_ATTR = 1, 3, 5, 7
_NAME, _INPUT_ARG, _OUTPUT_ARG, _CONTROL_OUTPUT = 1, 2, 3, 20
_NO_HINTS = FunctionHints()
_ARG_DEF_FIELDS = operator.attrgetter(*ARG_FIELDS, "type", "handle_data", "full_type")


class FunctionWriter:
    def __init__(self, attrs: AttrWriter, nodes: NodeWriter, findings: Findings) -> None:
        self._attrs = attrs
        self._nodes = nodes
        self._findings = findings
        # A traced function has an arg for each variable, and nearly all of them are alike.
        self._arg_defs: dict[bytes, bytes] = {}
        self._known_attrs: dict[tuple[int, str], bytes] = {}

    def library(self, document: Document, tables: list[SymbolTable]) -> wire.Pieces:
        pieces = [
            piece for symbols in tables for piece in wire.enclose(_FUNCTION, self.write(symbols))
        ]
        for index, entry in enumerate(document.gradients):
            with self._findings.catching(Place().at("gradients", index)):
                message = _GradientDef(function_name=entry.function, gradient_func=entry.gradient)
                unknown = hinted_unknown_fields("GradientDef", entry.hints)
                pieces.append(wire.frame(_GRADIENT, serialize(message) + unknown))
        for index, registered in enumerate(document.registered_gradients):
            with self._findings.catching(Place().at("registered_gradients", index)):
                message = _RegisteredGradient(
                    gradient_func=registered.gradient, registered_op_type=registered.op_type
                )
                unknown = hinted_unknown_fields("RegisteredGradient", registered.hints)
                pieces.append(wire.frame(_REGISTERED_GRADIENT, serialize(message) + unknown))
        with self._findings.catching(Place()):
            pieces.append(document_unknown_fields(document, "FunctionDefLibrary"))
        return pieces

    def write(self, symbols: SymbolTable) -> wire.Pieces:
        function, findings = symbols.body, self._findings
        assert isinstance(function, Function)
        hints = function.hints or _NO_HINTS
        pieces: wire.Pieces = []
        if (signature := self._signature(symbols, function, hints)) or not hints.no_signature:
            pieces.append(wire.frame(_SIGNATURE, signature))

        def on_fault(index: int, fault: Fault) -> None:
            findings.fatal(symbols.place.member("nodes", index, function.nodes[index]), fault)

        pieces += self._nodes.write(_NODE, function.nodes, on_fault)
        with findings.catching(symbols.place):
            pieces += self._function_attrs(function)
        with findings.catching(symbols.place):
            rest = parse_stored("FunctionDef", hints.rest, "hints", "rest")
            pieces += self._arg_attrs(symbols, function, rest)
            pieces.append(serialize(_tables(function, hints, rest)) + unknown_fields(rest))
        return pieces

    def _signature(self, symbols: SymbolTable, function: Function, hints: FunctionHints) -> bytes:
        parts = [wire.text_frame(_NAME, function.name)]
        for number, members in ((_INPUT_ARG, function.args), (_OUTPUT_ARG, function.results)):
            for member in members:
                try:
                    arg_def = wire.text_frame(_NAME, member.name) + self._arg_def(member)
                    parts.append(wire.frame(number, arg_def))
                except Fault as fault:
                    self._findings.fatal(symbols.place_of(member), fault)
        with self._findings.catching(symbols.place):
            head = HEAD.write_exactly(function, hints.signature_source)
            parts.append(serialize(without_fields(head, NAMED_FIELDS)))
        unlisted = set(hints.unlisted_control_results)
        listed = [c.name.encode() for c in function.control_results if c.name not in unlisted]
        return b"".join(parts) + wire.frames(_CONTROL_OUTPUT, listed)

    def _arg_def(self, member: Arg | Result) -> bytes:
        source = member.hints.arg_def_source if member.hints else None
        key = msgspec.json.encode((source, _ARG_DEF_FIELDS(member)))
        if key not in self._arg_defs:
            written = INPUT_ARG.write_exactly(member, source)
            self._arg_defs[key] = serialize(without_fields(written, ["name"]))
        return self._arg_defs[key]

    def _function_attrs(self, function: Function) -> wire.Pieces:
        attrs = without_prefix(function.attrs)
        try:
            return self._attrs.map(_ATTR, attrs)
        except Fault as fault:
            key, *path = fault.path
            raise Fault(
                fault.code, fault.message, "attrs", f"{PREFIX}{key}", *path, near=fault.near
            ) from None

    def _arg_attrs(self, symbols: SymbolTable, function: Function, rest: Proto) -> wire.Pieces:
        entries = {index: serialize(entry) for index, entry in rest.arg_attr.items()}
        for index, arg in enumerate(function.args):
            # Of a hint's entry for an arg that exists, only what says nothing is kept.
            if index in entries:
                entries[index] = unknown_fields(rest.arg_attr[index])
            if not arg.attrs and arg.index_path is None:
                continue
            try:
                entries[index] = self._attrs_of(arg) + entries.get(index, b"")
            except Fault as fault:
                self._findings.fatal(symbols.place_of(arg), relocate(fault, arg))
        return [
            wire.frame(_ARG_ATTR, b"\x08" + wire.varint(index) + wire.frame(2, entries[index]))
            for index in sorted(entries)
        ]

    def _attrs_of(self, arg: Arg) -> bytes:
        key = id(arg.attrs), repr(arg.index_path)
        if key not in self._known_attrs:
            attrs = lower_attrs(arg)
            try:
                self._known_attrs[key] = b"".join(self._attrs.map(1, attrs))
            except Fault as fault:
                raise fault.under("attrs") from None
        return self._known_attrs[key]


def _tables(function: Function, hints: FunctionHints, rest: Proto) -> Proto:
    unique_ids = {k: v for k, v in rest.resource_arg_unique_id.items() if k >= len(function.args)}
    for index, arg in enumerate(function.args):
        if arg.resource_arg_unique_id is not None:
            unique_ids[index] = arg.resource_arg_unique_id
    return _FunctionDef(
        ret=hints.stray_ret | {r.name: r.value for r in function.results if r.value},
        control_ret={c.name: c.node for c in function.control_results if c.node is not None},
        resource_arg_unique_id=unique_ids,
    )
