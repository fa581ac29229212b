"""Writes a result to a file, a folder, a zip or a stream, where the guard lets it."""

import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from graphdef_ir.converter.errors import OutputError
from graphdef_ir.converter.output import layout, staging, streams, suffixes
from graphdef_ir.converter.output.folders import save_folder
from graphdef_ir.converter.output.guard import Guard
from graphdef_ir.converter.printable import printable_json
from graphdef_ir.converter.targets.target import File, Written, chunks_of

_LOSSES = ("no-slot", "lossy-encoding")
_ZIP = "zip"


def save(written: Written, guard: Guard) -> list[Path]:
    """Write a model to `guard.output`. Return the files of an earlier model that were removed."""
    output, product = guard.output, written.product
    for path in written.sources.other_paths:
        guard.protect_file(path)
    codes = (found.code for found in written.findings.diagnostics if found.code in _LOSSES)
    lacks = next((f"see the warning {code}" for code in codes), None)
    if product.named and not (_is_folder_name(output) or _is_zip_name(output)):
        _save_beside(product.named, guard)
        return []
    if product.folder and (folder := _folder_for(output, written)):
        is_occupied = folder.is_dir() and any(folder.iterdir())
        contents = product.folder(folder if is_occupied else None)
        written.sources.require_weights_used()
        return save_folder(contents, folder, guard, lacks)
    is_zip = product.message is None or bool(product.folder and _is_zip_name(output))
    data = written.zip() if is_zip else written.model
    written.sources.require_weights_used()
    if guard.is_stdout and streams.is_terminal(sys.stdout) and written.target.is_binary:
        raise OutputError("this is binary: name a file with -o, or use --encoding text")
    save_bytes(data, guard, _ZIP if is_zip else written.kind, lacks)
    return []


def save_bytes(data: bytes, guard: Guard, what: str, lacks: str | None = None) -> None:
    """Write one file. `what` names it in a refusal, and `lacks` is as for `Guard.check_file`."""
    output, path = guard.output, Path(guard.output)
    if guard.is_stdout:
        _print(data, what)
    elif (descriptor := streams.descriptor(output)) is not None:
        # Opening the name anew would empty the file behind it.
        with open(descriptor, "ab", buffering=0, closefd=isinstance(descriptor, str)) as file:
            guard.check_stream(os.fstat(file.fileno()), output)
            streams.write_all(file, data)
    elif _is_folder_name(output):
        other_cure = ", or ask for kind saved_model" if what == "graph_def" else ""
        raise OutputError(
            f"{output} is a folder, and only a saved_model or encoding tfjs is written as one. "
            f"Name a file{other_cure}"
        )
    elif layout.saved_model_of(path):
        raise OutputError(f"the result is a {what}, so it cannot be {output}")
    elif path.exists() and not path.is_file():
        try:
            path.write_bytes(data)  # A pipe or a device cannot be replaced.
        except OSError as error:
            raise OSError(error.errno, error.strerror, output) from None
    else:
        guard.check_file(path, data, lacks)
        if what != _ZIP:
            suffixes.require_fitting(output, what)
        guard.check_hiding(path, data)
        staging.replace_file(path, data)


def _save_beside(named: Callable[[str], Mapping[str, File]], guard: Guard) -> None:
    """Write a model's file, and beside it the data files that it names. None is ever half there."""
    output, path = guard.output, Path(guard.output)
    if streams.descriptor(output) is not None or (path.exists() and not path.is_file()):
        raise OutputError("this model takes two files: name a file or a .zip with -o")
    suffixes.require_fitting(output, "model")
    real = staging.real(path)
    files = named(real.name)
    for name in files:
        guard.check_file(real.with_name(name), b"", "the result is in another format")
        staging.require_writable(real.with_name(name))
        if real.with_name(name).is_dir():
            raise OutputError(f"{real.with_name(name)} is a folder")
    with staging.staging(real.parent, path) as hidden:
        for name, file in files.items():
            with (hidden / name).open("xb") as opened:
                opened.writelines(chunks_of(file))
            if real.exists():
                shutil.copymode(real, hidden / name)
        with staging.uninterrupted():
            # Or a loader could read the old model with the new data.
            real.unlink(missing_ok=True)
            for name in files:
                (hidden / name).replace(real.with_name(name))


def _folder_for(output: str, written: Written) -> Path | None:
    """Return the folder that `output` stands for, or None if it takes the model in one piece."""
    path, product = Path(output), written.product
    if streams.descriptor(output) is not None:
        return None
    if _is_folder_name(output):
        return path
    for spelling in (path, Path(os.path.realpath(path))):
        if spelling.name in product.entries:
            return spelling.parent
    if product.message is not None:
        return None if suffixes.names_a_file(output) or path.exists() else path
    if _is_zip_name(output) or (path.exists() and not path.is_file()):
        return None
    if path.suffix or path.exists():
        raise OutputError(
            f"this model is a folder or a .zip, so it cannot be {path}. End a folder's name with /"
        )
    return path


def _is_folder_name(output: str) -> bool:
    return Path(output).is_dir() or output.endswith(("/", os.sep))


def _is_zip_name(output: str) -> bool:
    return output.lower().endswith(".zip")


def _print(data: bytes, what: str) -> None:
    if streams.is_terminal(sys.stdout):
        if what == suffixes.ARRAYS:
            raise OutputError("this is binary: name a file with -o")
        if data.startswith(b"{"):
            data = printable_json(data)
    streams.send(data)
