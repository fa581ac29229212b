"""The inside of a worker process."""

import contextlib
import dataclasses
import gc
import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from graphdef_ir.app.service import jobs
from graphdef_ir.app.service.allocator import keep_freed_memory
from graphdef_ir.app.service.answers import Answer, answer_to

_MAX_KEPT_BYTES = 512 * 2**20
_answered: list[Answer] = []


def prepare(max_memory: int) -> None:
    # With a process group of its own, the worker and what it starts can be killed as one.
    os.setsid()
    # A service manager may signal every process at once. The server decides when a worker ends.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_server, daemon=True).start()
    jobs.warm_up()
    gc.freeze()
    # A conversion makes millions of objects and next to no cycles, so it is collected once, after.
    gc.disable()
    # What is kept counts against the limit, so it is only a small part of that.
    keep_freed_memory(min(_MAX_KEPT_BYTES, max_memory // 16))


def execute(job: Callable[[], Answer], output: Path) -> Answer:
    """Runs `job`, writes the answer's body to `output`, and returns the rest of the answer."""
    # The server removes the request's folder, even if this process is killed at a limit.
    tempfile.tempdir = str(output.parent)
    try:
        answer = job()
    except Exception as error:
        answer = answer_to(error)
    finally:
        tempfile.tempdir = None
    with output.open("wb") as file:
        file.write(answer.body)
        file.writelines(answer.pieces)
    _answered.append(answer)
    return dataclasses.replace(answer, body=b"", pieces=(), subject=None)


def tidy_up() -> None:
    """Frees what the last job made. The server calls it while it sends the answer."""
    _answered.clear()
    gc.collect()


def kill_group(pid: int) -> None:
    # For a group of which only zombies are left, macOS gives a PermissionError.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


def _end_with_server() -> None:
    """A server that is killed outright cannot stop its workers."""
    if server := multiprocessing.parent_process():
        server.join()
        kill_group(os.getpid())
