"""Shape inference on TensorFlow's models, and asserts that hold a running graph to its claims."""

import numpy as np
import tensorflow as tf

from graphdef_ir import dump_document, export_model, import_json
from graphdef_ir.converter.analysis.contexts import OUTERMOST, Contexts
from graphdef_ir.converter.analysis.shapes.dims import Symbol
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.serde.from_core import from_core
from graphdef_ir.schemas.values import AttrValue
from tests.support import judge
from tests.support.core import module_of


class Inferred:
    """Of a message, of its bytes, or of a document. `inputs` gives shapes by node id."""

    def __init__(self, model, inputs=None, **options):
        if hasattr(model, "SerializeToString"):
            model = model.SerializeToString()
        self.module = module_of(import_json(model) if isinstance(model, bytes) else model)
        given = {self.module.graph.by_id[id]: shape for id, shape in (inputs or {}).items()}
        self.shapes = Shapes(self.module, given, **options)

    def value(self, edge, function=None):
        graph = self.module.by_id[function] if function else self.module.graph
        id, _, port = edge.partition(":")
        return graph.by_id[id].output(int(port or 0))

    def dims(self, edge, function=None):
        """With each symbol as its text."""
        shape = self.shapes.type(self.value(edge, function)).shape
        return None if shape is None else [d if isinstance(d, int) else str(d) for d in shape]

    @property
    def faults(self):
        return [(f.node.label, f.code, f.is_conditional) for f in self.shapes.faults]


def traced(function, *shapes, **options):
    """`function` takes float tensors, which are named `x`, `x_1` and so on. Its result is `y`."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(tf.float32, shape, name="x") for shape in shapes]
        tf.identity(function(*inputs), name="y")
    return Inferred(graph.as_graph_def(), **{"use_recorded": False, **options})


def with_asserts(inferred, top_level):
    """The graph with an Assert for what is claimed of each tensor, and the top-level Asserts.

    Those in functions run with each call. `top_level` are the nodes outside them to look at.
    """
    module = inferred.module
    claims = {}
    for graph in module.graphs:
        contexts = Contexts(graph)
        nodes = top_level if graph is module.graph else [*graph.args, *graph.nodes]
        values = [v for n in nodes for v in n.outputs if contexts.of_value(v) == OUTERMOST]
        claims |= {v: inferred.shapes.type(v) for v in values if _is_plain(v)}
    asserts = [_assert(v, type, claims) for v, type in claims.items() if type.shape is not None]
    for node in asserts:
        if node.graph is not module.graph:
            node.graph.add_control_result(node)
            node.graph.spec.is_stateful = True
    model = export_model(dump_document(from_core(module)))
    return judge.parse(model.model), [node.name for node in asserts if node.graph is module.graph]


def _is_plain(value):
    return (
        value.dtype in ("float32", "int32", "int64", "bool") and not value.producer.traits.constant
    )


def _assert(value, type, claims):
    graph = value.producer.graph

    def add(op, *inputs, **attrs):
        return graph.add(op, inputs, attrs).output()

    def number(held):
        return graph.add_constant(np.array(held, np.int32)).output()

    def size(dim):
        if not isinstance(dim, Symbol):
            return number(dim)
        result = number(dim.factor)
        for source, axis in dim.atoms:
            result = add("Mul", result, add("Gather", add("Shape", source), number(axis)))
        return result

    def is_checkable(dim):
        atoms = dim.atoms if isinstance(dim, Symbol) else ()
        return dim is not None and all(a.value in claims and isinstance(a.axis, int) for a in atoms)

    shape = add("Shape", value)
    pairs = [(add("Size", shape), len(type.shape))]
    pairs += [(add("Gather", shape, number(axis)), dim) for axis, dim in enumerate(type.shape)]
    if type.elements and value.dtype != "float32":
        flat = add("Cast", add("Reshape", value, number([-1])), DstT=AttrValue(type="int32"))
        pairs += [(add("Gather", flat, number(at)), e) for at, e in enumerate(type.elements[:6])]
    real, claimed = zip(*((a, size(dim)) for a, dim in pairs if is_checkable(dim)), strict=True)
    real, claimed = add("Pack", *real), add("Pack", *claimed)
    holds = add("All", add("Equal", real, claimed), number(0))
    label = graph.add_constant(f"{value.edge} is not {type}", "string").output()
    return graph.add("Assert", [holds, label, real, claimed])
