"""Outputs stay outputs in a GraphDef, and every SavedModel that is written can be served."""

import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, export_model, freeze_model, import_model, inspect_model, ir
from tests.support import models
from tests.support.command import run
from tests.support.documents import constant, graph, node, placeholder
from tests.support.tools import environment

pytestmark = pytest.mark.slow

X = np.float32([-1, 2, -3, 4])
CHAIN = graph(placeholder("x"), node("hidden", "Relu", "x"), node("y", "Neg", "hidden"))


def signed(document, **outputs):
    entries = {key: {"value": edge} for key, edge in outputs.items()}
    signature = {"inputs": {"x": {"value": "x"}}, "outputs": entries}
    return document | {"signatures": {"serving_default": signature}}


def served(folder, **inputs):
    """What the session loader gives, once `tf.saved_model.load` has agreed with it."""
    by_session = models.run_with_session_loader(folder, **inputs)
    loaded = tf.saved_model.load(str(folder))
    given = loaded.signatures["serving_default"](**{k: tf.constant(v) for k, v in inputs.items()})
    found = {key: value.tolist() for key, value in by_session.items()}
    assert {key: value.numpy().tolist() for key, value in given.items()} == found
    return found


def fetched(model, *names):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model), name="")
        return [value.tolist() for value in session.run(list(names), {"x:0": X})]


def sinks(model):
    nodes = import_model(model).graph.nodes
    read = {edge.partition(":")[0] for node in nodes for edge in node.inputs}
    return {node.name for node in nodes if node.id not in read}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("chain.pb").write_bytes(export_model(CHAIN).model)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "model"
    models.save_tf2_model(folder)
    (folder / "debug").mkdir(exist_ok=True)
    (folder / "debug/saved_model_debug_info.pb").write_bytes(b"")
    return folder


def test_an_output_that_others_read_gets_a_sink_under_its_name():
    done = export_model(signed(CHAIN, features="hidden", y="y"))
    assert (done.diagnostics, done.renames) == ([], [])
    assert sinks(done.model) == {"hidden", "y"}
    assert fetched(done.model, "hidden:0", "y:0") == [[0, 2, 0, 4], [0, -2, 0, -4]]


def test_a_later_port_keeps_its_number():
    split = node("parts", "Split", "axis", "x", attrs={"num_split": {"int": 2}})
    nodes = placeholder("x"), constant("axis", 0, "int32"), split, node("y", "Neg", "parts")
    model = export_model(signed(graph(*nodes), tail="parts:1", y="y")).model
    assert sinks(model) == {"parts", "y"}
    assert fetched(model, "parts:1", "y:0") == [[-3, 4], [1, -2]]


def test_an_input_that_is_an_output_can_still_be_fed():
    model = export_model(signed(CHAIN, echo="x", y="y")).model
    assert fetched(model, "echo:0", "y:0") == [X.tolist(), [0, -2, 0, -4]]


def test_a_plain_graph_is_served():
    run("edit chain.pb --kind saved_model -o m/")
    assert served("m", x=X) == {"y": [0, -2, 0, -4]}


def test_a_graph_with_args_and_results_is_served():
    run("edit chain.pb --extract y --lift -o lifted.pb")
    run("edit lifted.pb --kind saved_model -o m/")
    assert [*served("m", x=X).values()] == [[0, -2, 0, -4]]


def test_a_merge_is_served():
    run("merge a=chain.pb b=chain.pb --connect a/y=b/x --kind saved_model -o m/")
    [key] = inspect_model("m").signatures["serving_default"].inputs
    assert [*served("m", **{key: X}).values()] == [[0, 0, 0, 0]]


def test_one_signature_of_a_model_is_served():
    ir.save(ir.load(signed(CHAIN, features="hidden", y="y")), "whole", kind="saved_model")
    run("edit whole --signature serving_default --kind saved_model -o m/")
    assert served("m", x=X) == {"features": [0, 2, 0, 4], "y": [0, -2, 0, -4]}


FREEZERS = {
    "command": lambda model: run(f"freeze {model} --kind saved_model -o m/"),
    "ir": lambda model: ir.save(ir.load(freeze_model(model)), "m", kind="saved_model"),
}


@pytest.mark.parametrize("how", FREEZERS)
def test_a_frozen_model_is_served_without_its_old_variables(trained, how):
    FREEZERS[how](trained)
    assert [path.name for path in Path("m").iterdir()] == ["saved_model.pb"]
    assert served("m", x=models.X, word="two") == {"y": models.tf2_answer().tolist()}


def test_a_graph_that_cannot_be_served_is_refused():
    attrs = {"dtype": {"type": "float32"}, "shape": {"shape": []}}
    nodes = placeholder("x"), node("v", "VariableV2", attrs=attrs), node("y", "Mul", "x", "v")
    for document, code in (
        (graph(*nodes), "no-outputs"),
        (signed(graph(*nodes), y="y"), "no-checkpoint"),
    ):
        assert export_model(document).model
        with pytest.raises(InvalidError) as refusal:
            export_model(document, kind="saved_model")
        assert [found.code for found in refusal.value.diagnostics] == [code]


def test_a_signature_that_lacks_an_input_is_refused_unless_it_came_so():
    document = signed(graph(placeholder("x"), placeholder("z"), node("y", "Mul", "x", "z")), y="y")
    with pytest.raises(InvalidError, match="needs the input 'z'"):
        ir.save(ir.load(document), "m", kind="saved_model")
    assert not Path("m").exists()
    forced = export_model(document, kind="saved_model", force=True).model
    assert export_model(import_model(forced)).model == forced


def test_a_zip_holds_the_whole_saved_model(trained):
    ir.save(ir.load(trained), "m.zip")
    zipfile.ZipFile(io.BytesIO(Path("m.zip").read_bytes())).extractall("m")
    assert served("m", x=models.X, word="two") == {"y": models.tf2_answer().tolist()}


@pytest.mark.parametrize(("edit", "is_kept"), [("--sort", True), ("--strip-debug-info", False)])
def test_weights_bring_no_stripped_debug_info_back(trained, edit, is_kept):
    run(f"edit {trained} {edit} -o m.json")
    run(f"export m.json --weights {trained} -o m/")
    assert Path("m/debug/saved_model_debug_info.pb").exists() == is_kept


def test_importing_ir_loads_no_typer():
    script = "import sys, graphdef_ir.ir; sys.exit('typer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], env=environment()).returncode == 0
