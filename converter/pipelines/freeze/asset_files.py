"""Finds, among a model's own files, the one that a path in its graph stands for."""

import posixpath
from collections import Counter
from collections.abc import Iterable

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.serde.containers.assets import Files, is_model_folder

_Parts = tuple[str, ...]
_MAX_DEPTH = 32


class AssetFiles:
    """Matches paths to files by their ends, since a graph holds the paths of another machine.

    The message of a `Fault` continues a sentence that names the path.
    """

    def __init__(self, files: Files, paths: Iterable[str]) -> None:
        """`paths` are all that the model names, whether the outputs need them or not."""
        self.files = files
        self._paths = {self._split(path) for path in paths}
        self._endings = Counter(end for parts in self._paths for end in _endings(parts))
        self._namesakes: dict[_Parts, list[_Parts]] = {}
        for parts in self._paths:
            self._namesakes.setdefault(parts[-1:], []).append(parts)
        self._taken: dict[str, _Parts] = {}

    def declared(self, filename: str) -> str:
        """Return the file of an asset that the meta graph lists."""
        names = [f"assets/{filename}", filename]
        return self._permitted(next((name for name in names if name in self.files), names[0]))

    def named(self, path: str) -> str:
        """Return the file that matches the longest end of `path`, and no other path."""
        parts = self._split(path)
        least = self._unique_suffix_length(parts)
        ends = ["/".join(end) for end in _endings(parts) if len(end) >= least]
        names = [name for end in ends for name in (f"assets/{end}", end)]
        if not self._why_private(exact := "/".join(parts)):
            names.insert(0, exact)
        if not (found := [name for name in names if name in self.files]):
            wanted = "/".join(parts[-least:])
            place = self.files.show(f"assets/{wanted}" if least > 1 else wanted)
            message = f"which does not lie with the model. Put a copy at {place}."
            raise Fault("missing-file", message)
        name = found[0]
        if self._why_private(name):
            copies = (n for n in found if not self._why_private(n) and self._are_equal(n, name))
            name = next(copies, name)
        if (other := self._taken.setdefault(name, parts)) != parts:
            message = (
                f"and {self.files.show(name)} may be that file or {quote('/'.join(other))}. "
                "Give each path another value with `set_value`."
            )
            raise Fault("missing-file", message)
        return self._permitted(name)

    def _are_equal(self, one: str, other: str) -> bool:
        size, read = self.files.size, self.files.read
        return size(one) == size(other) and read(one) == read(other)

    def _split(self, path: str) -> _Parts:
        """Split a path. One that leads into the model's folder becomes relative to that folder."""
        path = posixpath.normpath(path.replace("\\", "/"))
        if folder := self.files.path:
            path = path.removeprefix(f"{folder.resolve().as_posix()}/")
        return tuple(path.split("/"))

    def _unique_suffix_length(self, parts: _Parts) -> int:
        """Count the last parts that tell a path from the others with the same base name."""
        unique = [len(end) for end in _endings(parts) if self._endings[end] <= 1]
        shared = posixpath.commonprefix(self._namesakes.get(parts[-1:], [parts]))
        return max(1, min([*unique, len(parts) - len(shared)]))

    def _why_private(self, name: str) -> str | None:
        """Return why a file may be a private one that merely lies near the graph, or None."""
        parts = posixpath.normpath(name).split("/")
        if self.files.path is None or parts[0] == "assets":
            return None
        if any(part.startswith(".") for part in parts):
            return "is hidden"
        if len(parts) > 1 and not is_model_folder(self.files):
            return "lies in another folder than the graph"
        return None

    def _permitted(self, name: str) -> str:
        if not (cause := self._why_private(name)):
            return name
        message = (
            f"but {self.files.show(name)} {cause}, so it may be no part of the model. If it "
            f"is, put a copy at {self.files.show(f'assets/{name}')}."
        )
        raise Fault("missing-file", message)


def _endings(parts: _Parts) -> list[_Parts]:
    """Return the suffixes of a path, longest first."""
    return [parts[-length:] for length in range(min(len(parts), _MAX_DEPTH), 0, -1)]
