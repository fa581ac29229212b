"""A call that TensorFlow keeps whole is inlined only if it then runs the same."""

import pytest
import tensorflow as tf

from graphdef_ir import freeze_model
from tests.support import judge
from tests.support.documents import edited, function, graph, node, placeholder
from tests.support.freezing import assert_close, assert_flat, run, run_saved
from tests.support.saving import numbers

pytestmark = pytest.mark.slow

IMAGE, VOLUME = (1, 2, 4, 4), (1, 3, 3, 3, 4)
ONES = [1] * 5


def frozen_alike(folder, build, shape, weights=(1,), **options):
    model = tf.Module()
    model.w, model.training = tf.Variable(numbers(*weights)), tf.Variable(False)
    spec = tf.TensorSpec([None, *shape[1:]])
    serve = tf.function(lambda x: {"y": build(x, model)}, [spec], autograph=False)
    tf.saved_model.save(model, str(folder), signatures=serve)
    frozen, inputs = freeze_model(folder, **options), {"x": numbers(*shape)}
    assert_close(run(frozen, inputs), run_saved(folder, inputs))
    return frozen


def compiled(build):
    return lambda x, model: tf.function(
        lambda x: build(x, model), jit_compile=True, autograph=False
    )(x)


def told(frozen, text):
    return sum(text in change.message for change in frozen.changes)


@pytest.mark.parametrize("edits", [[], [{"edit": "simplify"}]])
@pytest.mark.parametrize(
    ("build", "shape", "weights"),
    [
        (lambda x, m: x + m.w * tf.random.stateless_normal([3], [1, 2]), (2, 3), [3]),
        (lambda x, m: tf.nn.conv2d(x, m.w, 1, "SAME", "NCHW"), IMAGE, [2, 2, 2, 3]),
        (lambda x, m: tf.nn.conv3d(x, m.w, ONES, "SAME"), VOLUME, [2, 2, 2, 2, 4]),
        (
            lambda x, m: tf.nn.conv3d(x, m.w, ONES, "SAME", dilations=[1, 2, 2, 2, 1]),
            VOLUME,
            [2, 2, 2, 4, 4],
        ),
    ],
)
def test_what_needs_xla_stays_a_call(tmp_path, build, shape, weights, edits):
    frozen = frozen_alike(tmp_path, compiled(build), shape, weights, edits=edits)
    assert told(frozen, "Is still a call") == 1


def test_other_compiled_calls_are_inlined_and_the_changes_say_so(tmp_path):
    def build(x, model):
        y = tf.nn.conv3d(x, model.w, ONES, "SAME")
        return tf.cond(model.training, lambda: tf.nn.dropout(y, 0.5), lambda: y)

    frozen = frozen_alike(tmp_path, compiled(build), VOLUME, [2, 2, 2, 4, 4])
    assert_flat(frozen)
    assert told(frozen, "Inlined what XLA was to compile") == 1


def test_the_edit_inlines_a_call_that_would_stay(tmp_path):
    build = compiled(lambda x, m: x * m.w + 0 * tf.random.stateless_normal([3], [1, 2]))
    edits = [{"edit": "inline", "noinline": True}]
    assert_flat(frozen_alike(tmp_path, build, (2, 3), edits=edits))


def test_a_compiled_op_without_a_kernel_for_its_dtype_stays_a_call(tmp_path):
    def pool(dtype):
        return compiled(
            lambda x, _: tf.cast(tf.nn.avg_pool3d(tf.cast(x, dtype), 1, 1, "SAME"), tf.float32)
        )

    assert told(frozen_alike(tmp_path / "half", pool(tf.float16), VOLUME), "no kernel") == 1
    assert_flat(frozen_alike(tmp_path / "single", pool(tf.float32), VOLUME))


def asserting(x, _):
    with tf.control_dependencies([tf.raw_ops.Assert(condition=x[0, 0] > 99, data=[x])]):
        return x * 2


@pytest.mark.parametrize(
    "build",
    [
        lambda x, m: tf.gather(m.w, tf.cast(x, tf.int32) + 99),
        lambda x, _: 7 // tf.cast(x * 0, tf.int32),
        asserting,
    ],
)
def test_what_fails_only_without_xla_stays_a_call(tmp_path, build):
    assert told(frozen_alike(tmp_path, compiled(build), (2, 3), [3]), "could make it fail") == 1


def test_a_constant_index_keeps_no_call(tmp_path):
    assert_flat(frozen_alike(tmp_path, compiled(lambda x, m: x * tf.gather(m.w, 1)), (2, 3), [3]))


def test_a_compile_mark_that_is_false_is_no_mark():
    f = function("f", node("n", "XlaOptimizationBarrier", "x"), returns="n")
    for is_marked in (False, True):
        call = node("y", "f", "x", attrs={"_XlaMustCompile": {"bool": is_marked}})
        document = graph(placeholder("x"), call, functions=[f])
        assert (
            bool(edited(document, {"edit": "inline", "noinline": True})["functions"]) == is_marked
        )


def noisy(model, **options):
    return tf.function(
        lambda x: x * model.w + tf.random.uniform([3], seed=3), autograph=False, **options
    )


@pytest.mark.parametrize("edits", [[], [{"edit": "simplify"}]])
@pytest.mark.parametrize("has_variable", [False, True])
def test_two_calls_of_a_seeded_function_draw_what_they_did(tmp_path, has_variable, edits):
    model = tf.Module()
    model.w = tf.Variable(2.0) if has_variable else 2.0
    # The mark keeps Grappler from inlining the function, which gives both calls the same numbers.
    draw = noisy(model, experimental_attributes={"_noinline": True})

    def twice(x):
        first = draw(x)  # The second call waits for it: two that start at once race for the kernel.
        return {"y": tf.stack([first, draw(x + 0 * first)])}

    serve = tf.function(twice, [tf.TensorSpec([3])], autograph=False)
    tf.saved_model.save(model, str(tmp_path), signatures=serve)
    frozen, x = freeze_model(tmp_path, edits=edits), numbers(3)
    wanted = run_saved(tmp_path, {"x": x})["y"]
    assert (wanted[0] != wanted[1]).all()
    assert_close({"y": judge.run(frozen.model, "y:0", {"x:0": x})}, {"y": wanted})
    assert b"_frozen" not in frozen.model


def test_one_call_of_a_seeded_function_is_inlined(tmp_path):
    assert_flat(frozen_alike(tmp_path, lambda x, m: x + 0 * noisy(m)(x), (2, 3)))
