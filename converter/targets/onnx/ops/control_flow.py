"""If, Case, While and calls. A subgraph reads what it does not change from the graph around it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from graphdef_ir.converter.analysis.identities import is_loop_invariant
from graphdef_ir.converter.ir.calls import CallSite, call_site
from graphdef_ir.converter.ir.graph import Function
from graphdef_ir.converter.targets.onnx import kernels, loops
from graphdef_ir.converter.targets.onnx.graph import Tensor, UnsupportedError
from graphdef_ir.converter.targets.onnx.indices import largest, zero
from graphdef_ir.converter.targets.onnx.lowering import Lowered, NodeBuilder, lowers
from graphdef_ir.converter.targets.onnx.recurrent import as_recurrent_op
from graphdef_ir.converter.targets.onnx.tensor_lists import FirstRows, TensorList

Branch = Callable[[], list[Lowered]]


@lowers("PartitionedCall", "StatefulPartitionedCall", taking=object)
def call(b: NodeBuilder, *operands: Lowered) -> list[Lowered]:
    ports = loops.read_ports(b.node)
    return _outputs(b, ports, _call(b, _site(b).callees[0], operands, ports))


@lowers("If", "StatelessIf", taking=object)
def if_(b: NodeBuilder, condition: Tensor, *operands: Lowered) -> list[Lowered]:
    ports = loops.read_ports(b.node)
    then, otherwise = (partial(_call, b, f, operands, ports) for f in _site(b).callees)
    return _outputs(b, ports, _choose(b, truth(b, condition), then, otherwise))


@lowers("Case", "StatelessCase", taking=object)
def case(b: NodeBuilder, index: Tensor, *operands: Lowered) -> list[Lowered]:
    """Halves the branches at each If, since protobuf limits how deep messages may nest."""
    ports, functions = loops.read_ports(b.node), _site(b).callees
    chosen = b.Where(b.Less(index, 0), len(functions), index)  # Out of range means the last.

    def among(start: int, end: int) -> list[Lowered]:
        if end - start == 1:
            return _call(b, functions[start], operands, ports)
        half = (start + end) // 2
        halves = partial(among, start, half), partial(among, half, end)
        return _choose(b, b.Less(chosen, half), *halves)

    return _outputs(b, ports, among(0, len(functions)))


@lowers("While", "StatelessWhile", taking=object)
def while_(b: NodeBuilder, *operands: Lowered) -> list[Lowered]:
    """A Loop tests after each pass, so the cond is lowered twice: before it, and in its body."""
    site = _site(b)
    cond, body = site.callees
    if outputs := as_recurrent_op(b, site, operands):
        return outputs
    needed = [port for port in loops.needed_ports(site) if not is_loop_invariant(body, port)]
    blank = [p for p in needed if isinstance(operands[p], TensorList) and operands[p].is_blank]
    rows = {port: row for port in blank if (row := loops.collected_row(site, port))}
    ports = [port for port in needed if port not in rows]
    initial = [operands[port] for port in ports]

    def state(changed: list[Lowered]) -> list[Lowered]:
        by_port = dict(zip(ports, changed, strict=True))
        return [by_port.get(port, operand) for port, operand in enumerate(operands)]

    def goes_on(changed: list[Lowered]) -> Tensor:
        return truth(b, *_call(b, cond, state(changed), [0]))

    def step(index: Tensor, on: Tensor, *carried: Tensor) -> list[Tensor]:
        wanted = [*(body.results[port].inputs[0] for port in ports), *rows.values()]
        results = b.call(body, state(_packed(initial, carried)), wanted)
        _require_alike(initial, results[: len(ports)])
        return [goes_on(results[: len(ports)]), *_unpacked(results)]

    first, carried = goes_on(initial), _unpacked(initial)
    if not carried:
        return list(operands)
    graph = b.subgraph(step, b.const(0, "int64"), first, *carried)
    final = b.add("Loop", [None, first, *carried], [x.dtype for x in graph.outputs[1:]], body=graph)
    outputs = state(_packed(initial, final))
    for port, scanned in zip(rows, final[len(carried) :], strict=True):
        outputs[port] = FirstRows(operands[port], scanned)
    return outputs


@lowers("ToBool")
def truth(b: NodeBuilder, x: Tensor) -> Tensor:
    """A scalar is true unless it is zero or "", and any other tensor unless it is empty."""
    if x.shape:
        return b.Greater(b.Size(x), 0)
    is_true = x if x.dtype == "bool" else b.Not(b.Equal(x, zero(b, x.dtype)))
    if x.shape == ():
        return is_true
    counted = b.Or(is_true, b.Greater(b.Size(b.Shape(x)), 0))
    return b.Greater(largest(b, counted, 0), 0)


@lowers("Switch", "Merge", "Enter", taking=object)
def leftover(b: NodeBuilder, *inputs: Lowered) -> Lowered:
    raise UnsupportedError("It is no part of a whole v1 cond or loop, which is all that ONNX has.")


def _site(b: NodeBuilder) -> CallSite:
    if site := call_site(b.node):
        return site
    raise UnsupportedError("Its functions are missing or generic, or do not fit it.")


def _choose(b: NodeBuilder, condition: Tensor, then: Branch, otherwise: Branch) -> list[Lowered]:
    returned = []

    def lowered(branch: Branch) -> list[Tensor]:
        returned.append(branch())
        return _unpacked(returned[-1])

    first, second = (b.subgraph(partial(lowered, branch)) for branch in (then, otherwise))
    _require_alike(*returned)
    types = [x.dtype for x in first.outputs]
    results = b.add("If", [condition], types, then_branch=first, else_branch=second)
    return _packed(returned[0], results)


def _call(
    b: NodeBuilder, function: Function, operands: Sequence[Lowered], ports: list[int]
) -> list[Lowered]:
    return b.call(function, operands, [function.results[port].inputs[0] for port in ports])


def _outputs(b: NodeBuilder, ports: list[int], results: list[Lowered]) -> list[Lowered]:
    by_port = dict(zip(ports, results, strict=True))
    return [by_port.get(value.port) for value in b.node.outputs]


def _unpacked(values: Sequence[Lowered]) -> list[Tensor]:
    """The ONNX values that stand for `values` on their way into or out of a subgraph."""
    tensors = []
    for value in values:
        if isinstance(value, TensorList):
            tensors += [value.items, value.is_set, value.element_shape]
        elif isinstance(value, Tensor) and kernels.can_hold(value.dtype):
            tensors.append(value)
        else:
            raise UnsupportedError("ONNX's branches and loops give only real tensors and lists.")
    return tensors


def _packed(like: Sequence[Lowered], tensors: Sequence[Tensor]) -> list[Lowered]:
    """Undoes `_unpacked`. Nothing is kept of the shapes, which may differ from pass to pass."""
    rest = (replace(x, shape=None) for x in tensors)
    return [
        TensorList(value.dtype, replace(next(rest), is_sequence=True), next(rest), next(rest))
        if isinstance(value, TensorList)
        else next(rest)
        for value in like
    ]


def _require_alike(ones: Sequence[Lowered], others: Sequence[Lowered]) -> None:
    kinds = [[(x.dtype, x.is_sequence) for x in _unpacked(values)] for values in (ones, others)]
    if kinds[0] != kinds[1]:
        raise UnsupportedError("A list has another dtype in one branch or pass than in the other.")
