"""The last steps of an export as a TensorFlow.js graph model: check, adapt and pack."""

import sys
from typing import NamedTuple

from graphdef_ir.converter.errors import Fault, InvalidError, Near
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.protos.messages import thin_class
from graphdef_ir.converter.protos.reading import Model
from graphdef_ir.converter.protos.tfjs import Json
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.converter.serde.tfjs import metadata as remainder
from graphdef_ir.converter.serde.tfjs.initializers import split_initializer
from graphdef_ir.converter.serde.tfjs.reading import SIGNATURE
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.targets.tfjs.checks.ops import check_for_tfjs, place_of, warn_of_erfc
from graphdef_ir.converter.targets.tfjs.legalize import executor as passes
from graphdef_ir.converter.targets.tfjs.legalize.list_items import return_list_items
from graphdef_ir.converter.targets.tfjs.legalize.lists import fill_unwritten_items, free_item_shapes
from graphdef_ir.converter.targets.tfjs.legalize.spellings import respell
from graphdef_ir.converter.targets.tfjs.ops import tfjs_ops
from graphdef_ir.converter.targets.tfjs.shards import Shards, pack
from graphdef_ir.converter.targets.tfjs.topology import GraphWriter
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, Signature, TensorInfo
from graphdef_ir.schemas.options import Kind, Limits

# The model has passed the caller's limits.
_ANY_SIZE = Limits(max_nodes=sys.maxsize, max_nesting=sys.maxsize)


class TfjsFindings(Findings):
    """An op that TensorFlow lacks is no fault here: TensorFlow.js has its own list."""

    def warning(self, code: str, place: Place, message: str, near: Near = None) -> None:
        if code != "unknown-op":
            super().warning(code, place, message, near)


class _Interface(NamedTuple):
    inputs: dict[str, Value]
    outputs: dict[str, Value]
    declared: Signature


def kind_for_tfjs(kind: Kind | None) -> Kind:
    """What export writes first. A meta graph has room for the signature."""
    if kind in ("function_def", "function_library"):
        raise InvalidError.of("invalid-option", f"A TensorFlow.js model is a graph, not a {kind}.")
    return "meta_graph"


def encode_tfjs(meta_graph: bytes, findings: Findings, *, float16: bool) -> bytes:
    """The zip. The model is read anew, so that each id is a final name."""
    model = Model("meta_graph", "binary", thin_class("MetaGraphDef").FromString(meta_graph))
    module = to_core(import_document(model, _ANY_SIZE))
    graph, meta = module.graph, module.shell.meta_graph
    assert graph is not None and meta is not None
    read = remainder.unpack(meta.meta_graph_version)
    rest = read or remainder.Remainder()
    inputs, outputs, declared = _interface(graph, findings)
    outputs = passes.own_outputs(inputs, outputs)
    ends = [value.producer for value in outputs.values()]
    functions = _called_by(_joined(*split_initializer(graph, ends)), module)
    graphs: list[Graph] = [graph, *functions]
    passes.unshare_lists(graphs)
    nodes = _joined(*split_initializer(graph, ends))
    # A model that came from there must run as it did.
    if read is None:
        every = _joined(nodes, *(function.nodes for function in functions))
        warn_of_erfc(every, findings)
        free_item_shapes(every)
        fill_unwritten_items(_by_graph(graph, nodes, functions))
        respell(every)
        nodes = _joined(*split_initializer(graph, ends))
    written = _by_graph(graph, nodes, functions)
    check_for_tfjs(module, written, findings, is_native=read is not None)
    return_list_items(module, graphs)
    # A function that two nodes call may have been copied.
    functions = _called_by(nodes, module)
    graphs = [graph, *functions]
    passes.adapt(graphs)
    passes.name_weights_apart(module, graphs)

    main, initializer = split_initializer(graph, ends)
    shards, writer = Shards(float16), GraphWriter(module)
    for node in _joined(main, initializer, *(function.nodes for function in functions)):
        if node.op == "Const":
            with findings.catching(place_of(node)):
                shards.add(node)
    signature = {
        "inputs": _entries(inputs, declared.inputs, rest.inputs, writer),
        "outputs": _entries(outputs, declared.outputs, rest.outputs, writer),
    }
    return pack(
        writer.graph(main, _called_by(main, module)),
        writer.graph(initializer, _called_by(initializer, module)) if initializer else None,
        signature if inputs or outputs else None,
        rest,
        shards,
    )


def _interface(graph: Graph, findings: Findings) -> _Interface:
    """That of the signature, or else the graph's args and results."""
    args, results = passes.lower_interface(graph)
    signatures = graph.module.shell.signatures
    keys = [key for key in signatures if key not in OPERATION_SIGNATURES]
    if not keys:
        placeholders = {node.id: node.output() for node in graph.nodes if node.traits.input}
        return _Interface(args | placeholders if args or results else {}, results, Signature())
    key = SIGNATURE if SIGNATURE in keys else keys[0]
    if len(keys) > 1:
        cause = "A TensorFlow.js model has one signature"
        if key == SIGNATURE:
            findings.warning("no-slot", Place("/signatures"), f"{cause}: only {key} is written.")
        else:
            cure = f"Freeze the model with one of {', '.join(map(quote, keys[:10]))}"
            findings.fatal(Place("/signatures"), Fault("tfjs-unsupported", f"{cause}. {cure}."))
    found = _Interface({}, {}, signatures[key])
    for anchor in graph.anchors:
        if anchor.info is not None and anchor.path[1] == key and anchor.inputs:
            side, name = map(str, anchor.path[2:4])
            getattr(found, side)[name] = anchor.inputs[0]
    for side in ("inputs", "outputs"):
        for name, info in getattr(found.declared, side).items():
            if info.value is None:
                fault = Fault("tfjs-unsupported", "TensorFlow.js has only dense tensors.")
                findings.fatal(Place().at("signatures", key, side, name), fault)
    return found


def _entries(
    values: dict[str, Value], declared: dict[str, TensorInfo], order: list[str], writer: GraphWriter
) -> Json:
    entries = {}
    for key in dict.fromkeys([*(key for key in order if key in values), *values]):
        info = declared.get(key) or TensorInfo(dtype=values[key].dtype, shape=values[key].shape)
        entries[key] = writer.tensor_info(values[key], info.dtype, info.shape)
    return entries


def _by_graph(main: Graph, nodes: list[Node], functions: list[Function]) -> dict[Graph, list[Node]]:
    return {main: nodes} | {function: function.nodes for function in functions}


def _joined(*lists: list[Node]) -> list[Node]:
    return [*dict.fromkeys(node for nodes in lists for node in nodes)]


def _called_by(nodes: list[Node], module: Module) -> list[Function]:
    def callees(callers: list[Node]) -> list[Function]:
        ids = [
            value.func.function
            for node in callers
            for name, value in node.attrs.items()
            if value.func and not name.startswith("_")
        ]
        ids += [node.op for node in callers if node.op not in tfjs_ops()]
        return [module.by_id[id] for id in ids if id in module.by_id]

    found = reachable(callees(nodes), lambda function: callees(function.nodes))
    return [function for function in module.functions if function in found]
