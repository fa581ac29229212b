"""Arbitrary TensorFlow messages, well-formed or not, for hypothesis."""

import struct

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from tensorflow.core.framework import (
    attr_value_pb2,
    full_type_pb2,
    function_pb2,
    graph_pb2,
    node_def_pb2,
    op_def_pb2,
    tensor_pb2,
    tensor_shape_pb2,
)

from graphdef_ir.converter.ir.values.dtypes import BY_NUMBER
from tests.support.tools import IS_DEEP_RUN


def seeded(examples):
    return settings(
        max_examples=examples * (4 if IS_DEEP_RUN else 1),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def some(strategy, most=3, **options):
    return st.lists(strategy, max_size=most, **options)


def rarely(strategy, usual=None):
    return st.integers(0, 7).flatmap(lambda roll: strategy if roll == 7 else st.just(usual))


def message(cls, **fields):
    """Now and then with field 1000, which TensorFlow does not define."""

    def build(unknown, values):
        built = cls(**values)
        built.MergeFromString(unknown)
        return built

    return st.builds(build, rarely(st.just(b"\xc0\x3e\x07"), b""), st.fixed_dictionaries(fields))


def float_attr(bits):
    return attr_value_pb2.AttrValue.FromString(b"\x25" + struct.pack("<I", bits))


text = st.text(max_size=6)
strings = st.binary(max_size=6) | text.map(str.encode)
int32s = st.integers(-(2**31), 2**31 - 1)
int64s = st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3)
dtypes = st.sampled_from([*BY_NUMBER, 0, 101, 133, 77])
dims = message(tensor_shape_pb2.TensorShapeProto.Dim, size=int64s, name=rarely(text))
shapes = message(
    tensor_shape_pb2.TensorShapeProto, dim=some(dims), unknown_rank=rarely(st.just(True))
)
_TYPED = {
    "int_val": int32s | st.integers(0, 1),
    "half_val": st.integers(0, 2**16 - 1) | int32s,
    "int64_val": int64s,
    "uint32_val": st.integers(0, 2**32 - 1),
    "uint64_val": st.integers(0, 2**64 - 1),
    "bool_val": st.booleans(),
    "string_val": strings,
}
_RAW_KEYS = {"float_val": b"\x2a", "double_val": b"\x32", "scomplex_val": b"\x4a"}
_RAW_KEYS |= {"dcomplex_val": b"\x62", "float8_val": b"\x92\x01"}


@st.composite
def tensors(draw):
    """Of every dtype and storage: content, a full, short, empty or overlong field, or both."""
    dtype = draw(st.sampled_from(list(BY_NUMBER.values())))
    sizes = draw(st.sampled_from([[], [1], [3], [2, 2], [0], [2, 0], [257], [2**20, 2**20]]))
    count = sizes[0] * (sizes[1] if len(sizes) > 1 else 1) if sizes else 1
    shape = {"dim": [{"size": size} for size in sizes]} if sizes or draw(st.booleans()) else None
    tensor = draw(message(tensor_pb2.TensorProto, version_number=rarely(int32s)))
    tensor.MergeFrom(tensor_pb2.TensorProto(dtype=dtype.number, tensor_shape=shape))
    storage = draw(st.sampled_from(["content"] * 3 + ["field"] * 4 + ["both"]))
    if storage != "field" and count < 1000:
        if dtype.family == "string":
            items = draw(st.lists(strings, min_size=1, max_size=3)) * count
            tensor.tensor_content = bytes(map(len, items[:count])) + b"".join(items[:count])
        else:
            tensor.tensor_content = _repeated_bytes(draw, count * dtype.array.itemsize)
    stored = min(draw(st.sampled_from([0, 1, 2, count, count, count + 1])), 258)
    if storage != "content" and dtype.field in _TYPED:
        items = draw(st.lists(_TYPED[dtype.field], min_size=1, max_size=4)) * stored
        getattr(tensor, dtype.field).extend(items[:stored])
    elif storage != "content" and dtype.field in _RAW_KEYS:
        raw = _repeated_bytes(draw, stored * dtype.array.itemsize)
        length = bytes([len(raw) & 127 | 128, len(raw) >> 7])
        tensor.MergeFromString(_RAW_KEYS[dtype.field] + length + raw)
    return tensor


def _repeated_bytes(draw, size):
    return (draw(st.binary(min_size=16, max_size=16)) * (size // 16 + 1))[:size]


def _attr_values(inner):
    funcs = message(
        attr_value_pb2.NameAttrList, name=text, attr=st.dictionaries(text, inner, max_size=2)
    )
    items = {
        "s": strings,
        "i": int64s,
        "f": st.floats(width=32),
        "b": st.booleans(),
        "type": dtypes,
        "shape": shapes,
        "tensor": tensors(),
        "func": funcs,
    }
    value, listed = attr_value_pb2.AttrValue, attr_value_pb2.AttrValue.ListValue
    lists = [message(listed, **{key: some(item)}) for key, item in items.items()]
    return st.one_of(
        *[message(value, **{key: item}) for key, item in items.items()],
        message(value, list=st.one_of(*lists, message(listed, s=some(strings), i=some(int64s)))),
        message(value, placeholder=text),
        st.integers(0, 2**32 - 1).map(float_attr),
        message(value),
    )


_leaves = message(attr_value_pb2.AttrValue, i=int64s)
attr_values = _attr_values(_attr_values(_leaves))
_attr_names = (
    st.sampled_from(["T", "N", "dtype", "value", "_class", "tf.x", "index", "num_split"]) | text
)
_typical = st.sampled_from(
    [
        attr_value_pb2.AttrValue(type=1),
        attr_value_pb2.AttrValue(type=3),
        attr_value_pb2.AttrValue(i=0),
        attr_value_pb2.AttrValue(i=2),
        attr_value_pb2.AttrValue(list={}),
        attr_value_pb2.AttrValue(list={"s": [b"loc:@a"]}),
        attr_value_pb2.AttrValue(list={"s": [b"loc:@b", b"other"]}),
    ]
)
attrs = st.dictionaries(_attr_names, _typical | _typical | attr_values, max_size=3)
full_types = st.recursive(
    message(full_type_pb2.FullTypeDef, type_id=st.sampled_from([0, 1000, 9]), s=st.none() | text),
    lambda inner: message(full_type_pb2.FullTypeDef, args=some(inner, 2), i=st.none() | int64s),
    max_leaves=3,
)
_NAMES = ["a", "b", "c", "A", "_d", "e/f"]
_OPS = ["Const", "Identity", "AddN", "Split", "TopKV2", "NoOp", "Custom", "_Arg", "_Retval", "f"]
_SUFFIXES = ["", "", ":0", ":1", ":01", ":output:0", ":output", ":indices:0", ":sum:0", ":y:0"]
edges = st.builds(str.__add__, st.sampled_from([*_NAMES, "x", "gone"]), st.sampled_from(_SUFFIXES))
_controls = st.sampled_from([f"^{name}" for name in [*_NAMES, "gone"]])
_debug_infos = message(node_def_pb2.NodeDef.ExperimentalDebugInfo, original_node_names=some(text))


@st.composite
def nodes(draw):
    """With names that are legal and unique, and control inputs last. All else is arbitrary."""
    return [
        draw(
            message(
                node_def_pb2.NodeDef,
                name=st.just(name),
                op=st.sampled_from(_OPS),
                input=st.builds(list.__add__, some(edges, 2), some(_controls, 1)),
                device=rarely(text),
                attr=attrs,
                experimental_type=rarely(full_types),
                experimental_debug_info=rarely(_debug_infos),
            )
        )
        for name in draw(some(st.sampled_from(_NAMES), 4, unique=True))
    ]


def _arg_defs(names):
    handles = st.fixed_dictionaries({"dtype": dtypes, "shape": st.none() | shapes})
    return st.tuples(
        *[
            message(
                op_def_pb2.OpDef.ArgDef,
                name=st.just(name),
                description=rarely(text),
                type=dtypes,
                type_attr=rarely(st.just("T")),
                number_attr=rarely(st.just("N")),
                type_list_attr=rarely(st.just("L")),
                is_ref=st.booleans(),
                handle_data=rarely(some(handles)),
                experimental_full_type=rarely(full_types),
            )
            for name in names
        ]
    )


def functions(name):
    attr_defs = message(
        op_def_pb2.OpDef.AttrDef,
        name=text,
        type=st.sampled_from(["int", "list(int)", "type"]),
        default_value=rarely(attr_values),
        allowed_values=rarely(attr_values),
        has_minimum=st.booleans(),
        minimum=int64s,
    )
    signatures = message(
        op_def_pb2.OpDef,
        name=st.just(name),
        input_arg=some(st.sampled_from(["x", "w"]), unique=True).flatmap(_arg_defs),
        output_arg=some(st.sampled_from(["y", "a"]), unique=True).flatmap(_arg_defs),
        control_output=some(st.sampled_from(["p", "q"]), unique=True),
        attr=some(attr_defs, 2),
        summary=rarely(text),
        description=rarely(text),
        deprecation=rarely(message(op_def_pb2.OpDeprecation, version=st.integers(0, 2))),
        is_stateful=st.booleans(),
        is_aggregate=st.booleans(),
    )
    indices = st.integers(0, 2)
    return message(
        function_pb2.FunctionDef,
        signature=signatures,
        node_def=nodes(),
        attr=attrs,
        ret=st.dictionaries(st.sampled_from(["y", "a", "z"]), edges | st.just("")),
        control_ret=st.dictionaries(st.sampled_from(["p", "r"]), st.sampled_from([*_NAMES, ""])),
        arg_attr=st.dictionaries(indices, message(function_pb2.FunctionDef.ArgAttrs, attr=attrs)),
        resource_arg_unique_id=st.dictionaries(indices, indices),
    )


libraries = message(
    function_pb2.FunctionDefLibrary,
    function=some(st.sampled_from(["f", "<lambda>", ""]), 2, unique=True).flatmap(
        lambda names: st.tuples(*map(functions, names))
    ),
    gradient=some(message(function_pb2.GradientDef, function_name=text, gradient_func=text), 1),
    registered_gradients=some(message(function_pb2.RegisteredGradient, gradient_func=text), 1),
)
graphs = message(
    graph_pb2.GraphDef,
    node=nodes(),
    library=st.none() | libraries,
    versions=st.none() | st.fixed_dictionaries({"producer": int32s, "bad_consumers": some(int32s)}),
    version=rarely(int32s),
    debug_info=rarely(
        st.just({"files": ["a.py"], "name_to_trace_id": {"a@": 1, "b@f": 2, "c": 3}})
    ),
)
