"""Finds the checkpoint that a caller means, or the one that belongs to a model."""

import contextlib
import os
import re
from pathlib import Path

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos import foreign
from graphdef_ir.converter.protos.arguments import path_of, require_limits
from graphdef_ir.converter.protos.files import Files
from graphdef_ir.converter.protos.finding import SAVED_MODELS, STATE, find, prefixes_in_state
from graphdef_ir.converter.protos.overlay import Overlay
from graphdef_ir.converter.protos.sources import ModelSource, OpenModel, open_source
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.checkpoints.single_file import read_single_files
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits

_DATA = r"\.data-\d{5,}-of-\d{5,}"
_SUFFIX = re.compile(rf"(\.index|\.meta|{_DATA})$")
# A state file names the shards of a single-file checkpoint with question marks.
_OLD_SHARD = re.compile(r"-(?:\d{5}|\?{5})-of-(\d{5})$")


def no_checkpoint() -> UnreadableError:
    return UnreadableError.of(
        "no-checkpoint",
        "There is no checkpoint here. Give a SavedModel's folder, a checkpoint's prefix or "
        "folder, or a zip or tar.gz of one: a graph alone has no values for its variables.",
    )


def find_checkpoint(source: ModelSource, limits: Limits = DEFAULT_LIMITS) -> Checkpoint | None:
    """Open the checkpoint at a prefix, file, folder, archive or SavedModel, or return None."""
    require_limits(limits)
    if isinstance(source, str | os.PathLike) and limits.read_beside:
        path = path_of(source)
        beside = Files.on_disk(path.parent)
        # A prefix may also be the name of a folder.
        if f"{path.name}.index" in beside or not path.exists():
            return _at(beside, path.name) or _required(beside, _SUFFIX.sub("", path.name))
        if path.is_file() and _is_table(beside, path.name) and not _SUFFIX.search(path.name):
            return _at(beside, path.name)
        if path.is_file() and path.name == STATE and (latest := _latest(beside)):
            return latest
        if path.is_file() and _SUFFIX.search(path.name):
            return _required(beside, _SUFFIX.sub("", path.name))
    opened = open_source(source, limits)
    if isinstance(opened, Files):
        return _inside(opened)
    files, name = opened.files, opened.name
    if files is None:
        return None if opened.message else _lone_file(opened.read())
    if _SUFFIX.search(name) and not opened.was_found:
        return _required(files, _SUFFIX.sub("", name))
    return checkpoint_of(opened) or _at(files, name)


def checkpoint_of(model: OpenModel) -> Checkpoint | None:
    """A SavedModel's variables, a named `.meta`'s own checkpoint, or a folder's latest."""
    if model.files is None:
        return None
    if model.saved_model:
        return _at(model.files.under("variables"), "variables")
    if model.was_found and (latest := _latest(model.files)):
        return latest
    if model.name.endswith(".meta") and (own := _at(model.files, model.name[: -len(".meta")])):
        return own
    return _inside(model.files) if model.was_found else None


def checkpoints_beside(model: OpenModel) -> list[str]:
    """Return the checkpoints in a graph's folder, starting with the one that freezing takes."""
    if model.files is None or model.saved_model or not model.was_found:
        return []
    with contextlib.suppress(UnreadableError):  # Freezing says what is wrong.
        if taken := checkpoint_of(model):
            indexes = (name for name in model.files.listing().files if name.endswith(".index"))
            held = sorted(model.files.spell(name.removesuffix(".index")) for name in indexes)
            return [*dict.fromkeys([taken.shown, *(held if taken.shown in held else ())])]
    return []


def checkpoint_paths(path: Path) -> list[Path]:
    """The files of the checkpoint that `path` stands for, whatever state they are in."""
    files, prefix = Files.on_disk(path.parent), _SUFFIX.sub("", path.name)
    with contextlib.suppress(UnreadableError, OSError):
        if path.is_dir() and f"{path.name}.index" not in files:
            files, prefix = find(Files.on_disk(path), _prefixes, "checkpoints") or (files, prefix)
        elif path.name == STATE:
            prefix = next(iter(prefixes_in_state(files)), "")
        inner, _, prefix = prefix.rpartition("/")
        files = files.under(inner)
        if prefix in SAVED_MODELS:
            files, prefix = files.under("variables"), "variables"
        names = [name for name in files.listing().files if _SUFFIX.sub("/", name) == f"{prefix}/"]
        names += _old_shards(files, prefix)
        assert files.path is not None
        return [files.path / name for name in names and [*names, STATE]]
    return []


def _lone_file(data: bytes) -> Checkpoint | None:
    """Read a single-file checkpoint that came without a folder, as an upload does."""
    with contextlib.suppress(UnreadableError):  # The index of a newer one ends in the same mark.
        return _at(Files(Overlay(None, {"model.ckpt": data})), "model.ckpt")
    return None


def _inside(files: Files) -> Checkpoint | None:
    if found := find(files, _prefixes, "checkpoints"):
        folder, name = found
        if name in SAVED_MODELS:
            return _at(folder.confined_to(name).under("variables"), "variables")
        return _latest(folder) or _required(folder, name)
    if found := find(files, _old_files, "checkpoints"):
        return _latest(found[0]) or _at(*found)
    return None


def _latest(files: Files) -> Checkpoint | None:
    """The checkpoint that the folder's state file names, which no other may stand in for."""
    prefixes = prefixes_in_state(files)
    if not prefixes:
        return None
    if found := _at(files, prefixes[0]):
        return found
    raise UnreadableError.of(
        "missing-file",
        f"The file {files.show(STATE)} names {prefixes[0]!r:.200} as the latest checkpoint, and "
        f"{files.show(f'{prefixes[0]}.index')} is missing from the folder. To read another "
        "checkpoint, name its prefix, or take the `checkpoint` file away.",
    )


def _prefixes(files: Files, names: list[str]) -> list[str]:
    """Or a SavedModel, which stands for its variables."""
    saved = [name for name in SAVED_MODELS if name in names]
    # A checkpoint that has lost its index is found too, so that the message can name that file.
    indexes = {re.sub(f"{_DATA}$", ".index", name) for name in names}
    held = sorted(name.removesuffix(".index") for name in indexes if name.endswith(".index"))
    return saved[:1] or (held and (prefixes_in_state(files)[:1] or held))


def _old_files(files: Files, names: list[str]) -> list[str]:
    held = sorted({_OLD_SHARD.sub("", name) for name in names if _is_table(files, name)})
    return held and (prefixes_in_state(files)[:1] or held)


def _old_shards(files: Files, prefix: str) -> list[str]:
    """Return the files that the single-file checkpoint `prefix` has, or should have."""
    prefix = _OLD_SHARD.sub("", prefix)
    for name in files.listing().files:
        if _OLD_SHARD.sub("", name) == prefix and _is_table(files, name):
            if not (count := _OLD_SHARD.search(name)):
                return [name]
            return [f"{prefix}-{shard:05}-of-{count[1]}" for shard in range(int(count[1]))]
    return []


def _required(files: Files, prefix: str) -> Checkpoint:
    return _at(files, prefix) or Checkpoint(files, prefix)


def _at(files: Files, prefix: str) -> Checkpoint | None:
    """None if no file of it is there."""
    files = _confined(files, prefix)
    if f"{prefix}.index" in files:
        return Checkpoint(files, prefix)
    for name in files.listing().files:
        if re.fullmatch(re.escape(prefix) + _DATA, name):
            return Checkpoint(files, prefix)
    shards = _old_shards(files, prefix)
    return read_single_files(files, _OLD_SHARD.sub("", prefix), shards) if shards else None


def _confined(files: Files, prefix: str) -> Files:
    """Where a checkpoint has no graph, its index says where it really lies."""
    metas = [f"{prefix}.meta", *(name for name in files.listing().files if name.endswith(".meta"))]
    return files.confined_to(next((name for name in metas if name in files), f"{prefix}.index"))


def _is_table(files: Files, name: str) -> bool:
    mark, parts = foreign.TABLE_MAGIC, (*files.folder, name)
    start = (files.store.size(parts) or 0) - len(mark)
    return start >= 0 and files.store.read(parts, start, len(mark)) == mark
