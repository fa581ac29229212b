"""Files and streams get all of the result, or the command fails and leaves no trace."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from graphdef_ir import export_model, import_json
from tests.support.command import files, run, shell
from tests.support.documents import constant, graph, node, placeholder

pytestmark = pytest.mark.slow

MODEL = export_model(
    graph(constant("c", [n / 7 for n in range(2000)]), node("y", "Neg", "c", device="/cpu:0"))
).model
NOT_UTF8 = os.fsdecode(b"caf\xe9")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.pb").write_bytes(MODEL)


@pytest.mark.parametrize(
    ("line", "unbuffered", "said"),
    [
        ("ulimit -f 1; g edit m.pb --sort > out", "1", "too large"),
        ("ulimit -f 1; g edit m.pb --sort --json > out", "1", "too large"),
        ("ulimit -f 1; g edit m.pb --sort > out", "", "too large"),
        ("ulimit -f 1; g edit --help > out", "1", "too large"),
        ("ulimit -f 1; g edit m.pb --sort -o m.pb", "", "m.pb: File too large"),
        ("g import m.pb >&-", "", "standard output is closed"),
    ],
)
def test_output_that_is_cut_short_is_trouble(line, unbuffered, said):
    done = shell(line, PYTHONUNBUFFERED=unbuffered)
    (message,) = done.stderr.decode().splitlines()
    assert (done.returncode, said in message) == (2, True)
    assert {path.name for path in files()} <= {"m.pb", "out"}
    assert Path("m.pb").read_bytes() == MODEL


def test_streams_that_are_not_needed_may_be_closed():
    assert shell("g edit m.pb --strip-devices -o out.pb <&- >&- 2>&-").returncode == 0
    assert Path("out.pb").read_bytes() == run("edit m.pb --strip-devices").stdout_bytes


def test_the_name_of_a_descriptor_continues_its_file():
    Path("log").write_bytes(b"old\n")
    shell("g edit m.pb --strip-devices -o /dev/stdout >> log; g import m.pb -o /dev/fd/3 3>> log")
    edited = run("edit m.pb --strip-devices").stdout_bytes
    assert Path("log").read_bytes() == b"old\n" + edited + import_json(MODEL)


def test_a_read_only_file_stays():
    Path("m.pb").chmod(0o444)
    assert "read-only" in run("edit m.pb --strip-devices -o m.pb", status=2).stderr
    assert files() == {Path("m.pb"): MODEL}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
@pytest.mark.parametrize("may_give_away", [True, False])
@pytest.mark.parametrize("old", [b"short", MODEL * 2], ids=["grows", "shrinks"])
def test_a_replaced_file_keeps_its_owner(monkeypatch, may_give_away, old):
    def refuse(*_):
        raise PermissionError

    out = Path("out.pb")
    out.write_bytes(old)
    os.chown(out, 1234, 5678)
    if not may_give_away:
        monkeypatch.setattr(os, "chown", refuse)
    run("edit m.pb --sort -o out.pb")
    assert (out.stat().st_uid, out.stat().st_gid) == (1234, 5678)
    assert files() == {Path("m.pb"): MODEL, out: MODEL}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_partial_copy(number):
    script = f"""
import os, signal
from graphdef_ir.app.cli import main
signal.signal({number}, signal.SIG_DFL)
os.fsync = lambda file: signal.raise_signal({number})
main("edit m.pb --strip-devices -o m.pb".split())
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -number
    assert files() == {Path("m.pb"): MODEL}


@pytest.mark.parametrize(
    "line",
    [
        "edit m.pb --rename {}=y",
        "edit m.pb --extract {}",
        "import m.pb --tags {}",
        "draw m.pb --expand {}",
        "check m.pb --function {}",
        "merge {}=m.pb",
        "merge m.pb --connect {}=x",
    ],
)
def test_an_argument_that_is_not_utf8_is_named(line):
    assert r"'caf\xe9" in run(line.replace("{}", NOT_UTF8), status=2).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_the_name_of_a_file_need_not_be_utf8():
    assert "No such file" in run(f"inspect {NOT_UTF8}", status=2).stderr
    run(f"edit m.pb --sort -o {NOT_UTF8}")
    run(f"diff m.pb {NOT_UTF8}")
    run(f"merge a={NOT_UTF8} -o out.pb")


@pytest.mark.parametrize("line", ["inspect -", "check -", "edit - --sort", "diff m.pb -"])
def test_json_escapes_what_a_terminal_would_obey(line):
    name = "é\x7f\x9b\u202e\U000e0001"
    given = json.dumps(graph(placeholder(name)))
    printed = run(f"{line} --json", stdin=given, status=int("diff" in line)).stdout
    assert r'"é\u007f\u009b\u202e\udb40\udc01"' in printed
    assert printed.replace("\n", "").isprintable()
    assert json.dumps(name) in json.dumps(json.loads(printed))
