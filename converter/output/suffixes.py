"""What the suffix of an output's name says about its format. Case makes no difference."""

from pathlib import Path

from graphdef_ir.converter.errors import OutputError
from graphdef_ir.converter.targets.table import TARGETS
from graphdef_ir.schemas.options import Encoding, Kind

_ENCODINGS = {suffix: name for name, target in TARGETS.items() for suffix in target.suffixes}
_ARCHIVES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")
_OTHER_FORMATS = {
    *(".tflite", ".h5", ".hdf5", ".keras", ".pt", ".pth", ".safetensors", ".mlmodel"),
    *(".ckpt", ".npy", ".npz", ".csv", ".yaml", ".yml", ".xml", ".html", ".dot"),
    *(".svg", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf"),
}
PICTURE, ARRAYS = "picture in SVG", "numpy file"
_OWN = {PICTURE: (".svg", ".html", ".xml"), ARRAYS: (".npy", ".npz", ".zip")}


def encoding_of(output: str) -> Encoding | None:
    return _ENCODINGS.get(_suffix(output))


def kind_of(output: str) -> Kind | None:
    return "meta_graph" if _suffix(output) == ".meta" else None


def form_of(
    output: str, kind: Kind | None, encoding: Encoding | None
) -> tuple[Kind | None, Encoding]:
    """Fill in the kind and the encoding that were not given."""
    return kind or kind_of(output), encoding or encoding_of(output) or "binary"


def names_a_file(output: str) -> bool:
    return _suffix(output) in (*_ENCODINGS, *_ARCHIVES, *_OTHER_FORMATS)


def require_fitting(output: str, what: str) -> None:
    """Refuse a name that promises another format than `what`, the result, has."""
    suffix = _suffix(output)
    if suffix in _OWN.get(what, ()):
        return
    if suffix in _ARCHIVES:
        raise OutputError(f"{output} would be no archive: write a folder or a file, and pack that")
    if suffix in _OTHER_FORMATS - _ENCODINGS.keys() or (what in _OWN and suffix in _ENCODINGS):
        usual = {PICTURE: ".svg", ARRAYS: ".npz", "document": ".json"}.get(what, ".pb")
        raise OutputError(f"the result is a {what}, and no {suffix} file. End its name in {usual}")


def _suffix(output: str) -> str:
    return Path(output).suffix.lower()
