"""Names the files that people send in place of a model."""

import json
import re

from google.protobuf import empty_pb2
from google.protobuf.message import DecodeError

from graphdef_ir.converter.errors import TooLargeError, UnreadableError
from graphdef_ir.converter.protos.damage import where_it_breaks
from graphdef_ir.converter.protos.messages import MESSAGE_NAMES, unknown_field_keys
from graphdef_ir.converter.protos.wire import DELIMITED, MAX_MESSAGE_BYTES, VARINT
from graphdef_ir.converter.text import is_text

EXPECTED = (
    "Expected a GraphDef, FunctionDef, FunctionDefLibrary, MetaGraphDef or saved_model.pb, "
    "in binary, text or protobuf JSON, or a TensorFlow.js graph model."
)
FROM_KERAS = "in Keras, `model.export(folder)` makes a SavedModel"
CHUNKED = (
    "a chunked SavedModel (.cpb), which TensorFlow writes in pieces for a graph past 2 GiB "
    "and which cannot be read here"
)

TABLE_MAGIC = b"\x57\xfb\x80\x8b\x24\x75\x47\xdb"
"""What a checkpoint's index ends with."""

HEAD = 4096
"""How many bytes of a file tell its format."""

_TEXT_START = re.compile(r"\s*([{#]|[a-z_]+\s*[:{<])")
_ONNX_FIELDS = {(1, VARINT), (7, DELIMITED)}  # `ir_version` and `graph`
_PADDING = re.compile(rb"(.{1,8}?)\1{4096}", re.S)
_POINTERS = {
    rb"version https://git-lfs": "a Git LFS pointer; `git lfs pull` fetches the file itself",
    rb"/annex/objects/": "a git-annex pointer; `git annex get` fetches the file itself",
}
_BY_START = {
    rb"(\xef\xbb\xbf)?\s*<[!?a-zA-Z]": "an HTML or XML page, perhaps from a failed download",
    **_POINTERS,
    rb"[^\n]\0\0\0TFL3": "a TensorFlow Lite model",
    rb"\x89HDF": f"an HDF5 file, such as a Keras .h5 model; {FROM_KERAS}",
    rb"PK[\x03\x05]": "a zip archive inside an archive; unpack the outer one",
    rb"\x1f\x8b": "gzip data; unpack it, or send it with `Content-Encoding: gzip`",
    rb"[^\n].{256}ustar[\0 ]": "a tar archive inside an archive; unpack the outer one",
    rb"\xfd7zXZ\0|BZh[1-9]1AY&SY|\x28\xb5\x2f\xfd|7z\xbc\xaf\x27\x1c|Rar!\x1a\x07": (
        "packed with xz, bzip2, zstd, 7-Zip or RAR; unpack it, or make a zip or a tar.gz of it"
    ),
    rb"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f": CHUNKED,
    rb"model_checkpoint_path:": "a checkpoint's state file; the graph is in the .meta file",
    rb"ir_version: \d": "an ONNX model in text form",
}


def not_a_model(what: str) -> UnreadableError:
    return UnreadableError.of("not-a-model", f"This is {what}. {EXPECTED}")


def require_readable_size(head: bytes, size: int) -> None:
    """Refuses a binary file past protobuf's limit, given its first bytes. Text may be longer."""
    if size <= MAX_MESSAGE_BYTES:
        return
    if is_text(head) and _TEXT_START.match(head.decode(json.detect_encoding(head), "ignore")):
        return
    if what := by_signature(head):
        raise not_a_model(what)
    raise TooLargeError.of(
        "model-too-large",
        f"The model's file has {size:,} bytes, and protobuf reads no graph past 2 GiB. "
        "If it is one, save it with its weights as variables, which lie outside the graph.",
    )


def as_pointer(data: bytes) -> str | None:
    """What `data` is, if version control left it in place of a large file."""
    return next((what for start, what in _POINTERS.items() if data.startswith(start)), None)


def by_signature(data: bytes) -> str | None:
    """What `data` is, if it carries another format's mark."""
    if not data:
        return "an empty file"
    if data.endswith(TABLE_MAGIC):
        return "a checkpoint, which holds no graph; that is in the .meta file or saved_model.pb"
    return next((what for start, what in _BY_START.items() if re.match(start, data, re.S)), None)


def is_onnx(data: bytes) -> bool:
    try:
        return set(unknown_field_keys(empty_pb2.Empty.FromString(data))) >= _ONNX_FIELDS
    except DecodeError:
        return False


def by_fields(data: bytes, broken: list[str]) -> str:
    """What `data` is, given that it is none of our messages and does not parse as the `broken`."""
    if _PADDING.match(data):
        return "a file that starts with padding: the same few bytes, over and over"
    try:
        fields = set(unknown_field_keys(empty_pb2.Empty.FromString(data)))
    except DecodeError:
        return (
            "not a whole protobuf message: it is cut short, damaged or of another format, and "
            + where_it_breaks(data, MESSAGE_NAMES.values())
        )
    # A fingerprint has five hashes, and then a uuid where ONNX has its graph.
    if len(fields & {(number, VARINT) for number in range(1, 6)}) >= 3:
        return "a SavedModel's fingerprint.pb; the graph is in saved_model.pb beside it"
    if fields >= _ONNX_FIELDS:
        return "an ONNX model"
    if fields == {(1, DELIMITED)} and b"_tf_keras_" in data:
        return "a SavedModel's keras_metadata.pb; the graph is in saved_model.pb beside it"
    if not broken:
        return "a protobuf message of another type, or a damaged model"
    return f"a protobuf message of another type, or a model that {where_it_breaks(data, broken)}"


def by_json_keys(keys: set[str]) -> str | None:
    if "ir_version" in keys:
        return "a graphdef-ir document, which export takes"
    if "modelTopology" in keys:
        return "a TensorFlow.js model.json, whose encoding is tfjs"
    if "class_name" in keys:
        return f"a Keras model's configuration; {FROM_KERAS}"
    return None
