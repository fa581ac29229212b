"""What the routes answer to their own examples. Swagger UI would otherwise make up filler."""

from typing import Any

import msgspec

import graphdef_ir
from graphdef_ir.app.service.routes import bodies
from graphdef_ir.converter.api import requests
from graphdef_ir.schemas.edit_options import EditOptions, MergeOptions
from graphdef_ir.schemas.options import DEFAULT_LIMITS


def example_answers() -> dict[str, Any]:
    """By the id of the operation."""
    encode = msgspec.json.encode
    answers = {
        "importModel": graphdef_ir.import_json(encode(bodies.EXAMPLE_MODEL)),
        "inspectModel": encode(graphdef_ir.inspect_model(encode(bodies.EXAMPLE_MODEL))),
        "checkDocument": encode(graphdef_ir.check_document(encode(bodies.EXAMPLE_DOCUMENT))),
        "editDocument": encode(requests.run_edit(encode(bodies.EXAMPLE_EDIT), EditOptions())),
        "mergeDocuments": encode(requests.run_merge(encode(bodies.EXAMPLE_MERGE), MergeOptions())),
        "diffDocuments": encode(requests.run_diff(encode(bodies.EXAMPLE_DIFF), DEFAULT_LIMITS)),
    }
    return {name: msgspec.json.decode(answer) for name, answer in answers.items()}
