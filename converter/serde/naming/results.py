"""`retvals=restore_names`: names the returned tensors themselves, in place of `_Retval` nodes."""

import re
from collections import defaultdict
from typing import NamedTuple

from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.ops.edges import producer
from graphdef_ir.converter.ir.traits import ARG_OPS, INPUT_OPS, RESULT_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.serde.index.references import node_references
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.interface import lift_result
from graphdef_ir.schemas.diagnostics import Rename
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.graph import Node, Result
from graphdef_ir.schemas.values import AttrValue


class Restored(NamedTuple):
    ids: set[str]
    """The nodes that now have the results' names."""
    renames: list[Rename]


def restore_names(document: Document, symbols: SymbolTable) -> Restored:
    body = symbols.body
    irregular = [node for node in body.nodes if node.op in RESULT_OPS and node.inputs]
    results = body.results + [lift_result(node) for node in irregular]
    restored = Restored(set(), [])
    maker = NameMaker(symbols.members.keys())
    successors: dict[str, str] = {}
    added: list[Node] = []
    for name, group in _by_restored_name(results).items():
        node = _sole_producer(symbols, group)
        # TensorFlow would drop the control inputs here, and with them an effect.
        waits = any(result.control_inputs for result in group)
        if node is None or node.id in restored.ids or waits:
            node = _identity(symbols, maker.fresh("result"), name, group)
            added.append(node)
        else:
            _rename(symbols, node, name, restored)
        restored.ids.add(node.id)
        successors |= {result.id: node.id for result in group if result.id}

    removed = set(map(id, irregular))
    body.nodes = [node for node in body.nodes if id(node) not in removed] + added
    body.results = []
    for reference in list(node_references(document)):
        if reference.body is body and reference.id in successors:
            reference.point_at(successors[reference.id])
    for node in body.nodes:
        _reorder_controls(node, restored.ids)
    return restored


def _by_restored_name(results: list[Result]) -> dict[str, list[Result]]:
    """A result takes the name before the `:` of its index path, if a result has that name."""
    names = {result.name for result in results}
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        name = _path_head(result).partition(":")[0]
        groups[name if name in names else result.name].append(result)
    return groups


def _path_head(result: Result) -> str:
    return str(result.index_path[0]) if result.index_path else ""


def _sole_producer(symbols: SymbolTable, group: list[Result]) -> Node | None:
    """The node to rename. An input is never that: callers feed it by the name that it has."""
    ids = {producer(result.value) for result in group}
    member = symbols.members.get(ids.pop()) if len(ids) == 1 else None
    return member if isinstance(member, Node) and member.op not in (*INPUT_OPS, *ARG_OPS) else None


def _rename(symbols: SymbolTable, node: Node, name: str, restored: Restored) -> None:
    if node.name != name:
        function = symbols.place.function
        restored.renames.append(Rename(function=function, id=node.id, from_=node.name, to=name))
    node.name = name


def _identity(symbols: SymbolTable, id: str, name: str, group: list[Result]) -> Node:
    """A node whose output k is the result with the index path `name:k`, where there is one."""
    group = sorted(group, key=_requested_port)
    types = [dtypes.base(r.type or symbols.dtype(r.value) or dtypes.INVALID) for r in group]
    return Node(
        id=id,
        name=name,
        op="Identity" if len(group) == 1 else "IdentityN",
        inputs=[result.value for result in group],
        control_inputs=[*dict.fromkeys(id for result in group for id in result.control_inputs)],
        device=group[0].device,
        attrs={"T": AttrValue(type=types[0]) if len(group) == 1 else AttrValue(types=types)},
    )


def _requested_port(result: Result) -> int:
    found = re.search(r":([0-9]{1,9})\Z", _path_head(result))
    return int(found[1]) if found else 0


def _reorder_controls(node: Node, renamed: set[str]) -> None:
    """TensorFlow moves those that it renames to the end, backwards. This gives the same graph."""
    if node.id not in renamed and not renamed.isdisjoint(node.control_inputs):
        moved = [id for id in reversed(node.control_inputs) if id in renamed]
        node.control_inputs = [id for id in node.control_inputs if id not in renamed] + moved
