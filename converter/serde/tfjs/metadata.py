"""What a model.json holds and a meta graph has no slot for: metadata, and the order of keys.

It travels as JSON in `meta_graph_version`, the one free text that is not searched for node names.
"""

import json
from typing import Any

import msgspec

from graphdef_ir.converter.protos.tfjs import FORMAT, Json, Signature

_METADATA = "userDefinedMetadata"


class Extras(msgspec.Struct, rename="camel", tag_field="format", tag=FORMAT, omit_defaults=True):
    generated_by: Any = None
    user_defined_metadata: Json | None = None
    """If it held the signature, it keeps that key with an empty value."""
    inputs: list[str] = []
    outputs: list[str] = []


def extras_as_text(plain: Json, signature: Signature | None) -> str:
    metadata = plain.get(_METADATA)
    if metadata and metadata.get("signature") is not None:
        metadata = {**metadata, "signature": {}}
    signature = signature or Signature()
    kept = Extras(
        plain.get("generatedBy"),
        metadata,
        list(signature.inputs or ()),
        list(signature.outputs or ()),
    )
    return json.dumps(msgspec.to_builtins(kept), separators=(",", ":"))


def read_extras(text: str) -> Extras | None:
    """Parse the text. Return None for a model that was not read from TensorFlow.js."""
    try:
        return msgspec.json.decode(text, type=Extras)
    except (msgspec.DecodeError, RecursionError):
        return None
