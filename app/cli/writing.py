"""Writes the result as a file or a folder, where the guard lets it."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from graphdef_ir.app.cli import layout, losses, staging, streams, suffixes
from graphdef_ir.app.cli.guard import Guard
from graphdef_ir.app.cli.layout import MODEL_NAMES
from graphdef_ir.app.cli.terminal import Trouble, say
from graphdef_ir.app.cli.tfjs import write_tfjs
from graphdef_ir.converter.api import printable_json
from graphdef_ir.schemas.options import Encoding, Kind

if TYPE_CHECKING:
    from graphdef_ir import Export
    from graphdef_ir.converter.api.files import Files
    from graphdef_ir.converter.targets.tensorflow.companions import Companions

_LOSSES = ("no-slot", "lossy-encoding")
_CHUNK = 2**24


def form_of(
    output: str, kind: Kind | None, encoding: Encoding | None
) -> tuple[Kind | None, Encoding]:
    """What the name of the output says of those that are not given."""
    return kind or suffixes.kind_of(output), encoding or suffixes.encoding_of(output) or "binary"


def write_export(guard: Guard, done: "Export", encoding: Encoding, beside: "Companions") -> None:
    codes = (found.code for found in done.diagnostics if found.code in _LOSSES)
    lacks = next((f"see the warning {code}" for code in codes), None)
    if done.kind == "saved_model" and (folder := saved_model_folder(guard.output)):
        write_saved_model(guard, folder, done.model, encoding, beside, lacks)
    else:
        write_file(guard, done.model, encoding, done.kind, lacks)


def write_file(
    guard: Guard, data: bytes, encoding: Encoding, what: str, lacks: str | None = None
) -> None:
    """`what` names the result for a refusal, and `lacks` is as for `Guard.check_file`."""
    output, path = guard.output, Path(guard.output)
    if guard.is_stdout:
        _print(data, encoding)
    elif (descriptor := streams.descriptor(output)) is not None:
        # Opening the name anew would empty the file behind it.
        with open(descriptor, "ab", buffering=0, closefd=isinstance(descriptor, str)) as file:
            guard.check_stream(os.fstat(file.fileno()), output)
            streams.write_all(file, data)
    elif encoding == "tfjs" and not _takes_zip(output):
        write_tfjs(guard, data)
    elif path.is_dir() or output.endswith(("/", os.sep)):
        raise Trouble(
            f"{output} is a folder, and only a saved_model or encoding tfjs is written as one"
        )
    elif layout.saved_model_of(path):
        raise Trouble(f"the result is a {what}, so it cannot be {output}")
    elif path.exists() and not path.is_file():
        try:
            path.write_bytes(data)  # A pipe or a device cannot be replaced.
        except OSError as error:
            raise OSError(error.errno, error.strerror, output) from None
    else:
        guard.check_file(path, data, lacks)
        if encoding != "tfjs":
            suffixes.require_fitting(output, what)
        guard.check_hiding(path, data)
        staging.replace_file(path, data)


def write_folder(
    guard: Guard, folder: Path, name: str, model: bytes, beside: "Companions | None" = None
) -> None:
    """Fills a new or empty folder with the file `name`, and with the files that go `beside` it."""
    guard.check_folder(folder)
    guard.check_hiding(folder / name, model)
    real = staging.real(folder)
    staging.require_writable(real)
    if real.exists() and any(real.iterdir()):
        raise Trouble(f"{_not_empty(folder)}. Write to a new folder")
    folders, files = beside.listing() if beside else ([], [])
    # One that exists is kept: it has an owner, and may be a mount point or a shell's own folder.
    is_new = not real.exists()
    with staging.staging(real.parent if is_new else real, folder) as hidden:
        staged = hidden / "folder"
        staged.mkdir()
        if beside and beside.files:
            _copy(beside.files, folders, files, staged)
        copied = [entry.name for entry in staged.iterdir()]
        (staged / name).write_bytes(model)
        if is_new:
            staged.replace(real)
            return
        with staging.uninterrupted():
            # The model comes last, since a server that watches the folder loads on seeing it.
            for entry in (*copied, name):
                (staged / entry).replace(real / entry)


def saved_model_folder(output: str) -> Path | None:
    """The folder that `output` stands for, if it stands for one."""
    path = Path(output)
    if streams.descriptor(output) is not None:
        return None
    is_file = suffixes.names_a_file(output) or path.exists()
    is_folder = output.endswith(("/", os.sep)) or not is_file
    return layout.saved_model_of(path) or (path if is_folder else None)


def write_saved_model(
    guard: Guard,
    folder: Path,
    model: bytes,
    encoding: Encoding,
    beside: "Companions",
    lacks: str | None = None,
) -> None:
    """Writes a new folder, or replaces the graph in the model's own."""
    if encoding not in MODEL_NAMES:
        raise Trouble("TensorFlow loads a SavedModel folder only in binary or text")
    source = beside.files
    if not (folder.is_dir() and any(folder.iterdir())):
        beside.require_fit(model, guard.limits)
        write_folder(guard, folder, MODEL_NAMES[encoding], model, beside)
    elif source is None or (source.path and folder.samefile(source.path)):
        _replace_model(guard, folder / MODEL_NAMES[encoding], model, beside, lacks)
    else:
        raise Trouble(f"{_not_empty(folder)}. Write to a new folder, or to the model's own")


def _not_empty(folder: Path) -> str:
    """Names an entry, since `ls` does not show a hidden one."""
    name = max(entry.name for entry in folder.iterdir())
    if name.startswith(staging.PREFIX):
        return f"{folder} is not empty: remove {folder / name}, which a killed run left there"
    return f"{folder} is not empty: it holds {name}"


def _takes_zip(output: str) -> bool:
    path = Path(output)
    is_device = path.exists() and not (path.is_file() or path.is_dir())
    return is_device or (output.lower().endswith(".zip") and not path.is_dir())


def _print(data: bytes, encoding: Encoding) -> None:
    if streams.is_terminal(sys.stdout):
        if encoding in ("binary", "tfjs"):
            raise Trouble("this is binary: name a file with -o, or use --encoding text")
        if encoding == "json":
            data = printable_json(data)
    streams.send(data)


def _copy(source: "Files", folders: list[str], files: list[str], target: Path) -> None:
    """Only plain files come out. Those from a disk keep their modes, and so stay private."""
    for name in sorted({*folders, *(str(up) for file in files for up in Path(file).parents[:-1])}):
        # A read-only folder could be neither filled nor moved.
        mode = (source.path / name).stat().st_mode | 0o700 if source.path else 0o777
        (target / name).mkdir(mode=mode)
    for name in files:
        with (target / name).open("xb") as file:
            size = source.size(name)
            for start in range(0, size, _CHUNK):
                file.write(source.read(name, start, min(_CHUNK, size - start)))
        if source.path:
            shutil.copymode(source.path / name, target / name)


def _replace_model(
    guard: Guard, file: Path, model: bytes, beside: "Companions", lacks: str | None
) -> None:
    from graphdef_ir.converter.targets.tensorflow.companions import DEBUG_INFO, FINGERPRINT

    folder, old = file.parent, layout.model_in(file.parent)
    if old is not None and old != file and old.name == MODEL_NAMES["binary"]:
        raise Trouble(f"TensorFlow would load the saved_model.pb in {folder}, and not {file.name}")
    guard.check_folder(folder)
    guard.check_file(file, model, lacks)
    if old is not None and old != file and guard.may_replace(old):
        guard.check_file(old, model, lacks)  # It stays, but TensorFlow no longer loads it.
    if old is not None and not guard.may_replace(old) and _holds_state(folder):
        _require_own(guard, old, model)
    guard.check_hiding(file, model)
    if beside.files is None:
        beside = beside.in_folder(folder)
    if not beside.is_own:
        beside.require_fit(model, guard.limits)
    names = [FINGERPRINT, DEBUG_INFO] if beside.strips_debug_info else [FINGERPRINT]
    stale = [folder / name for name in names if (folder / name).exists()]
    staging.replace_file(file, model)
    for path in stale:
        path.unlink()
        say(f"Removed {path}, which described the old model.")


def _holds_state(folder: Path) -> bool:
    return any(any((folder / name).glob("*")) for name in ("variables", "assets"))


def _require_own(guard: Guard, old: Path, model: bytes) -> None:
    if not losses.share_variables(old.read_bytes(), model, guard.limits):
        raise Trouble(
            f"{old.parent} is not empty, and its variables and assets are another model's. "
            f"Write to a new folder, or say that they belong with --weights {old.parent}"
        )
