"""What the values of a While are for: which ones count, which collect rows, and which matter."""

from graphdef_ir.converter.analysis.evaluation.constants import Evaluator
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.ir.calls import CallSite
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable


def read_ports(node: Node) -> list[int]:
    """The outputs that are read. The others often hold what only a gradient needs."""
    return [value.port for value in node.outputs if value.uses]


def needed_ports(loop: CallSite) -> list[int]:
    """The values that are read after the loop, or that those or the cond depend on."""
    cond, body = loop.callees
    again = dict(zip(body.args, body.results, strict=True))
    tested = reachable(
        list[Node](cond.results), lambda node: (value.producer for value in node.inputs)
    )
    ports = [*read_ports(loop.node), *(at for at, arg in enumerate(cond.args) if arg in tested)]
    needed = reachable(
        list[Node](body.results[port] for port in ports),
        lambda node: [again[node]] if isinstance(node, Arg) else (v.producer for v in node.inputs),
    )
    return [port for port, result in enumerate(body.results) if result in needed]


def is_counter(loop: CallSite, value: Value) -> bool:
    """Whether `value`, in the cond or the body, is the number of passes that have been made."""
    arg, body = behind_identities(value).producer, loop.callees[1]
    if not isinstance(arg, Arg):
        return False
    port = arg.graph.args.index(arg)
    add = behind_identities(body.results[port].inputs[0]).producer
    if add.op not in ("Add", "AddV2") or not is_number(loop.operands[port], 0):
        return False
    before, step = map(behind_identities, add.inputs)
    return before.producer is body.args[port] and is_number(step, 1)


def is_number(value: Value, number: int) -> bool:
    """Whether `value` is a constant scalar that equals `number`."""
    module = value.producer.graph.module
    evaluator = module.analysis(Evaluator, module)
    try:
        return evaluator.is_constant(value) and evaluator.array(value).tolist() == number
    except Unsure:
        return False


def collected_row(loop: CallSite, port: int) -> Value | None:
    """What each pass writes to its own place in a list that is only stacked, after the loop."""
    cond, body = loop.callees
    write = behind_identities(body.results[port].inputs[0]).producer
    if write.op != "TensorListSetItem" or write.attr("resize_if_index_out_of_bounds"):
        return None
    is_private = (
        not _readers(cond.args[port].output())
        and _readers(body.args[port].output()) == {write}
        and _readers(write.output()) == {body.results[port]}
    )
    is_stacked = all(node.op == "TensorListStack" for node in _readers(loop.node.output(port)))
    is_in_order = is_counter(loop, write.inputs[1])
    return write.inputs[2] if is_private and is_stacked and is_in_order else None


def _readers(value: Value) -> set[Node]:
    nodes = reachable(value.consumers, lambda node: node.consumers if node.op == "Identity" else ())
    return {node for node in nodes if node.op != "Identity"}
