"""Feeds outputs into inputs."""

import itertools
from collections.abc import Mapping, Sequence

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import ancestors_among
from graphdef_ir.converter.ir.shapes import compatible, is_supertype_of
from graphdef_ir.converter.passes.interface.sign import Ends
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at, require_same_dtype
from graphdef_ir.converter.rewrite.shape_fit import is_interchangeable, require_fit
from graphdef_ir.converter.rewrite.stale_shapes import forget_shapes
from graphdef_ir.schemas.edits import Connection
from graphdef_ir.schemas.values import Shape


def find_feeds(
    rewriter: Rewriter, connections: Sequence[Connection], keyed: Ends
) -> dict[Node, Value]:
    """Return the tensor that feeds each connected input. A connection may name `keyed` ends."""
    contexts = Contexts(rewriter.graph())
    feeds: dict[Node, Value] = {}
    for index, connection in enumerate(connections):
        with refusing_at(Place(f"/connect/{index}")):
            value, target = _endpoints(rewriter, connection, keyed)
            if target in feeds:
                raise Fault("merge-conflict", f"{quote(target.id)} is fed twice.", "to")
            if contexts.of_value(value).frame:
                raise Fault("invalid-edit", f"{quote(value.edge)} lies inside a loop.", "from")
        feeds[target] = value
        rewriter.note(f"Its consumers read {quote(value.edge)}.", target)
    return feeds


def feed(rewriter: Rewriter, feeds: dict[Node, Value], parts: Mapping[str, int]) -> None:
    """Replace each input by the tensor that feeds it.

    `parts` has the number of the part for each id, unless edges lead from one part to another.
    """
    graph = rewriter.graph()
    # Edges that each lead to a later part cannot close a cycle, so the graph needs no search.
    may_close_cycle = any(
        parts.get(v.producer.id, 0) >= parts.get(n.id, 0) for n, v in feeds.items()
    )
    wanted = {target: target.output().shape for target in feeds}
    unsure = [not is_interchangeable(target.output(), value) for target, value in feeds.items()]
    for index, target in itertools.compress(enumerate(feeds), unsure):
        rewriter.place = Place(f"/connect/{index}")
        require_fit(rewriter, target.consumers)
    widened = [
        n for n, value in feeds.items() if not is_supertype_of(n.output().shape, value.shape)
    ]
    if widened:
        forget_shapes(rewriter, widened)

    # Each input becomes an Identity first. The few that cannot be bypassed are needed as they are.
    joints = {}
    for target, value in feeds.items():
        joints[target] = graph.add("Identity", [value], before=target)
        joints[target].add_control_inputs(target.control_inputs)
    graph.replace(joints, with_ids=True)
    if may_close_cycle:
        _refuse_cycles(list(joints.values()))
    for index, (target, joint) in itertools.compress(enumerate(joints.items()), unsure):
        with refusing_at(Place(f"/connect/{index}")):
            _require_compatible(joint, wanted[target])
    for joint in joints.values():
        if reason := forward(joint, joint.inputs):
            rewriter.note(f"Stays as an Identity: {reason}.", joint)
    rewriter.finish()


def _require_compatible(joint: Node, wanted: Shape) -> None:
    module, [value] = joint.graph.module, joint.inputs
    if not compatible(given := module.analysis(Shapes, module).shape(value), wanted):
        message = f"{quote(value.edge)} is {given}, and {quote(joint.id)} takes {wanted}."
        raise Fault("shape-mismatch", message)


def _endpoints(rewriter: Rewriter, connection: Connection, keyed: Ends) -> tuple[Value, Node]:
    graph = rewriter.graph()
    with faults_under("from"):
        result = rewriter.result(graph, connection.from_)
        edge = result.value.edge if result and result.value else connection.from_
        value = keyed.outputs.get(connection.from_) or rewriter.value(graph, edge)
    with faults_under("to"):
        fed = keyed.inputs.get(connection.to)
        target = fed.producer if fed else rewriter.node(graph, connection.to)
        if not (target.traits.input or target.traits.optional_input):
            message = f"{quote(target.id)} is not a Placeholder or an arg. Use `replace_uses`."
            raise Fault("invalid-edit", message)
    require_same_dtype(target.output(), value)
    return value, target


def _refuse_cycles(joints: list[Node]) -> None:
    for joint in joints:
        if ancestors_among(joint.inputs[0].producer, [joint]):
            with refusing_at(Place("/connect")):
                raise Fault("cycle", f"{quote(joint.id)} would depend on itself.")
