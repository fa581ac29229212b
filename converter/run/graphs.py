"""A model in TensorFlow's ops as a subject, on either engine."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from graphdef_ir.converter.analysis.contexts import Contexts
from graphdef_ir.converter.analysis.dataflow import needed_nodes
from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.order import topological_order
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.pipelines.freeze.pipeline import freeze
from graphdef_ir.converter.pipelines.loaders.restored_copies import read_restored_copies
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.run.domains import Domains
from graphdef_ir.converter.run.ends import Wanted, choose_ends, inline_calls
from graphdef_ir.converter.run.engines import Engines
from graphdef_ir.converter.run.loading import load_in_tensorflow
from graphdef_ir.converter.run.subject import Arrays, Domain, Step, Subject, Trace
from graphdef_ir.converter.targets.table import TARGETS, export
from graphdef_ir.schemas.edits import Edit, Extract
from graphdef_ir.schemas.freezing import SetValue
from graphdef_ir.schemas.options import ExportOptions
from graphdef_ir.schemas.values import Shape

_TRACED = ("float16", "float32", "float64", "int32", "int64", "uint8", "bool", "string")
# Those that draw from a generator's variable, and so have no trait `random`.
_GENERATORS = ("RngReadAndSkip", "NonDeterministicInts", "StatefulUniform", "StatefulStandard")


class GraphSubject(Subject):
    def __init__(self, model: Model, wanted: Wanted, engines: Engines) -> None:
        """Mutates `model`."""
        self._model, self._wanted, self._engines = model, wanted, engines
        self.is_converted = engines.choose() != "tensorflow"
        if not self.is_converted and model.module.graph:
            read_restored_copies(Rewriter(model.module))
        self.inputs, self._fixed = choose_ends(model, wanted)
        self._signature = model.module.signatures[DEFAULT_SIGNATURE]
        self.outputs = [*self._signature.outputs]
        roots = [value.producer for value in self._signature.outputs.values()]
        self._needed = needed_nodes(model.module, roots)
        self.is_random = any(n.traits.random or n.op.startswith(_GENERATORS) for n in self._needed)
        self._run: Callable[[Arrays], Arrays] | None = None

    def run(self, feeds: Arrays) -> Arrays:
        self._run = self._run or self._load(self._model.copy(), feeds)
        return self._run(feeds)

    def trace(self, feeds: Arrays) -> Trace:
        model = self._model.copy()
        signature = model.module.signatures[DEFAULT_SIGNATURE]
        inline_calls(graph := signature.graph)
        outputs = {key: value.edge for key, value in signature.outputs.items()}
        needed = needed_nodes(model.module, [v.producer for v in signature.outputs.values()])
        enclosed, steps = set(Contexts(graph).enclosed), dict[str, Step]()
        for node in (node for node in topological_order(graph).members if node in needed):
            for value in (value for value in node.outputs if value.uses):
                steps[value.edge] = Step(node.op, [one.edge for one in node.inputs])
                is_free = node not in enclosed and not node.traits.switch
                if is_free and value.dtype in _TRACED and not node.traits.optional_input:
                    signature.add("outputs", f"traced/{len(steps)}", value)
        names = {key: value.edge for key, value in signature.outputs.items()}
        found = self._load(model, feeds)(feeds)
        return Trace(steps, outputs, {names[key]: array for key, array in found.items()})

    def count_flaws(self, shapes: Mapping[str, Shape]) -> int:
        given = {v.producer: shapes[k] for k, v in self._signature.inputs.items() if k in shapes}
        inferred = Shapes(self._model.module, given, is_closed=True)
        empty = sum(0 in (inferred.type(value).shape or ()) for value in self._values)
        return empty + sum(fault.node in self._needed for fault in inferred.faults)

    def known_sizes(self) -> list[int]:
        shapes = self._model.module.analysis(Shapes, self._model.module)
        sizes = (size for value in self._values for size in shapes.type(value).shape or ())
        return [size for size in sizes if isinstance(size, int)]

    def domain(self, key: str) -> Domain:
        if key.endswith("/dense_shape"):  # A part of a sparse tensor, which the others must fit.
            return Domain(needs_feed=True)
        return self._domains.of(self._signature.inputs[key])

    @cached_property
    def _domains(self) -> Domains:
        return Domains(self._model, self._needed)

    @cached_property
    def _values(self) -> list[Value]:
        nodes = (n for graph in self._model.module.graphs for n in (*graph.args, *graph.nodes))
        return [node.output() for node in nodes if node in self._needed and node.output_count]

    def _load(self, model: Model, feeds: Arrays) -> Callable[[Arrays], Arrays]:
        model.sources = model.sources.copy()
        if self.is_converted:
            return self._convert(model, feeds)
        types = {k: v.dtype for k, v in model.module.signatures[DEFAULT_SIGNATURE].outputs.items()}
        self.engine, run = load_in_tensorflow(model, self._engines)
        return lambda x: {key: _as_array(y, types[key]) for key, y in run(self._fixed | x).items()}

    def _convert(self, model: Model, feeds: Arrays) -> Callable[[Arrays], Arrays]:
        """Convert to ONNX. Flags become constants first, so that training branches go."""
        from graphdef_ir.converter.run.onnx_files import OnnxSubject

        signature = model.module.signatures[DEFAULT_SIGNATURE]
        flags = {key: x for key, x in self._fixed.items() if key not in feeds}
        flags |= {key: x for key, x in feeds.items() if x.dtype == bool and not x.ndim}
        for key in signature.inputs.keys() - feeds.keys() - flags.keys():
            signature.remove("inputs", key)
        edits: list[Edit] = [SetValue(node=key, tensor=tensor_of(x)) for key, x in flags.items()]
        rules, drop_writes = TARGETS["onnx"].freezing, self._wanted.drop_writes
        freeze(model, Extract(), dict(enumerate(edits)), rules, drop_writes=drop_writes)
        form = ExportOptions(encoding="onnx")
        converted = OnnxSubject.of(export(model, form), self._engines, form)
        self.engine = converted.engine
        return lambda feeds: converted.run({k: x for k, x in feeds.items() if k not in flags})


def _as_array(value: object, dtype: str | None) -> Array:
    """Make a plain array of a fetch, which may be a scalar or hold quantized records."""
    array = np.asarray(value, object if dtypes.base(dtype or "") == "string" else None)
    return array[array.dtype.names[0]] if array.dtype.names else array
