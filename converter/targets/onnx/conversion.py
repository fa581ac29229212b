"""One model on its way to ONNX: legalize it, lower it, check the result, and write it."""

import importlib
import pkgutil
from functools import partial

import onnx

from graphdef_ir.converter.analysis.shapes.inference import Shapes
from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Place, quote, quote_some
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.passes.interface.sign import default_among, ensure_signature
from graphdef_ir.converter.passes.quantization.quantize import quantize
from graphdef_ir.converter.pipelines.freeze import boundary
from graphdef_ir.converter.rewrite.rewriter import Rewriter
from graphdef_ir.converter.rewrite.runner import run_pass
from graphdef_ir.converter.targets.checking import checked_module
from graphdef_ir.converter.targets.onnx import kernels, ops, refusals
from graphdef_ir.converter.targets.onnx.graph import UNSUPPORTED, Tensor
from graphdef_ir.converter.targets.onnx.interface import Interface
from graphdef_ir.converter.targets.onnx.legalize import legalize
from graphdef_ir.converter.targets.onnx.lowering import Lowering
from graphdef_ir.converter.targets.onnx.serialize import to_model
from graphdef_ir.converter.targets.onnx.weights import Weights
from graphdef_ir.converter.targets.target import Folder, Job, Product, chunks_of

for _subject in pkgutil.iter_modules(ops.__path__):
    importlib.import_module(f"{ops.__name__}.{_subject.name}")  # Registers its lowerings.

_UNRANKED = (
    "ONNX must state a rank, and that of {} is not known. Each is declared as a scalar, for which "
    "ONNX Runtime takes any tensor. For other runtimes, give the inputs shapes with `set_shape`."
)


class Conversion:
    def __init__(self, job: Job) -> None:
        self._job, self._checked = job, checked_module(job, "ONNX")
        module = self._checked.module
        with job.findings.catching(Place("/signatures")):
            run_pass(module, self._cut_to_signature)
        job.stop_on_errors()
        self._interface, self._weights = Interface(self._signature, job.options), Weights()
        refusals.report_checks(module, self._checked.places, job.findings)
        legalize(module, self._interface.nchw_inputs)
        if job.options.quantizes:
            job.quantized = run_pass(module, quantize, module, job.options)

    def lower(self) -> None:
        """Builds the ONNX graph, and reports all that cannot be in it."""
        module, interface = self._checked.module, self._interface
        for key, value in self._signature.inputs.items():
            if not kernels.can_hold(dtype := dtypes.base(value.dtype or "")):
                self._refuse("inputs", key, f"ONNX Runtime takes no input of {dtype}.")
        if not self._signature.outputs:
            self._job.findings.fatal(Place(), Fault(UNSUPPORTED, "The model has no output."))
        self._job.stop_on_errors()
        lowering, wanted = Lowering(module.analysis(Shapes, module)), self._signature.outputs
        given = interface.add_inputs(lowering.shapes)
        results = lowering.run(interface.graph, given, list(wanted.values()))
        refusals.report(module, lowering, self._checked.places, self._job.findings)
        for (key, value), result in zip(wanted.items(), results, strict=True):
            if isinstance(result, Tensor) and not result.is_sequence:
                interface.add_output(key, result)
            elif result is not None or not lowering.refusals:
                self._refuse("outputs", key, f"ONNX Runtime gives no output of {value.dtype}.")

    def product(self) -> Product:
        model, weights = self._model(), self._weights
        try:
            onnx.checker.check_model(model, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            reason = f"ONNX's checker refuses the result: {str(error).strip().splitlines()[0]}"
            self._job.findings.fatal(Place(), Fault(UNSUPPORTED, reason))
        self._job.stop_on_errors()
        if keys := self._interface.unranked:
            names = quote_some(keys, refusals.MAX_NAMED)
            self._job.findings.warning("onnx-unknown-rank", Place(), _UNRANKED.format(names))
        signature = self._interface.record()
        if weights.fit_into(model):
            return Product("graph_def", weights.embedded_in(model), signature=signature)
        files = partial(weights.files, model)
        usual = files("model.onnx")
        message = b"".join(chunks_of(usual["model.onnx"]))
        return Product(
            "graph_def", message, lambda _: Folder(usual), signature=signature, named=files
        )

    def _cut_to_signature(self) -> None:
        """Leaves one signature of dense tensors, whose inputs are Placeholders."""
        module = self._checked.module
        ensure_signature(module)
        name = default_among(module.signatures)
        self._signature = boundary.keep_only_signature(self._checked.graph, name)
        boundary.cut_to_signature(Rewriter(module), self._signature)

    def _model(self) -> onnx.ModelProto:
        """The model without its large constants. Every output has a shape."""
        interface = self._interface
        if unranked := [key for key, y in interface.outputs.items() if y.shape is None]:
            inferred = onnx.shape_inference.infer_shapes(self._serialized()).graph.output
            types = dict(zip(interface.outputs, inferred, strict=True))
            for key in unranked:
                found = types[key].type.tensor_type
                dims = (None,) * len(found.shape.dim) if found.HasField("shape") else None
                interface.declare_shape(key, dims)
        return self._serialized()

    def _serialized(self) -> onnx.ModelProto:
        interface, self._weights = self._interface, Weights()
        inputs, outputs = interface.names()
        return to_model(
            interface.graph,
            {inputs[key]: x for key, x in interface.inputs.items()},
            {outputs[key]: y for key, y in interface.outputs.items()},
            self._weights.message,
        )

    def _refuse(self, side: str, key: str, reason: str) -> None:
        place = Place().at("signatures", self._signature.name, side, key)
        self._job.findings.fatal(place, Fault(UNSUPPORTED, f"{quote(key)}: {reason}"))
