"""Unpacks a TensorFlow.js model into a folder, which may hold the rest of a web site."""

import io
import os
import zipfile
from pathlib import Path

from graphdef_ir.app.cli import staging
from graphdef_ir.app.cli.guard import Guard
from graphdef_ir.app.cli.terminal import Trouble

_MODEL_JSON = "model.json"


def write_tfjs(guard: Guard, packed: bytes) -> None:
    """It replaces only a model that this command wrote there, and then all of that model."""
    path = Path(guard.output)
    is_folder = path.is_dir() or guard.output.endswith(("/", os.sep))
    if not is_folder and path.name != _MODEL_JSON and (path.suffix or path.exists()):
        raise Trouble(
            f"a TensorFlow.js model is a folder or a .zip, so it cannot be {path}. "
            "End a folder's name with /"
        )
    folder = path if is_folder or path.name != _MODEL_JSON else path.parent
    guard.check_folder(folder)
    folder = staging.real(folder)
    staging.require_writable(folder)
    if folder.exists() and not folder.is_dir():
        raise Trouble(f"{folder} is no folder")
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        names = archive.namelist()
        old = _replaceable(guard, folder, names)
        guard.check_hiding(folder / _MODEL_JSON, archive.read(_MODEL_JSON))
        is_new = not folder.exists()
        with staging.staging(folder.parent if is_new else folder, folder) as hidden:
            archive.extractall(staged := hidden / "folder")
            if is_new:
                staged.replace(folder)
                return
            with staging.uninterrupted():
                # The model.json goes first and comes last, so that it never names other weights.
                for file in old:
                    file.unlink(missing_ok=True)
                for name in names:
                    (staged / name).replace(folder / name)


def _replaceable(guard: Guard, folder: Path, names: list[str]) -> list[Path]:
    """The files of the earlier model. Any other file in the way is the user's."""
    from graphdef_ir.converter.api.files import written_tfjs_files

    old = written_tfjs_files(folder / _MODEL_JSON, guard.limits)
    for file in old:
        guard.check_file(file, b"")
        staging.require_writable(file)
    for name in reversed(names):
        if os.path.lexists(folder / name) and folder / name not in old:
            raise Trouble(
                f"{folder / name} exists, and is of no model that graphdef-ir wrote there. "
                "Remove it, or write to another folder"
            )
    return old
