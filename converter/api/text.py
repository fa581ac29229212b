"""The reading of JSON and the wording that the service and the command share with the converter."""

from graphdef_ir.converter.findings import counted, quote, suggest
from graphdef_ir.converter.pipelines.option_values import prefix_of
from graphdef_ir.converter.serde.documents.detecting import is_document
from graphdef_ir.converter.serde.documents.dumping import dump_json, json_pieces
from graphdef_ir.converter.serde.documents.json_schema import (
    Schema,
    document_schema,
    named_schemas,
    plain,
)
from graphdef_ir.converter.text import decode_text, parse_json

__all__ = [
    "Schema",
    "counted",
    "decode_text",
    "document_schema",
    "dump_json",
    "is_document",
    "json_pieces",
    "named_schemas",
    "parse_json",
    "plain",
    "prefix_of",
    "quote",
    "suggest",
]
