"""The edit `remove_no_ops`: removes the nodes that return their input unchanged."""

import functools

from graphdef_ir.converter.analysis.effects import written_in_place
from graphdef_ir.converter.analysis.interface import implicit_outputs, is_output
from graphdef_ir.converter.analysis.shapes.inference import computed_shapes
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable, topological_order
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.cleanup import identity_rules as rules
from graphdef_ir.converter.rewrite.control_edges import needs_pivot
from graphdef_ir.converter.rewrite.dead_code import Sweeper
from graphdef_ir.converter.rewrite.forwarding import forward
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.simplifying import RemoveNoOps

_GRADIENT = "_gradient_op_type"


def remove_no_ops(rewriter: Rewriter, _: RemoveNoOps) -> None:
    module, shell = rewriter.module, rewriter.module.shell
    outputs, gradients = implicit_outputs(module), _custom_gradients(module)
    remover = _Remover(rewriter, Sweeper(module, outputs))
    for graph in module.graphs:
        order = module.analysis(topological_order, graph)
        remover.remove([] if order.cyclic else order.members)
    # An entry would keep its function alive.
    gone = gradients - _custom_gradients(module)
    shell.registered_gradients = [e for e in shell.registered_gradients if e.op_type not in gone]


def _custom_gradients(module: Module) -> set[str | None]:
    nodes = [node for graph in module.graphs for node in graph.nodes if _GRADIENT in node.attrs]
    return {node.attrs[_GRADIENT].string for node in nodes}


class _Remover:
    def __init__(self, rewriter: Rewriter, sweeper: Sweeper) -> None:
        module = rewriter.module
        nodes = [node for graph in module.graphs for node in graph.nodes]
        self._rewriter, self._sweeper = rewriter, sweeper
        self._shapes = functools.cache(lambda: module.analysis(computed_shapes, module))
        # A copy of a buffer that is overwritten later is no longer equal to it.
        variables = [n for n in nodes if dtypes.is_ref(n.output_type(0) or "")]
        self._mutable = reachable([*variables, *written_in_place(module)], _buffer_sharers)
        # The functions of a SavedModel can be loaded and trained on.
        self._keeps_gradients = module.anchored or any(n.op == "SymbolicGradient" for n in nodes)
        self._freed: list[Node] = []

    def remove(self, nodes: list[Node]) -> None:
        """Remove the no-ops among `nodes`, which are those of one graph, earliest first."""
        for node in nodes:
            op, is_marked = node.op, node.op in rules.GRADIENT_MARKS or _GRADIENT in node.attrs
            if is_marked and self._keeps_gradients:
                continue
            if op in rules.RULES and rules.is_well_formed(node) and not node.is_anchored:
                self._apply_rule(node)
            if node.op in rules.IDENTITIES and self._forward(node):
                self._rewriter.note(f"Removed the {op}.", node)
            elif node.op != op:
                self._rewriter.note(f"Turned the {op} into an Identity.", node)
        self._sweeper.sweep(self._freed)
        self._freed = []

    def _apply_rule(self, node: Node) -> None:
        value = rules.RULES[node.op](node, self._shapes)
        if value is not None and value.producer not in self._mutable:
            others = [other for other in node.inputs if other is not value]
            if self._stop_reading(node, others):
                node.become("Identity", [value], node.attrs.private())
        while node.op == "Reshape" and (inner := rules.inner_node(node, *rules.RESHAPES)):
            source = inner.inputs[0]
            if inner.op == "Reshape" and rules.depends_on_input_shape(node, self._shapes()):
                break
            if source.producer in self._mutable or not self._stop_reading(node, node.inputs[:1]):
                break
            node.set_input(0, source)
            self._rewriter.note(f"Reads past {quote(inner.id)}, which only reshapes.", node)

    def _stop_reading(self, node: Node, values: list[Value]) -> bool:
        """Keep the order that `values` carry with control edges. Return False if that fails."""
        sources = [value.producer for value in values]
        awaited = [source for source in sources if source in self._sweeper.ordering.significant]
        if any(map(needs_pivot, awaited)):
            return False
        node.add_control_inputs(awaited)
        self._freed += sources
        return True

    def _forward(self, node: Node) -> bool:
        if not rules.is_well_formed(node) or node.is_anchored or is_output(node):
            return False
        significant, sources = self._sweeper.ordering.significant, node.predecessors
        if node not in significant and self._mutable.isdisjoint(sources) and node.is_read:
            # It orders nothing, so its readers need take over no control edges.
            for value in list(node.values.values()):
                if value.port < len(node.inputs):
                    value.replace_all_uses_with(node.inputs[value.port])
            node.replacement = sources[0]
            self._freed.append(node)
            return True
        # To wait for a call is not to wait for one of its outputs.
        has_call = any(value.producer.traits.call for value in node.inputs)
        orders = node.control_outputs or len(node.inputs) > 1
        if has_call and orders:
            return False
        attrs = node.attrs
        node.update_attrs({_GRADIENT: None})
        if forward(node, node.inputs):
            node.set_attrs(attrs)
            return False
        self._freed += [node, *sources]
        return True


def _buffer_sharers(node: Node) -> list[Node]:
    """Return the readers that may pass the buffer of `node` on without a copy."""
    return [
        reader
        for reader in node.consumers
        if reader.op in rules.RULES
        or reader.traits.pass_through
        or reader.traits.v1_control_flow
        or reader.traits.call
    ]
