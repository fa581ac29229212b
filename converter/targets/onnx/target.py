"""The target `onnx`. It imports the package `onnx` only when a model is written."""

from typing import TYPE_CHECKING

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.targets.target import Job, Product, Target

if TYPE_CHECKING:
    from graphdef_ir.converter.targets.onnx.conversion import Conversion

_INSTALL = "ONNX needs the extra `onnx`. In the checkout, run: pip install '.[onnx]'"


class Onnx(Target["Conversion"]):
    media_type = "application/octet-stream"
    extension = "onnx"
    suffixes = (".onnx",)
    freezing = FreezeRules(None, inlines_compiled=True)

    def legalize(self, job: Job) -> "Conversion":
        try:
            from graphdef_ir.converter.targets.onnx.conversion import Conversion
        except ModuleNotFoundError as error:
            raise InvalidError.of("missing-extra", _INSTALL) from error
        return Conversion(job)

    def check(self, job: Job, subject: "Conversion") -> None:
        subject.lower()

    def write(self, job: Job, subject: "Conversion") -> Product:
        job.stop_on_errors()
        return subject.product()
