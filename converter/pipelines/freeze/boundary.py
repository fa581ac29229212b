"""Chooses the inputs and outputs of a frozen graph, cuts the graph to them, and names them."""

from collections.abc import Mapping

from msgspec.structs import replace

from graphdef_ir.converter.analysis.identities import behind_identities
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES
from graphdef_ir.converter.ir.node import Node
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE, Signature
from graphdef_ir.converter.passes.interface.endpoints import Endpoint, find_endpoints, name_by_keys
from graphdef_ir.converter.passes.interface.extract import keep_between, set_entries
from graphdef_ir.converter.passes.interface.sign import default_among
from graphdef_ir.converter.passes.interface.unlift import give_name, name_for
from graphdef_ir.converter.pipelines.loaders.traced import sign_traced_function
from graphdef_ir.converter.rewrite.lookup import keyed_on_either_side, try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.schemas.containers import MetaGraph
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.values import AttrValue

_MAX_NAMED = 8


def choose_signature(graph: Graph, ends: Extract) -> str | None:
    """Return the name of the signature to freeze, or None if the listed edges say it all.

    If a traced function is meant, the model gains a signature for it.
    """
    if traced := sign_traced_function(graph, ends):
        return traced
    names = [*graph.module.signatures]
    if ends.signature is not None:
        if ends.signature not in names:
            message = f"No signature {quote(ends.signature)}. The model has {_listed(names)}."
            raise Fault("unknown-signature", message, near=(ends.signature, names))
        return ends.signature
    if having := _signatures_with_keys(graph, ends):
        names = having
    elif ends.outputs:
        # Any other name is that of a node which only inlining brings to the top.
        found = (try_find(graph, edge) for edge in (*ends.outputs, *ends.inputs))
        return None if all(node and node.graph is graph for node in found) else default_among(names)
    if names and default_among(names) is None:
        message = f"The model has the signatures {_listed(names)}. Choose one with `signature`."
        raise Fault("unknown-signature", message)
    return default_among(names)


def _signatures_with_keys(graph: Graph, ends: Extract) -> list[str]:
    """Return the signatures that have all the keys in `ends`: none if it lists only nodes."""
    having: dict[str, list[str]] = {}
    for side in SIDES:
        for key in getattr(ends, side):
            values = keyed_on_either_side(graph, key, side)
            meant = [values[DEFAULT_SIGNATURE]] if DEFAULT_SIGNATURE in values else values.values()
            if not all(value.edge == without_zero(key) for value in meant):
                having[key] = list(values)
    first = next(iter(having.values()), [])
    common = [name for name in first if all(name in names for names in having.values())]
    if having and not common:
        raise Fault("unknown-signature", f"No one signature has the keys {_listed([*having])}.")
    return common


def keep_only_signature(graph: Graph, name: str | None) -> Signature:
    """Drop the other signatures and most of the meta graph. For None, start an empty signature."""
    module, shell = graph.module, graph.module.shell
    for body in module.graphs:
        body.erase(a for a in body.anchors if not (a.entry and a.entry.signature == name))
    if meta := shell.meta_graph:
        shell.meta_graph = MetaGraph(
            tags=meta.tags, op_list=meta.op_list, meta_graph_version=meta.meta_graph_version
        )
    shell.signatures = {} if name is None else {name: shell.signatures[name]}
    shell.gradients, shell.registered_gradients, module.anchored = [], [], set()
    return Signature.create(graph) if name is None else Signature(graph, name)


def cut_to_signature(rewriter: Rewriter, signature: Signature) -> None:
    """Keep what the signature needs, and name each of its tensors by its key."""
    graph, defaults, taken = signature.graph, signature.record.defaults, set[Node]()
    inputs, outputs = _cut(graph, Extract(signature=signature.name))
    ends = [*((end, True) for end in inputs), *((end, False) for end in outputs)]
    # A key that is a legal name gets it, even if another key turns into the same.
    ends.sort(key=lambda pair: name_for(pair[0].flat_key) != pair[0].flat_key)
    for end, is_input in ends:
        node, key = end.value.producer, end.flat_key
        if is_input and node in taken:
            continue
        if not is_input and (node.name != key or end.value.port or node in taken):
            node = graph.add("Identity", [end.value], id="output")
            end.value = node.output()
        elif is_input and key in defaults:
            default = graph.add_constant(defaults[key], id=f"{key}/default", before=node)
            shape = AttrValue(shape=node.output().shape)
            node.become("PlaceholderWithDefault", [default.output()], {"shape": shape})
        give_name(node, key, taken)
        if node.id != key:
            rewriter.note(f"Stands for {quote(key)}, which cannot be its name.", node)
    signature.record.defaults = {}
    set_entries(signature, inputs, outputs)


def cut_to_edges(signature: Signature, ends: Extract, namesakes: Mapping[str, Node]) -> None:
    """Keep what lies between the listed edges or keys. Each is its own key afterwards.

    `namesakes` are the model's own nodes that have given their names up to keys.
    """
    graph, old_inputs, old_outputs = signature.graph, signature.inputs, signature.outputs
    keys = replace(ends, outputs=ends.outputs or [*old_outputs])
    # Other nodes read the tensor behind an output's Identities, so a cut belongs there.
    cuts = {key: behind_identities(value) for key, value in old_outputs.items()} | old_inputs
    fed, fetched = (
        [known[key].edge if key in known else _own_edge(signature, namesakes, key) for key in side]
        for known, side in ((cuts, keys.inputs), (old_outputs, keys.outputs))
    )
    inputs, outputs = _cut(graph, Extract(inputs=fed, outputs=fetched))
    name_by_keys(Rewriter(graph.module), inputs, outputs)
    for key, end in zip((*keys.inputs, *keys.outputs), (*inputs, *outputs), strict=True):
        end.key = (key,)
    listed = {end.value for end in inputs}
    for key, value in old_inputs.items():
        if not (value.producer.is_erased or value in listed):
            inputs.append(Endpoint(value, (), key=(key,)))
    set_entries(signature, inputs, outputs)


def unlisted_inputs(signature: Signature) -> list[Node]:
    """Return the Placeholders, with a default or without, that the signature does not take."""
    listed = {value.producer for value in signature.inputs.values()}
    nodes = (node for node in signature.graph.nodes if node not in listed)
    return [node for node in nodes if node.traits.input or node.traits.optional_input]


def shorten_outputs(signature: Signature) -> None:
    """Erase the Identities that inlined calls have left before each output."""
    for node in (value.producer for value in signature.outputs.values()):
        while node.op == "Identity" and node.inputs and _is_spare(node.inputs[0].producer, node):
            spare = node.inputs[0].producer
            node.set_inputs(spare.inputs)
            signature.graph.erase([spare])


def _own_edge(signature: Signature, namesakes: Mapping[str, Node], edge: str) -> str:
    """An edge with a port means the model's own node, even once a key has taken its name."""
    name, colon, port = edge.partition(":")
    if not (colon and (node := namesakes.get(name))):
        return edge
    if node.survivor is None:
        message = f"The signature {quote(signature.name)} does not need {quote(edge)}."
        raise Fault("unknown-node", f"{message} List nodes of the model, and no keys.")
    return f"{node.survivor.id}:{port}"


def _cut(graph: Graph, ends: Extract) -> tuple[list[Endpoint], list[Endpoint]]:
    quiet = Rewriter(graph.module)
    inputs, outputs = find_endpoints(quiet, ends, takes_keys=False)
    for end in outputs:
        if end.value.producer.output_count == 0:
            message = f"{quote(end.value.producer.id)} gives no tensor, so it is no output."
            raise Fault("invalid-edit", message)
    keep_between(quiet, ends, inputs, outputs)
    return inputs, outputs


def _is_spare(node: Node, reader: Node) -> bool:
    is_plain = node.op == "Identity" and len(node.inputs) == 1 and not node.control_inputs
    return is_plain and node.successors == [reader]


def _listed(names: list[str]) -> str:
    return quote_some(names, _MAX_NAMED) or "none"
