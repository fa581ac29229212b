"""The programs in examples/, with clients that are generated from the live service."""

import csv
import importlib
import json
import os
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir.schemas.options import Kind
from tests.support import checkpoints, judge, models
from tests.support.regions import collatz
from tests.support.service import DOCUMENT
from tests.support.tools import ROOT, environment, require

pytestmark = pytest.mark.slow


def run(folder, *command):
    finished = subprocess.run(
        command, cwd=folder, env=environment(), capture_output=True, text=True, timeout=300
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


def copy_of_example(name, tmp_path_factory):
    folder = tmp_path_factory.mktemp(name) / name
    generated = shutil.ignore_patterns("node_modules", "graphdef_ir_client")
    shutil.copytree(ROOT / "examples" / name, folder, ignore=generated)
    # my_output = 4x, and both an input and a colocation refer to the node add_2.
    (folder / "model.pb").write_bytes(graphdef_ir.export_model(DOCUMENT).model)
    return folder


def compute(model, *fetches):
    """What TensorFlow gets for x = 2."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model.read_bytes()), name="")
        return session.run(list(fetches), {"x:0": 2.0})


@pytest.fixture(scope="module")
def python_example(server, tmp_path_factory):
    folder = copy_of_example("python", tmp_path_factory)
    flags = ["--url", f"{server.url}/openapi.json", "--meta", "none", "--fail-on-warning"]
    run(folder, "openapi-python-client", "generate", *flags)
    return folder


@pytest.fixture(scope="module")
def typescript_example(server, tmp_path_factory):
    require("node")
    require("npm")
    folder = copy_of_example("typescript", tmp_path_factory)
    run(folder, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund", "--ignore-scripts")
    tools = folder / "node_modules" / ".bin"
    run(folder, tools / "openapi-typescript", f"{server.url}/openapi.json", "-o", "api.d.ts")
    run(folder, tools / "tsc", "--strict")
    return folder


def test_python_renames_a_node(server, python_example):
    arguments = [server.url, "model.pb", "add_2", "triple", "edited.pb"]
    run(python_example, sys.executable, "rename_node.py", *arguments)
    assert compute(python_example / "edited.pb", "triple:0", "my_output:0") == [6, 8]


def test_typescript_renames_a_node(server, typescript_example):
    arguments = [server.url, "rename", "model.pb", "add_2", "triple", "edited.pb"]
    run(typescript_example, "node", "graphs.js", *arguments)
    assert compute(typescript_example / "edited.pb", "triple:0", "my_output:0") == [6, 8]


def test_typescript_writes_a_graph_from_nothing(server, typescript_example):
    run(typescript_example, "node", "graphs.js", server.url, "write", "affine.pb")
    assert compute(typescript_example / "affine.pb", "y:0") == [6.5]


def successes(server):
    routes = server.get("/openapi.json").json()["paths"]
    return {route: server.metric("requests_total", route=route, status="200") for route in routes}


@pytest.mark.parametrize(
    ("example", "program"),
    [
        ("python_example", [sys.executable, "every_route.py"]),
        ("typescript_example", ["node", "every_route.js"]),
    ],
    ids=["python", "typescript"],
)
def test_each_client_runs_every_route(request, server, tmp_path, example, program):
    folder = request.getfixturevalue(example)
    models.save_tf2_model(tmp_path / "saved")
    (folder / "model.zip").write_bytes(checkpoints.zipped(checkpoints.contents(tmp_path / "saved")))
    before = successes(server)
    printed = run(folder, *program, server.url, "model.zip", "frozen.pb")
    after = successes(server)
    # Reading the counts adds to that of /metrics, so its answer is checked below.
    assert [route for route in before if after[route] == before[route]] == []
    assert printed.lower().splitlines()[1:] == [
        *("variables: 2", "outputs: y", "same: false", "ok: true", "shape faults: 0"),
        *("inputs of matmul: a b", "schema: #/$defs/document", "health: ok", "metrics: true"),
    ]
    assert "serving_default" in printed
    assert "<svg" in (folder / "frozen.svg").read_text("utf-8")
    y = judge.run((folder / "frozen.pb").read_bytes(), "y:0", {"x:0": models.X, "word:0": "two"})
    assert y.tolist() == models.tf2_answer().tolist()


def test_regions_pass_through_the_python_models_unchanged(python_example, monkeypatch):
    monkeypatch.syspath_prepend(python_example)
    classes = importlib.import_module("graphdef_ir_client.models")
    model = graphdef_ir.export_model(collatz()).model
    for document in (collatz(), json.loads(graphdef_ir.import_json(model, control_flow="regions"))):
        typed = classes.Document.from_dict(document)
        assert typed.graph.nodes[3].regions.body.nodes[2].regions.else_branch.nodes[0].id == "half"
        assert typed.to_dict() == document


@pytest.mark.skipif("GRAPHDEF_IR_CORPUS" not in os.environ, reason="GRAPHDEF_IR_CORPUS is not set")
def test_corpus_documents_pass_through_the_python_models_unchanged(python_example, monkeypatch):
    monkeypatch.syspath_prepend(python_example)
    classes = importlib.import_module("graphdef_ir_client.models")
    corpus = Path(os.environ["GRAPHDEF_IR_CORPUS"])
    with (corpus / "manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    files = [row["file"] for row in rows if row["kind"] in typing.get_args(Kind)]
    assert files
    for file in files:
        document = json.loads(graphdef_ir.import_json(corpus / file))
        passed = classes.Document.from_dict(document).to_dict()
        # As text, since Python finds 1, 1.0 and True equal.
        unchanged = json.dumps(passed, sort_keys=True) == json.dumps(document, sort_keys=True)
        assert unchanged, file
