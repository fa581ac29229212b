"""The edit `extract`."""

from collections.abc import Mapping

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.interface import data_inputs
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.ir.shapes import compatible, meet
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, Signature
from graphdef_ir.converter.passes.interface.backward_slice import backward_slice
from graphdef_ir.converter.passes.interface.endpoints import (
    Endpoint,
    find_endpoints,
    lift,
    name_by_keys,
)
from graphdef_ir.converter.passes.interface.sign import leave_container, tensor_name
from graphdef_ir.converter.rewrite.dead_code import erase_unused_functions
from graphdef_ir.converter.rewrite.lookup import require_unambiguous
from graphdef_ir.converter.rewrite.rewriter import Rewriter, needs_ref
from graphdef_ir.schemas import containers
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.values import AttrValue, Shape


def extract(rewriter: Rewriter, edit: Extract) -> None:
    """Keep what the outputs need. They become the graph's signature, or with `lift` its results."""
    module = rewriter.module
    inputs, outputs = find_endpoints(rewriter, edit)
    fillers, old = _fillers_of_mutable_tables(rewriter.graph()), _old_inputs(module, edit)
    source = module.shell.signatures.get(edit.signature or "")
    keep_between(rewriter, edit, inputs, outputs)
    _refuse_emptied_tables(fillers)
    if edit.signature is None and not edit.lift:
        name_by_keys(rewriter, inputs, outputs)
    _note_what_must_be_supplied(rewriter, inputs, outputs)
    if edit.lift:
        lift(rewriter, inputs, outputs)
    leave_container(rewriter)
    if not edit.lift:
        _sign(
            rewriter.graph(), [*inputs, *_unlisted(rewriter.graph(), inputs, old)], outputs, source
        )
    if unused := erase_unused_functions(module):
        rewriter.note(f"Removed {counted(len(unused), 'function')}.")


def _old_inputs(module: Module, edit: Extract) -> dict[Value, str]:
    """Return the keys that inputs have so far, in order. The default signature's come first."""
    signatures = sorted(module.signatures.values(), key=lambda one: one.name != DEFAULT_SIGNATURE)
    keys: dict[Value, str] = {}
    for signature in signatures if edit.signature is None else ():
        keys |= {value: key for key, value in signature.inputs.items() if value not in keys}
    return keys


def _unlisted(graph: Graph, inputs: list[Endpoint], old: dict[Value, str]) -> list[Endpoint]:
    """Return the other inputs that are left. Each keeps its key, if that is free."""
    values = [value for value in old if not value.producer.is_erased]
    values += [node.output() for node in data_inputs(graph)]
    listed, keys = {end.value for end in inputs}, NameMaker(end.flat_key for end in inputs)
    return [
        Endpoint(value, (), key=(keys.fresh(old.get(value) or tensor_name(value)),))
        for value in dict.fromkeys(values)
        if value not in listed
    ]


def _sign(
    graph: Graph,
    inputs: list[Endpoint],
    outputs: list[Endpoint],
    source: containers.Signature | None,
) -> None:
    """Make the endpoints the graph's signature, unless results say it all."""
    tensors = [end for end in outputs if end.value.producer.output_count != 0]
    if not all(end.result for end in tensors):
        signature = Signature.create(graph)
        set_entries(signature, inputs, tensors)
        if source is not None:
            signature.record.method_name = source.method_name
            signature.record.defaults = source.defaults
    # No signature can list a target to run, such as `init`, so an anchor of its own keeps it.
    for node in (end.value.producer for end in outputs if end.value.producer.output_count == 0):
        graph.add_anchor(node)


def set_entries(signature: Signature, inputs: list[Endpoint], outputs: list[Endpoint]) -> None:
    """Fill a signature anew, once `keep_between` has erased its anchors."""
    signature.record.inputs, signature.record.outputs = {}, {}
    for side, ends in zip(SIDES, (inputs, outputs), strict=True):
        keys = NameMaker(())
        for (key, _), end in {(end.flat_key, end.value): end for end in ends}.items():
            signature.add(side, keys.fresh(key), end.value, end.dtype, end.shape)


def keep_between(
    rewriter: Rewriter, edit: Extract, inputs: list[Endpoint], outputs: list[Endpoint]
) -> None:
    """Erase all anchors, and what the outputs do not need. Each cut gets a Placeholder."""
    module, graph = rewriter.module, rewriter.graph()
    for end in inputs if edit.signature is not None and not edit.lift else ():
        keep_as_default(end.value.producer, end.shape)
    cuts = {end.value: end for end in inputs if _is_cut(end.value.producer, edit)}
    returned = {end.result for end in outputs if end.result}
    targets = [end.value.producer for end in (*outputs, *inputs) if end.value not in cuts]
    targets += [other for result in returned for other in result.control_inputs]
    contexts, nodes = module.analysis(Contexts, graph), graph.nodes
    effects = dict(zip(nodes, map(Effects(module).of, nodes), strict=True))
    kept = backward_slice(targets, cuts.keys(), effects, contexts.enclosed.keys())
    kept = (kept - set(graph.results)) | returned
    _refuse_unsound_endpoints(outputs, list(cuts.values()), contexts, kept)

    for end in cuts.values():
        if (inferred := module.analysis(Shapes, module).shape(end.value)) != "unknown":
            end.shape = meet(inferred, end.shape)
    graph.erase(graph.anchors)
    first = nodes[0] if nodes else None
    fed = {value: _placeholder(end, first) for value, end in cuts.items()}
    heirs = {v.producer: node for v, node in fed.items() if not v.port and v.producer not in kept}
    for end in cuts.values():
        held = f"{end.value.dtype or end.dtype} {end.shape}"
        if heirs.get(end.value.producer) is fed[end.value]:
            rewriter.note(f"Is now an input of {held}.", end.value.producer)
        else:
            message = f"Stands for {quote(end.value.edge)}, as an input of {held}."
            rewriter.note(message, fed[end.value])
    _note_losses(rewriter, graph, kept, effects)
    staying = {*kept, *fed.values(), *heirs}
    for old, heir in heirs.items():
        heir.metadata = old.metadata
        old.set_inputs(())
    graph.erase(member for member in graph.members if member not in staying)
    graph.replace(heirs, with_ids=True)
    rewriter.note(f"Kept {len(graph.nodes) - len(fed):,} of {counted(len(nodes), 'node')}.")
    for end in (*inputs, *outputs):
        end.value = fed[end.value].output() if end.value in fed else end.value


def keep_as_default(node: Node, shape: Shape) -> None:
    """Turn a Const that a signature lists as an input into an optional input with that value."""
    if node.traits.constant and (held := node.output().constant):
        shape = shape if compatible(shape, node.output().shape) else "unknown"
        default = node.graph.add_constant(held.record, id=f"{node.id}/default", before=node)
        node.become("PlaceholderWithDefault", [default.output()], {"shape": AttrValue(shape=shape)})


def _is_cut(node: Node, edit: Extract) -> bool:
    keeps_default = node.traits.optional_input and edit.signature and not edit.lift
    return not (node.traits.input or keeps_default)


def _refuse_unsound_endpoints(
    outputs: list[Endpoint], cuts: list[Endpoint], contexts: Contexts, kept: set[Node]
) -> None:
    for node in sorted((n for n in kept if n.id in n.graph.ambiguous), key=lambda n: n.id):
        require_unambiguous(node)
    for end in (*outputs, *cuts):
        if frame := contexts.of_value(end.value).frame:
            message = (
                f"{quote(end.value.edge)} lies inside the loop {quote(frame)}, where nothing can "
                "be fed or fetched. Use a tensor before its Enter, or one of its Exits."
            )
            raise Fault("invalid-edit", message, *end.path)
    # A Placeholder is never dead, so a Merge after it would get both branches at once.
    merges = [node for node in kept if node.traits.merge]
    merging = reachable(merges, lambda n: filter(contexts.enclosed.__contains__, n.predecessors))
    for end in cuts:
        edge, uses = quote(end.value.edge), [use for use in end.value.uses if use[0] in kept]
        if end.value.producer in contexts.enclosed and any(n in merging for n, _ in uses):
            message = f"{edge} lies in a branch of a cond. Cut before or after the cond."
            raise Fault("invalid-edit", message, *end.path)
        if writer := next((node for node, index in uses if needs_ref(node, index)), None):
            message = (
                f"{quote(writer.label)} needs the variable {edge} itself, which cannot be fed."
            )
            raise Fault("invalid-edit", message, *end.path)
        if not kept.isdisjoint(end.value.producer.list_consumers):
            message = f"{edge} is read as part of a whole list, which cannot be split."
            raise Fault("invalid-edit", message, *end.path)


def _placeholder(end: Endpoint, before: Node | None) -> Node:
    """Add a Placeholder, and make the consumers of the cut tensor read it."""
    source = end.value.producer
    port = end.value.edge[len(source.id) :] or ":0"
    attrs = {"dtype": AttrValue(type=end.known_dtype()), "shape": AttrValue(shape=end.shape)}
    node = source.graph.add("Placeholder", (), attrs, id=source.name + port, before=before)
    end.value.replace_all_uses_with(node.output())
    return node


def _note_losses(
    rewriter: Rewriter, graph: Graph, kept: set[Node], effects: Mapping[Node, Effect]
) -> None:
    module, nodes = rewriter.module, [node for node in graph.nodes if node in kept]
    for node in nodes:
        for other in node.control_inputs:
            if other not in kept and effects.get(other) is Effect.REPORTS:
                cause = "which needs an input before the cut"
                rewriter.note(f"No longer waits for {quote(other.id)}, {cause}.", node)
    for arg in graph.args:
        if arg not in kept:
            rewriter.note("Removed this arg. Those after it move up.", arg)
    if tables := [node for node in nodes if node.traits.table]:
        calls = module.analysis(CallGraph, module)
        filling = calls.reaching(lambda node: node.traits.initializes_table)
        for table in tables:
            users = (node for node in table.consumers if node in kept)
            if not any(n.traits.initializes_table or filling & {*calls.callees(n)} for n in users):
                rewriter.note("This table loses its initialiser, and is empty.", table)


def _fillers_of_mutable_tables(graph: Graph) -> dict[Node, list[Node]]:
    """Return the nodes that restore or initialise each mutable table, also through a call."""
    tables = [node for node in graph.nodes if node.traits.table and "Mutable" in node.op]
    if not tables:
        return {}
    calls = graph.module.analysis(CallGraph, graph.module)
    filling = calls.reaching(lambda node: node.traits.initializes_table)
    return {
        table: [
            node
            for node in table.consumers
            if node.traits.initializes_table or not filling.isdisjoint(calls.callees(node))
        ]
        for table in tables
    }


def _refuse_emptied_tables(fillers: dict[Node, list[Node]]) -> None:
    """Refuse a cut that keeps a table but drops every node that fills the table.

    Reading an unfilled static table fails, and an unfilled mutable table finds no key.
    """
    for table, nodes in fillers.items():
        if nodes and not table.is_erased and all(node.is_erased for node in nodes):
            message = (
                f"The table {quote(table.id)} would lose its entries, and every lookup would give "
                f"the default. Freeze the model, or add {quote(nodes[0].id)} to the outputs."
            )
            raise Fault("invalid-edit", message)


def _note_what_must_be_supplied(
    rewriter: Rewriter, inputs: list[Endpoint], outputs: list[Endpoint]
) -> None:
    graph = rewriter.graph()
    listed, wanted = ({end.value.producer for end in ends} for ends in (inputs, outputs))
    for member in graph.members if inputs else ():
        if member.traits.input and member not in listed:
            rewriter.note("This input is needed too.", member)
    for node in sorted(listed - wanted, key=lambda node: node.id):
        if not node.consumers:
            rewriter.note("No output needs this input.", node)
    if count := sum(node.traits.variable for node in graph.nodes):
        rewriter.note(f"The graph holds no values for its {counted(count, 'variable')}.")
