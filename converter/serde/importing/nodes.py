"""Reads nodes."""

import sys
from collections.abc import Iterable
from typing import NamedTuple

from google.protobuf.unknown_fields import UnknownFieldSet

from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.attrs import COLOCATION_PREFIX
from graphdef_ir.converter.ir.ops.ports import determinable_attrs
from graphdef_ir.converter.ir.ops.table import OpTable
from graphdef_ir.converter.ir.values.annotations import DEBUG_INFO, FULL_TYPE
from graphdef_ir.converter.ir.values.attrs import MAX_REMEMBERED, AttrReader
from graphdef_ir.converter.ir.values.kinds import typed_empty_list
from graphdef_ir.converter.protos.messages import Proto, message_class, unknown_fields
from graphdef_ir.schemas.graph import Node
from graphdef_ir.schemas.hints import NodeHints
from graphdef_ir.schemas.ops import AttrDef
from graphdef_ir.schemas.values import Attrs

_NodeDef = message_class("NodeDef")


# What equal nodes have in common: the op, the attrs, and the nodes to colocate with.
_Shared = tuple[str, Attrs, list[str]]


class _OpAttrs(NamedTuple):
    lists: list[AttrDef]
    determinable: set[str]


class NodeReader:
    """Reads thin `NodeDef`s. Edges stay as the source spelled them, and ids are the names.

    Nodes share their empty lists as they do their attrs, which spares the collector much work.
    """

    def __init__(self, attrs: AttrReader, ops: OpTable, findings: Findings) -> None:
        self._attrs = attrs
        self._ops = ops
        self._findings = findings
        self._known: dict[tuple[str | bytes, ...], _Shared] = {}
        self._by_op: dict[str, _OpAttrs] = {}
        self.some_lack_attrs = False
        """Whether any node so far lacks an attr that export might fill in."""

    def read(self, messages: Iterable[Proto], place: Place) -> list[Node]:
        nodes = []
        known = self._known
        no_control_inputs: list[str] = []
        for message in messages:
            name, op, inputs = message.name, message.op, message.input[:]
            key = (op, *message.attr[:])
            # Looking up a constant would hash all its weights.
            found = None if op == "Const" and _is_large(key) else known.get(key)
            op, attrs, colocated = found or self._read_attrs(key, place, name)
            node = Node(
                id=name,
                name=name,
                op=op,
                inputs=inputs,
                control_inputs=no_control_inputs,
                device=message.device,
                colocate_with=colocated and colocated[:],
                attrs=attrs,
            )
            if "^" in "".join(inputs):
                self._split_inputs(node, place)
            if len(UnknownFieldSet(message)):
                _read_rest(node, _NodeDef.FromString(unknown_fields(message)))
            nodes.append(node)
        self._attrs.finish()
        return nodes

    def _read_attrs(self, key: tuple[Proto, ...], place: Place, name: str) -> _Shared:
        op, entries = sys.intern(key[0]), key[1:]
        attrs = self._attrs.entries(entries)
        declared = self._by_op.get(op) or self._look_up(op, place._replace(node=name))
        if not attrs.keys() >= declared.determinable:
            self.some_lack_attrs = True
        for attr in declared.lists:
            if attr.name in attrs:
                attrs[attr.name] = typed_empty_list(attrs[attr.name], attr.type)
        classes = attrs["_class"].strings if "_class" in attrs else None
        colocated = []
        if classes and all(entry.startswith(COLOCATION_PREFIX) for entry in classes):
            colocated = [entry.removeprefix(COLOCATION_PREFIX) for entry in classes]
            del attrs["_class"]
        if not _is_large(key):
            self._known[key] = op, attrs, colocated
        return op, attrs, colocated

    def _look_up(self, op: str, place: Place) -> _OpAttrs:
        if (definition := self._ops.definition(op)) is None:
            message = f"The op {quote(op)} is not bundled. Its nodes are kept as they are."
            self._findings.warning("unknown-op", place, message)
            self._by_op[op] = _OpAttrs([], set())
        else:
            lists = [attr for attr in definition.attrs if attr.type.startswith("list")]
            self._by_op[op] = _OpAttrs(lists, set(determinable_attrs(definition)))
        return self._by_op[op]

    def _split_inputs(self, node: Node, place: Place) -> None:
        inputs = node.inputs
        node.inputs = [edge for edge in inputs if not edge.startswith("^")]
        node.control_inputs = [edge[1:] for edge in inputs if edge.startswith("^")]
        if inputs[: len(node.inputs)] != node.inputs:
            self._findings.warning(
                "not-preserved",
                place._replace(node=node.id),
                "A control input stands before a data input, which TensorFlow refuses. "
                "Export puts control inputs last.",
            )


def _is_large(key: tuple[Proto, ...]) -> bool:
    return sum(map(len, key)) > MAX_REMEMBERED


def _read_rest(node: Node, rest: Proto) -> None:
    hints = NodeHints(unknown_fields=unknown_fields(rest))
    if rest.HasField("experimental_debug_info"):
        node.debug_info, hints.debug_info_source = DEBUG_INFO.read_exactly(
            rest.experimental_debug_info
        )
    if rest.HasField("experimental_type"):
        node.full_type, hints.full_type_source = FULL_TYPE.read_exactly(rest.experimental_type)
    if hints != NodeHints():
        node.hints = hints
