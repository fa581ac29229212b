"""Lists and reads the variables of a model or a checkpoint, or a frozen model's weights."""

from collections.abc import Iterable, Iterator

from graphdef_ir.converter.analysis.evaluation.budget import stored_bytes
from graphdef_ir.converter.analysis.weights import Weight, find_weights
from graphdef_ir.converter.errors import InvalidError, TooLargeError, UnreadableError
from graphdef_ir.converter.findings import Place, quote, suggest
from graphdef_ir.converter.ir.module import Module
from graphdef_ir.converter.ir.tensor import tensor_of
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.model.reading import HoldsModel, Source, read
from graphdef_ir.converter.rewrite.rewriter import refusing_at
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

_MAX_FILLED = 2**28

Names = Iterable[str] | None
Held = Checkpoint | dict[str, Weight]
"""The variables, or the weights among the constants of a model that has none."""


def describe_variables(source: Source, names: Names, limits: Limits) -> list[Variable]:
    held = _open(source, limits)
    known, found = names_in(held), []
    if names is None and isinstance(held, Checkpoint):
        held.require_data()
    for key in known if names is None else keys_of(known, names).values():
        if isinstance(held, Checkpoint):
            entry, value = held.entry(key), None if names is None else held.tensor(key)
            dtype, shape, size = entry.dtype, entry.shape, entry.size
        else:
            tensor = held[key].tensor
            dtype, shape, size = tensor.record.dtype, [*tensor.record.shape], stored_bytes(tensor)
            value = None if names is None else tensor_of(_arrays(held, [key])[0], dtype)
        found.append(
            Variable(key=key, name=known[key], dtype=dtype, shape=shape, bytes=size, value=value)
        )
    return found


def variable_arrays(
    source: Source, names: Names, limits: Limits
) -> Iterator[tuple[str, str, Array]]:
    """Yield the name, the dtype and the value of each variable."""
    held = _open(source, limits)
    keys = keys_of(known := names_in(held), known if names is None else names)
    if isinstance(held, Checkpoint):
        for name, key in keys.items():
            if (dtype := held.entries[key].dtype) != "variant" or names is not None:
                yield name, dtype, held.numpy(key)
        return
    for (name, key), array in zip(keys.items(), _arrays(held, [*keys.values()]), strict=True):
        yield name, held[key].tensor.record.dtype, array


def names_in(held: Held) -> dict[str, str | None]:
    """Return every key, with its name if it has one."""
    if isinstance(held, Checkpoint):
        return variable_names(held)
    return {key: weight.name for key, weight in held.items()}


def held_variables(model: Model) -> Held:
    sources, module = model.sources, model.module
    owner = None if sources.is_embedded else sources.owner
    if not sources.is_embedded and (sources.variables or sources.given_checkpoint is not None):
        return sources.checkpoint()
    is_needed = module.analysis(_has_variables, module)
    checkpoint = checkpoint_of(owner) if owner and (is_needed or owner.saved_model) else None
    if checkpoint and (is_needed or variable_names(checkpoint)):
        return checkpoint
    if not is_needed:
        return module.analysis(find_weights, module)
    if owner and owner.saved_model:  # Opening this says which file is missing.
        return Checkpoint(owner.saved_model.under("variables"), "variables")
    raise no_checkpoint()


def _has_variables(module: Module) -> bool:
    return any(node.traits.variable for graph in module.graphs for node in graph.nodes)


def _open(source: Source, limits: Limits) -> Held:
    checkpoint = None
    if not isinstance(source, Document | dict | Model | HoldsModel):
        checkpoint = find_checkpoint(source, limits)
    if checkpoint and variable_names(checkpoint):
        return checkpoint
    try:
        model = read(source, limits)
    except UnreadableError as error:
        if checkpoint:
            return checkpoint
        if error.diagnostics[0].code in ("missing-file", "outside-link", "damaged-file"):
            raise
        raise no_checkpoint() from None
    return held_variables(model)


def _arrays(weights: dict[str, Weight], keys: list[str]) -> list[Array]:
    """A `fill` takes no room in the graph, so its size is checked before it is expanded."""
    tensors = [weights[key].tensor for key in keys]
    filled = (tensor for tensor in tensors if tensor.record.fill is not None)
    if sum(tensor.size for tensor in filled) > _MAX_FILLED:
        message = "The constants that repeat one value are too large to expand. Name others."
        raise TooLargeError.of("result-too-large", message)
    with refusing_at(Place()):
        return [tensor.numpy() for tensor in tensors]


def keys_of(known: dict[str, str | None], names: Iterable[str]) -> dict[str, str]:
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
