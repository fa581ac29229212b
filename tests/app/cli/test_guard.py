"""No write leaves an input with less than it held, and every other write goes through."""

import json
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from graphdef_ir import export_model, import_json
from tests.support import models
from tests.support.command import files, run, shell
from tests.support.documents import constant, graph, node, placeholder

pytestmark = pytest.mark.slow

WEIGHTS = [constant(name, [i + n / 7 for n in range(2000)]) for i, name in enumerate("vw")]
DOCUMENT = graph(placeholder("x"), *WEIGHTS, node("y", "AddN", "x", "v", "w", device="/cpu:0"))
MODEL = export_model(DOCUMENT).model
SMALL = graph(placeholder("a"), node("b", "Neg", "a"))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    models.save_tf2_model(folder / "A")
    models.save_tf1_model(folder / "B")
    (folder / "A/debug").mkdir()
    (folder / "A/debug/saved_model_debug_info.pb").write_bytes(b"\n\x04a.py")
    written = {
        "m.pb": MODEL,
        "m.json": json.dumps(DOCUMENT).encode(),
        "detached.json": import_json(MODEL, weights="detach"),
        "small.json": json.dumps(SMALL).encode(),
        "small.pb": export_model(SMALL).model,
        "unknown.pb": MODEL + b"\xf8\x07\x01",
        "a.json": import_json(folder / "A"),
        "b.json": import_json(folder / "B"),
        "b.meta": export_model(import_json(folder / "B"), kind="meta_graph").model,
        "edits.json": b'[{"edit": "sort"}]',
    }
    for name, data in written.items():
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(autouse=True)
def folder(template, tmp_path, monkeypatch):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    Path("link.pb").symlink_to("m.pb")
    Path("hard.pb").hardlink_to("m.pb")
    Path("inner.pb").symlink_to("A/saved_model.pb")
    Path("shortcut").symlink_to("A/assets")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        *(
            (f"{command} -o {path}", "is an input")
            for command in ("import m.pb --weights detach", "draw link.pb")
            for path in ("m.pb", "link.pb", "hard.pb", "A/../m.pb", "shortcut/../../m.pb")
        ),
        ("import m.pb -o missing/../m.pb", "no folder"),
        ("draw m.json -o m.json", "is an input"),
        ("export m.json -o m.json", "is an input"),
        ("edit m.json --sort --encoding binary -o m.json", "ids and metadata"),
        ("edit m.pb --edits edits.json -o edits.json", "is an input"),
        ("edit m.pb --sort --kind function_library -o m.pb", "no-slot"),
        ("edit m.pb --extract y --lift --kind function_def -o m.pb", "only a function_def"),
        ("edit unknown.pb --sort --encoding text -o unknown.pb", "lossy-encoding"),
        ("edit b.meta --extract y -o b.meta", "signatures"),
        ("edit b.json --extract y -o b.json", "only a graph_def"),
        ("export small.json --weights m.pb -o m.pb", "2 large tensors"),
        ("export m.json --weights small.pb -o small.pb", "lacks 2 nodes"),
        ("edit detached.json --extract v --weights m.pb -o m.pb", "1 large tensor"),
        ("edit detached.json --sort --weights a.json -o a.json", "is a graphdef-ir document"),
        ("import A -o A/saved_model.pb", "is a document"),
        ("import A -o inner.pb", "is a document"),
        ("draw m.pb -o B/saved_model.pb", "is a picture"),
        ("import A -o A/variables/variables.index", "is an input"),
        ("draw inner.pb -o shortcut/words.txt", "is an input"),
        ("export m.json --weights A -o A/fingerprint.pb", "is an input"),
        ("export m.json --kind saved_model --weights A -o A", "signatures"),
        ("export a.json -o B", "another model's"),
        ("export b.json -o A/saved_model.pb", "another model's"),
        ("edit a.json --sort --kind saved_model -o B", "another model's"),
        ("export a.json --weights m.pb -o B", "another model's"),
        ("edit A --sort -o A/assets/new", "inside an input"),
        ("export a.json --weights A -o shortcut/new", "inside an input"),
    ],
)
def test_a_write_that_loses_data_is_refused(line, said):
    before = files()
    assert said in run(line, status=2).stderr
    assert files() == before


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("merge m.pb b.meta -o b.meta", "would lose"),
        ("edit A --signature serving_default --lift --kind saved_model -o A", "Use `freeze`"),
        ("export b.json --weights A -o A", "does not fit the graph"),
    ],
)
def test_a_result_without_its_variables_is_refused(line, said):
    before = files()
    assert said in run(line, status=1).stderr
    assert files() == before


@pytest.mark.parametrize(
    "line",
    [
        "g draw - -o m.pb < m.pb",
        "cat m.pb | g import - --weights detach -o m.pb",
        "g import /dev/stdin -o A/variables/variables.index < A/saved_model.pb",
        "g inspect m.pb >> m.pb",
        "g draw m.pb -o /dev/fd/3 3>> m.pb",
    ],
)
def test_a_redirection_hides_no_input(line):
    before = files()
    done = shell(line)
    assert (done.returncode, b"an input" in done.stderr) == (2, True)
    assert files() == before


@pytest.mark.parametrize(
    ("line", "same"),
    [
        ("import m.pb -o m.pb", "m.pb m.json"),
        ("edit m.pb --sort --encoding text -o link.pb", "m.pb m.json"),
        ("edit m.json --sort -o m.json", "m.pb m.json"),
        ("edit m.pb --sort --weights m.pb -o m.pb", "m.pb m.json"),
        ("export detached.json --weights m.pb -o m.pb", "m.pb m.json"),
        ("export small.json --weights small.pb -o small.pb", "small.pb small.json"),
        ("export small.json -o m.pb", "m.pb small.json"),
        ("import A -o A/notes.json", "A/notes.json A"),
        ("edit A --sort -o A/copy", "A/copy A"),
        ("edit inner.pb --sort -o inner.pb", "a.json A"),
        ("export a.json --weights A -o A", "a.json A"),
        ("export b.json -o B", "b.json B"),
    ],
)
def test_a_write_that_loses_nothing_goes_through(line, same):
    run(line)
    run(f"diff {same}")


def test_an_input_can_be_edited_in_place():
    document = json.loads(Path("detached.json").read_text())
    document["graph"]["nodes"][1] = constant("v", 1.0)
    run("export - --weights m.pb -o m.pb", stdin=json.dumps(document))
    assert "v  The attr 'value' changed" in run("diff m.json m.pb", status=1).stdout
    run("edit m.pb --extract w -o m.pb")
    run("merge m.pb small.pb -o m.pb")
    assert json.loads(run("inspect m.pb --json").stdout)["nodes"] == 3


def test_an_edited_document_goes_back_into_its_own_folder():
    run("edit a.json --strip-devices --strip-debug-info --sort -o edited.json")
    run("export edited.json -o A")
    run("export edited.json -o A")
    answer = tf.saved_model.load("A")(tf.constant(models.X), tf.constant("two"))
    assert answer["y"].numpy().tolist() == models.tf2_answer().tolist()


@pytest.mark.parametrize("exists", [False, True])
def test_a_new_folder_gets_all_but_the_fingerprint(exists):
    if exists:
        Path("new").mkdir(mode=0o750)
    run("edit A --sort -o new")
    old, new = ({p.relative_to(top) for p in Path(top).rglob("*")} for top in ("A", "new"))
    assert old ^ new == {Path("fingerprint.pb")}
    assert not exists or Path("new").stat().st_mode & 0o777 == 0o750
