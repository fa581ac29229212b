"""Edge values, seeds and dtypes: TensorFlow.js gives TensorFlow's result, or export refuses."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import graphdef_ir
from tests.converter.targets.tfjs.test_tfjs_ops import SCALAR, X, ints, model_of, run, square
from tests.support import judge, tfjs

pytestmark = pytest.mark.slow

raw, v1, Array = tf.raw_ops, tf.compat.v1, tf.TensorArray
BOXES = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.5], [2, 2, 3, 3], [0, 0, 1, 1]])
SCORES = np.float32([0.9, 0.8, 0.7, 0.6])
LARGE = 2**24 + 1
TEXTS = ["a\u00a0b\vc d\te", "é😀x-]", "a\rb\u2028c\nd", ""]


def hidden(value):
    """The value, with neither its elements nor its sizes known before the run."""
    value = tf.convert_to_tensor(value)
    return v1.placeholder_with_default(value, [None] * value.shape.rank)


def lookup(keys, wanted):
    pairs = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys), dtype=tf.int64))
    return v1.lookup.StaticHashTable(pairs, -1).lookup(wanted)


def filled(x, start=0, stop=4, step=1, item=lambda x, i: x[0, i], **options):
    def body(i, found):
        return i + step, found.write(i, item(x, i))

    return tf.while_loop(lambda i, _: i < stop, body, [start, Array(x.dtype, 4, **options)])[1]


def scatters(x):
    weight, flags = tf.constant([1.0, 2.0]), x[0, 0, 0] > -9
    return [
        tf.tensor_scatter_nd_update(weight, [[0]], weight[:1] + 1),
        tf.tensor_scatter_nd_update(x, [[0]], x[1:]) - x,
        tf.not_equal(tf.tensor_scatter_nd_update(flags, [[0]], [False]), flags),
        tf.tensor_scatter_nd_update(tf.cast(x[0, 0, 0] > 0, tf.float32), [[0]], [0.5]),
    ]


def slices(x):
    row, bounds = hidden(x[0, :3]), (-4, -2, 1, 2, 5)
    found = [x[0, :3][2:-2], row[None, ..., -1:1], row[1, hidden(3) : 1], row[2:0:-1]]
    return found + [row[:, a:b] for a, b in itertools.product(bounds, bounds)]


def empty_reductions(x):
    nothing = hidden(x[0, :0])
    return [
        *(how(nothing, 0) for how in (tf.reduce_max, tf.reduce_min, tf.reduce_mean)),
        *(tf.reduce_all(nothing > 0), tf.reduce_max(ints(nothing)), tf.reduce_max(nothing, 1)),
        tf.reduce_min(hidden(x), [1, -1], keepdims=True),
    ]


def patterns(_):
    cases = (r"\s", r"[\s,]+", "[^a-z]", r"[^\s]", ".", "[^-a]", "[]x]", r"\.|[.]", "^", r"\\s")
    return [tf.strings.regex_replace(TEXTS, pattern, "_") for pattern in cases]


def extremes(_):
    nan, inf = np.nan, np.inf
    rows = hidden(np.float32([[nan, 1, 2], [nan, 2, 1], [nan, -inf, -inf], [nan, inf, inf]]))
    return [pick(rows, axis, tf.int32) for pick in (tf.argmax, tf.argmin) for axis in (0, 1)]


def remainders(_):
    numbers = np.float32([0, 1e-20, 1, 2.5, 4, 1e30, np.inf])
    numbers = np.float32([*numbers, *-numbers, np.nan])
    return hidden(numbers[:, None]) % numbers


ELEMENTWISE = {
    "extremes": extremes,
    "remainders": remainders,
    "zero_beside_minus_one": lambda x: [
        tf.reshape(hidden(x[:0]), shape)
        for shape in ([0, -1], np.int64([-1, 2, 0]), [0, hidden(-1)], [0, hidden(3)])
    ],
    "floor_div": lambda x: [(x * 9 // 2) / (tf.abs(x) * 9 // 2 + 3), x // 1e-12],
    "scatters": scatters,
    "slices": slices,
    "empty_reductions": empty_reductions,
    "empty_broadcasts": lambda x: [
        *(tf.broadcast_to(x[0, 0, :1], size) for size in ([0, 2], hidden([0, 2]), hidden([3, 2]))),
        *(tf.where(row > 0, 1.0, row) for row in (hidden(x[0, :0, 0, 0]), hidden(x[0, 0, 0]))),
    ],
    "thresholds": lambda x: [
        tf.image.non_max_suppression(BOXES + x[0, 0, 0, 0] * 0, SCORES, 4, threshold)
        for threshold in (0.0, 0.5, 1.0, hidden(0.0), hidden(1.0))
    ],
    "large_integers": lambda x: [
        tf.abs(ints(x) - LARGE),
        tf.one_hot(ints(x[0, 0]), 3, LARGE, 0),
        tf.cast(tf.cast(ints(x) + LARGE, tf.float32), tf.int32),
    ],
    "not_a_number": lambda x: [tf.sign(tf.sqrt(x)), tf.pow(tf.round(tf.abs(x)), x / 0)],
    "steps": lambda _: [
        *(tf.range(0, 0.3, 0.1), tf.range(0, 1000, 0.1), tf.range(1, 0, -0.25)),
        *(raw.LinSpace(start=3.0, stop=1000.0, num=count) for count in (1, 10001)),
    ],
    "small_ones": lambda x: [
        raw.ClipByValue(t=x, clip_value_min=1.0, clip_value_max=-1.0),
        raw.EuclideanNorm(input=x, axis=[0, 1, 3]),
        raw.DenseBincount(input=[1, 1, 2], size=4, weights=SCALAR, binary_output=True),
        raw.Pad(input=x[0, 0, 0, 0], paddings=np.zeros((0, 2), np.int32)),
    ],
    "patterns": patterns,
}
LISTS = {
    "loop_that_ends_early": lambda x: filled(hidden(x), stop=hidden(2)).stack(),
    "loop_that_never_runs": lambda x: filled(ints(x), stop=hidden(0), element_shape=[4, 2]).stack(),
    "one_write": lambda x: Array(tf.float32, 3).write(0, x).stack(),
    "repeated_indices": lambda x: (
        Array(tf.float32, 2, clear_after_read=False).unstack(x).gather([1, 0, 1])
    ),
    "read_after_a_loop": lambda x: filled(hidden(x), item=lambda x, i: x[0, 0] + 1).stack()[2],
    "scan": lambda x: tf.scan(lambda total, row: total + row, hidden(x)),
}
RUNS = {
    **ELEMENTWISE,
    **LISTS,
    "gaps": lambda x: [filled(x, start=1).stack(), filled(x, step=2).read(1)],
    "scan_backwards": lambda x: tf.scan(lambda total, row: total + row, x, reverse=True),
    "scan_back_with_free_sizes": lambda x: tf.scan(tf.add, hidden(x), reverse=True),
    "map_of_nothing": lambda x: tf.map_fn(tf.negative, x[:0]),
    "no_keys": lambda _: [lookup(["a"], hidden(np.array(k, object))) for k in ([], [["a", "b"]])],
}
REFUSED = {
    "not UTF-8": lambda _: lookup([b"\xff", b"\xfe"], tf.constant([b"\xff"])),
    "byte order mark": lambda _: lookup(["\ufeffa", "a"], tf.constant(["\ufeffa"])),
    "differ in shape": lambda x: filled(x, item=lambda x, i: x[0, :i], infer_shape=False).read(1),
    "unwritten items": lambda x: filled(hidden(x), start=1).stack(),
    "TensorListSplit": lambda x: Array(tf.float32, 2).split(x[0], [2, 2]).read(1),
    "soft_nms_sigma": lambda _: tf.image.non_max_suppression_with_scores(
        BOXES, SCORES, 4, 0.3, 0.0, 0.5
    ),
    "the empty string": lambda _: tf.strings.regex_replace(["baac"], "a*", "-"),
    "Neg of complex": lambda x: tf.math.imag(-tf.complex(x, x)),
    "broadcasts complex": lambda x: tf.math.imag(tf.complex(x, x) * tf.constant(2j, tf.complex64)),
    "DepthToSpace of integers": lambda x: tf.nn.depth_to_space(tf.tile(ints(x), [1, 1, 1, 2]), 2),
    "more than one image": lambda x: raw.ImageProjectiveTransformV3(
        images=x,
        transforms=[[1.0, 0, 1, 0, 1, 0, 0, 0]],
        output_shape=[4, 4],
        fill_value=0.0,
        interpolation="NEAREST",
    ),
}


def assert_runs(build, folder, *, is_v1=False):
    document, wanted = model_of(build, is_v1=is_v1)
    found = run(document, folder)
    tfjs.assert_close(found, wanted)
    assert all(
        (found[k].dtype.kind == "f") == (np.asarray(v).dtype.kind == "f") for k, v in wanted.items()
    )


def assert_refused(build, said, folder, *, is_v1=False):
    document, wanted = model_of(build, is_v1=is_v1)
    with pytest.raises(graphdef_ir.InvalidError, match=said):
        graphdef_ir.export_model(document, encoding="tfjs")
    tfjs.installed()
    with pytest.raises((AssertionError, tfjs.TfjsError)):
        tfjs.assert_close(run(document, folder, force=True), wanted)


@pytest.mark.parametrize("name", RUNS)
def test_it_gives_tensorflows_result(name, tmp_path):
    assert_runs(RUNS[name], tmp_path)


@pytest.mark.parametrize("name", LISTS)
def test_v1_tensor_arrays_give_tensorflows_result(name, tmp_path):
    assert_runs(LISTS[name], tmp_path, is_v1=True)


def test_a_v1_tensor_array_holds_unequal_items(tmp_path):
    assert_runs(REFUSED["differ in shape"], tmp_path, is_v1=True)


@pytest.mark.parametrize("is_v1", [False, True])
def test_the_spellings_hold_in_a_branch_in_a_loop(is_v1, tmp_path):
    def total(x):
        names = ("floor_div", "scatters", "empty_broadcasts", "steps")
        parts = [y for name in names for y in ELEMENTWISE[name](x)] + [hidden(x)[:, 3:-3]]
        return tf.add_n([tf.reduce_sum(tf.tanh(tf.cast(y, tf.float32))) for y in parts])

    def body(i, y):
        return i + 1, tf.cond(i > 0, lambda: y * total(y) / 2e4, lambda: -y)

    assert_runs(lambda x: tf.while_loop(lambda i, _: i < 3, body, [0, x])[1], tmp_path, is_v1=is_v1)


@pytest.mark.parametrize("said", REFUSED)
def test_it_refuses_what_would_go_wrong(said, tmp_path):
    assert_refused(REFUSED[said], said, tmp_path)


def test_only_v1_loops_cannot_be_nested(tmp_path):
    def twice(step, start):
        return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(y)), [0, start])[1]

    def nested(x):
        return twice(lambda y: twice(lambda z: z * 2 + x, y), x)

    assert_refused(nested, "v1 loop inside another", tmp_path / "v1", is_v1=True)
    assert_runs(nested, tmp_path / "v2")
    assert_runs(lambda x: twice(tf.tanh, twice(tf.tanh, x)), tmp_path / "in_turn", is_v1=True)


def test_a_lowered_while_runs(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")], autograph=False)
    def serve(x):
        return tf.scan(lambda total, row: total + row * scale, x)

    scale = tf.Variable(2.0)
    graph = convert_variables_to_constants_v2(serve.get_concrete_function()).graph.as_graph_def()
    assert any(edge.startswith("^") and "switch" in edge for n in graph.node for edge in n.input)
    folder = tfjs.unpacked(graphdef_ir.freeze_model(graph, encoding="tfjs").model, tmp_path)
    rows = X.reshape(-1, 2)
    tfjs.assert_close(tfjs.run(folder, {"x": rows}, runs=2), {"Identity": serve(rows)})


@pytest.mark.parametrize(
    ("pattern", "is_refused"),
    [
        *((pattern, True) for pattern in ("", "a|", "(a*b?)+", "[^a]{0,2}", "(?:a|b*)")),
        *((pattern, False) for pattern in ("a*b", "(a|b)+?", "[*]", r"\*", "^a*", "$", "a{2}")),
    ],
)
def test_only_a_pattern_that_can_be_empty_is_refused(pattern, is_refused):
    document, _ = model_of(lambda _: tf.strings.regex_replace(["ab"], pattern, "-"))
    assert graphdef_ir.check_document(document, encoding="tfjs").errors == is_refused


def test_a_translated_pattern_comes_back_to_tensorflow():
    document, wanted = model_of(patterns)
    web = graphdef_ir.export_model(document, encoding="tfjs").model
    outputs = graphdef_ir.import_model(web).signatures["serving_default"].outputs
    fetches = {key: f"{info.value.partition(':')[0]}:0" for key, info in outputs.items()}
    tfjs.assert_close(judge.run(graphdef_ir.freeze_model(web).model, fetches, {}), wanted)


@pytest.mark.parametrize("draw", [tf.random.normal, tf.random.truncated_normal, tf.random.uniform])
def test_seeded_draws_differ_between_nodes_and_runs(draw, tmp_path):
    def build(_):
        v1.set_random_seed(7)
        return draw([50]), draw([50])

    first = run(model_of(build)[0], tmp_path)
    second = tfjs.run(tmp_path, {"in": X})
    assert len({found.tobytes() for found in (*first.values(), *second.values())}) == 4


def test_the_rows_of_a_multinomial_are_independent(tmp_path):
    chances = np.float32([[0, 0.2, 0.8, 0]] * 4000)
    document, _ = model_of(lambda _: tf.random.categorical(tf.math.log(chances), 2, seed=1))
    drawn = run(document, tmp_path)["out0"]
    assert drawn.shape == (4000, 2) and {*drawn.flat} == {1, 2}
    # The bound is eight standard deviations.
    np.testing.assert_allclose((drawn == 1).mean(axis=0), 0.2, atol=0.05)


@pytest.mark.parametrize(
    ("build", "said"),
    [
        (lambda x: tf.cast(x * 1e12, tf.int64), "int64"),
        (lambda x: tf.cast(tf.cast(x, tf.half), tf.float32), "float16"),
        (lambda x: ints(x) * 1103515245, "2^24"),
        (lambda x: tf.square(ints(x * 1e7)), "2^24"),
        (lambda x: ints(x) * 3 + tf.reduce_prod(tf.shape(hidden(x))), None),
        (lambda x: tf.cast(tf.argmax(square(x), output_type=tf.int32), tf.int64), None),
    ],
)
def test_it_names_what_is_computed_with_another_precision(build, said):
    found = graphdef_ir.export_model(model_of(build)[0], encoding="tfjs").diagnostics
    assert [(d.code, said in d.message) for d in found] == [("tfjs-narrowed", True)] * bool(said)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: x * tf.math.rsqrt([1e-9, 1.0]),
        lambda x: x / [-1e-9, 1.0],
        lambda x: (square(x)[:, :2] * 1e9) @ [[1e-9, 0.5], [-1e-9, -0.5]],
        lambda x: tf.abs(x + 1000) - [1000.3, 999.9],
        lambda x: x > X,
    ],
)
def test_float16_leaves_the_weights_that_it_would_damage(build, tmp_path):
    document, wanted = model_of(build)
    tfjs.assert_close(run(document, tmp_path, float16=True), wanted)


def test_float16_halves_a_kernel_with_a_tiny_element(tmp_path):
    document, wanted = model_of(lambda x: x @ [[1e-9, 0.3], [-0.7, 0.1]])
    tfjs.assert_close(run(document, tmp_path, float16=True), wanted, 1e-3)
    assert '"float16"' in (tmp_path / "model.json").read_text()


@pytest.mark.parametrize("values", [[3, 4, 3], ["x", "y", "x"]])
def test_a_table_with_computed_keys_is_frozen(values, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None])
        keys = tf.strings.regex_replace(["a!", "b", "a"], "!", "")
        pairs = tf.lookup.KeyValueTensorInitializer(keys, values)
        y = v1.lookup.StaticHashTable(pairs, values[0] * 2).lookup(x)
        session.run(start := v1.tables_initializer())
        wanted = session.run({"y": y}, {x: ["b", "c", "a"]})
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x}, {"y": y}, start)
    frozen = graphdef_ir.freeze_model(tmp_path / "saved", encoding="tfjs")
    folder = tfjs.unpacked(frozen.model, tmp_path / "web")
    tfjs.assert_close(tfjs.run(folder, {"x": ["b", "c", "a"]}, runs=2), wanted)


def test_channels_go_last_unasked(tmp_path):
    def build(x):
        y = tf.nn.conv2d(x, np.ones([2, 1, X.shape[1], 3], "float32"), 1, "SAME", "NCHW")
        return tf.nn.max_pool2d(tf.nn.relu(y), 2, 2, "VALID", "NCHW")

    with tf.Graph().as_default() as graph:
        tf.identity(build(v1.placeholder(tf.float32, X.shape, "in")), "y")
    document = graphdef_ir.import_model(graph.as_graph_def())
    tfjs.assert_close(
        run(document, tmp_path), {"y": tf.function(build, jit_compile=True)(X).numpy()}
    )


def test_a_layout_that_cannot_change_is_refused():
    with tf.Graph().as_default() as graph:
        tf.nn.bias_add(v1.placeholder(tf.float32), [1.0, 2.0], "NCHW")
    document = graphdef_ir.import_model(graph.as_graph_def())
    [found] = graphdef_ir.check_document(document, encoding="tfjs").diagnostics
    assert "data_format 'NCHW'" in found.message
