"""Runs the checks of export on one node of the core."""

from graphdef_ir.converter.analysis.checks.attrs import AttrChecker
from graphdef_ir.converter.analysis.checks.contents import content_faults
from graphdef_ir.converter.analysis.checks.context import Context, context_of
from graphdef_ir.converter.analysis.checks.devices import device_fault
from graphdef_ir.converter.analysis.checks.nodes import operand_faults
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.calls import call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.ports import Span
from graphdef_ir.converter.ir.traits import CALL_KINDS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.schemas.ops import OpDef


def definition_of(module: Module, op: str) -> OpDef:
    ports = module.ports(op, module.completed(op, {}, []))
    if ports is None:
        message = f"{quote(op)} is neither an op nor a function of this model."
        message += " A custom op needs an entry in the document's `op_defs`."
        raise Fault("unknown-op", message, near=(op, [*module.ops.names(), *module.by_id]))
    return ports.definition


def node_faults(node: Node) -> list[Fault]:
    """Return the node's faults. Those of inputs come first, as they leave type attrs unknown."""
    ports, graph = node.ports, node.graph
    if ports is None:
        return []
    context = _context(graph)
    given = [Span("", None if v.is_list else 1, v.is_list, v.dtype) for v in node.inputs]
    generic = graph.spec.func_attrs if isinstance(graph, Function) else []
    faults = [
        *operand_faults(ports, given, [value.edge for value in node.inputs]),
        *AttrChecker(generic, context).faults(ports.definition, node.attrs),
        *content_faults(ports, node.attrs, context),
    ]
    if not faults and node.op in CALL_KINDS and call_site(node) is None:
        message = f"The inputs and outputs of {quote(node.id)} do not fit what it calls."
        faults.append(Fault("call-mismatch", message))
    return faults


def require_device(graph: Graph, device: str) -> None:
    if fault := device_fault(device, _context(graph), colocated=False):
        raise fault


def read_types(node: Node) -> dict[int, str | None]:
    """Return the dtype of each output that is read, by port."""
    return {value.port: value.dtype for value in node.values.values() if value.uses}


def require_read_types(node: Node, before: dict[int, str | None]) -> None:
    """Refuse a change that removed or retyped an output that is read."""
    for port, was in before.items():
        edge, count = quote(f"{node.id}:{port}"), node.output_count
        if count is not None and port >= count:
            raise Fault("port-out-of-range", f"{edge} is read, and would be gone.")
        now = node.output_type(port)
        if port >= 0 and was and now and not dtypes.feeds(now, was):
            raise Fault("dtype-mismatch", f"{edge} is read as {was}, and would be {now}.")


def _context(graph: Graph) -> Context:
    return context_of(graph.module.shell, in_function=isinstance(graph, Function))
