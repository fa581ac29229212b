"""Each node against its op: attrs, device, and the number and dtypes of its inputs."""

from graphdef_ir.converter.analysis.checks.attrs import AttrChecker, colocation_faults
from graphdef_ir.converter.analysis.checks.calls import call_faults, check_surplus_is_unread
from graphdef_ir.converter.analysis.checks.contents import content_faults
from graphdef_ir.converter.analysis.checks.context import Context
from graphdef_ir.converter.analysis.checks.devices import device_fault, is_colocated
from graphdef_ir.converter.analysis.checks.edges import EdgeChecker, mismatches
from graphdef_ir.converter.analysis.checks.nesting import attr_nesting_faults
from graphdef_ir.converter.analysis.checks.severity import report
from graphdef_ir.converter.analysis.kernels import runs_nowhere
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, counted, quote
from graphdef_ir.converter.ir.ops.ports import Ports, Span, divided, tensor_count
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.schemas.graph import Function, Node

_NO_CAST = {"resource", "string", "variant"}


class NodeChecker:
    """Checks a distinct op and attrs once, and a node's inputs by one comparison if they fit."""

    def __init__(self, context: Context, findings: Findings) -> None:
        self._context = context
        self._findings = findings
        self._plain = AttrChecker([], context)
        self._known: dict[tuple[str, int], list[Fault]] = {}

    def check(self, symbols: SymbolTable, edges: EdgeChecker) -> None:
        body = symbols.body
        attrs, known = self._plain, self._known
        if isinstance(body, Function) and body.func_attrs:
            attrs, known = AttrChecker(body.func_attrs, self._context), {}
        devices = {
            device
            for device in {node.device for node in body.nodes}
            if device_fault(device, self._context, colocated=False)
        }
        faulty: list[tuple[int, Node, list[Fault]]] = []
        dtype_of = edges.dtypes.__getitem__
        for index, (node, ports) in enumerate(zip(body.nodes, symbols.node_ports, strict=True)):
            if ports is None:
                faults = self._unknown_op(symbols, node) + edges.input_faults(node)[0]
            else:
                cached = known.get((node.op, id(node.attrs)))
                if cached is None:
                    cached = known[node.op, id(node.attrs)] = self._own(symbols, node, ports, attrs)
                faults = cached
                if (
                    node.hints
                    or len(node.inputs) != ports.input_count
                    or tuple(map(dtype_of, node.inputs)) != ports.input_types
                ):
                    faults = faults + _input_faults(node, ports, edges)
            if devices and node.device in devices:
                fault = device_fault(node.device, self._context, colocated=is_colocated(node))
                faults = [*faults, fault.under("device")] if fault else faults
            if faults:
                faulty.append((index, node, faults))
        if faulty:
            self._report(symbols, edges, faulty)

    def _report(
        self, symbols: SymbolTable, edges: EdgeChecker, faulty: list[tuple[int, Node, list[Fault]]]
    ) -> None:
        # One mistyped input leaves `T` unknown in all that follows. Only the cause is worth saying.
        has_cause = any(f.path[:1] == ("inputs",) for *_, faults in faulty for f in faults)
        for index, node, faults in faulty:
            ports = symbols.node_ports[index]
            if has_cause and ports and ports.unstated and not edges.all_typed(node):
                faults = [f for f in faults if getattr(f, "attr", None) not in ports.unstated]
            report(faults, symbols.place.member("nodes", index, node), self._findings)
        if calls := [
            n for _, n, faults in faulty if any(f.code == "surplus-outputs" for f in faults)
        ]:
            check_surplus_is_unread(symbols, calls, self._findings)

    def _own(
        self, symbols: SymbolTable, node: Node, ports: Ports, attrs: AttrChecker
    ) -> list[Fault]:
        return [
            *attrs.faults(ports.definition, node.attrs),
            *content_faults(ports, node.attrs, self._context),
            *call_faults(ports, node.attrs, symbols.ops, in_function=symbols.as_function),
            *_kernel_faults(symbols, node),
        ]

    def _unknown_op(self, symbols: SymbolTable, node: Node) -> list[Fault]:
        if not node.op:
            return [Fault("missing-op", "The node has no op.", "op")]
        message = (
            f"{quote(node.op)} is neither a bundled op nor a function's id, so this node is not "
            "checked. Define a custom op in `op_defs`."
        )
        colocation = node.attrs.get("_class")
        faults = colocation_faults(colocation, self._context) if colocation else []
        return [
            Fault("unknown-op", message, "op", near=(node.op, symbols.ops.names())),
            *attr_nesting_faults(node.attrs, self._context.node_depth),
            *(fault.under("attrs", "_class") for fault in faults),
        ]


def _kernel_faults(symbols: SymbolTable, node: Node) -> list[Fault]:
    if node.op in symbols.ops.functions or "_kernel" in node.attrs or not runs_nowhere(node.op):
        return []
    message = (
        f"The bundled TensorFlow defines {quote(node.op)}, but has no CPU or GPU kernel for it. "
        "To run this node, use a release that has one."
    )
    return [Fault("no-kernel", message, "op")]


def _input_faults(node: Node, ports: Ports, edges: EdgeChecker) -> list[Fault]:
    faults, given = edges.input_faults(node)
    return faults + operand_faults(ports, given, node.inputs)


def operand_faults(ports: Ports, given: list[Span], edges: list[str]) -> list[Fault]:
    """Of the number and the dtypes of a node's inputs. `given` is what each edge carries."""
    op, faults = ports.definition.name, list[Fault]()
    count, given_count = ports.input_count, tensor_count(given)
    if given_count is None or count is None:
        return faults
    if given_count != count:
        names = ", ".join(
            f"{span.name}[{span.size}]" if span.is_list else span.name for span in ports.inputs[:10]
        )
        message = (
            f"The op {quote(op)} takes {counted(count, 'input')}"
            f"{f' ({names})' if names else ''}, and this node has {given_count}."
        )
        return [Fault("input-count", message, "inputs")]
    sizes = (span.size or 0 for span in ports.inputs)
    for wanted, parts in zip(ports.inputs, divided(given, sizes), strict=True):
        start = 0
        for index, part in parts:
            for dtype, needed in mismatches(part, wanted, start):
                message = (
                    f"The input {quote(wanted.name)} of {quote(op)} takes {needed}, and "
                    f"{quote(edges[index])} is {dtype}. {_cure(dtypes.base(dtype), needed)}"
                )
                faults.append(Fault("dtype-mismatch", message, "inputs", index))
            start += part.size or 0
    return faults


def _cure(given: str, needed: str) -> str:
    if dtypes.is_ref(needed):
        return "A ref comes straight from a variable."
    if needed == "resource":
        return "A resource comes straight from a handle op, such as VarHandleOp."
    if given == "resource":
        return "If it is a variable, read its value with a ReadVariableOp."
    if _NO_CAST.isdisjoint((given, needed)):
        return "Insert a Cast, or change the type attr."
    return "Connect another tensor, or change the type attr."
