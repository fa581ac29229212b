"""Writes files and SavedModel folders whole, or not at all."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from graphdef_ir.app.cli.reading import STREAM
from graphdef_ir.app.cli.terminal import Trouble, say
from graphdef_ir.schemas.options import Encoding

ENCODING_OF_SUFFIX: dict[str, Encoding] = {
    ".pb": "binary",
    ".meta": "binary",
    ".pbtxt": "text",
    ".txtpb": "text",
    ".textproto": "text",
    ".json": "json",
}
MODEL_NAMES = {"binary": "saved_model.pb", "text": "saved_model.pbtxt"}
_COMPANIONS = ("variables", "assets", "assets.extra", "keras_metadata.pb")


def write_file(output: str, data: bytes, *, is_binary: bool = False) -> None:
    if output == STREAM:
        if is_binary and sys.stdout.isatty():
            raise Trouble("this is binary: name a file with -o, or use --encoding text")
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    path = Path(output)
    if path.is_dir() or output.endswith(("/", os.sep)):
        raise Trouble(f"{output} is a folder, and only a saved_model is written as one")
    if path.exists() and not path.is_file():
        path.write_bytes(data)  # A pipe or a device cannot be replaced.
        return
    path = _real(path)
    with _staging(path) as folder:
        staged = Path(folder, path.name)
        staged.write_bytes(data)
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)


def saved_model_folder(output: str) -> Path | None:
    """The folder that `output` stands for, if it stands for one."""
    path = Path(output)
    if path.name in MODEL_NAMES.values():
        return path.parent
    is_file = output == STREAM or path.suffix in ENCODING_OF_SUFFIX or path.exists()
    return path if path.is_dir() or output.endswith(("/", os.sep)) or not is_file else None


def write_saved_model(folder: Path, model: bytes, encoding: Encoding, origin: str | None) -> None:
    """`origin` is the argument that named the SavedModel whose variables and assets belong."""
    if encoding not in MODEL_NAMES:
        raise Trouble("TensorFlow loads a SavedModel folder only in binary or text")
    name, source = MODEL_NAMES[encoding], _folder_of(origin)
    if folder.is_dir() and any(folder.iterdir()):
        _replace_model(folder, name, model, source)
    else:
        with _staging(_real(folder)) as staging:
            staged = Path(staging, "model")
            staged.mkdir()
            (staged / name).write_bytes(model)
            for found in (source / companion for companion in _COMPANIONS) if source else ():
                if found.exists():
                    (shutil.copytree if found.is_dir() else shutil.copy)(found, staged / found.name)
            staged.replace(_real(folder))
    if source is None and not (folder / "variables").exists():
        say(f"warning: {folder} has no variables/ or assets/. Name their model with --weights.")


def _replace_model(folder: Path, name: str, model: bytes, source: Path | None) -> None:
    if source is not None and not folder.samefile(source):
        raise Trouble(f"{folder} is not empty. Write to a new folder, or to the model's own")
    if name != MODEL_NAMES["binary"] and (folder / MODEL_NAMES["binary"]).exists():
        raise Trouble(f"TensorFlow would load the saved_model.pb in {folder}, and not {name}")
    write_file(str(folder / name), model)
    if (fingerprint := folder / "fingerprint.pb").exists():
        fingerprint.unlink()
        say(f"Removed {fingerprint}, which described the old model.")


def _folder_of(origin: str | None) -> Path | None:
    if origin is None or origin == STREAM:
        return None
    path = Path(origin)
    return path if path.is_dir() else path.parent if path.name in MODEL_NAMES.values() else None


def _staging(path: Path) -> tempfile.TemporaryDirectory[str]:
    """Beside `path`, since only a rename within one file system is atomic."""
    if not path.parent.is_dir():
        raise Trouble(f"there is no folder {path.parent}")
    return tempfile.TemporaryDirectory(prefix=".graphdef-ir-", dir=path.parent)


def _real(path: Path) -> Path:
    """A link must lead somewhere. Unlike `resolve`, this raises an OSError for a loop."""
    return Path(os.path.realpath(path, strict=path.is_symlink()))
