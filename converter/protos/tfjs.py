"""The `model.json` of TensorFlow.js: a GraphDef in JSON, and a list of the weights beside it."""

import json
import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.findings import shorten
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.counting import limit_json_nodes
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.text import decode_text, is_text, parse_json
from graphdef_ir.schemas.options import Limits

MODEL_JSON = "model.json"
FORMAT = "graph-model"
WRITER = "graphdef-ir"
SHARD_NAME = re.compile(r"group[0-9]+-shard[0-9]+of[0-9]+(\.bin)?")

_OBJECT = re.compile(r"\s*\{")
_KERAS_KEYS = {"model_config", "class_name"}

Json = dict[str, Any]
WeightType = Literal["float32", "int32", "bool", "string", "complex64"]


class Quantization(Struct, omit_defaults=True):
    """A stored integer n stands for `min + n * scale`."""

    dtype: Literal["uint8", "uint16", "float16"]
    min: float | None = None
    scale: float | None = None


class Weight(Struct, omit_defaults=True):
    name: str
    shape: Annotated[list[Annotated[int, Meta(ge=0, le=2**53)]], Meta(max_length=254)]
    dtype: WeightType
    quantization: Quantization | None = None


class Group(Struct):
    """The weights lie one after another in the files, as if those were one."""

    paths: list[str]
    weights: list[Weight]


class Signature(Struct):
    """Each entry is a `TensorInfo`. The order of the keys is that of `predict`'s arrays."""

    inputs: dict[str, Json] | None = None
    outputs: dict[str, Json] | None = None


class Metadata(Struct):
    signature: Signature | None = None


class Contents(Struct, rename="camel"):
    model_topology: Json
    weights_manifest: list[Group] | None = None
    signature: Signature | None = None
    user_defined_metadata: Metadata | None = None
    model_initializer: Json | None = None
    initializer_signature: Signature | None = None


class GraphModel(NamedTuple):
    contents: Contents
    plain: Json
    """The whole file, with the keys that `contents` lacks."""
    files: Files | None
    """None if the file came alone."""

    @property
    def shards(self) -> list[str]:
        return [path for group in self.contents.weights_manifest or () for path in group.paths]


def may_be_model_json(data: bytes) -> bool:
    """Return whether `data` may be a model.json, without parsing it."""
    if not is_text(data):
        return False
    if (encoding := json.detect_encoding(data)).startswith("utf-8"):
        return b'"modelTopology"' in data
    return '"modelTopology"' in data.decode(encoding, errors="ignore")


def read_model_json(data: bytes, files: Files | None, limits: Limits) -> GraphModel | None:
    """Parse a model.json. Return None if `data` is something else."""
    if not may_be_model_json(data) or not _OBJECT.match(text := decode_text(data)):
        return None
    limit_json_nodes(text, limits)
    plain = parse_json(text)
    if "modelTopology" not in plain:
        return None
    topology = plain["modelTopology"]
    is_keras = isinstance(topology, dict) and _KERAS_KEYS & topology.keys()
    if is_keras or plain.get("format") == "layers-model":
        raise foreign.not_a_model(
            "a TensorFlow.js layers model, which lists Keras layers and holds no graph; "
            "only a graph model can be read"
        )
    try:
        return GraphModel(msgspec.convert(plain, Contents), plain, files)
    except msgspec.ValidationError as error:
        raise malformed(f"{shorten(str(error))}.") from None


def malformed(cause: str) -> UnreadableError:
    return UnreadableError.of("damaged-file", f"This TensorFlow.js model is malformed. {cause}")
