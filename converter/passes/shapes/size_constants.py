"""Reads, finds and replaces the small constants that hold sizes."""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.schemas.values import Element, Tensor

# By the names that op definitions give to inputs.
AXIS_INPUTS = {"axis", "dim", "perm", "dimension", "reduction_indices", "split_dim", "concat_dim"}
_MAX_ELEMENTS = 16
_MAX_STEPS = 16
_MAX_NODES = 256


def input_name(node: Node, index: int) -> str:
    for span in node.ports.inputs if node.ports else ():
        if index < (span.size or 0):
            return span.name
        index -= span.size or 0
    return ""


def is_broadcast(node: Node) -> bool:
    """Whether `node` is an elementwise op that broadcasts its operands."""
    return node.op == "SelectV2" or (input_name(node, 1) == "y" and "MatMul" not in node.op)


def operands_of(arg: Arg, calls: CallGraph) -> list[Value]:
    """Return what each caller passes for `arg`."""
    function = arg.graph
    callers = calls.callers(function) if isinstance(function, Function) else []
    return [site.operands[function.args.index(arg)] for site in map(call_site, callers) if site]


def constants_behind(value: Value, calls: CallGraph) -> list[Node]:
    """Return the nearest constants that `value` is computed from, except axes and indices."""
    nodes = [value.producer]
    for node in nodes:
        if isinstance(node, Arg):
            inputs = operands_of(node, calls)
        elif node.op in ("Shape", "ShapeN", "Size", "Rank") or len(nodes) > _MAX_NODES:
            inputs = []
        elif node.op in ("StridedSlice", "Slice", "GatherV2", "Switch"):
            inputs = node.inputs[:1]
        else:
            inputs = [
                v for i, v in enumerate(node.inputs) if input_name(node, i) not in AXIS_INPUTS
            ]
        nodes += [n for n in dict.fromkeys(one.producer for one in inputs) if n not in nodes]
    return [node for node in nodes if node.traits.constant]


def is_from_constants(value: Value, calls: CallGraph) -> bool:
    """Whether pure nodes compute `value` from constants alone, alike in each pass of a loop."""
    nodes = [value.producer]
    for node in nodes:
        inputs = node.inputs
        if isinstance(node, Arg) and _is_invariant(node, calls):
            inputs = operands_of(node, calls)
        elif not (node.traits.pure or node.traits.enter):
            return False
        if not (inputs or node.traits.constant) or len(nodes) > _MAX_NODES:
            return False
        nodes += [n for n in dict.fromkeys(one.producer for one in inputs) if n not in nodes]
    return True


def _is_invariant(arg: Arg, calls: CallGraph) -> bool:
    """Whether every loop that has `arg` as a variable leaves it unchanged."""
    function = arg.graph
    sites = map(call_site, calls.callers(function)) if isinstance(function, Function) else ()
    bodies = (site.callees[1] for site in sites if site and site.kind == "while")
    return all(is_loop_invariant(body, function.args.index(arg)) for body in bodies)


def is_loop_invariant(body: Function, index: int) -> bool:
    """Whether the body of a loop returns its arg at `index` unchanged."""
    node = body.results[index].inputs[0].producer
    while node.op == "Identity" and node.inputs:
        node = node.inputs[0].producer
    return node is body.args[index]


def erase_if_unused(node: Node) -> None:
    """Erase `node` if nothing reads it, and then the nodes that only it read."""
    pending = [node]
    while pending:
        if not ((node := pending.pop()).is_erased or node.successors or not node.traits.pure):
            pending += [value.producer for value in node.inputs]
            node.graph.erase([node])


def small_integers(value: Value) -> list[int] | None:
    """Return the elements of a small integer constant, which may lie behind Identities."""
    for _ in range(_MAX_STEPS):
        node = value.producer
        if node.op != "Identity" or not node.inputs or node.control_inputs:
            break
        value = node.inputs[0]
    held = value.constant
    if not held or value.dtype not in ("int32", "int64") or held.size > _MAX_ELEMENTS:
        return None
    try:
        return [int(size) for size in held.numpy().flat]
    except Fault:
        return None


def uniform_element(value: Value) -> Element | None:
    """Return the element of a constant whose elements are all equal, as `zeros_like` makes."""
    held = value.constant
    if held is None or value.dtype == "string":
        return None
    if held.record.fill is not None and not held.record.values:
        return held.record.fill
    try:
        flat = held.numpy().ravel()
    except Fault:
        return None  # Detached, so it is a weight.
    is_uniform = flat.size and flat[0] == flat[-1] and (flat == flat[0]).all()
    return flat[0].item() if is_uniform else None


def constant_beside(given: Value, value: int | list[int] | Tensor, reader: Node) -> Value:
    """Add a constant of the dtype of `given`, which runs where and when `given` does."""
    node = reader.graph.add_constant(value, given.dtype, id=f"{reader.id}/shape", before=reader)
    # These put a constant into its v1 loop or branch.
    node.add_control_inputs(given.producer.control_inputs)
    node.device = given.producer.device
    return node.output()
