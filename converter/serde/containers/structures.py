"""Describes a signature's inputs and outputs as the nested Python values of an object graph."""

from collections.abc import Callable
from keyword import iskeyword

from graphdef_ir.converter.errors import Fault
from graphdef_ir.converter.findings import quote
from graphdef_ir.converter.ir.node import Value
from graphdef_ir.converter.ir.signatures import Signature
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.ir.values.shapes import read_shape, write_shape
from graphdef_ir.converter.protos.messages import Proto, merge_stored
from graphdef_ir.converter.serde.containers.object_graph import MISMATCH
from graphdef_ir.schemas.values import Shape

SPARSE_PARTS = ("indices", "values", "dense_shape")


def parameter(key: str) -> str:
    """Return the Python parameter that TensorFlow makes of an input's key.

    A keyword such as `in` would stop the model from loading, so that gets a prefix too.
    """
    name = "".join(char if char.isalnum() else "_" for char in key)
    return name if name[:1].isalpha() and not iskeyword(name) else f"arg_{name}"


def flat_inputs(signature: Signature) -> dict[str, Value]:
    """Return the inputs in the order in which the loader passes them."""
    keys: dict[str, str] = {}
    for key, info in signature.record.inputs.items():
        if not (key and info.value):
            message = "`tf.saved_model.load` takes only dense inputs with keys. List each part."
            raise Fault(MISMATCH, message, "inputs", key)
        if (other := keys.setdefault(parameter(key), key)) != key:
            both = f"{quote(other)} and {quote(key)}"
            message = f"`tf.saved_model.load` would make one parameter of {both}. Rename one."
            raise Fault(MISMATCH, message, "inputs", key)
    values = signature.inputs
    return {key: values[key] for _, key in sorted(keys.items())}


def flat_outputs(signature: Signature) -> list[Value]:
    """Return the outputs in the order in which the loader packs them: by key, then by part."""
    parts: dict[str, dict[str, Value]] = {key: {} for key in sorted(signature.record.outputs)}
    for anchor in signature.anchors("outputs").values():
        assert anchor.entry is not None
        parts[anchor.entry.key]["/".join(anchor.entry.part)] = anchor.inputs[0]
    for key, info in signature.record.outputs.items():
        if info.sparse:
            parts[key] = {part: parts[key][f"sparse/{part}"] for part in SPARSE_PARTS}
        elif not (info.value or (info.composite and info.composite.type_spec)):
            message = "`tf.saved_model.load` needs a `value`, or the `type_spec` of a composite."
            raise Fault(MISMATCH, message, "outputs", key)
    return [value for keyed in parts.values() for value in keyed.values()]


def describes(saved: Proto, concrete: Proto, signature: Signature) -> bool:
    """Whether a saved function has the signature's keys, and the shapes of its inputs."""
    inputs, given = (
        flat_inputs(signature),
        concrete.canonicalized_input_signature.tuple_value.values,
    )
    specs = [v.tensor_spec_value for one in given for v in one.dict_value.fields.values()]
    return (
        [*saved.bare_concrete_function.argument_keywords] == [*inputs]
        and {*concrete.output_signature.dict_value.fields} == {*signature.record.outputs}
        and {spec.name: read_shape(spec.shape) for spec in specs}
        == {key: value.shape for key, value in inputs.items()}
    )


def describe_inputs(saved: Proto, concrete: Proto, inputs: dict[str, Value]) -> None:
    """Write `((), {key: spec})`. As in TensorFlow, a lone input may be given by position."""
    saved.bare_concrete_function.argument_keywords.extend(inputs)
    saved.bare_concrete_function.allowed_positional_arguments = int(len(inputs) == 1)
    given = concrete.canonicalized_input_signature.tuple_value.values
    given.add().tuple_value.SetInParent()
    keywords = given.add().dict_value
    keywords.SetInParent()
    for key, value in inputs.items():
        _describe(keywords.fields[parameter(key)], key, value, value.shape)


def describe_outputs(
    concrete: Proto, signature: Signature, infer: Callable[[Value], Shape]
) -> None:
    """Write `{key: spec}`. `infer` gives the shape of an output that has no recorded one."""
    described, values = concrete.output_signature.dict_value, signature.outputs
    described.SetInParent()
    for key, info in signature.record.outputs.items():
        spec = described.fields[key]
        if info.composite:
            merge_stored(spec.type_spec_value, info.composite.type_spec or b"")
        elif info.sparse:
            spec.type_spec_value.type_spec_class = "SPARSE_TENSOR_SPEC"
            state = spec.type_spec_value.type_state.tuple_value.values
            shape = "unknown" if info.shape is None else info.shape
            state.add().tensor_shape_value.MergeFromString(write_shape(shape))
            state.add().tensor_dtype_value = _dtype_number(values[f"{key}/values"])
        else:
            value = values[key]
            _describe(spec, key, value, infer(value) if value.shape == "unknown" else value.shape)


def _describe(structure: Proto, key: str, value: Value, shape: Shape) -> None:
    spec = structure.tensor_spec_value
    spec.name, spec.dtype = key, _dtype_number(value)
    spec.shape.MergeFromString(write_shape(shape))


def _dtype_number(value: Value) -> int:
    if value.dtype is None:
        message = f"The dtype of {quote(value.edge)} is not known. Define its op in `op_defs`."
        raise Fault(MISMATCH, message)
    return dtypes.dtype_number(dtypes.base(value.dtype))
