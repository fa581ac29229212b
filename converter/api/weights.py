"""Gives a model's variables, or a frozen model's weights, new values."""

import io
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphdef_ir.converter.analysis.weights import find_weights
from graphdef_ir.converter.api.tensors import tensor_from_numpy
from graphdef_ir.converter.errors import InvalidError
from graphdef_ir.converter.findings import counted, quote
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.model.model import Model
from graphdef_ir.converter.pipelines.freeze.resets import keys_reset_at_load
from graphdef_ir.converter.protos.arguments import path_of, require_string
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint, is_readable, with_value
from graphdef_ir.converter.serde.numpy_files import read_npz
from graphdef_ir.converter.views.variables import held_variables, keys_of, names_in
from graphdef_ir.schemas.changes import Change
from graphdef_ir.schemas.values import AttrValue, Tensor


def set_weights(model: Model, given: Any) -> list[Change]:
    """Apply the option `set_weights`: an .npz file's path or bytes, a mapping, or None."""
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        with path_of(given).open("rb") as file:
            given = read_npz(file, model.limits)
    elif isinstance(given, bytes):
        given = read_npz(io.BytesIO(given), model.limits)
    if not (isinstance(given, Mapping) and given):
        message = "`set_weights` must be an .npz file or a mapping, with at least one array."
        raise InvalidError.of("invalid-option", message)
    return [Change(message=assign(model, given))]


def assign(model: Model, values: Mapping[str, Any]) -> str:
    """Set all the values, by key or by name, or refuse and set none. Return what was done."""
    held, by_key = held_variables(model), dict[str, str]()
    known = names_in(held)
    for name in values:
        require_string("name", name)
    for name, key in keys_of(known, values).items():
        if by_key.setdefault(key, name) != name:
            message = f"{quote(by_key[key])} and {quote(name)} are one variable. Give it once."
            raise InvalidError.of("ambiguous-reference", message)
    if isinstance(held, Checkpoint):
        entries = dict(held.entries)
        for key, name in by_key.items():
            if not is_readable(entry := entries[key]):
                message = f"{quote(name)} is a {entry.dtype}, which only TensorFlow can write."
                raise InvalidError.of("unreadable-variable", message)
            if key in model.module.analysis(keys_reset_at_load, model):
                raise InvalidError.of(
                    "weights-mismatch",
                    f"The init op overwrites {quote(name)} whenever the model is loaded. "
                    "Freeze the model, and set the weights of the result.",
                )
            tensor = _fitted(name, values[name], entry.dtype, entry.shape)
            entries[key] = with_value(entry, LazyTensor(tensor, {}).numpy())
        model.set_variables(held.with_entries(entries.values()))
        return f"Set {len(by_key)} of {counted(len(known), 'variable')}."
    tensors = {}
    for key, name in by_key.items():
        old = held[key].tensor.record
        tensors[key] = _fitted(name, values[name], old.dtype, old.shape)
        if (held[key].name or "").endswith("/keys"):
            _require_distinct(name, tensors[key])
    for key, tensor in tensors.items():
        with model.module.preserving(find_weights):
            held[key].node.update_attrs({"value": AttrValue(tensor=tensor)})
            held[key] = held[key]._replace(tensor=LazyTensor(tensor, {}))
    return f"Set {len(by_key)} of {counted(len(known), 'weight')}."


def _fitted(name: str, value: Any, dtype: str, shape: list[int]) -> Tensor:
    """Return the tensor of `value`. An array must have the dtype, and Python's numbers take it."""
    is_array = isinstance(value, np.ndarray | np.generic)
    if not is_array or (list(value.shape) == shape and _stands_for(value.dtype, dtype)):
        try:
            value = tensor_from_numpy(value, dtype)
        except InvalidError as error:
            found = error.diagnostics[0]
            raise InvalidError.of(found.code, f"{quote(name)}: {found.message}") from None
        if value.shape == shape:
            return value  # type: ignore[no-any-return]
    given = f"{value.dtype} {quote(list(value.shape))}"
    message = f"{quote(name)} is {dtype} {shape} in the model, and the new value is {given}."
    raise InvalidError.of("weights-mismatch", message)


def _stands_for(given: np.dtype[Any], dtype: str) -> bool:
    """Whether it is the dtype itself, or the one that `variables` writes in its place."""
    if dtype == "string":
        return given.kind in "OSUT"
    is_foreign = dtype.startswith(("bfloat", "float8", "float4")) or dtypes.BY_NAME[dtype].bits < 8
    return given.name in (dtype, "float32" if is_foreign else dtype.removeprefix("q"))


def _require_distinct(name: str, keys: Tensor) -> None:
    array = LazyTensor(keys, {}).numpy()
    if array.ndim == 1 and len(set(array.tolist())) < array.size:
        message = f"{quote(name)} holds the keys of a table, and the new value repeats one."
        raise InvalidError.of("weights-mismatch", message)
