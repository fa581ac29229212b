"""Finds the model, or the checkpoint, in a folder or an archive."""

import os
import re
from collections.abc import Callable, Iterator

from google.protobuf import text_format

from graphdef_ir.converter.errors import UnreadableError
from graphdef_ir.converter.protos.events import holds_graph
from graphdef_ir.converter.protos.files import Files, Listing
from graphdef_ir.converter.protos.foreign import as_pointer
from graphdef_ir.converter.protos.messages import message_class
from graphdef_ir.converter.protos.tfjs import MODEL_JSON, SHARD_NAME, may_be_model_json
from graphdef_ir.converter.text import decode_text

SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt", "saved_model.cpb")
"""In the order in which TensorFlow looks for them."""
STATE = "checkpoint"
"""The file in which a saver notes its latest checkpoint."""

_NO_GRAPHS = ("fingerprint.pb", "keras_metadata.pb", "saved_model_debug_info.pb")
_LOG = "tfevents"  # TensorBoard knows an event file by this part of its name.
_MAX_DEPTH = 8
_MAX_FOLDERS = 2000
_MAX_STATE = 2**20
_MAX_NAMED = 5

Found = tuple[Files, str]
"""A folder, and a name in it."""
Finder = Callable[[Files, list[str]], list[str]]
"""Of a folder and the names of its files, those that are sought."""


def find_model(files: Files) -> Found | None:
    """A SavedModel or a `.meta`, or failing these a TensorFlow.js model, a graph, or a log."""
    # One that lies right in the folder is the one meant, whatever lies deeper.
    names = files.listing().files
    is_tfjs = not _with_variables(files, names) and _model_jsons(files, names)
    finders = [_model_jsons] if is_tfjs else [_with_variables, _model_jsons, _graphs, _logs]
    return next(filter(None, (find(files, finder, "models") for finder in finders)), None)


def find(files: Files, finder: Finder, what: str) -> Found | None:
    """The one that lies least deep. Of numbered versions that is the highest, as in Serving."""
    for level in _levels(files):
        found = [(folder, name) for folder, held in level for name in finder(folder, held.files)]
        places = [folder.folder for folder, _ in found]
        if len({place[:-1] for place in places}) == 1 and all(map(_is_version, places)):
            latest = max(places, key=lambda place: int(place[-1]))
            found = [(folder, name) for folder, name in found if folder.folder == latest]
        if len(found) > 1:
            named = ", ".join(folder.show(name) for folder, name in found[:_MAX_NAMED])
            more = ", …" if len(found) > _MAX_NAMED else ""
            message = f"There are {len(found)} {what}: {named}{more}. Give only one of them."
            raise UnreadableError.of("ambiguous-source", message)
        if found:
            return found[0]
    return None


def has_logs(files: Files) -> bool:
    """Whether any event file lies in or below the folder, with a graph or without."""
    return any(_LOG in name for level in _levels(files) for _, held in level for name in held.files)


def version_of(folder: Files) -> str | None:
    """The name of a folder that the search came to, if it is a version's number."""
    return folder.folder[-1] if _is_version(folder.folder) else None


def prefixes_in_state(files: Files) -> list[str]:
    """The checkpoints that the folder's state file names, the latest first."""
    if STATE not in files or files.size(STATE) > _MAX_STATE:
        return []
    state, data = message_class("CheckpointState")(), files.read(STATE)
    try:
        text_format.Merge(decode_text(data), state)
    except (text_format.ParseError, UnreadableError):
        raise files.damaged(STATE, "does not say which checkpoint is the latest") from None
    paths = [state.model_checkpoint_path, *reversed(state.all_model_checkpoint_paths)]
    return [_local_prefix(files, path) for path in paths] if paths[0] else []


def _local_prefix(files: Files, path: str) -> str:
    """Folders in the path that are not here are taken to be where the model was trained."""
    parts = [part for part in re.split(r"[/\\]", path) if part != "."] or [path]
    is_relative = parts[0] == ".." or parts[0] in files.listing().folders
    return "/".join(parts) if is_relative else parts[-1]


def _with_variables(files: Files, names: list[str]) -> list[str]:
    saved = [name for name in SAVED_MODELS if name in names]
    return saved[:1] or _metas(files, names)


def _metas(files: Files, names: list[str]) -> list[str]:
    """Of several, the one written last. A saver need not write one with each checkpoint."""
    metas = [name for name in names if name.endswith(".meta")]
    noted = [f"{prefix}.meta" for prefix in prefixes_in_state(files)] if len(metas) > 1 else []
    return [name for name in noted if name in metas][:1] or metas


def _model_jsons(files: Files, names: list[str]) -> list[str]:
    """Return the `model.json` files. Other JSON files count only beside what may be shards."""
    has_shards = any(name.endswith(".bin") or SHARD_NAME.fullmatch(name) for name in names)
    likely = [n for n in names if n == MODEL_JSON or (has_shards and n.endswith(".json"))]
    found, pointers = [], []
    for name in likely:
        if may_be_model_json(data := files.read_graph(name)):
            found.append(name)
        elif as_pointer(data):
            pointers.append(name)
    if pointers and (not found or MODEL_JSON in pointers):
        files.read(MODEL_JSON if MODEL_JSON in pointers else pointers[0])  # Refuses it by name.
    return found


def _graphs(files: Files, names: list[str]) -> list[str]:
    """A `.pbtxt` beside a `.pb` is its labels or its text form."""
    # Any folder may happen to hold a graph. Only a checkpoint makes it that graph's own.
    if files.path is not None and not any(name.endswith(".index") for name in names):
        return []
    binary = [name for name in names if name.endswith(".pb") and name not in _NO_GRAPHS]
    return binary or [name for name in names if name.endswith(".pbtxt")]


def _logs(files: Files, names: list[str]) -> list[str]:
    return [name for name in names if _LOG in name and holds_graph(files.read_graph(name))]


def _is_version(place: tuple[str, ...]) -> bool:
    return bool(place and re.fullmatch("[0-9]{1,19}", place[-1]))


def _is_open(folder: Files) -> bool:
    """Another user's folder, such as `lost+found`, is passed over."""
    return folder.path is None or os.access(folder.path, os.R_OK | os.X_OK)


def _is_only_wrapping(folder: Files, held: Listing) -> bool:
    """An archive made of `~/.cache/model` has a hidden folder on the one way to its files."""
    return folder.path is None and not held.files and len(held.folders) == 1


def _levels(files: Files) -> Iterator[list[tuple[Files, Listing]]]:
    """The folders at each depth. The search is bounded, since it may be given a whole disk."""
    folders, seen = [files], 0
    for _ in range(_MAX_DEPTH):
        level = [
            (folder, folder.listing()) for folder in folders if folder is files or _is_open(folder)
        ]
        yield level
        folders = [
            Files(folder.store, (*folder.folder, name))
            for folder, held in level
            for name in held.folders
            if not name.startswith(".") or _is_only_wrapping(folder, held)
        ]
        seen += len(folders)
        if not folders or seen > _MAX_FOLDERS:
            return
