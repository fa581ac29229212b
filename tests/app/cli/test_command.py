import contextlib
import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
import tensorflow as tf

from graphdef_ir import export_model, import_json
from tests.support import judge, models
from tests.support.command import run
from tests.support.documents import constant, graph, node, placeholder
from tests.support.models import X
from tests.support.tools import environment

pytestmark = pytest.mark.slow

DOCUMENT = graph(placeholder("x"), constant("c", 2.0), node("y", "Mul", "x", "c", device="/cpu:0"))
BROKEN = graph(placeholder("bias"), node("y", "Neg", "bais"))
MODEL = export_model(DOCUMENT).model


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pb").write_bytes(MODEL)
    (tmp_path / "model.json").write_text(json.dumps(DOCUMENT))
    (tmp_path / "broken.json").write_text(json.dumps(BROKEN))
    return tmp_path


def on_a_terminal(line):
    """The status, and all that a terminal got."""
    ours, theirs = pty.openpty()
    env = environment(TERM="xterm")
    with subprocess.Popen(
        ["graphdef-ir", *line.split()], stdout=theirs, stderr=theirs, env=env
    ) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    return process.returncode, shown.decode()


def test_import_and_export_work_in_a_pipe():
    document = run("import -", stdin=MODEL).stdout_bytes
    assert document == import_json(MODEL)
    assert run("export -", stdin=document).stdout_bytes == MODEL


def test_the_suffix_chooses_the_encoding(folder):
    run("export model.json -o out.pbtxt")
    judge.assert_same(MODEL, judge.parse((folder / "out.pbtxt").read_text()))


def test_renames_and_warnings_go_to_standard_error():
    result = run("export -", stdin=json.dumps(graph(node("a b", "Mine"))))
    assert judge.parse(result.stdout_bytes).node[0].name == "a_b"
    assert "a b -> a_b" in result.stderr
    assert "warning[unknown-op]" in result.stderr


@pytest.mark.parametrize("file", ["model.pb", "model.json"])
def test_a_model_and_a_document_are_taken_alike(file):
    assert json.loads(run(f"check {file} --json").stdout)["ok"]
    assert json.loads(run(f"inspect {file} --json").stdout)["likely_outputs"][0]["value"] == "y"
    assert "Likely outputs (guesses)" in run(f"inspect {file}").stdout
    assert run(f"diff {file} model.pb").stdout == ""
    assert run(f"draw {file}").stdout.count("<svg") == 1
    run(f"merge a={file} b={file} --connect a/y=b/x -o out.pb")
    assert judge.run(Path("out.pb").read_bytes(), "b/y:0", {"a/x:0": 1}) == 4


def test_edit_gives_what_it_got_unless_the_suffix_says_otherwise(folder):
    flags = "--strip-devices --rename y=twice --set-shape x=None,4"
    model = run(f"edit model.pb {flags}").stdout_bytes
    assert judge.run(model, "twice:0", {"x:0": [X]}).tolist() == [(2 * X).tolist()]
    assert export_model(run(f"edit model.json {flags}").stdout_bytes).model == model
    assert "Renamed 'y' to 'twice'." in run(f"edit model.pb {flags} -o out.json").stdout
    assert export_model(folder / "out.json").model == model
    assert json.loads(run(f"edit model.pb {flags} --json").stdout).keys() == {"document", "changes"}


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("check broken.json", 1, "Did you mean 'bias'?"),
        ("export broken.json", 1, "/graph/nodes/1/inputs/0"),
        ("diff model.pb broken.json", 1, "Removed this 'Const'."),
        ("edit model.pb --extract z", 1, "No node 'z'"),
        ("check missing.pb", 2, "missing.pb: No such file"),
        ("diff model.pb .", 2, "a folder without a saved_model.pb"),
        ("import model.json --weights detach", 1, "is for a model"),
        ("export model.json --tags serve", 2, "is for a model"),
        ("--max-nodes 2 import model.pb", 2, "too-many-nodes"),
        ("edit model.pb", 2, "at least one edit"),
        ("edit model.pb --lift", 2, "go with --extract"),
        ("edit model.pb --rename y", 2, "has no `=`"),
        ("edit model.pb --edits model.json", 2, "must hold a list"),
        ("edit model.pb --set-shape x=", 2, "not a shape"),
        ("edit model.pb --sort --json --kind function_def", 2, "needs a file"),
        ("export model.json -o saved_model.pb", 2, "is a graph_def"),
        (f"merge a={'x' * 300}", 2, "too long"),
        ("diff - -", 2, "only once"),
        ("export model.json -o no/such.pb", 2, "no folder"),
        ("export model.json -o folder/", 2, "only a saved_model"),
    ],
)
def test_the_exit_status_says_what_kind_of_failure_it_is(line, status, said):
    assert said in run(line, status=status).output


def test_a_failed_run_leaves_no_file_and_damages_none(folder, monkeypatch):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run("export broken.json -o model.pb", status=1)
    run("export broken.json -o new.pb", status=1)

    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    assert "No space" in run("edit model.pb --strip-devices -o model.pb", status=2).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_keeps_its_mode_and_a_link_stays_one(folder):
    (folder / "model.pb").chmod(0o600)
    (folder / "link.pb").symlink_to("model.pb")
    run("edit link.pb --strip-devices -o link.pb")
    assert (folder / "link.pb").is_symlink()
    assert (folder / "model.pb").stat().st_mode & 0o777 == 0o600
    assert b"cpu" not in (folder / "model.pb").read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")
def test_a_loop_of_links_and_a_full_disk_are_trouble(folder):
    (folder / "loop").symlink_to("loop")
    assert "symbolic links" in run("export model.json -o loop", status=2).stderr
    with Path("/dev/full").open("w") as full:
        command = ["graphdef-ir", "diff", "model.pb", "broken.json"]
        finished = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, env=environment())
    assert (finished.returncode, b"No space" in finished.stderr) == (2, True)


def test_a_saved_model_folder_is_written_whole(folder):
    models.save_tf2_model(folder / "old")
    assert (folder / "old" / "fingerprint.pb").exists()
    run("edit old --strip-devices -o edited")
    run("import old -o old.json")
    run("export old.json --weights old -o exported")
    run("edit old.json --sort --weights old -o sorted")
    assert "`weights`" in run("export old.json -o bare", status=1).stderr
    assert "not empty" in run("edit old --sort -o edited", status=2).stderr
    run("edit old --sort -o old")
    for name in ("edited", "exported", "sorted", "old"):
        assert {path.name for path in Path(name).iterdir()} == {
            "assets",
            "saved_model.pb",
            "variables",
        }
        answer = tf.saved_model.load(name)(tf.constant(X), tf.constant("two"))
        assert answer["y"].numpy().tolist() == models.tf2_answer().tolist()


def test_a_terminal_gets_no_binary_and_no_escape_from_a_name(folder):
    status, shown = on_a_terminal("export model.json")
    assert (status, "this is binary" in shown) == (2, True)
    (folder / "evil.json").write_text(json.dumps(graph(placeholder("\x1b]0;title\x07"))))
    status, shown = on_a_terminal("inspect evil.json")
    assert (status, "\\x1b]0;title\\x07" in shown, "\x1b]" in shown) == (0, True, False)
