"""Puts a function's body in place of a call.

A call starts when all its inputs are there, and gives its outputs when all its effects are done.
Control edges say so only where an effect, or a v1 branch or loop, could tell.
"""

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.ir.calls import CallSite
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.resources import identity_attr
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.rewrite.control_edges import conflict, joined, pivot, upstream_effects
from graphdef_ir.converter.rewrite.dead_code import erase_unused
from graphdef_ir.converter.rewrite.inliner.bodies import Body
from graphdef_ir.schemas.values import AttrValue

# Deeper calls start again from the innermost name, or the ids would outgrow the graph.
_MAX_PREFIX = 300


class CallExpander:
    """Inlines calls of one graph. Take the later calls first, so that less is copied."""

    def __init__(self, graph: Graph, effects: Effects) -> None:
        self._graph, self._effects = graph, effects
        self.enclosed = set(Contexts(graph).enclosed)
        self._upstream = upstream_effects(graph, effects)
        nodes = graph.nodes
        self._frames = NameMaker(node.attr("frame_name") for node in nodes if node.traits.enter)
        self._fetched = {node for node in nodes if node.traits.call and _may_be_fetched(node)}

    def expand(self, site: CallSite, body: Body, *, is_lazy: bool) -> list[Node]:
        """Replace a call with `body`. Return the new nodes in topological order.

        The outputs of a call that `is_lazy` wait only for what they read, as in a lowered branch.
        """
        call, old_inputs = site.node, site.node.predecessors
        stays = call in self._fetched
        wanted = [value for value in call.outputs if value.uses or stays]
        values = {
            arg.output(): self._operand(call, value)
            for arg, value in zip(body.function.args, site.operands, strict=True)
        }
        returned = {
            value: behind_identities(body.returned[value.port], _does_more_than_copy)
            for value in wanted
        }
        # Whoever fetches the call itself gets all its effects.
        is_lazy = is_lazy and not (stays and (call.is_anchored or not call.is_read))
        is_awaited = bool(call.control_outputs) or not wanted
        effects = body.last if is_awaited or not is_lazy else []
        ends = [*effects, *(value.producer for value in returned.values())]
        copies = self._copy(call, body, ends, values)

        gate = self._start_node(call, body)
        gated = body.sources if call in self.enclosed else body.first
        for copy in (copies[node] for node in gated if node in copies):
            copy.add_control_inputs(gate)
        self._record_copies(call, body, copies)

        for output, value in returned.items():
            before = body.before(value)
            waits = [] if is_lazy else [copies[node] for node in body.last if node not in before]
            waits += self._bypassed_waits(call, body, gate, value, is_lazy=is_lazy)
            values[output] = self._after(call, values[value], waits)
        done = self._end_nodes(call, body, copies, gate) if is_awaited else []
        if stays:
            _keep_fetchable(call, [values[output] for output in wanted], done)
        else:
            self._remove(call, {output: values[output] for output in wanted}, done)
        maybe_unused = [
            *old_inputs,
            *gate,
            *(values[arg.output()].producer for arg in body.function.args),
        ]
        erase_unused(maybe_unused, self._effects)
        return list(copies.values())

    def _operand(self, call: Node, value: Value) -> Value:
        """Return what the body reads for `value`. A ref variable is read when the call starts."""
        if dtypes.is_ref(value.dtype or ""):
            return self._after(call, value, [*call.control_inputs])
        return value

    def _copy(
        self, call: Node, body: Body, ends: list[Node], values: dict[Value, Value]
    ) -> dict[Node, Node]:
        needed = reachable(ends, lambda node: node.predecessors)
        nodes = [node for node in body.order.members if node in needed and type(node) is Node]
        prefix = f"{call.id if len(call.id) < _MAX_PREFIX else call.id.rpartition('/')[2]}/"
        copies = self._graph.clone(nodes, values, prefix=prefix, before=call)
        frames: dict[str, str] = {}
        for node, copy in copies.items():
            _place(copy, call)
            if node.traits.enter and isinstance(frame := node.attr("frame_name"), str):
                frames[frame] = frames.get(frame) or self._frames.fresh(prefix + frame)
                copy.update_attrs({"frame_name": AttrValue(string=frames[frame])})
            elif not node.traits.pure:
                _keep_resource(node, copy, prefix)
        return copies

    def _start_node(self, call: Node, body: Body) -> list[Node]:
        """Return what the body must wait for, as at most one node."""
        if call in self.enclosed:
            # A constant needs this to lie in the loop, or to be dead with its branch.
            awaited = (
                v
                for v in call.inputs
                if v.producer in self.enclosed or self._effect_before(v.producer)
            )
            waits = [
                *(pivot(value, call) for value in dict.fromkeys(awaited)),
                *call.control_inputs,
            ]
        else:
            waits = [n for n in call.predecessors if conflict(self._effect_before(n), body.effect)]
        gate = joined(waits, f"{call.id}/start", call)
        old = set(call.predecessors)
        for node in (node for node in (*waits, *gate) if node not in old):
            self._inherit(node, call)
        return gate

    def _bypassed_waits(
        self, call: Node, body: Body, gate: list[Node], value: Value, *, is_lazy: bool
    ) -> list[Node]:
        """Return what came before the call, and might not come before the returned `value`."""
        if call in self.enclosed:
            return gate if isinstance(value.producer, Arg) else []
        before = body.before(value)
        passed = zip(body.function.args, call.inputs, strict=True)
        skipped = [operand.producer for arg, operand in passed if arg not in before]
        earlier = [*filter(self._effect_before, call.control_inputs)]
        earlier += [node for node in skipped if self._effect_before(node) >= Effect.REPORTS]
        # The gate has brought the others before the effects, for which a lazy call may not wait.
        return [n for n in earlier if is_lazy or not conflict(self._effect_before(n), body.effect)]

    def _end_nodes(
        self, call: Node, body: Body, copies: dict[Node, Node], gate: list[Node]
    ) -> list[Node]:
        """Return the nodes that replace the call as a control input."""
        earlier = [] if call in self.enclosed else filter(self._effect_before, call.predecessors)
        waits = [*(copies[node] for node in body.last), *earlier]
        return waits if body.last and call in self.enclosed else waits + gate

    def _after(self, call: Node, value: Value, waits: list[Node]) -> Value:
        if not waits and not dtypes.is_ref(value.dtype or ""):
            return value
        node = self._graph.add("Identity", [value], id=f"{call.id}/Identity", before=call)
        node.device = call.device
        node.add_control_inputs(waits)
        self._inherit(node, call)
        return node.output()

    def _remove(self, call: Node, outputs: dict[Value, Value], done: list[Node]) -> None:
        for output, value in outputs.items():
            output.replace_all_uses_with(value)
        waiting = list(call.control_outputs)
        # A control result cannot name an arg.
        if waiting and (Arg in map(type, done) or min(len(waiting), len(done)) > 1):
            join = self._graph.add("NoOp", id=f"{call.id}/done", before=call)
            join.add_control_inputs(done)
            done = [join]
        for node in waiting:
            node.add_control_inputs(done)
        self._graph.erase([call])

    def _effect_before(self, node: Node) -> Effect:
        return self._upstream.get(node, Effect.NONE)

    def _inherit(self, node: Node, call: Node) -> None:
        if call in self.enclosed:
            self.enclosed.add(node)
        if level := max(map(self._effect_before, [node, *node.predecessors])):
            self._upstream[node] = level

    def _record_copies(self, call: Node, body: Body, copies: dict[Node, Node]) -> None:
        """Record the contexts and effects before the copies, for the calls among them."""
        if not any(node.traits.call for node in copies):
            return
        for node, copy in copies.items():
            if node in body.enclosed:
                self.enclosed.add(copy)
            if node in body.upstream:
                self._upstream[copy] = body.upstream[node]
            self._inherit(copy, call)


def _may_be_fetched(call: Node) -> bool:
    if call.is_anchored:
        return True
    is_read = all(value.uses for value in call.outputs) if call.outputs else call.control_outputs
    return not (is_read or isinstance(call.graph, Function))


def _does_more_than_copy(identity: Node) -> bool:
    """Whether an Identity waits, moves or reads a variable. Tracing ends results in plain ones."""
    is_single = identity.op == "Identity" and len(identity.inputs) == 1
    reads_variable = dtypes.is_ref(identity.inputs[0].dtype or "")
    return bool(not is_single or identity.control_inputs or identity.device or reads_variable)


def _keep_fetchable(call: Node, values: list[Value], done: list[Node]) -> None:
    """Turn the call into a node that keeps its name and outputs, for those who fetch them."""
    call.become({0: "NoOp", 1: "Identity"}.get(len(values), "IdentityN"), values)
    call.remove_control_inputs(call.control_inputs)
    call.add_control_inputs(done)


def _place(copy: Node, call: Node) -> None:
    if copy.mentions:
        # A colocation with an arg, or with a node that was not needed, has nothing to name here.
        lost = {name for name, node in copy.mentions.items() if node.graph is not copy.graph}
        if lost and (entries := copy.attr("_class")):
            kept = [entry for entry in entries if entry.partition("@")[2] not in lost]
            copy.update_attrs({"_class": AttrValue(strings=kept) if kept else None})
        copy.mentions = {name: node for name, node in copy.mentions.items() if name not in lost}
    # A call by op runs on one device. Any other only gives its device as the default.
    is_by_op = call.op in call.graph.module.by_id
    if call.device and (is_by_op or not (copy.device or copy.colocations)):
        copy.device = call.device


def _keep_resource(node: Node, copy: Node, prefix: str) -> None:
    """Let copies share a resource named after the node, but not a temporary variable."""
    module = node.graph.module
    if node.op in ("TemporaryVariable", "DestroyTemporaryVariable"):
        name = prefix + (node.attr("var_name") or node.name)
        copy.update_attrs({"var_name": AttrValue(string=name)})
        return
    has_object_graph = module.shell.meta_graph and module.shell.meta_graph.object_graph
    definition = module.ops.definition(node.op) if has_object_graph else None
    if key := identity_attr(node.op, node.attrs, definition):
        copy.update_attrs({key: AttrValue(string=node.name)})
