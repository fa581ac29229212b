"""Elementwise ops, activations and losses, on edge values, as TensorFlow computes them."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check, op_types

pytestmark = pytest.mark.slow
raw = tf.raw_ops
FINITE = [-30, -2.5, -1, -0.5, -1e-6, 0, 1e-6, 0.3, 0.5, 1, 1.5, 2.5, 7, 30]
EDGES = np.float32([*FINITE, np.inf, -np.inf, np.nan])
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]


def check_ops(ops, *inputs, **options):
    """Each op on the same inputs, and on empty ones. On failure, `yN` is the Nth op."""

    def apply(*xs):
        graph = tf.compat.v1.get_default_graph()
        names = [[arg.name for arg in graph.op_def_for_type(op).input_arg] for op in ops.split()]
        pairs = zip(ops.split(), names, strict=True)
        return [getattr(raw, op)(**dict(zip(args, xs, strict=True))) for op, args in pairs]

    shapes, empty = [[None, *x.shape[1:]] for x in inputs], [x[:0] for x in inputs]
    return check(apply, *inputs, shapes=shapes, others=[empty], **options)


def pairs(xs, ys=None):
    return [grid.ravel() for grid in np.meshgrid(xs, xs if ys is None else ys)]


def integers(dtype):
    limits = np.iinfo(dtype)
    large = [limits.min + 1, limits.max, limits.max - 1, limits.max // 3, 2**31, 2**32 + 1]
    return np.array(
        [n for n in [-7, -2, -1, 0, 1, 2, 7, *large] if limits.min <= n <= limits.max], dtype
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_functions_of_one_float(dtype):
    ops = """Abs Neg Exp Log Sqrt Rsqrt Square Reciprocal Inv Sign Floor Ceil Round Sin Cos Tan
        Tanh Log1p Expm1 IsNan IsInf IsFinite Sigmoid Relu Relu6 Lgamma Digamma"""
    ops += " Elu Selu Softplus Softsign LeakyRelu" + " Rint" * (dtype != "float16")
    if dtype != "float64":
        ops += " Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erf Erfc"
    check_ops(ops, EDGES.astype(dtype), tolerance=1e-12 if dtype == "float64" else 1e-5)


def test_small_results_keep_their_digits():
    def logarithms(x, y):
        return [tf.math.log(z) for z in (raw.Log1p(x=x), raw.Expm1(x=x), 0.5 * raw.Erfc(x=y))]

    check(logarithms, np.float32([1e-20, 1e-8, 1e-4, 0.1]), np.float32([0.9, 1.1, 4, 9]))
    check(lambda x: tf.math.log(tf.sigmoid(x)), np.float32([-80, -20, -10, 3]))


def test_a_gelu_takes_one_erf_and_no_polynomial():
    model = check(tf.nn.gelu, np.float32(FINITE), ops="Erfc")
    assert "Erf" in op_types(model)
    assert len(op_types(model)) <= 6


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_functions_of_two_floats(dtype):
    ops = """Add AddV2 Sub Mul Div RealDiv Maximum Minimum SquaredDifference Pow FloorDiv FloorMod
        DivNoNan MulNoNan Xdivy Xlogy Xlog1py Less LessEqual Greater GreaterEqual Equal NotEqual"""
    ops += "" if dtype == "float16" else " Mod TruncateMod TruncateDiv ApproximateEqual"
    check_ops(ops + " Atan2" * (dtype == "float32"), *pairs(EDGES.astype(dtype)))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact_and_wrap_around(dtype):
    values = integers(dtype)
    ops = "AddV2 Sub Mul Maximum Minimum Equal BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift"
    check_ops(ops + " Less GreaterEqual" * (dtype != "uint64"), *pairs(values))
    check_ops(
        "Invert PopulationCount" + " Abs Neg Sign Square Relu Relu6" * (dtype[0] == "i"), values
    )
    if dtype != "uint64":
        ops = "Div TruncateDiv FloorDiv FloorMod" + " Mod" * (dtype in ("int32", "int64"))
        check_ops(ops, *pairs(values, values[values != 0]))


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_powers_and_limits_of_integers(dtype):
    def function(x, y):
        return (
            x**y,
            x**3,
            raw.ClipByValue(t=x, clip_value_min=-y, clip_value_max=y),
            tf.maximum(x, 1),
        )

    check(function, *pairs(integers(dtype), np.array([0, 1, 5, 39], dtype)), ops="Pow")


def test_a_reciprocal_is_not_fused_with_a_product():
    check(lambda x: [1 // x, tf.truncatemod(1, x)], np.int32([1, -1, 2, -3]))
    check(lambda x: tf.truncatediv(1, x) * 6, np.int32([1, -1, 2, -3]))
    check(lambda x: [[1.0]] / x * (x + 1), np.float32([2, 3]))


@pytest.mark.parametrize("exponent", [2.0, 4.0])
def test_only_squares_are_fused_into_a_layer_norm(exponent):
    def scaled(x):
        rest = x - tf.reduce_mean(x, -1, True)
        return rest / tf.sqrt(tf.reduce_mean(rest**exponent, -1, True) + 1e-5) * [1.0, 2, 3] + 1

    check(scaled, np.float32([[1, 5, 9], [0, -3, 2]]), shapes=[[None, 3]])


def test_logic():
    check_ops("LogicalAnd LogicalOr Equal NotEqual", *pairs([True, False]))
    check_ops("LogicalNot", np.array([True, False]))


def test_casts():
    def casts(x):
        there = [tf.cast(x, dtype) for dtype in ("bool", "int8", "int64", "float16", "float64")]
        there.append(tf.cast(tf.cast(x, "bfloat16"), "float32"))
        return there, [tf.cast(y, "float32") for y in there]

    check(casts, np.float32(FINITE), ops="Cast")
    check(lambda x: [tf.cast(tf.cast(x, t), "int64") for t in INTEGERS], integers("int64"))


def test_ops_with_attrs_or_many_inputs():
    def function(x, y):
        return [
            raw.AddN(inputs=[x, x, x]),
            raw.AccumulateNV2(inputs=[x, x], shape=x.shape),
            [raw.LeakyRelu(features=x, alpha=alpha) for alpha in (0.1, 2.0, -1.0)],
            raw.ClipByValue(t=x, clip_value_min=-1.0, clip_value_max=y),
            raw.Equal(x=x, y=y, incompatible_shape_error=False),
        ]

    check(function, EDGES, np.float32(1.5))


def test_ops_that_hand_their_input_on():
    def function(x):
        x = raw.StopGradient(input=raw.PreventGradient(input=raw.Snapshot(input=x)))
        x = raw.CheckNumericsV2(tensor=raw.CheckNumerics(tensor=x, message=""), message="")
        x = raw.GuaranteeConst(input=raw.EnsureShape(input=raw.DeepCopy(x=x), shape=[None]))
        x = raw.DebugGradientIdentity(input=raw.Print(input=x, data=[x], first_n=0))
        return raw.IdentityN(input=[x, raw.DebugIdentityV2(input=x) + 1])

    check(function, np.float32(FINITE), ops="Identity Const Placeholder")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softmax_and_losses(dtype):
    def function(x, labels, classes):
        return [
            (raw.Softmax(logits=x), raw.LogSoftmax(logits=x), raw.L2Loss(t=x)),
            raw.Softmax(logits=x[None] - 1e9 * labels),
            raw.SoftmaxCrossEntropyWithLogits(features=x, labels=labels),
            raw.SoftmaxCrossEntropyWithLogits(features=x, labels=labels[:1]),
            raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=classes),
        ]

    x = np.array([[1, 2, 3], [-100, 0, 100]], dtype)
    inputs = [x, np.array([[0.25, 0.75, 0], [1, 0, 0]], dtype), np.int32([2, 0])]
    check(function, *inputs, others=[[one[:0] for one in inputs]])


def test_fake_quantization():
    def function(x, low, high):
        ranges = [(-1, 1), (0.5, 3), (-3, -0.1), (-0.1, 63.65)]
        for bits, narrow in [(8, False), (8, True), (3, False)]:
            form = {"inputs": x, "num_bits": bits, "narrow_range": narrow}
            yield [raw.FakeQuantWithMinMaxArgs(min=m, max=n, **form) for m, n in ranges]
            yield [raw.FakeQuantWithMinMaxVars(min=low[i], max=high[i], **form) for i in (0, 2)]
            yield raw.FakeQuantWithMinMaxVarsPerChannel(min=low, max=high, **form)

    x = np.linspace(-4, 4, 99, dtype="f").reshape(-1, 3)
    limits = np.float32([[-1, -0.3, 0], [2, 5, 0]])
    check(lambda *xs: list(function(*xs)), x, *limits, others=[[x[:0], *limits]])


def test_quantize_and_dequantize():
    def function(x):
        whole = {"input": x, "input_min": -1.0, "input_max": 2.0}
        rows = {"input": x, "input_min": [-3.0, -1], "input_max": [1.0, 2], "axis": 0}
        yield raw.QuantizeAndDequantizeV2(**whole, round_mode="HALF_UP", num_bits=4)
        yield raw.QuantizeAndDequantizeV4(**whole, signed_input=False, range_given=True)
        for form in (
            {**ends, "range_given": given} for ends in (whole, rows) for given in (True, False)
        ):
            yield raw.QuantizeAndDequantizeV3(**form, num_bits=8, narrow_range=True)

    check(lambda x: list(function(x)), np.linspace(-4, 3, 58, dtype="f").reshape(2, -1))


def test_float64_is_narrowed_only_by_force():
    x = np.float64([0.1, 2])
    with pytest.raises(InvalidError, match=r"no float64 kernel for Erf\. With `force`") as refusal:
        check(tf.math.erf, x)
    assert refusal.value.diagnostics[0].code == "onnx-narrowing"
    check(tf.math.erf, x, force=True)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: raw.Cast(x=x, DstT=tf.float16, Truncate=True), "truncates"),
        (lambda x: raw.Equal(x=x, y=[1.0, 2, 3], incompatible_shape_error=False), "broadcast"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(InvalidError, match=reason):
        check(function, np.float32([1, 2]), shapes=[[None]])
