"""Adds, changes and removes single nodes. An operation that raises a `Fault` changes nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.shapes.registry import all_rules
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.attrs import Attrs, Role
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Anchor, ControlResult, Result
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.ports import determinable_attrs
from graphdef_ir.converter.ir.order import ancestors_among
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.traits import CALL_KINDS, PLACEHOLDER_OPS
from graphdef_ir.converter.ir.values.canonical import canonical_key
from graphdef_ir.converter.passes.surgery.editor import Editor
from graphdef_ir.converter.passes.surgery.node_checks import definition_of
from graphdef_ir.converter.passes.surgery.statefulness import mark_state
from graphdef_ir.converter.passes.surgery.v1_flow import (
    clash,
    require_back_edges,
    require_same_flow,
)
from graphdef_ir.converter.rewrite.lookup import members_by_name, nodes_named
from graphdef_ir.converter.rewrite.rewriter import require_same_dtype
from graphdef_ir.converter.rewrite.uses import (
    require_refs,
    require_same_context,
    require_same_frame,
    uses_to_move,
)
from graphdef_ir.converter.serde.naming.legal import legal_name
from graphdef_ir.schemas.values import AttrValue, Tensor

_Move = tuple[Value, Value, list[tuple[Node, int]]]


def add(
    editor: Editor,
    graph: Graph,
    op: str,
    operands: Sequence[Value | Tensor],
    attrs: Mapping[str, AttrValue],
    name: str | None,
) -> Node:
    """Add a node. Each `Tensor` among `operands` becomes a constant."""
    values, shapes = [value for value in operands if isinstance(value, Value)], editor.shapes
    with editor.in_graph(graph, op) as contexts:
        if name is not None:
            _require_free(graph, name)
        _require_allowed(graph, op, Attrs(attrs))
        if op in all_rules() or graph.module.traits[op].call:
            # A recorded shape that was copied from another node may not hold for this one.
            attrs = {key: value for key, value in attrs.items() if key != OUTPUT_SHAPES}
        for value in values[1:]:
            require_same_frame(contexts, values[0], value)
        stem = name or op
        new = [_constant(graph, o, stem, values, contexts) for o in operands if type(o) is Tensor]
        constants = (node.output() for node in new[:])
        inputs = [o if isinstance(o, Value) else next(constants) for o in operands]
        new.append(node := graph.add(op, inputs, _with_result_types(graph, op, attrs), id=stem))
        try:
            if fault := clash(graph.module.analysis(Contexts, graph), node):
                raise fault
            editor.admit(new, shapes)
        except Fault:
            graph.erase(new)
            raise
        for member in new:
            _set_name(member, name if name and member is node else member.name)
        mark_state(node)
    return node


def rename(editor: Editor, node: Node, name: str) -> None:
    with editor.in_graph(node.graph):
        if name != node.name:
            _require_free(node.graph, name)
            _set_name(node, name)
            node.graph.fresh_id(name)  # So that no later node is given this name.


def set_op(editor: Editor, node: Node, op: str) -> None:
    """Change the node's op. Refuse if the node sets an attr that `op` lacks."""
    module, old = node.graph.module, node.ports.definition if node.ports else None
    defined = {attr.name for attr in definition_of(module, op).attrs}
    implied, defaults = determinable_attrs(old) if old else [], module.defaults(node.op)
    kept = {k: v for k, v in node.attrs.items() if k in defined or k.startswith("_")}
    for key in sorted(node.attrs.keys() - kept.keys() - {*implied}):
        if key not in defaults or canonical_key(defaults[key]) != canonical_key(node.attrs[key]):
            message = f"{quote(op)} has no attr {quote(key)}, which {quote(node.id)} sets."
            raise Fault("unknown-attr", f"{message} Delete it first, or add a new node.")
    # An attr that was left to its default keeps that value, whatever the new default is.
    new_defaults = module.defaults(op)
    kept |= {
        key: value
        for key, value in defaults.items()
        if key in defined and key not in kept and value != new_defaults.get(key)
    }
    _require_allowed(node.graph, op, Attrs(kept))
    require_back_edges(node, module.traits[op])
    _alter(editor, node, op, lambda: node.become(op, node.inputs, kept))


def set_attrs(editor: Editor, node: Node, attrs: Mapping[str, AttrValue | None]) -> None:
    _require_allowed(node.graph, "", Attrs({k: v for k, v in attrs.items() if v}))
    _alter(editor, node, node.op, lambda: node.update_attrs(attrs))


def _alter(editor: Editor, node: Node, op: str, alter: Callable[[], None]) -> None:
    graph, was = node.graph, (node.op, node.attrs.functions)
    is_v1_flow = node.traits.v1_control_flow or graph.module.traits[op].v1_control_flow

    def change() -> None:
        count, record = node.output_count, node.attrs.get(OUTPUT_SHAPES)
        alter()
        if node.output_count != count and record and node.attrs.get(OUTPUT_SHAPES) is record:
            node.update_attrs({OUTPUT_SHAPES: None})
        if is_v1_flow:
            require_same_flow(graph, contexts, [node])

    with editor.in_graph(graph, op) as contexts:
        editor.attempt([node], change)
        if (node.op, node.attrs.functions) != was:
            mark_state(node)


def set_input(editor: Editor, node: Node, index: int, new: Value | Tensor) -> None:
    graph, old, shapes = node.graph, node.inputs[index], editor.shapes
    with editor.in_graph(graph) as contexts:
        made = [_constant(graph, new, node.id, [old], contexts)] if type(new) is Tensor else []
    value = new if isinstance(new, Value) else made[0].output()
    try:
        editor.admit(made, shapes)
        if not (node.traits.merge and value.producer.traits.next_iteration):
            _require_no_cycle(node, value.producer)
        _move(editor, [(old, value, [(node, index)])])
    except Fault:
        graph.erase(made)
        raise


def set_control_inputs(editor: Editor, node: Node, others: list[Node]) -> None:
    with _with_control_inputs(editor, node.graph, {node: others}):
        pass


def move_uses(editor: Editor, old: Value, new: Value) -> None:
    _move(editor, [(old, new, uses_to_move(old, new))])


def replace(editor: Editor, old: Node, new: Node) -> None:
    """Erase `old`, and give `new` its uses, its name and its control inputs."""
    graph, read = old.graph, [value for value in old.values.values() if value.uses]
    if ancestors_among(new, [old]):
        cure = "To put it in behind, replace the uses of the output."
        raise Fault("invalid-edit", f"{quote(new.id)} depends on {quote(old.id)}. {cure}")
    if not old.has_plain_edges:
        raise Fault("invalid-edit", f"Not every edge of {quote(old.id)} is one known tensor.")
    count = new.output_count
    for value in read:
        if count is not None and value.port >= count:
            message = f"{quote(value.edge)} is read, and {quote(new.id)} has no such output."
            raise Fault("port-out-of-range", message)
        for user in value.consumers:
            if isinstance(user, Anchor) and not user.is_signature_output and not new.traits.input:
                raise _still_in_use(old, user)
    if own := next((v for v in old.inputs if v.producer is new and v.port), None):
        message = f"{quote(old.id)} reads {quote(own.edge)}, and its uses would get output 0."
        raise Fault("invalid-edit", f"{message} Replace the uses of its output.")
    waits = {new: [*new.control_inputs, *(n for n in old.control_inputs if n is not new)]}
    for node in old.control_outputs:
        if type(node) is Node:
            waits[node] = [new if other is old else other for other in node.control_inputs]
    with _with_control_inputs(editor, graph, waits):
        _move(editor, [(value, new.output(value.port), list(value.uses)) for value in read])
    with editor.in_graph(graph):
        graph.replace({old: new}, with_ids=True)
        # `tf.saved_model.load` refuses two control results for one node.
        graph.erase([c for c in new.control_outputs if isinstance(c, ControlResult)][:-1])
        _set_name(new, old.name)


def remove(editor: Editor, graph: Graph, nodes: Iterable[Node]) -> None:
    gone = dict.fromkeys(nodes)
    for node in gone:
        for user in node.successors:
            if user not in gone and not isinstance(user, ControlResult):
                raise _still_in_use(node, user)
    with editor.in_graph(graph):
        graph.erase(gone)
        graph.erase([c for c in graph.control_results if not (c.control_inputs or c.is_unbound)])


@contextmanager
def _with_control_inputs(
    editor: Editor, graph: Graph, waits: Mapping[Node, list[Node]]
) -> Iterator[None]:
    """Set the control inputs of nodes, and restore them if the block raises a `Fault`."""

    def assign(lists: Mapping[Node, list[Node]]) -> None:
        for node, others in lists.items():
            node.remove_control_inputs(node.control_inputs)
            node.add_control_inputs(others)

    before = {
        n: [*n.control_inputs] for n, others in waits.items() if others != [*n.control_inputs]
    }
    for node in before:
        for other in waits[node]:
            _require_no_cycle(node, other)
    try:
        with editor.in_graph(graph) as contexts:
            assign({node: waits[node] for node in before})
            if before:
                require_same_flow(graph, contexts, before)
        yield
    except Fault:
        assign(before)
        raise


def _move(editor: Editor, moves: list[_Move]) -> None:
    if not moves:
        return
    for old, new, uses in moves:
        require_same_dtype(old, new)
        require_refs(uses, new)
        if old.producer.traits.next_iteration:
            require_back_edges(old.producer, new.producer.traits)

    def change() -> None:
        for _, new, uses in moves:
            for node, index in uses:
                node.set_input(index, new)
        for old, new, uses in moves:
            require_same_context(contexts, old, new, [node for node, _ in uses])

    nodes = [*dict.fromkeys(node for *_, uses in moves for node, _ in uses)]
    keeps_shapes = all(editor.shapes.is_alike(old, new) for old, new, _ in moves)
    with editor.in_graph(moves[0][0].producer.graph) as contexts:
        editor.attempt(nodes, change, keeps_shapes=keeps_shapes)


def _constant(
    graph: Graph, tensor: Tensor, stem: str, beside: list[Value], contexts: Contexts
) -> Node:
    node = graph.add_constant(tensor, id=f"{stem}/Const")
    if beside and contexts.of_value(beside[0]).frame:
        node.add_control_inputs([beside[0].producer])  # Or it would lie outside the v1 loop.
    _set_name(node, node.name)
    return node


def _with_result_types(
    graph: Graph, op: str, attrs: Mapping[str, AttrValue]
) -> Mapping[str, AttrValue]:
    called = [graph.module.by_id.get(id) for _, id in Attrs(attrs).functions]
    if CALL_KINDS.get(op, "while") == "while" or not (called and called[0]):
        return attrs
    return {"Tout": AttrValue(types=[r.spec.type or "" for r in called[0].results]), **attrs}


def _set_name(node: Node, name: str) -> None:
    node.name = name
    node.graph.module.analysis(members_by_name, node.graph)[name][node] = None


def _require_free(graph: Graph, name: str) -> None:
    if name != legal_name(name):
        message = f"TensorFlow refuses the name {quote(name)}. Try {quote(legal_name(name))}."
        raise Fault("invalid-edit", message)
    if holders := nodes_named(graph, name):
        raise Fault("invalid-edit", f"A {holders[0].op} already has the name {quote(name)}.")


def _require_no_cycle(node: Node, earlier: Node) -> None:
    if ancestors_among(earlier, [node]):
        message = f"{quote(earlier.id)} depends on {quote(node.id)}, so this would make a cycle."
        raise Fault("invalid-edit", message)


def _require_allowed(graph: Graph, op: str, attrs: Attrs) -> None:
    module = graph.module
    if op in PLACEHOLDER_OPS and isinstance(graph, Function):
        raise Fault("invalid-edit", "Nothing can feed a Placeholder in a function. It has args.")
    ids = [op, *(id for role, id in attrs.functions if role is Role.CALL)]
    called = [module.by_id[id] for id in ids if id in module.by_id]
    if called and CallGraph(module).callers_of_any([graph]).intersection(called):
        raise Fault("invalid-edit", f"{quote(graph.name)} would call itself.")


def _still_in_use(node: Node, user: Node) -> Fault:
    if isinstance(user, Anchor):
        by = f"the model's {user.origin}"
    else:
        by = f"{'the result ' * isinstance(user, Result)}{quote(user.label)}"
    others = len(set(node.successors)) - 1
    more = f" and {counted(others, 'other')}" if others else ""
    return Fault("invalid-edit", f"{quote(node.id)} is still used by {by}{more}.")
