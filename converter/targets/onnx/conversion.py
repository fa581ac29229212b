"""One model on its way to ONNX: legalize it, lower it, and report what cannot be written."""

import importlib
import pkgutil
from collections import defaultdict

from msgspec.structs import replace

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote_some
from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.sign import ensure_signature
from graphdef_ir.converter.targets.checking import checked_module
from graphdef_ir.converter.targets.onnx import ops
from graphdef_ir.converter.targets.onnx.graph import Graph, Source, Tensor
from graphdef_ir.converter.targets.onnx.legalize import legalize
from graphdef_ir.converter.targets.onnx.lowering import Lowering
from graphdef_ir.converter.targets.onnx.serialize import to_model
from graphdef_ir.converter.targets.target import Job, Product

for _subject in pkgutil.iter_modules(ops.__path__):
    importlib.import_module(f"{ops.__name__}.{_subject.name}")  # Registers its lowerings.


class Conversion:
    def __init__(self, job: Job) -> None:
        self._job, self._checked = job, checked_module(job, "ONNX")
        module = self._checked.module
        ensure_signature(module)
        self._signature = self._checked.signature or next(iter(module.signatures.values()))
        legalize(module)
        self._graph = Graph()

    def lower(self) -> None:
        module, signature = self._checked.module, self._signature
        lowering = Lowering(module.analysis(Shapes, module))
        given = {
            value: Tensor(
                Source(key), dtypes.base(value.dtype or ""), shape=lowering.shapes.type(value).shape
            )
            for key, value in signature.inputs.items()
        }
        self._graph.inputs = list(given.values())
        self._graph.outputs = lowering.run(self._graph, given, list(signature.outputs.values()))
        alike = defaultdict(list)
        for node, fault in lowering.refusals.items():
            alike[node.op, fault.code, fault.message].append(node)
        for (op, code, reason), nodes in alike.items():
            place = self._checked.places.get(nodes[0], Place("/graph", node=nodes[0].id))
            names = quote_some([node.name for node in nodes], 5)
            self._job.findings.fatal(place, Fault(code, f"{op}: {reason} Nodes: {names}."))

    def product(self) -> Product:
        record, maker = self._signature.record, NameMaker([])
        ins = {key: replace(info, value=maker.fresh(key)) for key, info in record.inputs.items()}
        outs = {key: replace(info, value=maker.fresh(key)) for key, info in record.outputs.items()}
        model = to_model(
            self._graph,
            {i.value or "": x for i, x in zip(ins.values(), self._graph.inputs, strict=True)},
            {i.value or "": x for i, x in zip(outs.values(), self._graph.outputs, strict=True)},
        )
        signature = replace(record, inputs=ins, outputs=outs)
        return Product("graph_def", model.SerializeToString(), signature=signature)
