"""Chooses what to feed and to fetch, and makes that the model's only signature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphdef_ir.converter.analysis.dataflow import needed_nodes
from graphdef_ir.converter.analysis.interface import data_inputs, evident_outputs, graph_inputs
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.interface.set_value import value_for
from graphdef_ir.converter.passes.interface.sign import (
    Ends,
    by_name,
    default_among,
    sign,
    tensor_name,
)
from graphdef_ir.converter.passes.interface.unlift import unlift
from graphdef_ir.converter.pipelines.freeze.boundary import choose_signature
from graphdef_ir.converter.rewrite.dead_code import erase_unreachable
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner
from graphdef_ir.converter.rewrite.lookup import try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.run.loading import initializers
from graphdef_ir.converter.run.subject import Arrays, Input
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.freezing import SetValue
from graphdef_ir.schemas.values import AttrValue, Shape


@dataclass(frozen=True)
class Wanted:
    """What to run of a model."""

    signature: str | None = None
    fetch: Sequence[str] = ()
    cuts: Sequence[str] = ()
    """Inner tensors to feed."""
    values: Sequence[SetValue] = ()
    """Those that name an input are fed in every run."""
    drop_writes: bool = False


def choose_ends(model: Model, wanted: Wanted) -> tuple[dict[str, Input], Arrays]:
    """Return the inputs that are left to the caller, and the values of the others."""
    with refusing_at(Place()):
        graph = Rewriter(model.module).graph()
        results = [node.output() for node in unlift(graph)[1]]
        old = _keep_one_signature(graph, wanted)
        if any(_is_inside(graph, old, name) for name in (*wanted.fetch, *wanted.cuts)):
            inline_calls(graph)
        shapes = {key: a.info.shape for key, a in old.anchors("inputs").items() if a.info}
        inputs = old.inputs | {name: _find(old, name) for name in wanted.cuts}
        outputs = {name: _find(old, name) for name in wanted.fetch}
        outputs = outputs or old.outputs or by_name(results or _evident_outputs(graph))
        defaults = {k: LazyTensor(v, {}).numpy() for k, v in old.record.defaults.items()}
        _remove(old)
        signature = sign(graph, Ends(inputs, outputs))
        described = _describe_inputs(signature, shapes, prunes=bool(wanted.fetch or wanted.cuts))
        for key in defaults.keys() & described.keys():
            described[key] = described[key]._replace(is_optional=True)
        fixed = {key: array for key, array in defaults.items() if key in described}
        for edit in wanted.values:
            node = try_find(graph, edit.node)
            keys = [k for k, value in signature.inputs.items() if value.producer is node]
            for key in [edit.node] if edit.node in described else keys:
                tensor = value_for(signature.inputs[key].producer, edit)
                fixed[key] = LazyTensor(tensor, graph.module.weights).numpy()
                described.pop(key, None)
        return described, fixed


def inline_calls(graph: Graph) -> None:
    """Bring the tensors inside calls to the top, where they can be fetched."""
    erase_unreachable(graph, [*graph.anchors, *initializers(graph)])
    Inliner(graph.module, noinline=True).run(graph)


def _keep_one_signature(graph: Graph, wanted: Wanted) -> Signature:
    ends = Extract(signature=wanted.signature, outputs=[*wanted.fetch], inputs=[*wanted.cuts])
    chosen = choose_signature(graph, ends) or default_among(graph.module.signatures)
    signatures = graph.module.signatures
    for other in (one for name, one in signatures.items() if name != chosen):
        _remove(other)
    return Signature.create(graph) if chosen is None else signatures[chosen]


def _remove(signature: Signature) -> None:
    graph = signature.graph
    graph.erase([a for a in graph.anchors if a.lies_under("signatures", signature.name)])
    del graph.module.shell.signatures[signature.name]


def _is_inside(graph: Graph, signature: Signature, name: str) -> bool:
    if name in signature.inputs or name in signature.outputs:
        return False
    return bool(signature.outputs) and getattr(try_find(graph, name), "graph", None) is not graph


def _find(signature: Signature, name: str) -> Value:
    graph = signature.graph
    keyed = signature.outputs.get(name) or signature.inputs.get(name)
    if not keyed and getattr(try_find(graph, name), "graph", graph) is not graph:
        Inliner(graph.module, noinline=True).run(graph)
    value = keyed or Rewriter(graph.module).value(graph, name)
    if value.dtype in ("resource", "variant") or value.producer.output_count == 0:
        raise Fault("invalid-option", f"{quote(name)} gives no tensor that an array can hold.")
    return value


def _evident_outputs(graph: Graph) -> list[Value]:
    try:
        return evident_outputs(graph)
    except Fault as fault:
        raise Fault(fault.code, fault.message.replace("`extract`", "`fetch`")) from None


def _describe_inputs(
    signature: Signature, recorded: Mapping[str, Shape | None], *, prunes: bool
) -> dict[str, Input]:
    """Cut at the inner tensors that are fed, and add the inputs that the signature lacks."""
    graph, module = signature.graph, signature.graph.module
    shapes, described = module.analysis(Shapes, module), {}
    for key, value in signature.inputs.items():
        described[key] = _describe(value, shapes, recorded.get(key))
    for key, value in signature.inputs.items():
        if not (value.producer.traits.input or value.producer.traits.optional_input):
            one = described[key]
            attrs = {"dtype": AttrValue(type=one.dtype), "shape": AttrValue(shape=one.shape)}
            value.replace_all_uses_with(graph.add("Placeholder", (), attrs).output())
    needed = needed_nodes(module, [value.producer for value in signature.outputs.values()])
    for key, value in signature.inputs.items():
        if prunes and value.producer not in needed:
            signature.remove("inputs", key)
            del described[key]
    listed = {value.producer for value in signature.inputs.values()}
    data = set() if recorded else set(data_inputs(graph))
    for node in (node for node in graph_inputs(graph) if node in needed and node not in listed):
        key = f"{node.name}:0" if node.name in described else node.name
        signature.add("inputs", key, node.output())
        is_optional = node.traits.optional_input and node not in data
        described[key] = _describe(node.output(), shapes, None)._replace(is_optional=is_optional)
    return described


def _describe(value: Value, shapes: Shapes, recorded: Shape | None) -> Input:
    shape, dtype = shapes.shape(value), dtypes.base(value.dtype or "")
    if dtype not in dtypes.BY_NAME or dtypes.BY_NAME[dtype].family == "opaque":
        raise Fault("invalid-feed", f"No array can be fed to the input {quote(value.edge)}.")
    shape = recorded if shape == "unknown" and isinstance(recorded, list) else shape
    return Input(tensor_name(value), dtype, shape)
