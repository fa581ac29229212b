"""Failures that no request can bring about at will."""

import errno
import json

import pytest

from graphdef_ir.app.service.worker_process import execute


def answer_after(error, folder):
    def failing_job():
        raise error

    answer = execute(failing_job, folder / "answer")
    return answer, json.loads((folder / "answer").read_bytes())


@pytest.mark.parametrize(
    ("error", "status", "code"),
    [
        (MemoryError(), 413, "out-of-memory"),
        (OSError(errno.ENOSPC, "No space left on device"), 503, "no-space"),
    ],
)
def test_a_machine_that_runs_out_is_no_bug(tmp_path, error, status, code):
    answer, problem = answer_after(error, tmp_path)
    assert (answer.status, answer.bug) == (status, None)
    assert problem["diagnostics"][0]["code"] == code


def test_a_bug_is_logged_with_its_place_but_not_its_message(tmp_path):
    answer, problem = answer_after(KeyError("a secret name"), tmp_path)
    assert answer.status == problem["status"] == 500
    assert "in failing_job" in answer.bug
    assert answer.bug.endswith("KeyError")
    assert "secret" not in answer.bug + json.dumps(problem)
