"""Puts a model's files into a folder, so that a loader never sees half of a model."""

import os
import shutil
from pathlib import Path

from graphdef_ir.converter.errors import OutputError
from graphdef_ir.converter.output import staging
from graphdef_ir.converter.output.guard import Guard
from graphdef_ir.converter.targets.target import Copied, Folder, chunks_of


def save_folder(contents: Folder, folder: Path, guard: Guard, lacks: str | None) -> list[Path]:
    """Return the files of an earlier model that were removed and not written anew."""
    *others, entry = contents.files
    data = b"".join(chunks_of(contents.files[entry]))
    guard.check_folder(folder)
    real = staging.real(folder)
    if real.exists() and not real.is_dir():
        raise OutputError(f"{folder} is no folder")
    old = [folder / name for name in contents.replaced if os.path.lexists(folder / name)]
    for path in (folder / name for name in (entry, *others)):
        is_swapped = path.relative_to(folder).parts[0] in contents.swapped
        if os.path.lexists(path) and path not in old and not is_swapped:
            raise OutputError(
                f"{path} exists, and is of no model that graphdef-ir wrote there. "
                "Remove it, or write to another folder"
            )
    # A model that may be replaced takes its other files along.
    models = [folder / name for name in (entry, *contents.superseded)]
    for path in models if any(map(guard.may_replace, models)) else (*models, *old):
        guard.check_file(path, data, lacks)
    guard.check_hiding(folder / entry, data)
    removed = [path for path in old if path.relative_to(folder).as_posix() not in contents.files]
    if real.exists() and not (others or contents.folders or contents.swapped):
        staging.replace_file(folder / entry, data)
        for path in removed:
            path.unlink()
    else:
        _replace_files(contents, real, folder, old)
    return removed


def _replace_files(contents: Folder, real: Path, folder: Path, old: list[Path]) -> None:
    swapped = [real / name for name in contents.swapped if os.path.lexists(real / name)]
    for path in (real, *old, *swapped):
        staging.require_writable(path)
    # One that exists is kept: it has an owner, and may be a mount point or a shell's own folder.
    is_new = not real.exists()
    with staging.staging(real.parent if is_new else real, folder) as hidden:
        _fill(staged := hidden / "folder", contents, sync=bool(swapped))
        if is_new:
            staged.replace(real)
            return
        with staging.uninterrupted():
            for path in old:
                path.unlink()
            for path in swapped:
                path.replace(hidden / f"old-{path.name}")
            # The model's own file comes last: a server that watches the folder loads on seeing it.
            paths = (*contents.folders, *contents.files)
            for name in dict.fromkeys(path.partition("/")[0] for path in paths):
                (staged / name).replace(real / name)


def _fill(target: Path, contents: Folder, *, sync: bool) -> None:
    """Only plain files come out. Those from a disk keep their modes, and so stay private."""
    target.mkdir()
    for name, (source, original) in contents.folders.items():
        # A read-only folder could be neither filled nor moved.
        like = source.path and source.path / original
        mode = like.stat().st_mode | 0o700 if like and like.is_dir() else 0o777
        (target / name).mkdir(mode=mode)
    for name, file in contents.files.items():
        with (target / name).open("xb") as opened:
            opened.writelines(chunks_of(file))
            if sync:  # Or a crash could leave neither the old variables nor the new.
                opened.flush()
                os.fsync(opened)
        if isinstance(file, Copied) and file.source.path:
            shutil.copymode(file.source.path / file.name, target / name)
