"""The inputs and outputs of an `extract`, and how they become args and results."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from graphdef_ir.converter.errors import Fault, faults_under
from graphdef_ir.converter.findings import counted, quote, quote_some
from graphdef_ir.converter.ir.attrs import Path
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.interface import SIDES, Arg, Result, Side, flat_key
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.ops.edges import without_zero
from graphdef_ir.converter.ir.shapes import OUTPUT_SHAPES
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.cleanup.sort import forget_positions
from graphdef_ir.converter.passes.interface.sign import tensor_name
from graphdef_ir.converter.passes.interface.unlift import give_name
from graphdef_ir.converter.rewrite.inliner.inliner import Inliner, is_call
from graphdef_ir.converter.rewrite.lookup import (
    find,
    find_exact,
    served_nodes,
    through_calls,
    try_find,
    value_of_key,
)
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.serde.to_core import lifted_arg
from graphdef_ir.schemas import graph as records
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.values import AttrValue, Shape


@dataclass
class Endpoint:
    value: Value
    path: Path
    """Where the edit names it."""
    shape: Shape = "unknown"
    dtype: str | None = None
    key: tuple[str, ...] = ()
    """Where it lies in the signature, or else the short name by which the edit asks for it."""
    result: Result | None = None
    """The result that returns it already."""

    @property
    def flat_key(self) -> str:
        """Its key in the new signature."""
        return flat_key(*self.key) if self.key else tensor_name(self.value)

    def known_dtype(self) -> str:
        dtype = self.value.dtype or dtypes.canonical(self.dtype)
        if dtype is None:
            edge = quote(self.value.edge)
            message = f"The dtype of {edge} is not known. Define its op in `op_defs`."
            raise Fault("invalid-edit", message, *self.path)
        return dtypes.base(dtype)


def find_endpoints(
    rewriter: Rewriter, edit: Extract, *, takes_keys: bool = True
) -> tuple[list[Endpoint], list[Endpoint]]:
    """Return the inputs and the outputs. With `takes_keys`, a key goes before a node."""
    graph = rewriter.graph()
    if edit.signature is not None:
        if edit.outputs or edit.inputs:
            raise Fault("invalid-edit", "A `signature` stands for `outputs` and `inputs`.")
        inputs, outputs = ([*_of_signature(rewriter, edit, side)] for side in SIDES)
    elif edit.outputs:
        edit = spelled_through_calls(graph, edit)
        for edge in (*edit.inputs, *edit.outputs):
            _bring_to_top(rewriter, edge)
        inputs, outputs = ([*_listed(rewriter, edit, side, takes_keys)] for side in SIDES)
    else:
        raise Fault("invalid-edit", "Give `outputs` or a `signature`.")
    for end in inputs:
        end.shape = end.shape if end.value.shape == "unknown" else end.value.shape
    returning = {result.value: result for result in reversed(graph.results)}
    for end in outputs:
        end.result = end.result or returning.get(end.value)
    return inputs, outputs


def spelled_through_calls(graph: Graph, edit: Extract) -> Extract:
    fed, fetched = ([through_calls(graph, edge) for edge in getattr(edit, side)] for side in SIDES)
    return replace(edit, inputs=fed, outputs=fetched)


def _bring_to_top(rewriter: Rewriter, edge: str) -> None:
    """If the edge names a node inside calls, inline them: only the graph can be fed and fetched."""
    module, graph = rewriter.module, rewriter.graph()
    inliners: list[Inliner] = []
    while (node := try_find(graph, edge)) and node.graph is not graph:
        calls = module.analysis(CallGraph, module)
        leading = calls.callers_of_any([node.graph])
        sites = {n for n in graph.nodes if is_call(n) and not leading.isdisjoint(calls.callees(n))}
        inliners.append(inliner := Inliner(module, noinline=True, is_careful=True))
        if not (sites and inliner.run(graph, sites & served_nodes(graph) or sites)):
            reason = next(iter(inliner.kept.values()), "a loop or a branch runs it")
            where = f"the function {quote(node.graph.name)}, which cannot be inlined: {reason}"
            raise Fault("invalid-edit", f"{quote(edge)} lies in {where}.")
    if count := sum(len(inliner.inlined) for inliner in inliners):
        rewriter.note(f"Inlined {counted(count, 'call')} to reach {quote(edge)}.")
    for caveat in sorted({caveat for inliner in inliners for caveat in inliner.caveats}):
        rewriter.note(caveat)


def _listed(rewriter: Rewriter, edit: Extract, side: Side, takes_keys: bool) -> Iterator[Endpoint]:
    graph = rewriter.graph()
    for index, edge in enumerate(getattr(edit, side)):
        with faults_under(side, index):
            keyed = value_of_key(graph, edge, side) if takes_keys else None
            if keyed and without_zero(edge) not in (keyed.edge, tensor_name(keyed)):
                yield Endpoint(keyed, (side, index), key=(edge,))
                continue
            result = rewriter.result(graph, edge) if side == "outputs" else None
            edge = result.value.edge if result and result.value else edge
            value = _value(rewriter, edge, may_be_node=side == "outputs" and not edit.lift)
        is_short = (
            not find_exact(graph, edge.partition(":")[0]) and value.producer.output_count != 0
        )
        key = (without_zero(edge),) if is_short else ()
        yield Endpoint(value, (side, index), key=key, result=result)


def _of_signature(rewriter: Rewriter, edit: Extract, side: Side) -> Iterator[Endpoint]:
    shell, name = rewriter.module.shell, edit.signature or ""
    if name not in shell.signatures:
        known = quote_some(list(shell.signatures), 5) or "none"
        message = f"No signature {quote(name)}. The document has {known}."
        raise Fault("unknown-signature", message, "signature", near=(name, shell.signatures))
    anchors = rewriter.graph().anchors
    entries = [(a.entry, a) for a in anchors if a.entry and a.entry[:2] == (name, side)]
    if shell.meta_graph or edit.lift:
        entries.sort(key=lambda pair: pair[0].key)  # A protobuf map has no order of its own.
    for entry, anchor in entries:
        with faults_under("signature"):
            value = _value(rewriter, anchor.target, may_be_node=side == "outputs" and not edit.lift)
        end = Endpoint(value, ("signature",), key=(entry.key, *entry.part))
        if anchor.info and not entry.part:
            end.dtype = anchor.info.dtype
            end.shape = "unknown" if anchor.info.shape is None else anchor.info.shape
        yield end


def _value(rewriter: Rewriter, edge: str, *, may_be_node: bool) -> Value:
    """Return the tensor that an edge reads. An output may be a node with none, such as `init`."""
    if may_be_node and ":" not in edge:
        node, port = find(rewriter.graph(), edge)
        return node.output(port)
    return rewriter.value(rewriter.graph(), edge)


def name_by_keys(rewriter: Rewriter, inputs: list[Endpoint], outputs: list[Endpoint]) -> None:
    """Rename each tensor that was asked for by a key or a short name, so that this name works."""
    taken = {end.value.producer for end in (*inputs, *outputs) if not end.key}
    for end in (end for end in outputs if end.key):
        end.value = rewriter.graph().add("Identity", [end.value], id="output").output()
    for end in (end for end in (*inputs, *outputs) if end.key):
        if (node := end.value.producer) not in taken:
            give_name(node, end.key[0], taken)
        rewriter.note(f"Is the tensor that {quote(end.key[0])} means.", node)


def lift(rewriter: Rewriter, inputs: list[Endpoint], outputs: list[Endpoint]) -> None:
    """Turn the inputs into args, and the outputs into results."""
    graph = rewriter.graph()
    results: dict[Result, None] = {}
    for end in outputs:
        results[_as_result(graph, end, is_taken=end.result in results)] = None
    graph.set_signature(graph.args, list(results))

    lifted = {node: _as_arg(node) for node in graph.nodes if node.traits.input}
    unlisted: dict[Node, Arg] = {**{arg: arg for arg in graph.args}, **lifted}
    args = []
    for end in inputs:
        if arg := unlisted.pop(end.value.producer, None):
            arg.spec.index_path = list(end.key) or arg.spec.index_path
            args.append(arg)
    graph.set_signature([*args, *unlisted.values()], graph.results)
    graph.replace(lifted, with_ids=True)
    forget_positions(graph)
    have = counted(len(graph.args), "arg"), counted(len(graph.results), "result")
    rewriter.note(f"The graph has {have[0]} and {have[1]}.")


def _as_arg(node: Node) -> Arg:
    value, attrs = node.output(), node.attrs.updated({"dtype": None, "shape": None})
    if value.dtype is not None:
        attrs = attrs.updated({"T": AttrValue(type=value.dtype)})
    if value.shape != "unknown":
        attrs = attrs.updated({OUTPUT_SHAPES: AttrValue(shapes=[value.shape])})
    arg = lifted_arg(node.graph, records.Node(id="", op=node.op, attrs=attrs))
    arg.copy_fields(node)
    arg.add_control_inputs(node.control_inputs)
    return arg


def _as_result(graph: Graph, end: Endpoint, *, is_taken: bool) -> Result:
    value, result = end.value, end.result
    if result is None:
        name = value.producer.name + value.edge[len(value.producer.id) :].replace(":", "_", 1)
        result = Result(
            graph, records.Result(name="_".join(end.key) or name, type=end.known_dtype())
        )
    elif is_taken:
        result = Result(graph, replace(result.spec, id="", name=result.name), result.attrs)
    result.set_inputs([value])
    result.spec.index_path = list(end.key) or result.spec.index_path
    return result
