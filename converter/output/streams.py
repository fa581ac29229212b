"""Writes to the standard streams and other open descriptors, completely or with an error."""

import os
import re
import select
import sys
from pathlib import Path
from typing import IO, TextIO

STREAM = "-"
_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(\d+)(?:/task/\d+)?)/fd/(\d+)")
_MAX_LINKS = 40


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def status_of(stream: TextIO | None) -> os.stat_result | None:
    """Return None for a stream that is closed or lies in memory."""
    try:
        return None if stream is None else os.fstat(stream.fileno())
    except OSError:
        return None


def send(data: bytes, *, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    if stream is None:
        raise OSError(f"standard {'error' if err else 'output'} is closed")
    stream.flush()
    # Past the buffer, where what a full disk refused would stay, and fail again at exit.
    write_all(getattr(stream.buffer, "raw", stream.buffer), data)


def write_all(file: IO[bytes], data: bytes) -> None:
    """Write all of `data`. An unbuffered `write` may take a part, and fail only on the next."""
    rest = memoryview(data)
    while rest:
        if written := file.write(rest):
            rest = rest[written:]
        else:
            select.select([], [file], [])  # A non-blocking pipe is full.
    file.flush()


def descriptor(output: str) -> int | str | None:
    """Return the open file that a name such as /dev/stdout stands for, as `open` takes it.

    That is a number for one of this process, and a path for one of another.
    """
    if output == STREAM:
        return 1
    path = Path(output)
    for _ in range(_MAX_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if found := _DESCRIPTOR.fullmatch(str(path)):
            return int(found[2]) if found[1] in (None, str(os.getpid())) else str(path)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None
