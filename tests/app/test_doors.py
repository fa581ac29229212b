"""The library, the service and the command take the same options, and any model or document."""

import inspect
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import typer

import graphdef_ir as g
from graphdef_ir import ir
from graphdef_ir.app.cli import main
from graphdef_ir.app.main import app
from tests.support.checkpoints import contents, zipped
from tests.support.command import run
from tests.support.service import refusal

pytestmark = pytest.mark.slow

OPERATIONS = {
    "import": g.import_model,
    "export": g.export_model,
    "check": g.check_document,
    "inspect": g.inspect_model,
    "shapes": g.infer_shapes,
    "run": g.run_model,
    "diff": g.diff_models,
    "draw": g.draw_document,
    "edit": g.edit_document,
    "merge": g.merge_documents,
    "freeze": g.freeze_model,
}
X = np.float32([[1, 2]])
GRAPH = b"""
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "h" op: "Neg" input: "x" attr { key: "T" value { type: DT_FLOAT } } }
node { name: "y" op: "Square" input: "h" attr { key: "T" value { type: DT_FLOAT } } }
"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    module, folder = tf.Module(), tmp_path_factory.mktemp("doors") / "saved"
    module.w = tf.Variable([3.0, 4.0], name="w")
    serve = tf.function(lambda x: {"y": x * module.w})
    signature = serve.get_concrete_function(tf.TensorSpec([None, 2], name="x"))
    tf.saved_model.save(module, str(folder), signatures=signature)
    return folder


def served(folder):
    loaded = tf.saved_model.load(str(folder))
    outputs = loaded.signatures["serving_default"](x=tf.constant(X))
    return {key: value.numpy().tolist() for key, value in outputs.items()}


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_doors_take_the_same_options(name):
    _, *arguments = inspect.signature(OPERATIONS[name]).parameters
    library = set(arguments) - {"limits", "after"}
    flags = [
        flag for one in typer.main.get_command(main).commands[name].params for flag in one.opts
    ]
    command = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")}
    paths = app.openapi()["paths"]
    route = paths.get(f"/{name}/export", paths[f"/{name}"])["post"]
    parts = route["requestBody"]["content"]["multipart/form-data"]["schema"]["properties"]
    service = {one["name"] for one in route["parameters"]} | (
        parts.keys() & {"weights", "checkpoint", "set_weights", "feeds"}
    )
    assert "tags" in library
    assert library == command - {"output", "json"} == service - {"answer", "format"}


@pytest.mark.parametrize("spelling", ["input", "inputs"])
def test_the_doors_give_the_same_frozen_model(server, spelling):
    frozen = g.freeze_model(GRAPH, simplify=True, rename={"y": "scores"}, **{spelling: "h"})
    assert (frozen.inputs, frozen.outputs) == ({"h": "h:0"}, {"scores": "scores:0"})
    route = server.post(f"/freeze?simplify=true&rename=y=scores&{spelling}=h", GRAPH)
    command = run(f"freeze - --simplify --rename y=scores --{spelling} h", stdin=GRAPH)
    assert route.content == command.stdout_bytes == frozen.model


def test_a_repeatable_parameter_may_be_repeated_or_joined(server):
    expected = g.edit_document(GRAPH, rename=["x=a", ("y", "b")]).files["model.pbtxt"]
    assert b'"a"' in expected
    assert b'"b"' in expected
    for query in ("rename=x=a&rename=y=b", "rename=x=a;y=b"):
        assert server.post(f"/edit/export?{query}", GRAPH).content == expected
    assert refusal(server.post("/edit?sort=true&sort=true", GRAPH), 422).code == "bad-parameter"
    assert "/edit/export" in refusal(server.post("/edit?encoding=text", GRAPH), 422).message


@pytest.mark.parametrize(
    "options",
    [
        {"rename": "y"},
        {"rename": 3},
        {"skip": "sort"},
        {"inputs": "h"},
        {"kind": "model"},
        {"set_value": {"x": object()}},
        {"extract": [1]},
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(g.InvalidError) as raised:
        g.edit_document(GRAPH, **options)
    assert raised.value.diagnostics[0].code == "invalid-option"


def test_set_value_takes_python_and_numpy_values():
    frozen = g.freeze_model(GRAPH, set_value={"x": np.float32([1.5, 2])}, simplify=True)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(frozen.model), name="")
        assert session.run(frozen.outputs["y"]).tolist() == [2.25, 4]


@pytest.mark.parametrize(
    "make",
    [
        bytes,
        g.import_model,
        g.import_json,
        g.export_model,
        g.edit_document,
        g.freeze_model,
        ir.load,
    ],
)
def test_every_function_takes_every_source(make):
    source = make(GRAPH)
    assert len(g.import_model(source).graph.nodes) == g.inspect_model(source).nodes == 3
    assert g.check_document(source).ok
    assert g.infer_shapes(source).errors == 0
    assert g.diff_models(g.export_model(source), GRAPH).same
    assert g.list_variables(source) == []
    assert "Square" in g.draw_document(source)
    assert len(g.edit_document(source, extract="h").document.graph.nodes) == 2
    assert len(g.merge_documents([{"prefix": "a", "document": source}]).document.graph.nodes) == 3
    assert g.freeze_model(source).outputs == {"y": "y:0"}


@pytest.mark.parametrize("route", ["export", "check", "draw", "edit", "import", "shapes"])
def test_every_route_takes_an_archive_and_a_document(server, saved, route):
    for body in (zipped(contents(saved)), g.import_json(saved)):
        assert server.post(f"/{route}", body).status_code == 200
        assert server.post(f"/{route}", files={"file": body}).status_code == 200


def test_an_edited_saved_model_keeps_its_variables(server, saved, tmp_path):
    edited = g.edit_document(saved, strip_devices=True)
    edited.save(tmp_path / "library")
    g.export_model(edited).save(tmp_path / "exported")
    answer = server.post("/edit/export?strip_devices=true&answer=zip", zipped(contents(saved)))
    with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
        archive.extractall(tmp_path / "service")
        assert {name: archive.read(name) for name in edited.files} == edited.files
    assert [served(folder) for folder in tmp_path.iterdir()] == [{"y": [[3, 8]]}] * 3
    assert [array.tolist() for array in g.read_variables(edited, "w").values()] == [[3, 4]]


def test_saving_does_not_destroy_the_input(tmp_path):
    (source := tmp_path / "g.pbtxt").write_bytes(GRAPH)
    frozen = g.freeze_model(source, extract="h")
    with pytest.raises(g.InvalidError, match="is an input"):
        frozen.save(source)
    assert source.read_bytes() == GRAPH
    frozen.save(tmp_path / "h.pbtxt")
    assert b'op: "Neg"' in (tmp_path / "h.pbtxt").read_bytes()


def test_results_can_be_pickled(saved):
    for result in (g.freeze_model(saved), g.export_model(GRAPH), g.edit_document(GRAPH)):
        copy = pickle.loads(pickle.dumps(result))
        assert copy == result
        assert g.inspect_model(copy).nodes == g.inspect_model(result).nodes


@pytest.mark.parametrize("lift", [False, True])
def test_a_frozen_document_carries_its_signature(server, tmp_path, lift):
    frozen = g.freeze_model(GRAPH, extract=["y", "h"], lift=lift)
    frozen.save(tmp_path / "library.json")
    flags = f"freeze - --extract y,h {'--lift' * lift}"
    run(flags, "-o", str(tmp_path / "command.json"), stdin=GRAPH)
    documents = [
        *(json.loads(path.read_bytes()) for path in tmp_path.iterdir()),
        json.loads(run(flags, "--json", stdin=GRAPH).stdout)["document"],
        server.post(f"/freeze?extract=y,h&lift={lift}&answer=document", GRAPH).json()["document"],
    ]
    for document in documents:
        assert [*document["signatures"]["serving_default"]["outputs"]] == ["y", "h"]
        assert g.check_document(document, fail_on_warnings=True).ok


def test_merge_takes_models_as_parts(server):
    files = [("part", (name, GRAPH)) for name in ("a.pbtxt", "b.tar.gz")]
    parts = [{"prefix": prefix, "document": GRAPH} for prefix in "ab"]
    merged = g.merge_documents(parts, {"a/y": "b/x"})
    answer = server.post("/merge/export?connect=a/y=b/x", files=files)
    assert answer.content == merged.files["model.pbtxt"]
    assert [one.value for one in g.inspect_model(answer.content).inputs] == ["a/x"]
    assert refusal(server.post("/merge", files=files[:1] * 2), 422).code == "repeated-part"


def test_edit_needs_no_edit_to_change_the_kind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("g.pb").write_bytes(g.export_model(GRAPH).model)
    run("edit g.pb --kind saved_model -o m/")
    assert served("m") == {"y": [[1, 4]]}
    run("edit g.pb -o same.pb", status=2)


def test_the_help_of_freeze_opens_with_ten_options():
    first = run("freeze --help").stdout.partition("Options:\n")[2].partition("\n\n")[0]
    flags = [line.split()[0] for line in first.splitlines() if line.startswith("  -")]
    assert len(flags) == 10
    assert {"--simplify", "--signature", "--extract", "--checkpoint"} <= set(flags)


def test_the_help_cuts_no_summary_short():
    summaries = run("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert len(summaries) == len(main.registered_commands)
    assert not [line for line in summaries if line.endswith("...")]
