"""The library's variables: those of a model, or of a checkpoint by itself."""

import io
import zipfile
from collections.abc import Iterable

import numpy as np

from graphdef_ir.converter.api.tensors import with_values
from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.traits import VARIABLE_OPS
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.protos.arguments import listed, require_string
from graphdef_ir.converter.protos.reading import read_model
from graphdef_ir.converter.protos.sources import ModelSource, open_model
from graphdef_ir.converter.serde.checkpoints.names import variable_names
from graphdef_ir.converter.serde.checkpoints.opening import find_checkpoint, no_checkpoint
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.converter.serde.importing.document import import_document
from graphdef_ir.schemas.options import DEFAULT_LIMITS, Limits
from graphdef_ir.schemas.variables import Variable

_FREE_PADDING = 2**26
_MAX_SWELLING = 64

Names = str | Iterable[str] | None


def list_variables(
    model: ModelSource, names: Names = None, *, limits: Limits = DEFAULT_LIMITS
) -> list[Variable]:
    """Every variable, described without being read; or those in `names`, each with its value.

    `model` is a SavedModel, a checkpoint's prefix, file or folder, or an archive of either.
    """
    checkpoint = _open(model, names, limits)
    if checkpoint is None:
        return []
    known = variable_names(checkpoint)
    if names is None:
        checkpoint.require_data()
    keys = known if names is None else _keys(known, names).values()
    return [
        Variable(
            key=entry.key,
            name=known[entry.key],
            dtype=entry.dtype,
            shape=entry.shape,
            bytes=entry.size,
            value=None if names is None else checkpoint.tensor(entry.key),
        )
        for entry in map(checkpoint.entry, keys)
    ]


def read_variables(
    model: ModelSource, names: Names = None, *, limits: Limits = DEFAULT_LIMITS
) -> dict[str, Array]:
    """A read-only array for each key or name in `names`. Only those are read.

    Without `names`, every variable by its key, but for variants, which are no arrays.
    """
    checkpoint = _open(model, names, limits)
    if checkpoint is None:
        return {}
    entries, known = checkpoint.entries, variable_names(checkpoint)
    if names is None:
        names = [key for key in known if entries[key].dtype != "variant"]
    return {
        name: with_values(entries[key].dtype, checkpoint.numpy(key))
        for name, key in _keys(known, names).items()
    }


def npy_of(name: str, array: Array) -> bytes:
    """In a dtype that `numpy.load` reads without pickle or ml_dtypes."""
    _limit_padding({name: array})
    if array.dtype == object:
        if any(item.endswith(b"\0") for item in array.reshape(-1)):
            message = f"A string in {quote(name)} ends in a zero byte, which a numpy file drops."
            raise InvalidError.of("unreadable-variable", f"{message} Ask for it as JSON.")
        array = array.astype(bytes)
    elif array.dtype.name in dtypes.BY_NAME and array.dtype.isbuiltin == 2:
        array = array.astype(np.float32)
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def npz_of(arrays: dict[str, Array]) -> bytes:
    """Empties `arrays` as it goes. `numpy.savez` would take a key `file` for its own argument."""
    _limit_padding(arrays)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name in list(arrays):
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), npy_of(name, arrays.pop(name)))
    return file.getvalue()


def _limit_padding(arrays: dict[str, Array]) -> None:
    """Refuses strings that would swell: a numpy file pads each to the longest of its array."""
    padded, held = {}, 0
    for name, array in arrays.items():
        if array.dtype == object:
            lengths = [*map(len, array.flat)]
            padded[name] = len(lengths) * max(lengths, default=0)
            held += len(lengths) + sum(lengths)
    if (size := sum(padded.values())) > max(_FREE_PADDING, _MAX_SWELLING * held):
        raise InvalidError.of(
            "unreadable-variable",
            f"A numpy file pads each string of {quote(max(padded, key=padded.__getitem__))} to "
            f"the longest, so {held:,} bytes of strings would take {size:,}. Name the other "
            "variables, and ask for this one as JSON.",
        )


def _open(model: ModelSource, names: Names, limits: Limits) -> Checkpoint | None:
    """None for a model that has no variables, and so needs no checkpoint."""
    if checkpoint := find_checkpoint(model, limits):
        return checkpoint
    try:
        opened = open_model(model, limits)
        document = import_document(read_model(opened, limits=limits), limits)
    except UnreadableError as error:
        if error.diagnostics[0].code in ("missing-file", "outside-link"):
            raise
        raise no_checkpoint() from None
    bodies = filter(None, [document.graph, *document.functions])
    if any(node.op in VARIABLE_OPS for body in bodies for node in body.nodes):
        if opened.saved_model:
            return Checkpoint(opened.saved_model.under("variables"), "variables")
        raise no_checkpoint()
    _keys({}, names or ())
    return None


def _keys(known: dict[str, str | None], names: str | Iterable[str]) -> dict[str, str]:
    """The key that each stands for. A key wins over a name."""
    by_name: dict[str, list[str]] = {}
    for key, name in known.items():
        by_name.setdefault(name or key, []).append(key)
    keys = {}
    for name in [names] if isinstance(names, str) else listed("names", names):
        require_string("names", name)
        found = [name] if name in known else by_name.get(name.removesuffix(":0"), [])
        if len(found) > 1:
            message = f"{len(found)} variables are named {quote(name)}. Give the key of one."
            raise InvalidError.of("ambiguous-reference", message)
        if not found:
            near = suggest(name, dict.fromkeys([*by_name, *known]))
            raise InvalidError.of("unknown-variable", f"No variable {quote(name)}.{near}")
        keys[name] = found[0]
    return keys
