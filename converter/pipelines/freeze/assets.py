"""Embeds the contents of asset files in the graph, as constants."""

import functools
from collections.abc import Callable

from graphdef_ir.converter.analysis.identities import behind_identities, is_loop_invariant
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.calls import CallGraph, call_site
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.pipelines.freeze.asset_files import AssetFiles
from graphdef_ir.converter.pipelines.freeze.checkpoint_values import CheckpointValues
from graphdef_ir.converter.pipelines.freeze.handles import constant_text, refusal
from graphdef_ir.converter.pipelines.freeze.vocabularies import read_vocabulary
from graphdef_ir.converter.rewrite.builder import Builder
from graphdef_ir.converter.rewrite.control_edges import pivot
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.containers.assets import Files, declared_assets
from graphdef_ir.schemas.values import AttrValue

ASSET = "_frozen_asset"
"""Marks the constant that stands for an asset's path, with the file's name and the node's id."""
_FROM_TEXT = {
    "InitializeTableFromTextFile": "InitializeTable",
    "InitializeTableFromTextFileV2": "LookupTableImportV2",
}


def mark_assets(graph: Graph) -> None:
    meta = graph.module.shell.meta_graph
    for marked in (n for body in graph.module.graphs for n in body.nodes if ASSET in n.attrs):
        marked.update_attrs({ASSET: None})  # Only the meta graph declares assets.
    for id, filename in declared_assets(meta) if meta else ():
        node = graph.by_id.get(id)
        if node and (node.traits.constant or node.traits.input or node.traits.optional_input):
            path = AttrValue(tensor=tensor_of(filename, "string"))
            node.become("Const", (), {"value": path, ASSET: AttrValue(strings=[filename, id])})


def named_paths(module: Module) -> set[str]:
    """Return the paths of the vocabularies that the model reads but does not declare as assets."""
    calls = module.analysis(CallGraph, module)
    readers = (node for graph in module.graphs for node in graph.nodes if node.op in _FROM_TEXT)
    paths = (_origin(value, calls) for node in readers for value in node.inputs[1:2])
    return {
        text for path in paths if ASSET not in path.producer.attrs and (text := constant_text(path))
    }


def embed_assets(
    rewriter: Rewriter,
    weights: CheckpointValues,
    find_files: Callable[[], Files | None],
    paths: set[str],
) -> None:
    """Replace file reads with constants. `paths` are the `named_paths` of the unpruned model."""
    module = rewriter.module
    calls, paths = CallGraph(module), paths | named_paths(module)

    @functools.cache
    def assets() -> AssetFiles | None:
        return AssetFiles(files, paths) if (files := find_files()) else None

    def read(node: Node, path: Value) -> tuple[str, bytes]:
        files, name = _locate(node, path, assets())
        return name, weights.read_file(files, name)

    for node in (node for graph in module.graphs for node in graph.nodes):
        if node.op == "ReadFile" and node.inputs:
            path = _origin(node.inputs[0], calls)
            if ASSET in path.producer.attrs:
                name, data = read(node, path)
                node.add_control_inputs(_pivots(node))
                Builder(node).become("Const", value=tensor_of(data, "string"))
                rewriter.note(f"Holds the contents of {quote(name)}.", node)
        elif node.op in _FROM_TEXT and len(node.inputs) == 2:
            table = _origin(node.inputs[0], calls).producer
            _embed_vocabulary(rewriter, node, table, read(node, _origin(node.inputs[1], calls)))


def refuse_paths(graph: Graph) -> None:
    for node in graph.nodes:
        if ASSET in node.attrs:
            filename, id = node.attr(ASSET)
            message = (
                f"The outputs need the path of the asset {quote(filename)}, and a frozen "
                f"graph has no files. Say where it will lie with `set_value` for {quote(id)}."
            )
            raise refusal(node, message)


def _origin(value: Value, calls: CallGraph) -> Value:
    """Trace `value` back through Identities, Switches, Enters and the args of functions."""
    seen = set()
    while (value := behind_identities(value)) not in seen:
        seen.add(value)
        node, function = value.producer, value.producer.graph
        if node.inputs and (node.traits.switch or node.traits.enter or node.op == "RefIdentity"):
            value = node.inputs[0]
        elif isinstance(node, Arg) and isinstance(function, Function):
            callers, index = calls.callers(function), function.args.index(node)
            site = call_site(callers[0]) if len(callers) == 1 else None
            if not site or (site.kind == "while" and not is_loop_invariant(site.callees[1], index)):
                break
            value = site.operands[index]
    return value


def _locate(node: Node, path: Value, assets: AssetFiles | None) -> tuple[Files, str]:
    """Find the file that `path` names. Only a file that lies with the model is ever read."""
    if (given := constant_text(path)) is None:
        raise refusal(node, f"{quote(node.id)} reads a file whose name is no constant.")
    try:
        if assets is None:
            cause = "and the model came without its files. Give its folder, or an archive of that."
            raise Fault("missing-file", cause)
        find = assets.declared if ASSET in path.producer.attrs else assets.named
        return assets.files, find(given)
    except Fault as fault:
        message = f"{quote(node.id)} reads the file {quote(given)}, {fault.message}"
        raise refusal(node, message, fault.code) from None


def _embed_vocabulary(rewriter: Rewriter, node: Node, table: Node, file: tuple[str, bytes]) -> None:
    types = [str(table.attr("key_dtype")), str(table.attr("value_dtype"))]
    try:
        columns = read_vocabulary(file[1], node, *types)
    except Fault as fault:
        message = f"{quote(file[0])} cannot fill the table {quote(table.id)}: {fault.message}"
        raise refusal(node, message, fault.code) from None
    b = Builder(node, after=_pivots(node))
    keys = b.const(columns[0], types[0], name="keys")
    b.become(
        _FROM_TEXT[node.op], node.inputs[0], keys, b.const(columns[1], types[1], name="values")
    )
    rewriter.note(f"Took {counted(len(columns[0]), 'key')} from {quote(file[0])}.", table)


def _pivots(node: Node) -> list[Node]:
    """Return what a constant must wait for, to lie in the v1 branch or loop of `node`."""
    path = node.inputs[-1]
    is_outermost = path.producer.traits.constant and not path.producer.control_inputs
    return [] if is_outermost else [pivot(path, node)]
