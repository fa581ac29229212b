"""Each op that folds gives what TensorFlow's CPU kernel gives, or is left alone."""

import inspect
import zlib

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import load_document
from graphdef_ir.converter.analysis.evaluation.kernel import Unsure
from graphdef_ir.converter.analysis.evaluation.kernel_table import KERNELS, evaluate, is_well_formed
from graphdef_ir.converter.serde.to_core import to_core
from graphdef_ir.schemas.values import AttrValue
from tests.support.generated import seeds
from tests.support.kernel_cases import CASES, Draw

pytestmark = pytest.mark.slow

# In units of the last place, as docs/simplifying.md states.
MAX_ULPS = {"float16": 2, "bfloat16": 2, "float32": 8, "float64": 8}
APPROXIMATE = [op for op, kernel in KERNELS.items() if kernel.approximate]


@pytest.fixture
def body():
    return to_core(load_document(b'{"ir_version": 1, "graph": {"nodes": []}}')).graph


def _attr(key, value):
    if isinstance(value, str):
        return AttrValue(string=value) if key == "data_format" else AttrValue(type=value)
    return AttrValue(**{{bool: "bool", int: "int", list: "ints"}[type(value)]: value})


def folded(body, op, inputs, attrs):
    """The outputs, or None."""
    arrays = [
        np.asarray(a) for given in inputs for a in (given if type(given) is list else [given])
    ]
    types = [{"dtype": AttrValue(type=tf.as_dtype(array.dtype).name)} for array in arrays]
    sources = [body.add("Placeholder", (), dtype).output() for dtype in types]
    names = {"axis": "squeeze_dims"} if op == "Squeeze" else {}
    node = body.add(op, sources, {names.get(k, k): _attr(k, v) for k, v in attrs.items()})
    try:
        return evaluate(node, arrays) if is_well_formed(node) else None
    except Unsure:
        return None


def computed(op, inputs, attrs):
    function = getattr(tf.raw_ops, op)
    tensors = [[*map(tf.constant, i)] if type(i) is list else tf.constant(i) for i in inputs]
    named = dict(zip(inspect.signature(function).parameters, tensors, strict=False))
    return [
        np.asarray(t.numpy(), t.dtype.as_numpy_dtype)
        for t in tf.nest.flatten(function(**named, **attrs))
    ]


def ulps(actual, expected):
    """How many floats apart they are, at most."""
    bits = [
        np.abs(a).reshape(-1).view(f"i{a.itemsize}").astype(np.int64) for a in (actual, expected)
    ]
    ours, theirs = (
        np.where(a.reshape(-1) < 0, -b, b) for a, b in zip((actual, expected), bits, strict=True)
    )
    return int(np.abs(ours - theirs).max(initial=0))


def _agree(op, actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if op in APPROXIMATE and actual.dtype.name in MAX_ULPS:
        return ulps(actual, expected) <= MAX_ULPS[actual.dtype.name]
    if actual.dtype == object:
        return actual.tolist() == expected.tolist()
    return actual.tobytes() == expected.tobytes()


def test_no_kernel_lacks_a_case():
    assert CASES.keys() == KERNELS.keys()


@pytest.mark.parametrize("op", KERNELS)
def test_a_folded_op_gives_what_tensorflow_gives(op, body):
    wrong = []
    for dtype in KERNELS[op].dtypes:
        count, wanted = 0, len(seeds(2 if KERNELS[op].copies else 8))
        for seed in range(20 * wanted):
            inputs, attrs = CASES[op](Draw([zlib.crc32(f"{op} {dtype}".encode()), seed], dtype))
            if (actual := folded(body, op, inputs, attrs)) is None:
                continue
            try:
                expected = computed(op, inputs, attrs)
                if not all(_agree(op, *pair) for pair in zip(actual, expected, strict=True)):
                    wrong.append((dtype, inputs, attrs, actual, expected))
            except tf.errors.OpError as error:
                wrong.append((dtype, error.message[:150], inputs, attrs))
            if (count := count + 1) == wanted:
                break
        assert count == wanted, f"It seldom folds for {dtype}."
    assert not wrong, f"{sorted({case[0] for case in wrong})} {min(map(str, wrong), key=len)}"


def worst_ulps(body, op, dtype, count):
    """In a batch for each magnitude, since one input that is refused spoils its batch."""
    random, found = np.random.default_rng(0), []
    for exponent in np.linspace(-12, 12, 49):
        for sign in (1, -1):
            x = sign * 2.0 ** (exponent + random.uniform(0, 0.5, count))
            inputs = [x, random.uniform(-3, 3, count)] if op == "Pow" else [x]
            inputs = [array.astype(tf.as_dtype(dtype).as_numpy_dtype) for array in inputs]
            if actual := folded(body, op, inputs, {}):
                found.append(ulps(actual[0], computed(op, inputs, {})[0]))
    return max(found)


@pytest.mark.parametrize("op", APPROXIMATE)
def test_a_function_comes_as_close_as_the_manual_says(op, body):
    worst = {d: worst_ulps(body, op, d, 1001) for d in MAX_ULPS if d in KERNELS[op].dtypes}
    print(op, worst)  # With -s, this is the table in docs/simplifying.md.
    assert all(worst[dtype] <= MAX_ULPS[dtype] for dtype in worst), worst


def test_the_comparison_notices_a_sign_and_a_last_digit():
    one = np.float32([1])
    assert _agree("Neg", one, one.copy())
    assert not _agree("Neg", np.float32([0]), np.float32([-0.0]))
    assert ulps(one, np.nextafter(one, 2 * one)) == 1
    assert not _agree("Exp", one, -one)
