"""Writes arrays as .npy and .npz files."""

import io
import zipfile

import numpy as np

from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array

_FREE_PADDING = 2**26
_MAX_SWELLING = 64


def npy_of(name: str, array: Array) -> bytes:
    """Write an array in a dtype that `numpy.load` reads without pickle or ml_dtypes."""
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
