"""Lets both of TensorFlow's loaders see the edits to a SavedModel."""

from keyword import iskeyword

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.pipelines.loaders.align import align_loaders
from graphdef_ir.converter.serde.containers.loaders import may_disagree
from graphdef_ir.converter.targets.checking import check_selection, select
from graphdef_ir.converter.targets.target import Job
from graphdef_ir.schemas.options import Kind


def keep_loaders_agreeing(job: Job, kind: Kind) -> None:
    """Bring the object graph into line, unless the model has errors that stop its export."""
    meta = job.model.shell.meta_graph
    if kind == "saved_model" and not (meta and meta.object_graph):
        _warn_of_keywords(job)
    if not (meta and meta.object_graph and may_disagree(job.model.document)):
        return
    # Errors are reported where the user made them, and not a second time in a copy.
    trial = Job(job.model.copy(), job.options, Findings(matches=0))
    check_selection(trial, select(trial, kind))
    if trial.findings.unwritable or (trial.findings.errors and not job.options.force):
        return
    try:
        if warning := align_loaders(job.model):
            job.findings.warning(warning.code, Place(), warning.message)
    except Fault as fault:
        job.findings.fatal(Place(), fault)


def _warn_of_keywords(job: Job) -> None:
    for name, signature in job.model.shell.signatures.items():
        for key in filter(iskeyword, signature.inputs):
            message = (
                f"`tf.saved_model.load` refuses this model, since the key {quote(key)} is a "
                "keyword of Python. Rename it, unless only the session loader is used."
            )
            place = Place().at("signatures", name, "inputs", key)
            job.findings.warning("unloadable-key", place, message)
