"""Public model files, from the folder that GRAPHDEF_IR_CORPUS names."""

import csv
import os
from pathlib import Path
from typing import NamedTuple

import pytest

from graphdef_ir import (
    check_document,
    diff_documents,
    edit_document,
    export_model,
    import_json,
    inspect_model,
    load_document,
    merge_documents,
)
from graphdef_ir.converter.protos import textual
from tests.support import judge
from tests.support.documents import through_jq, through_node
from tests.support.tools import require

pytestmark = pytest.mark.slow

# TensorFlow refuses these for reasons that are no errors here.
LEFT_ASIDE = ("no:unregistered op", "no:invalid node name", "no:inconsistent _output_shapes")


class File(NamedTuple):
    row: dict
    data: bytes
    message: object
    document: bytes


@pytest.fixture(scope="module")
def corpus():
    if "GRAPHDEF_IR_CORPUS" not in os.environ:
        pytest.skip("GRAPHDEF_IR_CORPUS names no folder of model files")
    folder = Path(os.environ["GRAPHDEF_IR_CORPUS"])
    files = {}
    for row in csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"):
        data = (folder / row["file"]).read_bytes()
        message = judge.parse(data if row["encoding"] == "binary" else data.decode(), row["kind"])
        files[row["file"]] = File(row, data, message, import_json(data))
    assert files
    return files


def test_every_kind_is_detected(corpus):
    kinds = {name: load_document(file.document).kind for name, file in corpus.items()}
    assert kinds == {name: file.row["kind"] for name, file in corpus.items()}


@pytest.mark.parametrize(
    ("tool", "through"), [(None, list), ("jq", through_jq), ("node", through_node)]
)
def test_every_file_comes_back_equal(corpus, tool, through):
    if tool:
        require(tool)
    documents = through([file.document for file in corpus.values()])
    for file, document in zip(corpus.values(), documents, strict=True):
        judge.assert_same(export_model(document, force=True).model, file.message)


def test_both_text_parsers_agree(corpus, monkeypatch):
    monkeypatch.setattr(textual, "PROTOC_ABOVE", 0)
    odd = ("nan", "inf", "text_list_syntax", "text_colon_before_brace", "non_utf8", "negative_zero")
    texts = [file for file in corpus.values() if file.row["encoding"] == "text"]
    chosen = [file for file in texts if set(odd) & set(file.row["features"].split(","))]
    assert chosen
    for file in chosen:
        assert import_json(file.data) == file.document


def top_level_errors(file):
    diagnostics = check_document(file.document).diagnostics
    return [d.code for d in diagnostics if d.severity == "error" and d.pointer.startswith("/graph")]


def test_the_checker_agrees_with_tensorflow(corpus):
    judged = {n: f for n, f in corpus.items() if not f.row["tf_accepts"].startswith(LEFT_ASIDE)}
    disagreements = {
        name
        for name, file in judged.items()
        if bool(top_level_errors(file)) == (file.row["tf_accepts"] == "yes")
    }
    assert len(disagreements) <= len(judged) / 100
    assert disagreements == {MISLABELS_A_CONSTANT, HAS_A_GENERIC_FUNCTION, *MIX_FRAMES}


MISLABELS_A_CONSTANT = "tensorflow/roundtrip__test17.pbtxt"
HAS_A_GENERIC_FUNCTION = "tensorflow/roundtrip__import_legacy_call_as_generic_func.pbtxt"
MIX_FRAMES = [
    f"tensorflow/{suite}__multiple-use-next-iteration.pbtxt"
    for suite in ("graphdef2mlir", "roundtrip")
]


@pytest.mark.parametrize("name", MIX_FRAMES)
def test_the_mixed_frames_import_but_do_not_run(corpus, name):
    graph = corpus[name].message
    assert "different frames" in judge.refusal(graph, [f"{graph.node[5].name}:0"])


def test_the_mislabelled_constant_imports_but_does_not_run(corpus):
    graph = corpus[MISLABELS_A_CONSTANT].message
    assert "Type mismatch" in judge.refusal(graph, [f"{graph.node[0].name}:0"])


def test_only_the_python_importer_refuses_the_generic_function(corpus):
    graph = corpus[HAS_A_GENERIC_FUNCTION].message
    assert "Cannot convert the argument" in judge.refusal(graph)


def test_edits_bring_no_error_into_any_file(corpus):
    names = ["strip_devices", "strip_default_attrs", "add_default_attrs", "dedupe_constants"]
    tidy = [{"edit": name} for name in [*names, "remove_unused_functions", "sort"]]
    small = {name: file for name, file in corpus.items() if len(file.document) < 100_000}
    sound = {name: f for name, f in small.items() if check_document(f.document).ok}
    assert len(sound) > 300
    for name, file in sound.items():
        found = inspect_model(file.document)
        edits = [{"edit": "bypass", "ops": ["Identity"]}] if "Identity" in found.ops else []
        outputs = [output.value for output in found.likely_outputs]
        parts = [{"prefix": prefix, "document": file.document} for prefix in "ab"]
        made = [edit_document(file.document, edits + tidy)]
        if found.kind == "graph_def" or not found.variables.tensors:  # Else merge refuses.
            made.append(merge_documents(parts))
        if outputs:
            made.append(edit_document(file.document, [{"edit": "extract", "outputs": outputs}]))
        for edited in made:
            report = check_document(edited.document)
            assert report.ok, (name, report.diagnostics[0])
        assert diff_documents(file.document, file.document).same, name
