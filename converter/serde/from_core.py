"""From the core to a document. What no pass has touched comes out as it went in."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from graphdef_ir.converter.ir.attrs import NODE_LISTS, Attrs
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg, Result
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.serde.interface import PREFIX
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas import values
from graphdef_ir.schemas.document import Document


def from_core(module: Module) -> Document:
    """Return a document that shares parts with `module`. Equal attrs may be one object."""
    return replace(top_level(module), functions=[*map(function_record, module.functions)])


def top_level(module: Module) -> Document:
    """As `from_core`, but without the functions, which are most of a SavedModel."""
    for graph in module.graphs:
        for anchor in graph.anchors:
            if anchor.write is not None:
                anchor.write(anchor.target)
    main = module.graph and records.Graph(name=module.graph.name, **_members(module.graph))
    return replace(module.shell, graph=main)


def function_record(function: Function) -> records.Function:
    return replace(
        function.spec,
        id=function.id,
        name=function.name,
        attrs=_with_prefix(function.attrs) | function.spec.attrs,
        control_results=list(_control_results(function)),
        **_members(function),
    )


def spelling_key(node: Node) -> object:
    """Return a key that stays equal while the document's own spelling of the inputs holds."""
    return tuple((value.edge, value.producer.ports) for value in node.inputs)


def _members(graph: Graph) -> dict[str, Any]:
    thawed: dict[object, values.Attrs] = {}
    return {
        "args": [replace(arg.spec, **_interface_fields(arg)) for arg in graph.args],
        "nodes": [_node(node, thawed) for node in graph.nodes],
        "results": [_result(result) for result in graph.results],
    }


def _node(node: Node, thawed: dict[object, values.Attrs]) -> records.Node:
    attrs, implied = node.attrs, node.implied
    key = (id(attrs), *implied) if implied else id(attrs)
    if key not in thawed:
        thawed[key] = {k: v for k, v in attrs.items() if implied.get(k) is not v}
    # Most edges are a bare id, and a call for each would take a third of the time.
    edges = []
    for value in node.inputs:
        edges.append(value.edge if value.port else value.producer.id)
    return records.Node(
        id=node.id,
        name=node.name,
        op=node.op,
        inputs=spelled_inputs(node) if node.spelled else edges,
        control_inputs=spelled_control_inputs(node) if node.control_inputs else [],
        device=node.device,
        colocate_with=_colocations(node) if node.colocate_with else [],
        attrs=_with_mentions(node, thawed[key]) if node.mentions else thawed[key],
        full_type=node.full_type,
        debug_info=node.debug_info,
        metadata=node.metadata,
        hints=node.hints,
    )


def _result(result: Result) -> records.Result:
    record = replace(
        result.spec, value="".join(spelled_inputs(result)), **_interface_fields(result)
    )
    if result.has_implied_type and result.value and result.value.dtype:
        record.type = None
    return record


def _interface_fields(member: Arg | Result) -> dict[str, Any]:
    return {
        "id": member.id,
        "name": member.name,
        "control_inputs": spelled_control_inputs(member),
        "device": member.device,
        "colocate_with": _colocations(member),
        "attrs": _with_prefix(_with_mentions(member, member.attrs)) | member.spec.attrs,
        "full_type": member.full_type,
        "debug_info": member.debug_info,
        "hints": member.hints,
    }


def _control_results(function: Function) -> Iterator[records.ControlResult]:
    maker = NameMaker(control.name for control in function.control_results)
    for control in function.control_results:
        if control.is_unbound:
            yield records.ControlResult(name=control.name)
        for index, node in enumerate(control.control_inputs):
            name = maker.fresh(control.name) if index else control.name
            yield records.ControlResult(name=name, node=node.id)


def spelled_inputs(node: Node) -> list[str]:
    written = node.spelled and node.spelled.get(spelling_key(node))
    return list(written) if written else [value.edge for value in node.inputs]


def spelled_control_inputs(node: Node) -> list[str]:
    ids = [other.id for other in node.control_inputs]
    return list(node.spelled.get(tuple(ids), ids)) if node.spelled and ids else ids


def _colocations(node: Node) -> list[str]:
    ids = [other.id for named in node.colocate_with if (other := named.survivor)]
    return [*dict.fromkeys(ids)] if any(n.is_erased for n in node.colocate_with) else ids


def _with_mentions(node: Node, attrs: values.Attrs) -> values.Attrs:
    """Update the node ids in attrs such as `_class`, and drop those of erased nodes."""
    followed = {}
    for key, prefix in NODE_LISTS.items():
        if node.mentions and key in attrs and (entries := attrs[key].strings):
            now = {prefix + name: other.survivor for name, other in node.mentions.items()}
            kept = [prefix + n.id if (n := now.get(e)) else e for e in entries if now.get(e, e)]
            followed[key] = values.AttrValue(strings=kept)
    return {**attrs, **followed}


def _with_prefix(attrs: Attrs | values.Attrs) -> values.Attrs:
    return {PREFIX + key: value for key, value in attrs.items()}
