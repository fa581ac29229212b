"""What the inputs and outputs of a top-level graph are where no signature says so.

An input is an arg or a Placeholder, unless a loader feeds it the path of a checkpoint or an asset.
An output is a result. In a graph with no results, it is a sink: a node that nothing reads or waits
for. Passes keep every sink, and a new signature lists those that compute a tensor.
"""

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote_some
from graphdef_ir.converter.ir.calls import CallGraph
from graphdef_ir.converter.ir.graph import Function, Graph
from graphdef_ir.converter.ir.interface import Arg
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.node import Node, Value
from graphdef_ir.converter.ir.order import reachable

_MAX_NAMED = 8


def graph_inputs(graph: Graph) -> list[Node]:
    """Return the args, then the Placeholders that a caller feeds, with or without a default."""
    hidden = fed_by_loaders(graph, savers(graph))
    nodes = (node for node in graph.nodes if node.traits.input or node.traits.optional_input)
    return [*graph.args, *(node for node in nodes if node not in hidden)]


def settings_among(inputs: list[Node], *, has_other_inputs: bool = False) -> list[Node]:
    """Return the optional inputs that hold a setting, such as a training flag or a rate.

    Those are the scalars, since an image may have a default too.
    """
    scalars = [node for node in inputs if node.traits.optional_input and _is_scalar(node)]
    if has_other_inputs or len(scalars) < len(inputs):
        return scalars
    # Nothing else can be fed, so this is the data, such as the bytes of a JPEG.
    return [node for node in scalars if node.output().dtype == "bool"]


def data_inputs(graph: Graph) -> list[Node]:
    """Return the inputs that a new signature lists. A server makes callers feed all of them."""
    inputs = graph_inputs(graph)
    settings = set(settings_among(inputs))
    return [node for node in inputs if node not in settings]


def is_output(node: Node) -> bool:
    """Whether it is a sink of a top-level graph, so that it is of use only if users fetch it."""
    used = node.control_outputs or node.is_read
    return not (used or isinstance(node.graph, Function) or isinstance(node, Arg))


def is_interface(node: Node) -> bool:
    """Whether it is an input, a result, or named from outside."""
    traits = node.traits
    return traits.input or traits.optional_input or traits.result or node.is_anchored


def implicit_outputs(module: Module) -> set[Node]:
    """Return the sinks that passes must keep.

    Where results or a signature declare the outputs, that leaves the targets to run: those with an
    effect, such as an initialiser, and the NoOps of a plain graph, which no signature can list.
    """
    if (graph := module.graph) is None:
        return set()
    nodes = graph.nodes
    sinks = {node for node in nodes if is_output(node)}
    is_signed = any(signature.outputs for signature in module.signatures.values())
    if not (graph.results or is_signed or any(node.traits.result for node in nodes)):
        return sinks
    effects = Effects(module)
    targets = [node for node in nodes if effects.of(node) >= Effect.REPORTS]
    if is_signed and module.shell.meta_graph is None:
        targets += [node for node in sinks if node.op == "NoOp"]
    return sinks & reachable(targets, lambda node: node.successors)


def computed_sinks(graph: Graph) -> list[Value]:
    """Return the sinks' tensors, but for constants and what writes, restores or is guarded."""
    effects, nodes = Effects(graph.module), graph.nodes
    restores = (node for node in nodes if node.traits.saves and node.op.startswith("Restore"))
    left_out = reachable(restores, lambda node: node.successors).union(Contexts(graph).enclosed)
    return [
        value
        for node in nodes
        if is_output(node) and node.predecessors and node.output_count != 0 and node not in left_out
        if node.traits.call or not node.ports or effects.of(node) < Effect.WRITES
        for value in ([node.output()] if node.traits.merge or not node.outputs else node.outputs)
    ]


def has_evident_outputs(graph: Graph) -> bool:
    """With variables, some sinks may be for training or saving, and nothing tells which."""
    return not any(node.traits.variable or node.traits.saves for node in graph.nodes)


def evident_outputs(graph: Graph) -> list[Value]:
    """Return the computed sinks, or refuse if the user has to choose among them."""
    sinks = computed_sinks(graph)
    if not (sinks and has_evident_outputs(graph)):
        offered = {v.producer.id: None for v in sinks if not _is_bookkeeping(v.producer)}
        hint = f" Nothing reads {quote_some([*offered], _MAX_NAMED)}." if offered else ""
        message = f"The model has no signature, so name its outputs with `extract`.{hint}"
        raise Fault("no-outputs", message)
    return sinks


def savers(graph: Graph) -> set[Node]:
    """Return the nodes that save or restore a checkpoint, themselves or in a function."""
    module, found = graph.module, {node for node in graph.nodes if node.traits.saves}
    if saving := [f for f in module.functions if any(node.traits.saves for node in f.nodes)]:
        calls = CallGraph(module)
        functions = calls.callers_of_any(saving)
        found.update(node for node in graph.nodes if not functions.isdisjoint(calls.callees(node)))
    return found


def fed_by_loaders(graph: Graph, saving: set[Node]) -> set[Node]:
    """Return the nodes that give the path of a checkpoint or of an asset."""
    paths = [v.producer for node in saving for v in node.inputs[:1] if v.dtype == "string"]
    named = {
        anchor.predecessors[0]
        for anchor in graph.anchors
        if anchor.lies_under("meta_graph", "assets")
        or anchor.lies_under("meta_graph", "saver", "filename_tensor")
    }
    return named | reachable(paths, lambda n: (v.producer for v in n.inputs if v.dtype == "string"))


def _is_scalar(optional: Node) -> bool:
    """By its declared shape, or where it declares no rank, by that of its default."""
    shape, module = optional.output().shape, optional.graph.module
    if shape == "unknown" and optional.inputs:
        shape = module.analysis(Shapes, module).shape(optional.inputs[0])
    return shape == [] and bool(optional.inputs)


def _is_bookkeeping(node: Node) -> bool:
    steps = node.id.lower().split("/")
    return node.op.endswith(("Summary", "Initialized", "InitializedOp")) or any(
        step.startswith(("gradients", "save", "read", "report_uninitialized")) for step in steps
    )
