"""Writes arrays as .npy and .npz files, and reads them."""

import io
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np

from graphdef_ir.converter.errors import GraphDefError, InvalidError, TooLargeError, UnreadableError
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.schemas.options import Limits

_FREE_PADDING = 2**26
_MAX_SWELLING = 64
# How zipfile and numpy refuse a file. A header may claim more memory than there is.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, MemoryError, OSError),
    *(OverflowError, RuntimeError, SyntaxError, TypeError, ValueError),
)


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


def read_npz(file: IO[bytes], limits: Limits) -> dict[str, Array]:
    """Read what `numpy.savez` writes, except pickles, which could run any code."""
    arrays, what = {}, "The file of arrays is no .npz file"
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > limits.max_unpacked:
                message = f"The .npz file unpacks to more than {limits.max_unpacked:,} bytes."
                raise TooLargeError.of("archive-too-large", message)
            for entry in archive.infolist():
                name = entry.filename.removesuffix(".npy")
                what = f"{quote(name)} in the .npz file is damaged, is there twice, or is a pickle"
                is_plain = entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                if name in arrays or not is_plain:
                    raise zipfile.BadZipFile
                with archive.open(entry) as member:
                    arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
    except GraphDefError:
        raise
    except _DAMAGE:
        cure = "Write it with `variables` or `numpy.savez`, without arrays of objects."
        raise UnreadableError.of("damaged-file", f"{what}. {cure}") from None
    return arrays


def read_npy(data: bytes) -> Array:
    try:
        array: Array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except _DAMAGE:
        message = "This is no .npy file. Write it with `numpy.save`, and without objects."
        raise UnreadableError.of("damaged-file", message) from None
    return array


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
