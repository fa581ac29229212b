"""Writes a body to one file for each part. A body that is not multipart is one part."""

from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from graphdef_ir.app.service.answers import Refusal
from graphdef_ir.converter.api.text import quote, suggest

# A form may add this part by itself, to say how its text fields are encoded (RFC 7578, 4.6).
_CHARSET = "_charset_"
_OPTIONAL = {"weights", "checkpoint", "set_weights", "feeds"}
REPEATED = "part"
"""The part that may come several times. The job gets each as `part:FILENAME`."""
_MAX_PARTS = 1000


class PartWriter:
    """Writes to the part that was opened last, unless it has been closed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._paths: dict[str, Path] = {}
        self._file: BinaryIO | None = None

    def open(self, name: str) -> None:
        self.close()
        # A file name is the client's text, so it never becomes a path.
        self._paths[name] = self._folder / (name if name.isalpha() else str(len(self._paths)))
        self._file = self._paths[name].open("wb")

    def write(self, data: bytes | memoryview) -> None:
        if self._file is not None:
            self._file.write(data)

    def finish(self) -> dict[str, Path]:
        return self._paths

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            file.close()


class _MultipartWriter(PartWriter):
    """Starlette's own parser would write nameless files, which a worker cannot open."""

    def __init__(self, folder: Path, names: Sequence[str], boundary: bytes) -> None:
        super().__init__(folder)
        self._names = names
        self._header_name = bytearray()
        self._header_value = bytearray()
        self._headers: dict[bytes, bytes] = {}
        self._complete = False
        write = super().write
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._headers.clear,
                "on_header_field": lambda data, i, j: self._header_name.extend(data[i:j]),
                "on_header_value": lambda data, i, j: self._header_value.extend(data[i:j]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": lambda data, i, j: write(memoryview(data)[i:j]),
                "on_end": self._end,
            },
        )

    def write(self, data: bytes | memoryview) -> None:
        try:
            self._parser.write(bytes(data))
        except FormParserError:
            raise _malformed("It does not follow the boundary that Content-Type gives.") from None

    def finish(self) -> dict[str, Path]:
        if not self._complete:
            raise _malformed("It ends before its closing boundary.")
        required = self._names[0]
        if self._paths.keys() <= _OPTIONAL:
            raise Refusal(422, "missing-part", f"The body has no part {quote(required)}.")
        self.close()
        # A form sends an empty part for a field that was left blank.
        paths = self._paths.items()
        return {name: path for name, path in paths if name not in _OPTIONAL or path.stat().st_size}

    def _end_header(self) -> None:
        self._headers[bytes(self._header_name).lower()] = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def _begin_part(self) -> None:
        _, options = parse_options_header(self._headers.get(b"content-disposition"))
        name = options.get(b"name", b"").decode(errors="replace")
        if name == _CHARSET:
            self.close()
            return
        if name == "file":  # Every route takes its input under this name too.
            name = self._names[0]
        if name not in self._names:
            known = ", ".join(map(quote, self._names))
            message = f"No part {quote(name)}: this route takes {known}."
            message += suggest(name, self._names)
            if b"filename" not in options:
                message += " Options go in the URL's query."
            raise Refusal(422, "unknown-part", message)
        if name == REPEATED:
            name += ":" + options.get(b"filename", b"").decode(errors="replace")
        if len(self._paths) == _MAX_PARTS:
            raise Refusal(413, "body-limit", f"The body has more than {_MAX_PARTS:,} parts.")
        if name in self._paths:
            raise Refusal(422, "repeated-part", f"The part {quote(name)} is given twice.")
        self.open(name)

    def _end(self) -> None:
        self._complete = True


def writer_for(content_type: str, folder: Path, names: Sequence[str]) -> PartWriter:
    """Any other type than multipart is ignored, since curl calls every body a form."""
    if not content_type.lower().startswith("multipart/form-data"):
        writer = PartWriter(folder)
        writer.open(names[0])
        return writer
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary:
        raise _malformed("Content-Type gives no boundary.")
    try:
        return _MultipartWriter(folder, names, boundary)
    except FormParserError:
        raise _malformed("Its boundary is too long.") from None


def _malformed(reason: str) -> Refusal:
    return Refusal(400, "bad-multipart", f"The multipart body cannot be read. {reason}")
