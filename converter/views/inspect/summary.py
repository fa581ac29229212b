"""Puts an inspection together."""

import msgspec

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.ops.definitions import bundled_ops
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.tags import tag_sets
from graphdef_ir.converter.serde.checkpoints.opening import checkpoints_beside
from graphdef_ir.converter.serde.containers.object_graph import ObjectGraph
from graphdef_ir.converter.serde.containers.traces import function_paths, traces_of
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.converter.views.inspect import figures
from graphdef_ir.converter.views.inspect.inputs import model_inputs
from graphdef_ir.converter.views.inspect.outputs import likely_outputs
from graphdef_ir.converter.views.inspect.servers import on_parameter_servers
from graphdef_ir.schemas.containers import OPERATION_SIGNATURES, MetaGraph, Signature
from graphdef_ir.schemas.inspection import Inspection, LikelyOutput, ModelInput, TracedFunction


def inspect(model: Model) -> Inspection:
    """Sum up a model: its inputs, outputs, ops and weights. Uses `model` up."""
    document, owner = model.document, model.sources.owner
    module = to_core(document)
    traced = _traced_functions(module)
    # Beside traced functions, the top-level graph only saves and restores.
    inputs, outputs = ([], []) if traced else _interface(module)
    nodes = [node for graph in module.graphs for node in graph.nodes]
    members = (member for graph in module.graphs for member in graph.members)
    ops = figures.commonest_first(node.op for node in nodes)
    weights, largest = figures.weight_figures(nodes)
    meta = document.meta_graph or MetaGraph()
    keys = sorted(document.signatures, key=_prominence)
    return Inspection(
        kind=document.kind,
        encoding=model.sources.encoding,
        versions=document.versions,
        tensorflow_version=meta.tensorflow_version,
        tags=meta.tags,
        tag_sets=tag_sets(document),
        checkpoints=checkpoints_beside(owner) if owner else [],
        signatures={key: _without_hints(document.signatures[key]) for key in keys},
        traced_functions=traced,
        inputs=inputs,
        likely_outputs=outputs,
        nodes=len(nodes),
        functions=len(document.functions),
        ops=ops,
        devices=figures.commonest_first(member.device for member in members if member.device),
        on_parameter_servers=on_parameter_servers(module),
        unknown_ops=sorted(op for op in ops if op not in module.by_id and op not in bundled_ops()),
        weights=weights,
        variables=figures.variable_totals(nodes),
        largest_tensors=largest,
    )


def _traced_functions(module: Module) -> dict[str, TracedFunction]:
    meta = module.shell.meta_graph
    if module.signatures or not (meta and meta.object_graph):
        return {}
    try:
        objects = ObjectGraph(module)
        found = [traces_of(objects, *named) for named in function_paths(objects).items()]
    except Fault:  # `check` reports a damaged object graph.
        return {}
    return {trace.name: trace.described for traces in found for trace in traces}


def _interface(module: Module) -> tuple[list[ModelInput], list[LikelyOutput]]:
    if module.graph is None and len(module.functions) != 1:
        return [], []
    graph = module.graphs[0]
    return list(model_inputs(graph)), likely_outputs(graph)


def _prominence(key: str) -> tuple[bool, bool]:
    """The default signature comes first, and those that only a loader runs come last."""
    return key != "serving_default", key in OPERATION_SIGNATURES


def _without_hints(signature: Signature) -> Signature:
    for info in [*signature.inputs.values(), *signature.outputs.values()]:
        info.hints = None
    return msgspec.structs.replace(signature, hints=None)
