"""The targets by encoding, and the one way to export a model."""

from typing import Any

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import Findings, Place
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.progress import step
from graphdef_ir.converter.targets.onnx.target import Onnx
from graphdef_ir.converter.targets.target import Job, Target, Written
from graphdef_ir.converter.targets.tensorflow.messages import TensorFlow
from graphdef_ir.converter.targets.tfjs.target import TensorFlowJs
from graphdef_ir.schemas.diagnostics import Report
from graphdef_ir.schemas.options import Encoding, ExportOptions

_TEXT_SUFFIXES = (".pbtxt", ".txtpb", ".textproto", ".prototxt", ".txt")

TARGETS: dict[Encoding, Target[Any]] = {
    "binary": TensorFlow("binary", "application/octet-stream", "pb", (".pb", ".meta")),
    "text": TensorFlow("text", "text/plain", "pbtxt", _TEXT_SUFFIXES),
    "json": TensorFlow("json", "application/json", "pb.json", (".json",)),
    "tfjs": TensorFlowJs(),
    "onnx": Onnx(),
}


def export(model: Model, options: ExportOptions) -> Written:
    """Check and write a model, or raise `InvalidError` with all that was found. Uses `model` up."""
    return _run(_job(model, options))


def dry_run(model: Model, options: ExportOptions) -> Report:
    """Report what `export` would find and rename. Uses `model` up."""
    job, ok = _job(model, options), True
    found: Findings | InvalidError
    try:
        found = _run(job).findings
    except InvalidError as refusal:
        found, ok = refusal, False
    counts = {"errors": found.errors, "warnings": found.warnings}
    return Report(
        ok=ok, **counts, diagnostics=found.diagnostics, renames=job.renames, quantized=job.quantized
    )


def _job(model: Model, options: ExportOptions) -> Job:
    return Job(model, options, TARGETS[options.encoding].findings(listed=options.max_diagnostics))


def _run(job: Job) -> Written:
    options, findings, origins = job.options, job.findings, job.model.origins
    target = TARGETS[options.encoding]
    if (options.inputs_as_nchw or options.outputs_as_nchw) and not target.has_nchw:
        message = "`inputs_as_nchw` and `outputs_as_nchw` are for encoding=onnx."
        raise InvalidError.of("invalid-option", message)
    # A model that is given as such was imported unseen, so what import lost counts here.
    imported = job.model.shell.diagnostics if job.model.sources.encoding else []
    for found in imported if options.fail_on_warnings else ():
        if found.code == "not-preserved":
            place = Place(found.pointer or "", found.function, found.node)
            findings.warning(found.code, place, found.message)
    for fault in job.model.warnings:
        findings.warning(fault.code, Place(), fault.message)
    with origins.relocating():
        with step(f"preparing {options.encoding}"):
            subject = target.legalize(job)
        with step("checking"):
            target.check(job, subject)
        with step(f"encoding {options.encoding}"):
            product = target.write(job, subject)
        job.stop_on_errors()
        if options.fail_on_warnings and findings.warnings:
            raise findings.refusal()
    origins.relocate(findings.diagnostics)
    return Written(target, product, job.renames, findings, job.model.sources, job.quantized)
