import json

import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir as g
from graphdef_ir.converter.run.measures import measure
from graphdef_ir.converter.serde.checkpoints.reader import Checkpoint
from tests.support import trained_models
from tests.support.command import run
from tests.support.running import W, graph_of, layers, v1

pytestmark = pytest.mark.slow
ROWS = (tf.float32, [None, 3])


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    layers(folder / "base")
    layers(folder / "epsilon", epsilon=1e-5)
    layers(folder / "weight", second=W + np.diag([0, 0.1, 0]).astype("f"))
    return folder


@pytest.mark.parametrize("engine", ["tensorflow", "onnxruntime"])
@pytest.mark.parametrize(("other", "layer"), [("epsilon", "norm/"), ("weight", "head/")])
def test_the_changed_layer_is_named(models, engine, other, layer):
    found = g.diff_models(models / "base", models / other, run=True, engine=engine)
    assert not found.same and found.run.outputs["scores"].verdict == "different"
    assert found.run.first_difference.before.startswith(layer)


@pytest.mark.parametrize("name", ["frozen.pb", "frozen.onnx"])
def test_the_command_compares_a_source_with_what_was_made_of_it(models, tmp_path, name):
    run(f"freeze {models}/base --simplify -o {tmp_path / name}")
    assert "same" in run(f"diff {models}/base {tmp_path / name} --run --tags serve").output
    printed = run(f"diff {models}/epsilon {tmp_path / name} --run", status=1).output
    assert "TensorFlow" in printed and ("ONNX Runtime" in printed) == name.endswith("onnx")
    assert printed.partition("First tensor")[2].splitlines()[1].split()[0].startswith("norm/")
    run(f"diff {models}/epsilon {tmp_path / name} --run --rtol 0.5 --atol 1")


def test_layers_with_other_names_are_paired_by_their_places():
    def model(name, slope):
        return graph_of(lambda x: tf.tanh(tf.nn.leaky_relu(x @ W, slope, name)), x=ROWS)

    first = g.diff_models(model("act", 0.1), model("act_7", 0.2), run=True).run.first_difference
    assert (first.before, first.after, first.op) == ("act", "act_7", "LeakyRelu")


@pytest.mark.parametrize("encoding", ["binary", "onnx"])
def test_the_layer_is_found_though_batch_norms_are_folded_and_layers_renumbered(encoding):
    def model(start, epsilons):
        def function(x):
            for number, epsilon in enumerate(epsilons, start):
                with tf.name_scope(f"block_{number}"):
                    x = tf.nn.conv2d(x, W[None, None], 1, "SAME")
                    x = tf.tanh(tf.nn.batch_normalization(x, W[0], W[1] ** 2, W[2], None, epsilon))
            return x

        return graph_of(function, x=(tf.float32, [1, 4, 5, 3]))

    folded = g.freeze_model(model(0, [0.1, 0.1, 0.1]), simplify=True, encoding=encoding)
    first = g.diff_models(model(3, [0.1, 0.5, 0.1]), folded, run=True).run.first_difference
    assert first.before.startswith("block_4/batchnorm") and first.after.startswith("block_1/")
    assert not first.inputs_agree
    first = g.diff_models(folded, model(3, [0.1, 0.5, 0.1]), run=True).run.first_difference
    assert first.before.startswith("block_1/")


def test_a_difference_that_heals_is_not_blamed():
    def model(scale, bias):
        def function(x):
            healed = tf.divide(tf.multiply(x, scale, "scaled"), scale, "healed")
            return tf.add(healed, bias, "shifted")

        return graph_of(function, x=ROWS)

    found = g.diff_models(model(2.0, 1.0), model(4.0, 1.5), run=True).run
    assert found.first_difference.before.startswith("shifted")


def test_a_random_output_is_called_random_but_hides_nothing_else():
    def noisy(x):
        return x + tf.random.normal([3])

    def dormant(scale):
        def function(x, training):
            return tf.cond(training, lambda: noisy(x), lambda: x * scale)

        return graph_of(function, x=ROWS, training=(tf.bool, []))

    found = g.diff_models(graph_of(noisy, x=ROWS), graph_of(noisy, x=ROWS), run=True)
    assert found.same and found.run.outputs["y"].verdict == "random"
    assert not g.diff_models(graph_of(noisy, x=ROWS), graph_of(abs, x=ROWS), run=True).same
    assert not g.diff_models(dormant(1.0), dormant(2.0), run=True).same


@pytest.mark.parametrize(
    "change",
    [
        lambda x, noise: x + noise + 5,
        lambda x, noise: (x + noise)[:1],
        lambda x, noise: x * [1, 1, 1.01] + noise,
        lambda x, noise: x + noise + [np.nan, 0, 0],
    ],
)
def test_two_random_models_can_still_differ(change):
    def model(function):
        return graph_of(lambda x: function(x, tf.random.uniform([3]) * [1, 1, 0]), x=ROWS)

    assert g.diff_models(model(tf.add), model(tf.add), run=True).same
    found = g.diff_models(model(tf.add), model(change), run=True)
    assert not found.same and "random in both" in found.run.outputs["y"].message


def test_inputs_are_made_up_until_they_move_the_output():
    def model(slope):
        return graph_of(lambda x: tf.nn.relu(x - 20) * slope, x=ROWS)

    assert g.diff_models(model(1.0), model(1.0), run=True).same
    assert not g.diff_models(model(1.0), model(2.0), run=True).same


@pytest.mark.parametrize("blank", [0.0, np.nan, 1e-12])
def test_outputs_that_nothing_moves_do_not_pass(blank):
    a, b = (graph_of(lambda x, n=n: x * n * blank, x=ROWS) for n in (1, 2))
    with pytest.raises(g.InvalidError, match=r"Nothing could be compared.*'y' unchanged"):
        g.diff_models(a, b, run=True)
    both = graph_of(lambda x: [tf.multiply(x, blank, "blank"), abs(x)][1], x=ROWS)
    assert "'blank' unchanged" in g.diff_models(both, both, run=True).run.notes[0]
    if blank > 0:
        assert not g.diff_models(a, b, run=True, atol=0).same


def test_a_comparison_says_which_model_went_through_the_conversion(models):
    converted = g.freeze_model(models / "base", encoding="onnx")
    found = g.diff_models(models / "base", converted, run=True, engine="onnxruntime").run
    assert "froze, simplified and converted the first model" in found.notes[0]
    assert not g.diff_models(models / "base", converted, run=True).run.notes


def test_models_that_take_or_give_other_things():
    with pytest.raises(g.InvalidError, match=r"first takes float32 \[-1, 3\], and the second"):
        g.diff_models(graph_of(abs, x=ROWS), graph_of(abs, x=(tf.float32, [4])), run=True)
    more = graph_of(lambda x: [tf.negative(x, "extra"), abs(x)][1], x=ROWS)
    found = g.diff_models(graph_of(abs, x=ROWS), more, run=True).run
    assert {k: v.verdict for k, v in found.outputs.items()} == {"y": "same", "extra": "different"}
    with pytest.raises(g.InvalidError, match="`atol` goes with `run`"):
        g.diff_models(more, more, atol=0.0)


@pytest.mark.parametrize(
    ("a", "b", "verdict"),
    [
        (np.float32([1, np.nan, np.inf]), np.float32([1.00001, np.nan, np.inf]), "same"),
        (np.float32([1, np.nan]), np.float32([1, 0]), "different"),
        (np.float32([np.inf]), np.float32([-np.inf]), "different"),
        (np.float64([1]), np.float64([1.00001]), "different"),
        (np.float16([1]), np.float16([1.002]), "same"),
        (np.int64([2**62]), np.int64([2**62 + 1]), "different"),
        (np.float32([1]), np.float32([[1]]), "different"),
        (np.float32([-1e9, 1]), np.float32([-1e9, 2]), "different"),
        (np.float32([1e6, 0]), np.float32([1e6 + 1, 0.1]), "same"),
        (np.float32([1]), np.float64([1]), "different"),
        (np.array([b"a"], object), np.array([b"b"], object), "different"),
    ],
)
def test_tolerances_follow_the_dtype(a, b, verdict):
    assert measure(a, b, None, None).verdict == verdict


def test_a_relative_tolerance_is_for_floats():
    verdicts = [measure(t([500]), t([501]), None, 0.01).verdict for t in (np.int32, np.float32)]
    assert verdicts == ["different", "same"]


def test_the_largest_differences_are_reported():
    found = measure(np.int8([-128, 1]), np.int8([127, -1]), 0, 0)
    assert (found.absolute, found.relative) == (255, 2)


@pytest.mark.parametrize(
    "options",
    [
        {"simplify": True, "rename": {"scores": "y", "x": "rows"}},
        {"set_shape": {"x": [5, 3]}, "kind": "saved_model"},
        {"extract": "head", "inputs": "norm", "encoding": "text"},
        {"lift": True, "kind": "function_def"},
        {"encoding": "onnx"},
        {"encoding": "tfjs"},
    ],
)
def test_what_keeps_the_numbers_is_verified(models, options):
    found = g.freeze_model(models / "base", verify=True, **options).verified
    assert [one.verdict for one in found.outputs.values()] == ["same"]
    is_unencoded = options.get("encoding") == "tfjs" or "lift" in options
    assert any("before it was encoded" in note for note in found.notes) == is_unencoded


def test_verify_writes_nothing_if_an_edit_changes_the_numbers(models, tmp_path):
    line = f"freeze {models}/base --verify -o {tmp_path}/frozen.pb"
    printed = run(f"{line} --set-value norm/add/y=0.5", status=1).output
    assert "results-differ" in printed and "norm/add/y" in printed
    assert not list(tmp_path.iterdir())
    assert json.loads(run(f"{line} --json").stdout)["verified"]["same"]


@pytest.mark.parametrize("form", [{"float16": True}, {"int8": True, "encoding": "onnx"}])
def test_rounded_weights_are_verified_before_and_after_rounding(form):
    kernel = np.random.default_rng(0).normal(size=(64, 32)).astype("f")
    model = graph_of(
        lambda x: tf.matmul(x, kernel) + tf.constant(1.0, name="one"), x=(tf.float32, [2, 64])
    )
    found = g.freeze_model(model, verify=True, **form).verified
    assert found.outputs["y"].absolute > 1e-4 and "Before its weights" in found.notes[0]
    for stricter in ({"atol": 1e-5}, {"set_value": {"one": 1.01}}):
        with pytest.raises(g.InvalidError, match="differs from the source"):
            g.freeze_model(model, verify=True, **form, **stricter)


def test_new_weights_are_given_to_the_source_too(models):
    old = g.read_variables(models / "base")
    doubled = {key: 2 * x for key, x in old.items() if x.dtype.kind == "f"}
    found = g.freeze_model(models / "base", set_weights=doubled, verify=True).verified
    assert found.same and "given the new weights too" in found.notes[-1]
    assert not g.freeze_model(models / "base", verify=True).verified.notes


def test_tensorflow_catches_a_fault_in_freezing_itself(models, monkeypatch):
    def misread(self, key, spec=""):
        return g.Tensor.from_numpy(self.numpy(key, spec) * 2)

    monkeypatch.setattr(Checkpoint, "tensor", misread)
    with pytest.raises(g.InvalidError, match="differs from the source"):
        g.freeze_model(models / "base", verify=True)
    blind = g.freeze_model(models / "base", verify=True, engine="onnxruntime").verified
    assert "froze, simplified and converted the source" in blind.notes[0]


@pytest.mark.parametrize("engine", ["tensorflow", "onnxruntime"])
def test_the_values_that_are_set_are_fed_to_the_source(tmp_path, engine):
    with v1.Session(graph=tf.Graph()) as session:
        x, rate = v1.placeholder(*ROWS, "x"), v1.placeholder(tf.float32, [], "rate")
        w = v1.get_variable("w", initializer=2.0)
        training = v1.placeholder_with_default(True, [], "training")
        tf.multiply(x * rate, tf.cond(training, lambda: w.assign_add(1), lambda: w + 0), "y")
        session.run(w.initializer)
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    values = {"training": False, "rate": 0.5}
    frozen = g.freeze_model(
        f"{prefix}.meta", extract="y", set_value=values, verify=True, engine=engine
    )
    assert list(frozen.verified.inputs) == ["x"] and frozen.verified.outputs["y"].absolute == 0


def test_a_source_that_no_cpu_runs_names_the_engine_that_does():
    model = graph_of(
        lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID", "NCHW"), x=(tf.float64, [1, 3, 4, 4])
    )
    with pytest.raises(g.InvalidError, match="use `--engine onnxruntime`"):
        g.freeze_model(model, channels_last=True, verify=True)
    assert g.freeze_model(
        model, channels_last=True, verify=True, engine="onnxruntime"
    ).verified.same


def test_images_with_their_channels_first_are_verified():
    model = graph_of(
        lambda x: tf.nn.conv2d(x, W[None, None], 1, "SAME"), x=(tf.float32, [1, 4, 5, 3])
    )
    layout = {"inputs_as_nchw": "x", "outputs_as_nchw": "y"}
    assert g.freeze_model(model, encoding="onnx", verify=True, **layout).verified.same


def test_plain_diff_puts_what_is_served_first_and_sums_up_the_rest(tmp_path):
    for name, epsilon in (("a", 1e-3), ("b", 1e-5)):
        model = trained_models.Trainer(seed=1)
        model.slots = [tf.Variable(epsilon) for _ in range(6)]
        model.w.assign_add(tf.eye(3) * epsilon)
        serve = tf.function(lambda x, m=model, e=epsilon: tf.add(x @ m.w, e, "norm"))
        tf.saved_model.save(
            model, tmp_path / name, serve.get_concrete_function(trained_models.ROWS)
        )
    first, *_, weight, rest = g.diff_models(tmp_path / "a", tmp_path / "b").changes
    assert first.node == "norm/y" and "variable 'w'" in weight.message
    assert "differences lie in what no signature computes" in rest.message
    listed = g.diff_models(tmp_path / "a", tmp_path / "b", verbose=True).changes
    assert sum("variable 'slots/" in change.message for change in listed) == 6


def test_a_keras_3_model_that_the_session_loader_cannot_run(tmp_path):
    trained_models.keras3(tmp_path / "a")
    wanted = trained_models.by_objects(tmp_path / "a", {"inputs": trained_models.X})
    np.testing.assert_allclose(
        g.run_model(tmp_path / "a", feed={"inputs": trained_models.X})["output_0"],
        wanted["output_0"],
        rtol=1e-5,
    )
    assert g.freeze_model(tmp_path / "a", verify=True).verified.same
    doubled = {k: 2 * x for k, x in g.read_variables(tmp_path / "a").items() if x.dtype.kind == "f"}
    g.edit_document(tmp_path / "a", set_weights=doubled).save(tmp_path / "b")
    *served, rest = g.diff_models(tmp_path / "a", tmp_path / "b").changes
    assert any("y/kernel" in one.message for one in served) and "training" in rest.message
    assert not any("momentum" in one.message for one in served)
