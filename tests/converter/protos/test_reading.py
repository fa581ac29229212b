"""Kinds and encodings are detected, and other files are named for what they are."""

import gzip
import io
import zipfile

import pytest
import tensorflow as tf
from google.protobuf import json_format
from tensorflow.core.protobuf import fingerprint_pb2

from graphdef_ir import UnreadableError, import_json, import_model
from graphdef_ir.converter.protos import textual
from tests.support import judge
from tests.support.documents import EXAMPLES

pytestmark = pytest.mark.slow

TEXT = (EXAMPLES / "arg_retval.pbtxt").read_text()
FUNCTION = (EXAMPLES / "generic_function.pbtxt").read_text()
BINARY = judge.parse(TEXT).SerializeToString()
TEXT_OF_KIND = {
    "graph_def": TEXT,
    "function_def": FUNCTION,
    "function_library": f"function {{\n{FUNCTION}}}",
    "meta_graph": f"graph_def {{\n{TEXT}}}",
    "saved_model": f"saved_model_schema_version: 1 meta_graphs {{ graph_def {{\n{TEXT}}} }}",
}


@pytest.fixture(params=["Python", "protoc"])
def either_parser(request, monkeypatch):
    if request.param == "protoc":
        monkeypatch.setattr(textual, "PROTOC_ABOVE", 0)


def refusal(model, **options):
    with pytest.raises(UnreadableError) as raised:
        import_json(model, **options)
    return raised.value.diagnostics[0]


def zipped():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("config.json", "{}")
    return archive.getvalue()


@pytest.mark.parametrize("kind", TEXT_OF_KIND)
def test_each_kind_is_detected_in_each_encoding(kind):
    message = judge.parse(TEXT_OF_KIND[kind], kind)
    assert import_model(message).kind == kind
    as_json = json_format.MessageToJson(message)
    for data in (message.SerializeToString(), str(message).encode(), as_json.encode()):
        assert import_json(data) == import_json(data, kind=kind) == import_json(message)
        other = "function_def" if kind == "graph_def" else "graph_def"
        assert refusal(data, kind=other).code == "wrong-kind"


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        f"\n\n# é\n{TEXT}\n\n".encode(),
    ],
    ids=["BOM", "UTF-16", "CRLF", "CR", "comment"],
)
def test_text_as_people_save_it(saved, either_parser, tmp_path):
    (tmp_path / "model.pb").write_bytes(saved)
    assert import_json(tmp_path / "model.pb") == import_json(BINARY)


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"", "an empty file"),
        (b" # nothing\n", "an empty file"),
        (b"<!DOCTYPE html><html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "Git LFS"),
        (b"\x08\x07\x12\x04tool\x3a\x05\x12\x03net\x42\x02\x10\x0d", "ONNX"),
        (b"\x1c\0\0\0TFL3\x14\0 \0", "Lite"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5"),
        (zipped(), "zip"),
        (gzip.compress(BINARY), "gzip"),
        (BINARY[:-20], "cut short"),
        (b'{"class_name": "Sequential"}', "Keras"),
        (b"[1, 2]", "not an object"),
        (b"name,age\nAda,36\n", "starts with 'name'"),
        (
            fingerprint_pb2.FingerprintDef(
                saved_model_checksum=2**60, graph_def_program_hash=2**61, signature_def_hash=2**62
            ).SerializeToString(),
            "fingerprint.pb",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_kind_of_file_is_named(data, named):
    diagnostic = refusal(data)
    assert diagnostic.code == "not-a-model"
    assert named in diagnostic.message
    assert "Expected a GraphDef" in diagnostic.message


def test_no_file_of_a_checkpoint_is_taken_for_a_model(tmp_path):
    tf.train.Checkpoint(v=tf.Variable([1.0, 2.0])).save(str(tmp_path / "saved"))
    messages = {file.name: refusal(file).message for file in tmp_path.iterdir()}
    assert len(messages) == 3
    assert "a checkpoint" in messages["checkpoint"]
    assert "a checkpoint" in messages["saved-1.index"]


def test_a_chunked_saved_model_is_named(tmp_path):
    # The signature that starts every Riegeli file.
    (tmp_path / "saved_model.cpb").write_bytes(bytes.fromhex("83af70d10d884a3f") + bytes(56))
    assert "chunked SavedModel" in refusal(tmp_path).message


def test_a_syntax_error_has_its_line(either_parser):
    diagnostic = refusal(b'node {\n  name: "a"\n  opp: "NoOp"\n}')
    assert (diagnostic.code, diagnostic.line) == ("syntax-error", 3)
    assert "opp" in diagnostic.message


def test_a_syntax_error_echoes_no_weights(either_parser):
    assert len(refusal(b'node { name: "' + b"w" * 5000 + b'" opp: 1 }').message) < 400


def test_text_with_a_control_character_is_still_read_as_text():
    document = import_json(b'# coloured\nnode { name: "a" op: "NoOp" device: "\x1b[32m" }')
    assert b'"device":"\\u001b[32m"' in document
    with pytest.raises(UnreadableError, match="Line 2"):
        import_json(b'node {\n \x1b[32mname: "a" }')
