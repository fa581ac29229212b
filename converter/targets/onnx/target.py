"""The target `onnx`. It imports the package `onnx` and the freezer only when it is used."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from graphdef_ir.converter.errors import Fault, InvalidError
from graphdef_ir.converter.findings import Place
from graphdef_ir.converter.ir.traits import VARIABLE_OPS
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.targets.target import Job, Product, Target
from graphdef_ir.schemas.edits import Extract
from graphdef_ir.schemas.options import CheckOptions

if TYPE_CHECKING:
    from graphdef_ir.converter.targets.onnx.conversion import Conversion

_INSTALL = "ONNX needs the extra `onnx`. In the checkout, run: pip install '.[onnx]'"
_FREEZE = "ONNX has no variables, assets or initializers. Write this model with `freeze`."


class Onnx(Target["Conversion"]):
    media_type = "application/octet-stream"
    extension = "onnx"
    suffixes = (".onnx",)
    has_nchw = True
    freezing = FreezeRules(None, inlines_compiled=True)

    def legalize(self, job: Job) -> "Conversion":
        if find_spec("onnx") is None:
            raise InvalidError.of("missing-extra", _INSTALL)
        from graphdef_ir.converter.pipelines.freeze.pipeline import freeze
        from graphdef_ir.converter.targets.onnx.conversion import Conversion

        if _needs_freezing(job):
            if not isinstance(job.options, CheckOptions):
                job.findings.fatal(Place(), Fault("onnx-needs-freeze", _FREEZE))
                job.stop_on_errors()
            message = f"{_FREEZE} This report says what freezing it would meet."
            job.findings.warning("onnx-needs-freeze", Place(), message)
            freeze(job.model, Extract(), {}, self.freezing)
        return Conversion(job)

    def check(self, job: Job, subject: "Conversion") -> None:
        subject.lower()

    def write(self, job: Job, subject: "Conversion") -> Product:
        job.stop_on_errors()
        return subject.product()


def _needs_freezing(job: Job) -> bool:
    """Whether the model has variables, or tables and assets that its loader would fill."""
    document = job.model.document
    if job.model.sources.is_embedded or document.graph is None:
        return False
    ops, meta = {node.op for node in document.graph.nodes}, document.meta_graph
    is_filled = meta is not None and (meta.assets or any("HashTable" in op for op in ops))
    return bool(is_filled or ops.intersection(VARIABLE_OPS))
