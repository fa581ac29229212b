"""What each op name means in one document."""

from collections.abc import Iterable

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.ir.ops.definitions import (
    bundled_definition,
    bundled_ops,
    listed_definitions,
    parse_op_def,
)
from graphdef_ir.converter.ir.ops.ports import Ports, function_definition, port_attrs
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Function
from graphdef_ir.schemas.ops import OpDef
from graphdef_ir.schemas.values import Attrs


class OpTable:
    """The document's functions, its custom ops and the bundled ops, in that order.

    Ports are remembered by the identity of an attrs dict. To change a node's attrs, give it a new
    dict: other nodes may share the old one.
    """

    def __init__(self, document: Document, findings: Findings | None = None) -> None:
        self.functions: dict[str, Function] = {f.id: f for f in reversed(document.functions)}
        self._custom = _custom_definitions(document, findings or Findings())
        self._definitions: dict[str, tuple[OpDef | None, list[str]]] = {}
        # Each entry holds the objects whose ids are its key, so that no others can get those ids.
        self._by_attrs: dict[tuple[str, int], tuple[Ports | None, Attrs]] = {}
        self._by_values: dict[tuple[object, ...], tuple[Ports, object]] = {}

    def definition(self, op: str) -> OpDef | None:
        return self._lookup(op)[0]

    def ports(self, op: str, attrs: Attrs) -> Ports | None:
        known = self._by_attrs.get((op, id(attrs)))
        if known is None:
            known = self._by_attrs[op, id(attrs)] = self._work_out(op, attrs), attrs
        return known[0]

    def names(self) -> Iterable[str]:
        yield from self.functions
        yield from self._custom
        yield from bundled_ops()

    def is_op(self, name: str) -> bool:
        return name in self._custom or name in bundled_ops()

    def forget(self, op: str, attrs: Attrs) -> None:
        """Lets go of these attrs, which may hold a large tensor."""
        self._by_attrs.pop((op, id(attrs)), None)

    def forget_functions(self) -> None:
        """Call this after changing a function's signature."""
        for function_id in self.functions:
            self._definitions.pop(function_id, None)
        self._by_attrs.clear()
        self._by_values.clear()

    def _work_out(self, op: str, attrs: Attrs) -> Ports | None:
        definition, relevant = self._lookup(op)
        if definition is None:
            return None
        values = [*map(attrs.get, relevant)]
        key = op, *map(id, values)
        if key not in self._by_values:
            self._by_values[key] = Ports(definition, attrs), values
        return self._by_values[key][0]

    def _lookup(self, op: str) -> tuple[OpDef | None, list[str]]:
        if op not in self._definitions:
            definition: OpDef | None
            if op in self.functions:
                definition = function_definition(self.functions[op])
            else:
                definition = self._custom.get(op) or bundled_definition(op)
            relevant = port_attrs(definition.inputs + definition.outputs) if definition else []
            self._definitions[op] = definition, relevant
        return self._definitions[op]


def _custom_definitions(document: Document, findings: Findings) -> dict[str, OpDef]:
    definitions: list[OpDef] = []
    if document.meta_graph is not None and document.meta_graph.op_list:
        try:
            definitions += listed_definitions(document.meta_graph.op_list)
        except Fault as fault:
            findings.fatal(Place("/meta_graph/op_list"), fault)
    for index, text in enumerate(document.op_defs):
        try:
            definitions.append(parse_op_def(text))
        except Fault as fault:
            findings.fatal(Place(f"/op_defs/{index}"), fault)
    return {definition.name: definition for definition in definitions}
