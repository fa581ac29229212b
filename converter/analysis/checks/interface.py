"""Args and results."""

from collections.abc import Iterator

from graphdef_ir.converter.analysis.checks.attrs import colocation_faults, is_tensor_type
from graphdef_ir.converter.analysis.checks.contents import handle_faults
from graphdef_ir.converter.analysis.checks.context import Context
from graphdef_ir.converter.analysis.checks.devices import device_fault, is_colocated
from graphdef_ir.converter.analysis.checks.edges import EdgeChecker, mismatches
from graphdef_ir.converter.analysis.checks.severity import report
from graphdef_ir.converter.analysis.checks.shapes import shape_faults, shape_flaw
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, counted, quote
from graphdef_ir.converter.ir.ops.ports import Span, span_of, tensor_count
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.traits import ARG_OPS, PLACEHOLDER_OPS, RESULT_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.serde.index.symbol_table import SymbolTable
from graphdef_ir.converter.serde.interface import PREFIX
from graphdef_ir.schemas.graph import Arg, Function, Node, Result

_GENERIC_KEYS = {"type_attr": "type", "number_attr": "int", "type_list_attr": "list(type)"}


def check_interface(
    symbols: SymbolTable, edges: EdgeChecker, context: Context, findings: Findings
) -> None:
    body = symbols.body
    kinds = {a.name: a.type for a in body.func_attrs} if isinstance(body, Function) else {}
    for key in ("args", "results"):
        for index, member in enumerate(getattr(body, key)):
            faults = [*_type_faults(symbols, member, kinds), *_node_faults(member, context)]
            if isinstance(member, Result):
                faults += _value_faults(member, span_of(member, symbols.bindings), edges)
            if faults:
                report(faults, symbols.place.member(key, index, member), findings)
    for index, control in enumerate(body.control_results if isinstance(body, Function) else ()):
        if control.node is None:
            message = f"The control result {quote(control.name)} has no `node`."
            findings.error("missing-value", symbols.place.at("control_results", index), message)
    if (body.args or body.results) and not symbols.as_function:
        _check_indices(symbols, findings)


def _type_faults(
    symbols: SymbolTable, member: Arg | Result, kinds: dict[str, str]
) -> Iterator[Fault]:
    generic = symbols.as_function and (member.type_attr or member.type_list_attr)
    if not generic and member.type in (None, dtypes.INVALID) and f"{PREFIX}T" not in member.attrs:
        yield Fault("missing-type", f"{quote(member.name)} needs a `tfg.type`.")
    dtype = None if generic else dtypes.canonical(member.type)
    # Only a function's args and results may be refs.
    bare = dtypes.base(dtype) if dtype and symbols.as_function else dtype
    if bare and bare != dtypes.INVALID and not is_tensor_type(bare):
        message = f"The type of {quote(member.name)} cannot be {quote(dtype)}."
        code = "invalid-arg-type" if isinstance(member, Arg) else "attr-not-allowed"
        yield Fault(code, message, "tfg.type")
    if not (symbols.as_function and (generic or member.number_attr)):
        return
    for key, kind in _GENERIC_KEYS.items():
        name = getattr(member, key)
        if name and kinds.get(name) != kind:
            message = f"`tfg.func_attrs` has no {kind} attr {quote(name)}."
            yield Fault("unknown-placeholder", message, f"tfg.{key}", near=(name, kinds))


def _node_faults(member: Arg | Result, context: Context) -> Iterator[Fault]:
    key = f"{PREFIX}_output_shapes"
    if context.inferred and isinstance(member, Arg) and key in member.attrs:
        yield from (fault.under("attrs", key) for fault in shape_faults(member.attrs[key], 1))
    if context.in_function:
        return
    for index, data in enumerate(member.handle_data or ()):
        if flaw := shape_flaw(data.shape):
            yield Fault("invalid-shape", flaw, "tfg.handle_data", index, "shape")
    if member.handle_data == []:
        message = "Handle data needs at least one entry. Leave the key out for none."
        yield Fault("invalid-handle-data", message, "tfg.handle_data")
    yield from handle_faults(member.attrs, PREFIX)
    if (key := f"{PREFIX}_class") in member.attrs:
        yield from (f.under("attrs", key) for f in colocation_faults(member.attrs[key], context))
    if fault := device_fault(member.device, context, colocated=is_colocated(member)):
        yield fault.under("tf.device")


def _value_faults(result: Result, wanted: Span, edges: EdgeChecker) -> list[Fault]:
    if not result.value:
        return [Fault("missing-value", f"The result {quote(result.name)} has no `value`.")]
    plain = not (result.hints or wanted.is_list) and wanted.dtype is not None
    if plain and edges.dtypes[result.value] == wanted.dtype:
        return []
    faults = [fault.under("value") for _, fault in edges.hint_faults(result, [result.value])]
    try:
        given = edges.carried(result.value, result.id)
    except Fault as fault:
        return [*faults, fault.under("value")]
    if given.size is None or wanted.size is None:
        return faults
    if given.size != wanted.size:
        message = (
            f"The result is {counted(wanted.size, 'tensor')}, and this edge carries {given.size}."
        )
        return [*faults, Fault("input-count", message, "value")]
    if given.size > 1 and ":" not in result.value:
        message = "TensorFlow cannot return a list arg as it is. Pass it through an IdentityN."
        faults.append(Fault("invalid-edge", message, "value"))
    for dtype, needed in mismatches(given, wanted, 0):
        message = f"The result is {needed}, and {quote(result.value)} is {dtype}."
        faults.append(Fault("dtype-mismatch", message, "value"))
    return faults


def check_interface_nodes(symbols: SymbolTable, findings: Findings) -> None:
    """A function's `_Arg` and `_Retval` nodes come from its signature, not from its `nodes`."""
    count = tensor_count([span_of(result, symbols.bindings) for result in symbols.body.results])
    for node in (node for node in symbols.body.nodes if node.op in (*ARG_OPS, *RESULT_OPS)):
        index = node.attrs["index"].int if "index" in node.attrs else None
        # TensorFlow lets one stand beside the result that has its index.
        tolerated = (
            node.op in RESULT_OPS and isinstance(index, int) and (count is None or index < count)
        )
        key = "args" if node.op in ARG_OPS else "results"
        message = f"A function has no {node.op} among its nodes. Move this one into `{key}`."
        add = findings.warning if tolerated else findings.error
        add("interface-node", symbols.place_of(node), message)


def check_placeholders(symbols: SymbolTable, findings: Findings) -> None:
    """Nothing can feed a Placeholder in a function, so it fails if a result needs it."""
    body = symbols.body

    def sources(id: str) -> list[str]:
        member = symbols.members.get(id)
        return _sources(member) if isinstance(member, Node) else []

    ends = [id for result in body.results for id in _sources(result)]
    if isinstance(body, Function):
        ends += [control.node for control in body.control_results if control.node]
    needed = reachable(ends, sources)
    for node in (n for n in body.nodes if n.op in PLACEHOLDER_OPS and n.id in needed):
        message = (
            f"Nothing can feed a {node.op} inside a function. Move {quote(node.id)} into `args`, "
            "or make it a Const."
        )
        findings.error("interface-node", symbols.place_of(node), message)


def _sources(member: Node | Result) -> list[str]:
    edges = member.inputs if isinstance(member, Node) else [member.value or ""]
    return [*(edge.partition(":")[0] for edge in edges), *member.control_inputs]


def _check_indices(symbols: SymbolTable, findings: Findings) -> None:
    """An `_Arg` or `_Retval` among the nodes may not take the index of a listed one."""
    body = symbols.body
    counts = dict.fromkeys(ARG_OPS, len(body.args)) | dict.fromkeys(RESULT_OPS, len(body.results))
    for node in body.nodes:
        index = node.attrs["index"].int if node.op in counts and "index" in node.attrs else None
        if isinstance(index, int) and 0 <= index < counts[node.op]:
            key = "args" if node.op in ARG_OPS else "results"
            message = f"Item {index} of `{key}` has this index too. Move this node into that list."
            findings.error("repeated-index", symbols.place_of(node).at("attrs", "index"), message)
