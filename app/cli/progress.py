"""Shows on a terminal what a long command is doing."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from graphdef_ir.converter.api import printable, watching_steps
from graphdef_ir.converter.output import streams

DELAY_SECONDS = 1.0
_FRAME_SECONDS = 0.1


@contextmanager
def showing_progress(task: str) -> Iterator[None]:
    """Show `task`, its running steps and the time, from the first second until the block ends."""
    if not streams.is_terminal(sys.stderr):
        yield
        return
    done = threading.Event()
    with watching_steps() as steps:
        painter = threading.Thread(target=_paint, args=(task, steps, done), daemon=True)
        painter.start()
        try:
            yield
        finally:
            done.set()
            painter.join()


def _paint(task: str, steps: list[str], done: threading.Event) -> None:
    start = time.monotonic()
    if done.wait(DELAY_SECONDS):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")
    with Live(
        spinner,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        while not done.is_set():
            doing = ": ".join([printable(task), *steps])
            spinner.update(text=Text(f"{time.monotonic() - start:.0f} s  {doing}"))
            live.refresh()
            done.wait(_FRAME_SECONDS)
