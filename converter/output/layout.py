"""Which files make up an input: the file itself, and the rest of its SavedModel or checkpoint."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from graphdef_ir.converter.errors import GraphDefError
from graphdef_ir.converter.protos.sources import OpenModel, open_model
from graphdef_ir.converter.protos.tfjs import read_model_json
from graphdef_ir.converter.serde.checkpoints.opening import checkpoint_paths
from graphdef_ir.converter.targets.tensorflow.contents import FINGERPRINT, GRAPH_FILES, PARTS
from graphdef_ir.schemas.options import Limits

_CHECKPOINT_FILE = re.compile(r"(.*)\.(index|meta|data-\d+-of-\d+)", re.S)

Identity = tuple[int, int]
"""A device and an inode, which are the same however a path is spelled."""


def identity(file: Path | os.stat_result | None) -> Identity | None:
    try:
        status = file.stat() if isinstance(file, Path) else file
    except OSError:
        return None
    return None if status is None else (status.st_dev, status.st_ino)


def saved_model_of(path: Path) -> Path | None:
    """Return the folder that `path` is, or whose model file it names or links to."""
    if path.is_dir():
        return path
    spellings = path, Path(os.path.realpath(path))
    return next((file.parent for file in spellings if file.name in GRAPH_FILES.values()), None)


def shard_paths(model: OpenModel, limits: Limits) -> list[Path] | None:
    """Return the shards of a TensorFlow.js model on disk, or None for any other model."""
    files = model.files
    if files is None or files.path is None or not model.name.lower().endswith(".json"):
        return None
    found = read_model_json(model.read(), files, limits)
    return found and [files.path / name for name in found.shards if name in files]


def model_file(path: Path) -> Path | None:
    """Return the file that is read for `path`, which may be a folder or a checkpoint's prefix."""
    if path.is_file():
        return path
    try:
        opened = open_model(path)
    except (GraphDefError, OSError):
        return None
    return opened.files.path / opened.name if opened.files and opened.files.path else None


def parts_of(path: Path, file: Path | None) -> set[Identity]:
    """Return the files and inner folders of the input `path`, whose `model_file` is `file`."""
    parts = [*checkpoint_paths(path), *([file, *checkpoint_paths(file)] if file else [])]
    # Older checkpoints and versions are a part of the input too, though they are not read.
    for folder in {part.parent for part in parts}:
        parts += _checkpoints_in(folder)
    if own := file and saved_model_of(file):
        versions = own.parent.glob("[0-9]*") if path.is_dir() and own.name.isdigit() else ()
        names = (*GRAPH_FILES.values(), *PARTS, FINGERPRINT)
        parts += [folder / name for folder in (own, *versions) for name in names]
    return set(walk(*parts))


def _checkpoints_in(folder: Path) -> list[Path]:
    names = set(os.listdir(folder) if os.access(folder, os.R_OK) else ())  # noqa: PTH208
    found = filter(None, map(_CHECKPOINT_FILE.fullmatch, names))
    return [folder / match[0] for match in found if f"{match[1]}.index" in names]


def walk(*paths: Path) -> Iterator[Identity]:
    """Yield `paths` and all below them, through links, each once."""
    seen, pending = set(), list(paths)
    while pending:
        path = pending.pop()
        if (found := identity(path)) and found not in seen:
            seen.add(found)
            yield found
            if path.is_dir() and os.access(path, os.R_OK):
                pending += path.iterdir()
