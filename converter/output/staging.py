"""Puts a file in place whole or not at all, and leaves nothing behind."""

import contextlib
import os
import shutil
import signal
import stat
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from graphdef_ir.converter.errors import OutputError
from graphdef_ir.converter.output.streams import write_all
from graphdef_ir.converter.targets.target import STAGING_PREFIX

_ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")
_ANY_WRITER = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def replace_file(path: Path, data: bytes) -> None:
    """Write a file atomically. An existing one keeps its owner, mode and extended attributes."""
    path = real(path)
    require_writable(path)
    with staging(path.parent, path) as folder:
        staged = folder / path.name
        staged.write_bytes(data)
        if not path.exists():
            staged.replace(path)
            return
        # Or a crash could leave neither the old bytes nor the new.
        with staged.open("r+b") as file:
            os.fsync(file)
        if _take_owner(staged, path):
            shutil.copystat(path, staged)
            os.utime(staged)
            staged.replace(path)
            return
    _overwrite(path, data)


def require_writable(path: Path) -> None:
    """Refuse a read-only path, which a rename would replace and `access` would grant to root."""
    if path.exists() and not (path.stat().st_mode & _ANY_WRITER and os.access(path, os.W_OK)):
        raise OutputError(f"{path} is read-only")


def real(path: Path) -> Path:
    """Resolve links. Unlike `resolve`, this raises an OSError for a loop or a dangling link."""
    if not path.parent.is_dir():
        raise OutputError(f"there is no folder {path.parent}: make it first")
    return Path(os.path.realpath(path, strict=path.is_symlink()))


@contextlib.contextmanager
def staging(parent: Path, target: Path) -> Iterator[Path]:
    """Make a hidden folder in `parent`: only a rename within one file system is atomic."""
    # Named before it is made, so that there is no moment at which a signal would miss it.
    folder = parent / f"{STAGING_PREFIX}{os.urandom(8).hex()}"

    def end(number: int) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    with _on_ending_signal(end):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        except OSError as error:
            if error.errno and str(error.filename or folder).startswith(str(folder)):
                raise OSError(error.errno, error.strerror, str(target)) from None
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back the signals that end a process until the block is done."""
    held: list[int] = []
    try:
        with _on_ending_signal(held.append):
            yield
    finally:
        for number in held:
            signal.raise_signal(number)


@contextlib.contextmanager
def _on_ending_signal(handle: Callable[[int], None]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # Only the main thread may set a handler.
        for name in _ENDING if threading.current_thread() is threading.main_thread() else ():
            number = getattr(signal, name, None)
            if number and (old := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, old)
                signal.signal(number, lambda number, _: handle(number))
        yield


def _take_owner(staged: Path, path: Path) -> bool:
    wanted, given = path.stat(), staged.stat()
    try:
        if (wanted.st_uid, wanted.st_gid) != (given.st_uid, given.st_gid):
            os.chown(staged, wanted.st_uid, wanted.st_gid)
    except OSError:
        return False
    return True


def _overwrite(path: Path, data: bytes) -> None:
    """Write into another user's file, since only root could give that user a new one."""
    with uninterrupted(), path.open("r+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        # The file grows first, so that a full disk shows before an old byte is touched.
        try:
            write_all(file, data[size:])
        except OSError:
            file.truncate(size)
            raise
        file.seek(0)
        write_all(file, data[:size])
        file.truncate(len(data))
