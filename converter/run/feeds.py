"""Checks the inputs that the user gives, and makes up the others."""

import io
import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from graphdef_ir.converter.errors import Fault, InvalidError, TooLargeError
from graphdef_ir.converter.findings import quote, quote_some, suggest
from graphdef_ir.converter.ir.shapes import compatible
from graphdef_ir.converter.ir.tensor import LazyTensor
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.elements import Array
from graphdef_ir.converter.passes.interface.set_value import parse_value
from graphdef_ir.converter.pipelines.option_values import pairs
from graphdef_ir.converter.pipelines.requested_edits import as_text
from graphdef_ir.converter.run.sizes import choose_sizes
from graphdef_ir.converter.run.subject import Arrays, Domain, Input, Subject
from graphdef_ir.converter.serde.numpy_files import read_npz
from graphdef_ir.schemas.options import EngineOptions
from graphdef_ir.schemas.running import Fed
from graphdef_ir.schemas.values import Shape

Keys = Mapping[str, str]
"""For each input that the subjects share, the key under which one subject has it."""
_MAX_ELEMENTS = 2**28
_MAX_NAMED = 8
# The largest made-up float of each draw. The last is that of pixels.
_SPREADS = (1, 1, 1, 1, 4, 16, 64, 255)


class Feeds(NamedTuple):
    arrays: Arrays
    described: dict[str, Fed]

    def run(self, subject: Subject, keys: Keys) -> Arrays:
        """Run a subject. If that fails, say which inputs were made up."""
        try:
            return subject.run(self.of(keys))
        except InvalidError as error:
            made_up = [f"{k} {one.shape}" for k, one in self.described.items() if one.made_up]
            is_layout = "NHWC" in str(error)
            if not (made_up or is_layout) or error.diagnostics[0].code != "run-failed":
                raise
            cure = f"If the made-up {quote_some(made_up, _MAX_NAMED)} caused that, use `feed`."
            if is_layout:
                cure = "For a graph with its channels first, use `--engine onnxruntime`."
            raise InvalidError.of("run-failed", f"{error} {cure}") from None

    def of(self, keys: Keys) -> Arrays:
        return {keys[key]: array for key, array in self.arrays.items() if key in keys}


def make_feeds(subjects: Sequence[tuple[Subject, Keys]], options: EngineOptions) -> Iterator[Feeds]:
    """Yield sets of inputs that fit all `subjects`. They differ in their made-up values."""
    inputs: dict[str, Input] = {}
    for subject, keys in subjects:
        for key, own in keys.items():
            one = subject.inputs[own]
            inputs[key] = _merged(key, inputs.get(key, one), one)
    given = _given(inputs, options)
    missing = {key: one for key, one in inputs.items() if key not in given and not one.is_optional}

    def count_flaws(shapes: Mapping[str, Shape]) -> int:
        own = ((s, {keys[k]: v for k, v in shapes.items() if k in keys}) for s, keys in subjects)
        return sum(subject.count_flaws(renamed) for subject, renamed in own)

    shapes: dict[str, Shape] = {key: [*array.shape] for key, array in given.items()}
    sizes = choose_sizes(
        shapes | {key: one.shape for key, one in missing.items()},
        count_flaws,
        lambda: (size for subject, _ in subjects for size in subject.known_sizes()),
    )
    domains = {k: [s.domain(keys[k]) for s, keys in subjects if k in keys] for k in missing}
    described = {
        key: Fed(dtype=one.dtype, shape=sizes[key], made_up=key in missing)
        for key, one in inputs.items()
        if key in sizes
    }
    for draw in range(len(_SPREADS)):
        made = {
            key: _make_up(key, one.dtype, sizes[key], domains[key], options.seed or 0, draw)
            for key, one in missing.items()
        }
        yield Feeds(given | made, described)


def _merged(key: str, one: Input, other: Input) -> Input:
    if one.dtype != other.dtype or not compatible(one.shape, other.shape):
        types = f"the first takes {_type(one)}, and the second takes {_type(other)}"
        raise InvalidError.of("invalid-feed", f"No value of {quote(key)} fits both: {types}.")
    shape = other.shape if one.shape == "unknown" else one.shape
    if isinstance(shape, list) and isinstance(other.shape, list):
        shape = [*map(max, shape, other.shape)]
    return Input(one.name, one.dtype, shape, one.is_optional and other.is_optional)


def _given(inputs: dict[str, Input], options: EngineOptions) -> Arrays:
    keys = {name: k for k, one in inputs.items() for name in (one.name, f"{one.name}:0")}
    given = {}
    for name, value in (*_in_file(options).items(), *pairs("feed", options.feed)):
        if (key := name if name in inputs else keys.get(name)) is None:
            taken = quote_some([*inputs], _MAX_NAMED) or "none"
            message = f"No input {quote(name)}.{suggest(name, inputs)} The model takes {taken}."
            raise InvalidError.of("invalid-feed", message)
        given[key] = _fitted(key, inputs[key], value)
    return given


def _in_file(options: EngineOptions) -> Arrays:
    if options.feeds is None:
        return {}
    if isinstance(options.feeds, bytes):
        return read_npz(io.BytesIO(options.feeds), options.limits)
    if not isinstance(options.feeds, str | os.PathLike):
        message = "`feeds` is the path or the bytes of an .npz file. A mapping goes to `feed`."
        raise InvalidError.of("invalid-option", message)
    with Path(options.feeds).open("rb") as file:
        return read_npz(file, options.limits)


def _fitted(key: str, wanted: Input, value: Any) -> Array:
    """Return a feed as an array, or refuse it. Text and Python's numbers take the input's dtype."""
    dtype, wants = dtypes.BY_NAME[wanted.dtype], f"{quote(key)} takes {_type(wanted)}"
    if isinstance(value, bytes) or (dtype.family == "string" and isinstance(value, list | tuple)):
        array = np.array(value, object)
    elif hasattr(value, "__array__"):
        array = np.asarray(value)
    else:
        is_list = wanted.shape == "unknown" and str(value).startswith("[")
        shape = [-1] if is_list else wanted.shape
        try:
            tensor = LazyTensor(parse_value(as_text(value, "feed"), dtype, shape), {})
        except (Fault, InvalidError) as fault:
            raise InvalidError.of("invalid-feed", f"{wants}. {fault}") from None
        _require_room(key, tensor.size)
        array = tensor.numpy()
    if array.dtype.kind in "OSU":
        items = [x.encode() if isinstance(x, str) else x for x in array.reshape(-1).tolist()]
        array = np.array(items, object).reshape(array.shape)
    elif array.dtype == np.float32 and dtype.layout is None and dtype.family == "float":
        array = array.astype(dtype.array)  # A numpy file cannot hold bfloat16.
    is_text = array.dtype == object and all(isinstance(item, bytes) for item in array.flat)
    found = "string" if is_text else array.dtype.name
    is_quantized = dtype.name.startswith("q") and array.dtype == dtype.array
    if not (found == dtype.name or is_quantized) or not compatible(wanted.shape, [*array.shape]):
        raise InvalidError.of("invalid-feed", f"{wants}, and the feed is {found} {[*array.shape]}.")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _make_up(
    key: str, name: str, shape: list[int], domains: list[Domain], seed: int, draw: int
) -> Array:
    dtype = dtypes.BY_NAME[name]
    # Each input has its own stream, so that giving one changes no other.
    random = np.random.default_rng([seed, zlib.crc32(key.encode()), draw])
    if any(domain.needs_feed for domain in domains):
        message = f"No valid {quote(key)} can be made up. Give {name} {shape} with `feed`."
        raise InvalidError.of("invalid-feed", message)
    _require_room(key, math.prod(shape))
    if dtype.family == "bool":  # A scalar mostly turns training on.
        return np.asarray(random.random(shape) < (0.5 if shape else 0))
    keys = [*next((domain.keys for domain in domains if domain.keys), ())]
    if dtype.family == "string":
        texts = [one for one in keys if isinstance(one, bytes)] or [b"%d" % n for n in range(8)]
        return random.choice(np.array(texts, object), math.prod(shape)).reshape(shape)
    bound = min((domain.bound for domain in domains if domain.bound), default=None)
    numbers = [one for one in keys if not isinstance(one, bytes)]
    if numbers and not bound:
        values = random.choice(np.array(numbers), shape)
    elif bound or dtype.family == "int":
        largest = np.iinfo(dtype.array).max if dtype.family == "int" else 2**11
        # Small positive numbers can be sizes, lengths and divisors. Bytes are mostly pixels.
        low, high = (0, bound or 256) if bound or name == "uint8" else (1, 8)
        values = random.integers(low, min(high, largest + 1), shape)
    else:
        is_positive = any(domain.is_positive for domain in domains)
        values = random.uniform(0.1 if is_positive else -1, 1, shape) * _SPREADS[draw]
        if dtype.family == "complex":
            values = values + 1j * random.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype.array)


def _require_room(key: str, size: int) -> None:
    if size > _MAX_ELEMENTS:
        raise TooLargeError.of("result-too-large", f"{quote(key)} would have {size:,} elements.")


def _type(one: Input) -> str:
    return f"{one.dtype} {'of any shape' if one.shape == 'unknown' else one.shape}"
