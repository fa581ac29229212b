"""Documents of each released version, frozen beside their models. Never regenerate these."""

import json
from pathlib import Path

import jsonschema_rs
import pytest

from graphdef_ir import document_schema, export_model
from tests.support import judge

DOCUMENTS = sorted(Path(__file__).parent.glob("version_*/*.json"))


def test_every_kind_is_frozen():
    assert {json.loads(path.read_bytes())["kind"] for path in DOCUMENTS} == set(judge.MESSAGES)


@pytest.mark.parametrize("path", DOCUMENTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_document_exports_as_it_did(path):
    export = export_model(path)
    judge.assert_same(export.model, judge.parse(path.with_suffix(".pb").read_bytes(), export.kind))
    jsonschema_rs.validate(document_schema(), json.loads(path.read_bytes()))
