"""Checks a document's signatures, and reports the names that they were written with."""

from msgspec.structs import replace

from graphdef_ir.converter.findings import Findings, Place, quote
from graphdef_ir.converter.ir.ops.edges import with_port
from graphdef_ir.converter.ir.signatures import DEFAULT_SIGNATURE
from graphdef_ir.converter.serde.containers.unfed import unfed_inputs
from graphdef_ir.schemas.containers import Signature, TensorInfo
from graphdef_ir.schemas.document import Document


def report_unfed_inputs(document: Document, findings: Findings) -> None:
    """Report each input that a signature lacks, unless the model was imported like that."""
    if document.kind == "graph_def":
        return  # The signature is not written, and the caller can feed any Placeholder.
    imported = document.hints.unfed_inputs if document.hints else []
    for key, id in unfed_inputs(document):
        if id not in imported:
            message = (
                f"The signature {quote(key)} needs the input {quote(id)}, and does not take it. "
                "Add it to the signature's inputs, or give it a value with `set_value`."
            )
            findings.error("unfed-input", Place(node=id).at("signatures", key, "inputs"), message)


def written_signature(document: Document) -> Signature | None:
    """Return the default or only signature of a document whose references are names by now."""
    signatures = document.signatures
    found = signatures.get(DEFAULT_SIGNATURE) or next(iter(signatures.values()), None)
    return found and replace(found, inputs=_named(found.inputs), outputs=_named(found.outputs))


def _named(infos: dict[str, TensorInfo]) -> dict[str, TensorInfo]:
    return {k: replace(i, value=i.value and with_port(i.value)) for k, i in infos.items()}
