"""What a target is given, the three steps that it takes, and what it returns."""

import io
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from graphdef_ir.converter.findings import Findings
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.sources import Sources
from graphdef_ir.converter.pipelines.freeze.rules import FreezeRules
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.schemas.containers import Signature
from graphdef_ir.schemas.diagnostics import Quantized, Rename
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import ExportOptions, Kind

S = TypeVar("S")
STAGING_PREFIX = ".graphdef-ir-"
"""Starts the name of the hidden folder in which files are made before they are put in place."""
_CHUNK = 2**24
# Most pieces are a few bytes, and writing each by itself would be slow.
_JOINED_PIECES = 64


@dataclass
class Job:
    """One export, with what it has found and renamed so far."""

    model: Model
    options: ExportOptions
    findings: Findings
    renames: list[Rename] = field(default_factory=list)
    quantized: Quantized | None = None

    @cached_property
    def document(self) -> Document:
        """The document to write. Run any pass on `model` before the first use of this."""
        return self.model.document

    def stop_on_errors(self) -> None:
        if self.findings.unwritable or (self.findings.errors and not self.options.force):
            raise self.findings.refusal()


class Copied(NamedTuple):
    """A file of an input, which is read only when it is written."""

    source: Files
    name: str

    @property
    def size(self) -> int:
        return self.source.size(self.name)


class Streamed(NamedTuple):
    """A file that is made piece by piece, while it is written."""

    size: int
    """Zero will do for one that is far below 2 GiB."""
    chunks: Callable[[], Iterator[bytes]]


File = bytes | memoryview | Copied | Streamed


def chunks_of(file: File) -> Iterator[bytes | memoryview]:
    if not isinstance(file, Copied):
        yield from file.chunks() if isinstance(file, Streamed) else [file]
        return
    size = file.size
    for start in range(0, size, _CHUNK):
        yield file.source.read(file.name, start, min(_CHUNK, size - start))


class Folder(NamedTuple):
    """What to put into a folder."""

    files: Mapping[str, File]
    """By their paths, with `/`. The file that a loader opens comes last."""
    folders: Mapping[str, Copied] = {}
    """The inner folders, which may be empty, each with the folder whose mode it takes."""
    replaced: Sequence[str] = ()
    """The files of an earlier model there. They are written over, or else removed."""
    superseded: Sequence[str] = ()
    """Files that stay, though loaders will no longer read them."""
    swapped: Sequence[str] = ()
    """Inner folders of an earlier model there, which give way as a whole."""


def not_empty(folder: Path) -> str:
    """Say that a folder is in the way. It names an entry, since `ls` hides some."""
    name = max(entry.name for entry in folder.iterdir())
    if name.startswith(STAGING_PREFIX):
        return f"{folder} is not empty: remove {folder / name}, which a killed run left there"
    return f"{folder} is not empty: it holds {name}"


class Product(NamedTuple):
    """What a target's `write` returns. It has a `message`, a `folder`, or both."""

    kind: Kind
    message: bytes | list[bytes] | None = None
    """The model as one file, or pieces that have yet to be joined."""
    folder: Callable[[Path | None], Folder] | None = None
    """Lists the files. Given a folder that is not empty, it says what to change there instead."""
    entries: tuple[str, ...] = ()
    """The names of the file that a loader opens. An output with such a name means its folder."""
    signature: Signature | None = None
    """The inputs and outputs, each with the name that was written as its `value`."""
    named: Callable[[str], Mapping[str, File]] | None = None
    """For a model that names data files beside itself: all the files, given the model's name."""


class Target(ABC, Generic[S]):
    """A format to write. `S` is the form in which the model goes from one step to the next."""

    media_type: str
    extension: str
    """That of a download, such as `pb`."""
    suffixes: tuple[str, ...] = ()
    """An output whose name ends in one of these asks for this target."""
    freezing: FreezeRules
    is_binary = True
    has_nchw = False
    findings: type[Findings] = Findings

    @abstractmethod
    def legalize(self, job: Job) -> S:
        """Rewrite the model into what the format can express."""

    @abstractmethod
    def check(self, job: Job, subject: S) -> None:
        """Report what the format's runtime would refuse or miscompute."""

    @abstractmethod
    def write(self, job: Job, subject: S) -> Product:
        """Serialize the model. This runs after errors too, since it can find more of them."""


@dataclass(frozen=True)
class Written:
    """A model that has been exported, and is ready to be saved or sent."""

    target: Target[Any]
    product: Product
    renames: list[Rename]
    findings: Findings
    sources: Sources
    quantized: Quantized | None

    @property
    def kind(self) -> Kind:
        return self.product.kind

    @property
    def signature(self) -> Signature:
        return self.product.signature or Signature()

    @cached_property
    def model(self) -> bytes:
        """The model in one piece: its message, or else a zip of its files."""
        message = self.product.message
        if isinstance(message, list):
            message[:] = [b"".join(message)]  # This lets the weights go.
            return message[0]
        return self.zip() if message is None else message

    def chunks(self) -> Iterator[bytes]:
        """Return `model` a part at a time, without holding a second copy of the weights."""
        message = self.product.message
        pieces = message if isinstance(message, list) else [self.model]
        starts = range(0, len(pieces), _JOINED_PIECES)
        return (b"".join(pieces[start : start + _JOINED_PIECES]) for start in starts)

    def zip(self) -> bytes:
        """Return a zip of the model's folder. Only a product with a `folder` has one."""
        assert self.product.folder is not None
        folder, packed = self.product.folder(None), io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name in folder.folders:
                archive.writestr(_zip_entry(f"{name}/", 0o40755), b"")
            for name, file in folder.files.items():
                entry = _zip_entry(name, 0o100644)
                # `zipfile` needs the size beforehand to choose the 64-bit format.
                entry.file_size = file.size if isinstance(file, Copied | Streamed) else len(file)
                with archive.open(entry, "w") as member:
                    member.writelines(chunks_of(file))
        return packed.getvalue()


def _zip_entry(name: str, mode: int) -> zipfile.ZipInfo:
    """The entry has no date, so that equal models give equal bytes."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = mode << 16
    return entry
