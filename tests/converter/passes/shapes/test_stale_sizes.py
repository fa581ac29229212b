"""`set_shape` gives what tracing for the new shape gives, or refuses and names the cure."""

import re
import shlex

import keras
import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, edit_document, export_model, freeze_model, import_json
from tests.support import generated, judge, models
from tests.support.documents import imported, refused
from tests.support.simplifying import after, built

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
W = RANDOM.normal(size=(2, 4)).astype("f4")
K = RANDOM.normal(size=(2, 2, 2, 2)).astype("f4")


def set_shape(shape, node="x0", **keys):
    return {"edit": "set_shape", "node": node, "shape": list(shape), **keys}


def cures_in(message):
    flags = re.findall(r"--set-value ('[^']*'|\S+)", message)
    pairs = (shlex.split(flag)[0].split("=") for flag in flags)
    return [{"edit": "set_value", "node": node, "text": text} for node, text in pairs]


def assert_like_tracing(model, compute, shape):
    x = RANDOM.normal(size=[3 if size == -1 else size for size in shape]).astype("f4")
    got, wanted = (
        generated.run_steps(one, ["y:0"], [{"x0:0": x}]) for one in (model, built(compute, x.shape))
    )
    generated.assert_same_numbers(got, wanted, 1e-5)


def time_major(x):
    rows = tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 2]) @ W
    return tf.transpose(tf.reshape(rows, [x.shape[1], x.shape[0], 4]), [1, 0, 2])


def conv(x, padding="SAME"):
    return tf.nn.conv2d(x, K, 1, padding)


def looped(x):
    step = lambda i, total: (i + 1, total + x[:, i])  # noqa: E731
    return tf.while_loop(lambda i, _: i < x.shape[1], step, (0, x[:, 0]))[1]


def v1_looped(x):
    tf.compat.v1.disable_control_flow_v2()
    try:
        return tf.scan(lambda total, row: total + row, tf.transpose(x, [1, 0]))
    finally:
        tf.compat.v1.enable_control_flow_v2()


def centre(x):
    start = (x.shape[1] - 4) // 2
    return x[..., start : start + 4, :]


IMAGE = [1, 8, 8, 2], [2, 12, 10, 2]
FOLLOWING = {
    "time major": (time_major, [1, 5, 2], [3, 5, 2]),
    "time major, open": (time_major, [2, 5, 2], [-1, 5, 2]),
    "flatten": (lambda x: tf.reshape(x, [x.shape[0], -1]), [1, 2, 2], [-1, 2, 2]),
    "a bias as long as the batch": (lambda x: x @ W + tf.zeros([4]), [4, 2], [-1, 2]),
    "an addition of Keras": (lambda x: keras.ops.add(x @ W, tf.sin(x @ W)), [1, 2], [-1, 2]),
    "convolutions": (lambda x: tf.nn.max_pool2d(conv(x), 2, 2, "VALID"), *IMAGE),
    "padding": (lambda x: conv(tf.pad(x, [[0, 0], [3, 0], [1, 1], [0, 0]]), "VALID"), *IMAGE),
    "margins": (lambda x: x[:, 2:-2, 1:], *IMAGE),
    "the last step": (lambda x: x[:, -1] + x[:, 0], [1, 7], [1, 20]),
    "a mean": (lambda x: tf.reduce_mean(x, [1, 2]) @ W, *IMAGE),
    "rows": (lambda x: tf.reshape(x, [-1, 2]) @ W, *IMAGE),
    "a size that was open": (lambda x: x[:, :3], [1, None], [1, 20]),
}
CURABLE = {
    "resize": (lambda x: tf.image.resize(x, [2 * x.shape[1], 2 * x.shape[2]]), *IMAGE),
    "two resizes": (lambda x: CURABLE["resize"][0](CURABLE["resize"][0](x)), *IMAGE),
    "centre": (centre, [1, 8, 2], [1, 12, 2]),
    "flatten": (lambda x: tf.reshape(x, [x.shape[0], -1]), [1, 2, 2], [2, 4, 4]),
    "flatten, open": (lambda x: tf.reshape(x, [-1, x.shape[1] * 2]), [None, 2, 2], [-1, 4, 2]),
    "time major": (time_major, [1, 5, 2], [1, 10, 2]),
    "zeros": (tf.zeros_like, [40, 3], [2, 3]),
    "many zeros": (lambda x: tf.zeros_like(x) + tf.reduce_max(x), [40, 30], [2, 30]),
    "zeros that broadcast": (lambda x: tf.zeros_like(x) + x, [40, 3], [1, 3]),
    "zeros, open": (lambda x: tf.zeros_like(x) + x, [40, 30], [-1, 30]),
    "zeros as more rows": (lambda x: tf.concat([x, tf.ones_like(x)], 0), [4, 3], [2, 3]),
    "a counted mean": (lambda x: tf.reduce_sum(x, 1) / x.shape[1], [1, 7], [1, 20]),
    "a count": (lambda x: tf.reduce_max(x) * tf.reduce_sum(tf.ones_like(x)), [1, 7], [1, 20]),
    "the last step": (lambda x: x[:, x.shape[1] - 1], [1, 7], [1, 20]),
    "a half": (lambda x: x[:, x.shape[1] // 2 :], [1, 8], [1, 20]),
    "sort": (lambda x: tf.math.top_k(x, x.shape[1]).values, [1, 7], [1, 20]),
    "loop": (looped, [1, 7], [1, 20]),
    "v1 loop": (v1_looped, [1, 7], [1, 20]),
}
INCURABLE = {
    "one row": (lambda x: x[0], [1, 4], [3, 4]),
    "noise": (lambda x: x + tf.random.normal(x.shape), [1, 4], [-1, 4]),
    "filled up": (lambda x: tf.pad(x, [[0, 0], [0, 10 - x.shape[1]]]), [1, 7], [1, 5]),
    "global pool": (lambda x: tf.nn.avg_pool2d(x, x.shape[1], 1, "VALID"), *IMAGE),
    "reversed": (lambda x: tf.gather(x, np.arange(x.shape[1])[::-1], axis=1), [1, 7], [1, 9]),
    "unrolled": (lambda x: tf.add_n(tf.unstack(x, axis=1)), [1, 7], [1, -1]),
    "either axis": (lambda x: tf.reshape(tf.transpose(x, [1, 0, 2]), [5, 2]), [1, 5, 2], [3, 5, 2]),
    "behind an unknown shape": (
        lambda x: tf.reshape(tf.numpy_function(np.abs, [x], tf.float32), [-1, x.shape[1]]),
        [1, 4],
        [1, 8],
    ),
}


@pytest.mark.parametrize("name", FOLLOWING)
def test_what_follows_the_input_is_written(name):
    compute, old, new = FOLLOWING[name]
    assert_like_tracing(after(built(compute, old), set_shape(new)), compute, new)


@pytest.mark.parametrize("name", CURABLE)
def test_the_values_that_a_refusal_names_mend_it_in_either_order(name):
    compute, old, new = CURABLE[name]
    model, edit = built(compute, old), set_shape(new)
    fault = refused(edit_document, imported(model), [edit, {"edit": "simplify"}])
    assert (fault.code, fault.pointer) == ("stale-size", "/edits/0")
    cures = cures_in(fault.message)
    for edits in ([*cures, edit], [edit, *cures]):
        assert_like_tracing(after(model, *edits), compute, new)


@pytest.mark.parametrize("name", INCURABLE)
def test_only_force_writes_what_cannot_be_shown_right(name):
    compute, old, new = INCURABLE[name]
    document = imported(built(compute, old))
    assert refused(edit_document, document, [set_shape(new)]).code == "stale-size"
    changes = edit_document(document, [set_shape(new, force=True)]).changes
    assert any(re.search("old size|still fail", change.message) for change in changes)
    assert len(edit_document(document, [set_shape(old)]).changes) == 1


def test_a_constant_that_is_to_stay_is_confirmed_with_its_own_value():
    def compute(x):
        return tf.image.resize(x, [5, 5])

    model, edit = built(compute, IMAGE[0]), set_shape(IMAGE[1])
    cures = cures_in(refused(edit_document, imported(model), [edit]).message)
    assert [cure["text"] for cure in cures] == ["[5,5]"]
    assert_like_tracing(after(model, edit, *cures), compute, IMAGE[1])


def test_a_transposed_convolution_with_two_sizes_takes_any_batch():
    def compute(x):
        return tf.nn.conv2d_transpose(x, K, [6, 6], 2)

    new = [-1, 3, 3, 2]
    assert_like_tracing(after(built(compute, [1, 3, 3, 2]), set_shape(new)), compute, new)


@pytest.fixture(scope="module")
def recurrent(tmp_path_factory):
    layers = keras.layers
    model = keras.Sequential(
        [layers.Conv1D(4, 3), layers.GRU(3, return_sequences=True), layers.LSTM(3)]
    )
    model(np.zeros([2, 10, 2], "f4"))
    holder, folder = tf.Module(), tmp_path_factory.mktemp("recurrent")
    holder.weights = [variable.value for variable in model.variables]
    serve = tf.function(lambda x: {"y": model(x)}, [tf.TensorSpec([2, 10, 2], name="x")])
    tf.saved_model.save(holder, folder, signatures=serve)
    return model, folder


def test_freeze_gives_recurrent_layers_a_new_batch_and_new_steps(recurrent):
    model, folder = recurrent
    longer = set_shape([-1, 20, 2], "x")
    with pytest.raises(InvalidError) as refusal:
        freeze_model(folder, edits=[longer])
    cures = cures_in(str(refusal.value))
    for steps, edits in ((10, [set_shape([-1, 10, 2], "x")]), (20, [*cures, longer])):
        x = RANDOM.normal(size=(5, steps, 2)).astype("f4")
        got = judge.run(freeze_model(folder, edits=edits).model, "y:0", {"x:0": x})
        np.testing.assert_allclose(got, model(x), atol=1e-5)


def test_the_constants_in_a_saved_models_functions_can_be_set(recurrent):
    model, folder = recurrent
    document, longer = import_json(folder), set_shape([2, 20, 2], "x")
    cures = cures_in(refused(edit_document, document, [longer]).message)
    assert cures and all("@" in cure["node"] for cure in cures)
    edited = export_model(edit_document(document, [longer, *cures]).document).model
    x, saved = RANDOM.normal(size=(2, 20, 2)).astype("f4"), folder / "saved_model.pb"
    original = saved.read_bytes()
    saved.write_bytes(edited)
    got = models.run_with_session_loader(folder, x=x)["y"]
    saved.write_bytes(original)
    np.testing.assert_allclose(got, model(x), atol=1e-5)


@pytest.mark.parametrize(
    "make", [tf.range, lambda n: tf.ones([tf.cast(n * 2, tf.int32)])], ids=["range", "cast"]
)
def test_a_float_that_decides_a_size_leaves_no_stale_shapes(make):
    with tf.Graph().as_default() as graph:
        scale = tf.identity(tf.constant([2.0], name="scale"), "scaled")
        tf.multiply(make(tf.constant(3.0, name="limit")), scale, name="y")
    model = graph.as_graph_def(add_shapes=True)
    new = after(model, {"edit": "set_value", "node": "limit", "text": "5"})
    assert (
        judge.run(new.SerializeToString(), "y:0", {}).tolist() == (make(5.0) * 2).numpy().tolist()
    )
    scaled = after(model, {"edit": "set_value", "node": "scale", "text": "[4]"})
    assert "_output_shapes" in scaled.node[-1].attr


@pytest.mark.parametrize("batch", [8, 1, -1])
def test_inputs_that_share_a_batch_get_the_new_one_and_a_matrix_does_not(batch):
    def compute(x, matrix, y, z):
        return tf.reshape(x @ matrix, [4, 2, 2]) + (y + z)

    model = built(compute, (4, 4), (4, 4), (4, 2, 2), (4, 2, 2))
    edited = edit_document(model, [set_shape([batch, 4])])
    assert [one.node for one in edited.changes if "shares its batch" in one.message] == ["x2", "x3"]
    rows = 3 if batch == -1 else batch
    x, matrix, y = (RANDOM.normal(size=s).astype("f4") for s in ((rows, 4), (4, 4), (rows, 2, 2)))
    feeds = {"x0:0": x, "x1:0": matrix, "x2:0": y, "x3:0": y}
    [[got]] = generated.run_steps(export_model(edited).model, ["y:0"], [feeds])
    np.testing.assert_allclose(got, (x @ matrix).reshape(y.shape) + 2 * y, atol=1e-5)


def test_an_input_keeps_a_batch_that_is_broadcast_or_that_the_request_gives_it():
    edited = edit_document(built(tf.add, (1, 4), (1, 4)), [set_shape([8, 4])])
    assert "x1" not in [change.node for change in edited.changes]
    with pytest.raises(InvalidError):
        edit_document(built(tf.add, (2, 4), (2, 4)), [set_shape([8, 4]), set_shape([2, 4], "x1")])
