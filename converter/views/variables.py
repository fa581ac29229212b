"""Lists and reads the variables of a model, or of a checkpoint by itself."""

from collections.abc import Iterable, Iterator

from graphdef_ir.converter.errors import InvalidError, UnreadableError
from graphdef_ir.converter.findings import quote, suggest
from graphdef_ir.converter.ir.traits import VARIABLE_OPS
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import HoldsModel, Source, read
from graphdef_ir.converter.serde.checkpoints.names import variable_names
from graphdef_ir.converter.serde.checkpoints.opening import (
    checkpoint_of,
    find_checkpoint,
    no_checkpoint,
)
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from graphdef_ir.schemas.document import Document
from graphdef_ir.schemas.options import Limits
from graphdef_ir.schemas.variables import Variable

Names = Iterable[str] | None


def describe_variables(source: Source, names: Names, limits: Limits) -> list[Variable]:
    checkpoint = _checkpoint(source, names, limits)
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


def variable_arrays(
    source: Source, names: Names, limits: Limits
) -> Iterator[tuple[str, str, Array]]:
    """Yield the name, the dtype and the value of each variable."""
    if (checkpoint := _checkpoint(source, names, limits)) is None:
        return
    entries, known = checkpoint.entries, variable_names(checkpoint)
    if names is None:
        names = [key for key in known if entries[key].dtype != "variant"]
    for name, key in _keys(known, names).items():
        yield name, entries[key].dtype, checkpoint.numpy(key)


def _checkpoint(source: Source, names: Names, limits: Limits) -> Checkpoint | None:
    """Return None for a model that has no variables, and so needs no checkpoint."""
    if not isinstance(source, Document | dict | Model | HoldsModel) and (
        checkpoint := find_checkpoint(source, limits)
    ):
        return checkpoint
    try:
        model = read(source, limits)
    except UnreadableError as error:
        if error.diagnostics[0].code in ("missing-file", "outside-link"):
            raise
        raise no_checkpoint() from None
    document, owner = model.document, model.sources.owner
    bodies = filter(None, [document.graph, *document.functions])
    if any(node.op in VARIABLE_OPS for body in bodies for node in body.nodes):
        if owner and (checkpoint := checkpoint_of(owner)):
            return checkpoint
        if owner and owner.saved_model:  # Opening this says which file is missing.
            return Checkpoint(owner.saved_model.under("variables"), "variables")
        raise no_checkpoint()
    _keys({}, names or ())
    return None


def _keys(known: dict[str, str | None], names: Iterable[str]) -> dict[str, str]:
    """Find the key for each name. A key wins over a name."""
    by_name: dict[str, list[str]] = {}
    for key, name in known.items():
        by_name.setdefault(name or key, []).append(key)
    keys = {}
    for name in names:
        found = [name] if name in known else by_name.get(name.removesuffix(":0"), [])
        if len(found) > 1:
            message = f"{len(found)} variables are named {quote(name)}. Give the key of one."
            raise InvalidError.of("ambiguous-reference", message)
        if not found:
            near = suggest(name, dict.fromkeys([*by_name, *known]))
            raise InvalidError.of("unknown-variable", f"No variable {quote(name)}.{near}")
        keys[name] = found[0]
    return keys
