"""Lists the traced functions of a SavedModel's object graph, with their inputs and outputs."""

from collections.abc import Iterator
from typing import NamedTuple

from graphdef_ir.converter.ir.names import NameMaker
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.shapes import read_shape, write_shape
from graphdef_ir.converter.protos.messages import Proto
from graphdef_ir.converter.serde.containers.object_graph import ROOT, ObjectGraph
from graphdef_ir.converter.serde.containers.structures import SPARSE_PARTS
from graphdef_ir.schemas.containers import TensorInfo
from graphdef_ir.schemas.inspection import TracedFunction
from graphdef_ir.schemas.values import Shape

TRACE = ".trace_"
"""Stands between the path of a function with several traces and the number of one."""
_MAX_PATH = _MAX_PARTS = 1000
_PRINTED = ("bool_value", "int64_value", "float64_value", "string_value")

_Leaf = tuple[str, Proto]


class Spec(NamedTuple):
    name: str
    dtype: int
    shape: Shape


class Trace(NamedTuple):
    name: str
    described: TracedFunction
    """Its inputs and outputs are in the order of the function's args and results."""
    parameters: list[str]
    """The parameter that each tensor is given as, with its place in a list or a dict."""
    has_defaults: bool
    """Whether each Python argument has its default, so that a call with tensors alone runs it."""


def function_paths(objects: ObjectGraph) -> dict[str, int]:
    """Return each traced function by its shortest path of attributes, the nearest first."""
    seen = {ROOT, objects.children(ROOT).get("signatures")}
    found, pending = {}, [("", ROOT)]
    for prefix, parent in pending:
        for name, number in objects.children(parent).items():
            if number in seen or len(prefix) > _MAX_PATH:
                continue
            seen.add(number)
            if objects.functions(number):
                found[prefix + name] = number
            elif objects.kind(number) == "user_object":  # A table's functions are the loader's.
                pending.append((f"{prefix}{name}.", number))
    return found


def traces_of(objects: ObjectGraph, path: str, number: int) -> list[Trace]:
    saved, ids = objects.objects[number], objects.functions(number)
    spec = getattr(saved, objects.kind(number) or "").function_spec
    known = objects.message.concrete_functions
    return [
        _trace(f"{path}{TRACE}{index}" if len(ids) > 1 else path, id, known[id], spec)
        for index, id in enumerate(ids)
        if id in known
    ]


def _trace(name: str, id: str, concrete: Proto, spec: Proto) -> Trace:
    declared = dict(_items(spec.fullargspec))
    names, defaults, keyword_defaults = (
        _items(declared[key]) if key in declared else []
        for key in ("args", "defaults", "kwonlydefaults")
    )
    parameters = [value.string_value for _, value in names][spec.is_method :]
    usual = dict(zip(reversed(parameters), (v for _, v in reversed(defaults)), strict=False))
    usual |= keyword_defaults
    given = [_items(part) for _, part in _items(concrete.canonicalized_input_signature)]
    by_position, by_keyword = given if len(given) == 2 else ([], [])
    parameters += [f"args_{index}" for index in range(len(by_position))]
    arguments = [*zip(parameters, (v for _, v in by_position), strict=False), *by_keyword]
    leaves = [leaf for key, value in arguments for leaf in _leaves(key, value)]
    fixed = {key: _printed(value) for key, value in leaves if not _is_tensor(value)}
    usual_leaves = {k: _printed(v) for key, value in usual.items() for k, v in _leaves(key, value)}
    results = [
        leaf
        for key, value in _items(concrete.output_signature) or [("0", concrete.output_signature)]
        for leaf in _leaves(key if _has_keys(concrete.output_signature) else f"output_{key}", value)
    ]
    described = TracedFunction(
        function=id,
        inputs=_tensors([(value.tensor_spec_value.name or key, value) for key, value in leaves]),
        outputs=_tensors(results),
        arguments=fixed,
    )
    tensors = [key for key, value in leaves if _is_tensor(value)]
    return Trace(name, described, tensors, fixed.items() <= usual_leaves.items())


def tensor_specs(structure: Proto) -> list[Spec]:
    """Return its plain tensors, in the order of a function's args or results."""
    return [Spec(one.name, one.dtype, read_shape(one.shape)) for one in _plain(structure)]


def set_shapes(structure: Proto, shapes: list[Shape]) -> None:
    for spec, shape in zip(_plain(structure), shapes, strict=True):
        spec.shape.ParseFromString(write_shape(shape))


def _plain(structure: Proto) -> list[Proto]:
    leaves = (value for _, value in _leaves("", structure))
    return [value.tensor_spec_value for value in leaves if value.HasField("tensor_spec_value")]


def _has_keys(value: Proto) -> bool:
    return value.WhichOneof("kind") in ("dict_value", "named_tuple_value")


def _items(value: Proto) -> list[_Leaf]:
    """Return what a list, a tuple or a dict holds, in the order in which TensorFlow flattens it."""
    kind = value.WhichOneof("kind")
    if kind in ("list_value", "tuple_value"):
        return [(str(index), item) for index, item in enumerate(getattr(value, kind).values)]
    fields = value.dict_value.fields
    named = [(pair.key, pair.value) for pair in value.named_tuple_value.values]
    return named or [(key, fields[key]) for key in sorted(fields)]


def _leaves(key: str, value: Proto) -> Iterator[_Leaf]:
    if not (items := _items(value)):
        yield key, value
    for inner, item in items:
        yield from _leaves(f"{key}_{inner}", item)


def _is_tensor(value: Proto) -> bool:
    return (value.WhichOneof("kind") or "").endswith("_spec_value")


def _tensors(leaves: list[_Leaf]) -> dict[str, TensorInfo]:
    """A sparse or ragged tensor gives one entry for each part, whose type only the function has."""
    keys, found = NameMaker(()), dict[str, TensorInfo]()
    for key, value in (leaf for leaf in leaves if _is_tensor(leaf[1])):
        spec = getattr(value, value.WhichOneof("kind"))
        if value.HasField("type_spec_value"):
            is_sparse = spec.type_spec_class == spec.SPARSE_TENSOR_SPEC
            parts = SPARSE_PARTS if is_sparse else range(min(spec.num_flat_components, _MAX_PARTS))
            found |= {keys.fresh(f"{key}/{part}"): TensorInfo() for part in parts}
        else:
            dtype, shape = dtypes.dtype_name(spec.dtype), read_shape(spec.shape)
            found[keys.fresh(key)] = TensorInfo(dtype=dtype, shape=shape)
    return found


def _printed(value: Proto) -> str:
    kind = value.WhichOneof("kind")
    if kind in _PRINTED:
        return repr(getattr(value, kind))
    return "None" if kind == "none_value" else " ".join(str(value).split())
