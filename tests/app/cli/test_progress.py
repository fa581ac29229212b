"""What a terminal shows of long work."""

import io
import sys
import threading

import pytest

from graphdef_ir import freeze_model
from graphdef_ir.app.cli import progress
from graphdef_ir.converter.progress import step, watching_steps
from graphdef_ir.converter.rewrite import runner
from tests.support.documents import graph, node, placeholder

ERASE_LINE, SHOW_CURSOR = "\x1b[2K", "\x1b[?25h"


class Screen(io.StringIO):
    def __init__(self, *, is_terminal):
        super().__init__()
        self.is_terminal, self.shows_step = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "simplifying" in text:
            self.shows_step.set()
        return super().write(text)


def test_a_terminal_sees_the_task_and_its_step_until_the_work_fails(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal=True))
    task = "Freezing [red]\x1b]"
    with pytest.raises(KeyError), progress.showing_progress(task), step("simplifying"):
        raise KeyError(screen.shows_step.wait(60))
    shown = screen.getvalue()
    assert "Freezing [red]\\x1b]: simplifying" in shown
    assert shown.endswith(ERASE_LINE)
    assert SHOW_CURSOR in shown


@pytest.mark.parametrize(("is_terminal", "delay"), [(True, 3600), (False, 0)])
def test_short_work_and_a_pipe_get_nothing(is_terminal, delay, monkeypatch):
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    monkeypatch.setattr(sys, "stderr", screen := Screen(is_terminal=is_terminal))
    threads = set(threading.enumerate())
    with progress.showing_progress("Freezing"):
        assert bool(set(threading.enumerate()) - threads) == is_terminal
    assert screen.getvalue() == ""


def test_the_library_names_its_steps_and_prints_nothing(monkeypatch, capfd):
    seen = set()
    with watching_steps() as steps:
        monkeypatch.setattr(runner, "OBSERVERS", [lambda *_: seen.add(tuple(steps))])
        freeze_model(graph(placeholder("x"), node("y", "Neg", "x")), encoding="onnx")
    assert ("preparing onnx", "simplifying", "fold_constants") in seen
    assert (steps, *capfd.readouterr()) == ([], "", "")
