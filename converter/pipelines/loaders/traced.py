"""Makes a signature of a traced function, so that it can be frozen or run like any other."""

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote, quote_some
from graphdef_ir.converter.ir.graph import Graph
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.passes.interface.unlift import name_for
from graphdef_ir.converter.pipelines.loaders.bindings import Bindings
from graphdef_ir.converter.pipelines.loaders.entry_points import add_call
from graphdef_ir.converter.rewrite.lookup import try_find
from graphdef_ir.converter.rewrite.rewriter import Rewriter, refusing_at
from graphdef_ir.converter.serde.containers.object_graph import MISMATCH, ROOT, ObjectGraph
from graphdef_ir.converter.serde.containers.traces import TRACE, Trace, function_paths, traces_of
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.values import AttrValue

_CALL = "__call__"
_MAX_NAMED = 8


def sign_traced_function(graph: Graph, ends: Extract) -> str | None:
    """Add a signature for the function that `ends` means, if it means one. Return its name."""
    module, meta, name = graph.module, graph.module.shell.meta_graph, ends.signature
    is_signed = bool(module.signatures) if name is None else name in module.signatures
    if is_signed or not (meta and meta.object_graph):
        return None
    objects = ObjectGraph(module)
    if not (paths := function_paths(objects)):
        return None
    path = _default_among([*paths]) if name is None else name
    traces = _traces_named(objects, paths, path) if path else []
    if name is None and _names_own_nodes(graph, ends, traces):
        return None
    if not (path and traces):
        signed = f"the signatures {_listed([*module.signatures])}" if module.signatures else ""
        has = f"The model has {signed or 'no signature'}, and the functions {_listed([*paths])}."
        if name is None:
            raise Fault("unknown-signature", f"{has} Choose one with `signature`.")
        near = name, [*module.signatures, *paths]
        raise Fault("unknown-signature", f"No signature {quote(name)}. {has}", near=near)
    _sign(graph, objects, path, _plain_call(path, traces))
    return path


def sign_traced_functions(model: Model, wanted: list[Extract]) -> None:
    """The same for a caller that needs the signatures before it freezes."""
    with refusing_at(Place()):
        for ends in wanted:
            sign_traced_function(Rewriter(model.module).graph(), ends)


def _default_among(paths: list[str]) -> str | None:
    """Return `__call__`, or else the model's only own function, or else the only one at all."""
    own = [path for path in paths if "." not in path] or paths
    return _CALL if _CALL in own else own[0] if len(own) == 1 else None


def _traces_named(objects: ObjectGraph, paths: dict[str, int], name: str) -> list[Trace]:
    """Any path to a function names it, and so does the path to an object that can be called."""
    path = name.rpartition(TRACE)[0] or name
    number: int | None = ROOT
    for step in path.split("."):
        number = objects.children(number).get(step)
    number = paths.get(path, objects.children(number).get(_CALL, number))
    traces = traces_of(objects, path, number) if number and objects.functions(number) else []
    return [trace for trace in traces if name in (path, trace.name)]


def _names_own_nodes(graph: Graph, ends: Extract, traces: list[Trace]) -> bool:
    keys = {key for one in traces for key in (*one.described.inputs, *one.described.outputs)}
    found = (None if edge in keys else try_find(graph, edge) for edge in ends.outputs)
    return bool(ends.outputs) and all(node and node.graph is graph for node in found)


def _plain_call(path: str, traces: list[Trace]) -> Trace:
    """Return the only trace, or the one that TensorFlow runs when it is given only tensors.

    Of traces that take the same tensors, that is the first.
    """
    plain = [trace for trace in traces if trace.has_defaults or len(traces) == 1]
    taken = [(trace.parameters, [*trace.described.inputs.values()]) for trace in plain]
    if plain and all(one == taken[0] for one in taken):
        return plain[0]
    listed = "; ".join(map(_spelled, traces[:_MAX_NAMED])) + "; …" * (len(traces) > _MAX_NAMED)
    message = f"{quote(path)} has {len(traces)} traces: {listed}. Choose one with `signature`."
    raise Fault("unknown-signature", message)


def _spelled(trace: Trace) -> str:
    inputs, fixed = trace.described.inputs, trace.described.arguments
    given = [
        f"{key}: {info.dtype} {info.shape}" if info.dtype else key for key, info in inputs.items()
    ]
    given += [f"{key}={value}" for key, value in fixed.items()]
    return f"{quote(trace.name)} takes ({', '.join(given)})"


def _sign(graph: Graph, objects: ObjectGraph, name: str, trace: Trace) -> None:
    inputs, outputs, id = trace.described.inputs, trace.described.outputs, trace.described.function
    function, captures = graph.module.by_id.get(id), _captures(graph, objects, trace)
    if not outputs:
        message = f"{quote(trace.name)} returns no tensor. Choose another with `signature`."
        raise Fault("no-outputs", message)
    sizes = len(inputs) + len(captures), len(outputs)
    if function is None or sizes != (len(function.args), len(function.results)):
        raise _unsignable(trace, "takes or gives other tensors than the object graph says")
    signature, operands = Signature.create(graph, name), []
    for (key, info), arg in zip(inputs.items(), function.args, strict=False):
        if (dtype := arg.output().dtype) in (None, "resource", "variant"):
            raise _unsignable(trace, f"takes {quote(key)}, which is no plain tensor")
        shape = arg.output().shape if info.shape is None else info.shape
        attrs = {"dtype": AttrValue(type=dtype), "shape": AttrValue(shape=shape)}
        operands.append(graph.add("Placeholder", (), attrs, id=name_for(key)).output())
        signature.add("inputs", key, operands[-1])
    call = add_call(graph, function, [*operands, *captures])
    for (key, info), value in zip(outputs.items(), call.outputs, strict=True):
        signature.add("outputs", key, value, shape="unknown" if info.shape is None else info.shape)


def _captures(graph: Graph, objects: ObjectGraph, trace: Trace) -> list[Value]:
    """Return the tensor of the graph for each variable, table, asset and constant that it uses."""
    bound = Bindings(graph, objects).numbers
    # An asset's path is fed only to the init op. Afterwards, it is read from its variable.
    order = sorted(bound, key=lambda v: (not v.producer.control_inputs, v.producer.is_read))
    values = {bound[value]: value for value in order}
    numbers = objects.captures(trace.described.function)
    for number in (number for number in numbers if number not in values):
        kind = objects.kind(number) or "object"
        raise _unsignable(trace, f"uses a {kind} that the model's graph does not restore")
    return [values[number] for number in numbers]


def _unsignable(trace: Trace, why: str) -> Fault:
    cure = "Load the model in TensorFlow, and save it with `signatures`."
    return Fault(MISMATCH, f"The function {quote(trace.name)} {why}. {cure}")


def _listed(names: list[str]) -> str:
    return quote_some(names, _MAX_NAMED)
