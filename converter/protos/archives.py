"""Reads a zip, a tar or a tar.gz as a store of files.

No name in an archive becomes a path: what is unpacked goes into one nameless temporary file.
"""

import gzip
import io
import posixpath
import re
import stat
import tarfile
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from graphdef_ir.converter.errors import TooLargeError, UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.protos.counting import setting
from graphdef_ir.converter.protos.files import Listing, Parts, parts_of
from graphdef_ir.converter.protos.foreign import HEAD
from graphdef_ir.schemas.options import Limits

MAX_MEMBERS = 100_000
_MAX_DEPTH = 32
_MAX_LINKS = 8
_MAX_TARGET = 4096
_CHUNK = 2**20
_IN_MEMORY = 2**24
# Room for the headers and the padding of a tar, which are no part of its files.
_TAR_OVERHEAD = 2048 * MAX_MEMBERS
_ZIP, _GZIP = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
# What the standard library raises for a damaged archive. It documents only the first four.
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error),
    *(EOFError, ValueError, IndexError, OverflowError, NotImplementedError, RecursionError),
)


class _Member(NamedTuple):
    size: int
    place: int | zipfile.ZipInfo
    """Its offset among the unpacked bytes, or its entry in the zip if it is still packed."""


def open_archive(source: bytes | Path, limits: Limits) -> "Archive | None":
    """None if `source` is no archive."""
    with _open(source) as file:
        head = file.read(tarfile.BLOCKSIZE)
        if head.startswith(_GZIP):
            file.seek(0)
            with _refusing_damage():
                if not _is_tar(gzip.GzipFile(fileobj=file).read(tarfile.BLOCKSIZE)):
                    return None
        elif not (head.startswith(_ZIP) or _is_tar(head)):
            return None
    return Archive(_open(source), head, limits)


class Archive:
    """A tar is unpacked at once, since it has no index. A zip's files are when they are read."""

    def __init__(self, file: IO[bytes], head: bytes, limits: Limits) -> None:
        self._unpacked = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        for held in (file, self._unpacked):
            weakref.finalize(self, held.close)
        self._limits = limits
        self._count = self._total = 0
        self._members: dict[Parts, _Member] = {}
        self._links: dict[Parts, Parts] = {}
        self._targets: dict[Parts, str] = {}
        self._folders: dict[Parts, tuple[set[str], set[str]]] = {}
        self.format = "zip" if head.startswith(_ZIP) else "tar"
        with _refusing_damage():
            if self.format == "zip":
                self._list_zip(file)
            else:
                inflated = gzip.GzipFile(fileobj=file) if head.startswith(_GZIP) else file
                self._unpack_tar(_Metered(inflated, limits))
        # Whoever copies the files out gets one more for each link.
        if self._total + sum(self.size(link) or 0 for link in self._links) > limits.max_unpacked:
            raise _too_large(limits)
        for parts in [*self._members, *self._targets]:
            self._enter(parts)

    def size(self, parts: Parts) -> int | None:
        member = self._members.get(self._follow(parts))
        return None if member is None else member.size

    def read(self, parts: Parts, offset: int, size: int) -> bytes:
        parts = self._follow(parts)
        held, place = self._members[parts]
        if isinstance(place, zipfile.ZipInfo):
            # All of it, since its checksum is of the whole.
            with _refusing_damage(place.filename), self._open_zipped(place) as file:
                place = self._unpack(file, held)
            self._members[parts] = _Member(held, place)
        self._unpacked.seek(place + offset)
        return self._unpacked.read(size)

    def head(self, parts: Parts) -> bytes:
        place = self._members[self._follow(parts)].place
        if not isinstance(place, zipfile.ZipInfo):
            return self.read(parts, 0, min(HEAD, self.size(parts) or 0))
        with _refusing_damage(place.filename), self._open_zipped(place) as file:
            return file.read(HEAD)

    def outside_target(self, parts: Parts) -> str | None:
        if self.size(parts) is not None:
            return None
        above = (parts[:depth] for depth in range(len(parts), 0, -1))
        return next((self._targets[link] for link in above if link in self._targets), None)

    def listing(self, parts: Parts) -> Listing:
        files, folders = self._folders.get(parts, ((), ()))
        return Listing(list(files), list(folders))

    def _list_zip(self, file: IO[bytes]) -> None:
        self._zip = zipfile.ZipFile(file)
        for info in self._zip.infolist():
            name = _zipped_name(info)
            parts = self._admit(name, info.file_size)
            if not parts or name.endswith(("/", "\\")):
                continue
            if stat.S_ISLNK(info.external_attr >> 16):
                with self._open_zipped(info) as link:
                    self._link(parts, parts[:-1], link.read(_MAX_TARGET).decode(errors="replace"))
            else:
                self._members[parts] = _Member(info.file_size, info)

    def _open_zipped(self, info: zipfile.ZipInfo) -> IO[bytes]:
        # `zipfile` cannot bound what the other methods inflate to.
        is_plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if info.flag_bits & _ENCRYPTED or not is_plain:
            how = "has a password" if info.flag_bits & _ENCRYPTED else "is not packed with deflate"
            message = f"{quote(info.filename)} in the zip {how}. Unpack it, or make a plain zip."
            raise UnreadableError.of("unsupported-format", message)
        if info.header_offset < 0:
            raise zipfile.BadZipFile("an entry lies before its start")
        return self._zip.open(info)

    def _unpack_tar(self, stream: Any) -> None:
        with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as tar:
            for info in tar:
                parts = self._admit(info.name, info.size)
                if parts and (info.issym() or info.islnk()):
                    self._link(parts, parts[:-1] if info.issym() else (), info.linkname)
                elif parts and info.isfile() and (file := tar.extractfile(info)):
                    self._members[parts] = _Member(info.size, self._unpack(file, info.size))
            # A whole tar ends with a block of zeros, which `tarfile` does not insist on.
            if stream.tell() < tar.offset + tarfile.BLOCKSIZE:
                raise EOFError("the mark that ends a tar is missing")
        # `tarfile` takes a damaged header for the end, and gzip's checksum comes last.
        while rest := stream.read(_CHUNK):
            if rest.strip(b"\0"):
                raise tarfile.ReadError("a header cannot be read")

    def _admit(self, name: str, size: int) -> Parts | None:
        """Counts a member. None for one that lies outside, which is left out."""
        self._count += 1
        self._total += size
        if size < 0:
            raise ValueError("a size is negative")
        if self._total > self._limits.max_unpacked:
            raise _too_large(self._limits)
        if self._count > MAX_MEMBERS:
            message = f"The archive has more than {MAX_MEMBERS:,} files. Pack only the model."
            raise TooLargeError.of("archive-too-large", message)
        # As tar and unzip do, this drops a leading `/` or `../`. Some Windows tools write a
        # backslash between the parts.
        parts = parts_of(re.sub(r"^(\.{0,2}/)+", "", name.replace("\\", "/")))
        return parts if parts and len(parts) <= _MAX_DEPTH else None

    def _unpack(self, file: IO[bytes], size: int) -> int:
        start = self._unpacked.seek(0, io.SEEK_END)
        while chunk := file.read(_CHUNK):
            self._unpacked.write(chunk)
        if self._unpacked.tell() != start + size:
            raise EOFError("a file is not of the size that its header gives")
        return start

    def _link(self, parts: Parts, folder: Parts, target: str) -> None:
        self._members.pop(parts, None)
        self._targets[parts] = target
        if inside := parts_of(posixpath.normpath(posixpath.join("", *folder, target))):
            self._links[parts] = inside

    def _follow(self, parts: Parts) -> Parts:
        for _ in range(_MAX_LINKS):
            parts = parts if parts in self._members else self._links.get(parts, parts)
        return parts

    def _enter(self, parts: Parts) -> None:
        for depth, part in enumerate(parts):
            files, folders = self._folders.setdefault(parts[:depth], (set(), set()))
            (files if depth == len(parts) - 1 else folders).add(part)


class _Metered:
    """A tar's bytes. `tarfile` reads a long header at once, whatever size that claims."""

    def __init__(self, file: Any, limits: Limits) -> None:
        self._file = file
        self._limits = limits
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * _CHUNK:
            raise tarfile.ReadError("a header is too long")
        self._require_within(self.tell())
        data: bytes = self._file.read(size)
        return data

    def seek(self, position: int) -> None:
        if position < self.tell():
            raise tarfile.ReadError("a header points backwards")
        self._require_within(position)
        self._file.seek(position)

    def seekable(self) -> bool:
        return True

    def _require_within(self, position: int) -> None:
        if position > self._limits.max_unpacked + _TAR_OVERHEAD:
            raise _too_large(self._limits)


def _open(source: bytes | Path) -> IO[bytes]:
    return io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")


def _is_tar(head: bytes) -> bool:
    # A GraphDef starts with a newline, and may hold anything.
    return head[257:263] in (b"ustar\0", b"ustar ") and not head.startswith(b"\n")


def _zipped_name(info: zipfile.ZipInfo) -> str:
    """macOS and `zip` write UTF-8 without the flag that says so."""
    try:
        is_flagged = info.flag_bits & _UTF8_NAME
        return info.filename if is_flagged else info.filename.encode("cp437").decode()
    except UnicodeError:
        return info.filename


def _too_large(limits: Limits) -> TooLargeError:
    return TooLargeError.of(
        "archive-too-large",
        f"The archive unpacks to more than the limit of {limits.max_unpacked:,} bytes "
        f"({setting('max_unpacked')}; in the service, max_body).",
    )


@contextmanager
def _refusing_damage(name: str | None = None) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        what = "The archive" if name is None else f"The file {quote(name)} in the archive"
        message = f"{what} is cut short or damaged: {quote(str(error))}."
        raise UnreadableError.of("damaged-file", message) from None
