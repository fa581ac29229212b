"""Variables and tables whose values do not simply come from the saver's restore op."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import GraphDefError, freeze_model
from tests.support import checkpoints
from tests.support.freezing import assert_close, assert_flat, run, run_saved
from tests.support.saving import WORDS, X, save_session, v1_session

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
LOCAL = {"trainable": False, "collections": [v1.GraphKeys.LOCAL_VARIABLES]}
both_kinds = pytest.mark.parametrize("resources", [False, True])


def frozen_y(model, **options):
    frozen = freeze_model(model, extract=["y"], **options)
    assert_flat(frozen)
    return run(frozen, {})["y"].tolist()


def saved_at(folder, **tensors):
    folder.mkdir()
    return str(checkpoints.save(folder / "model", **tensors))


@both_kinds
def test_a_warm_start_counts_only_for_its_own_checkpoint(tmp_path, resources):
    before = saved_at(tmp_path / "before", teacher=2.0)
    with v1_session(resources=resources) as session:
        tf.identity(v1.get_variable("student", []), "y")
        v1.train.init_from_checkpoint(before, {"teacher": "student"})
        graph = session.graph.as_graph_def()
    assert frozen_y(graph, checkpoint=saved_at(tmp_path / "train", teacher=2.0, student=7.0)) == 7
    assert frozen_y(graph, checkpoint=before) == 2
    with pytest.raises(GraphDefError, match="is warm-started from"):
        frozen_y(graph, checkpoint=saved_at(tmp_path / "other", teacher=3.0))


def test_a_saver_that_renames_must_be_the_model_s(tmp_path):
    def graph(mapping):
        with v1_session() as session:
            variables = {name: v1.get_variable(name, []) for name in "ab"}
            tf.identity(variables["b"], "y")
            v1.train.Saver({key: variables[name] for key, name in mapping.items()})
            return session.graph.as_graph_def()

    average = "b/ExponentialMovingAverage"
    checkpoint = saved_at(tmp_path / "train", a=1.0, b=2.0, **{average: 3.0})
    assert frozen_y(graph({"a": "b", "b": "a"}), checkpoint=checkpoint) == 1
    assert frozen_y(graph({average: "b"}), checkpoint=checkpoint) == 3
    with pytest.raises(GraphDefError, match="as a warm start may"):
        frozen_y(graph({"a": "b"}), checkpoint=checkpoint)


@both_kinds
@pytest.mark.parametrize("kind", ["fixed", "trainable", "updated", "random", "derived"])
def test_a_variable_outside_the_saver_must_be_fixed(tmp_path, resources, kind):
    with v1_session(resources=resources) as session:
        w = v1.get_variable("w", initializer=3.0)
        value = {"random": tf.random.normal([]), "derived": w * 2}.get(kind, 2.0)
        k = v1.get_variable("k", initializer=value, trainable=kind == "trainable")
        tf.multiply(w, k, name="y")
        if kind == "updated":
            k.assign_add(1.0)
        session.run(v1.global_variables_initializer())
        session.run(w.assign(5.0))
        prefix = v1.train.Saver([w]).save(session, str(tmp_path / "model"))
        graph = session.graph.as_graph_def()
    if kind == "fixed":
        assert frozen_y(f"{prefix}.meta") == frozen_y(graph, checkpoint=prefix) == 10
    else:
        with pytest.raises(GraphDefError, match="'k'"):
            frozen_y(f"{prefix}.meta")


@both_kinds
@pytest.mark.parametrize("v2_control_flow", [False, True])
def test_local_variables_computed_from_a_restored_one(tmp_path, resources, v2_control_flow):
    with v1_session(resources=resources, v2_control_flow=v2_control_flow) as session:
        x, v = v1.placeholder(tf.float32, name="x"), v1.get_variable("v", [3])
        doubled = v1.Variable(v * 2, **LOCAL, use_resource=resources)
        shifted = v1.Variable(v + 1, **LOCAL, use_resource=resources)
        y = tf.multiply(x + doubled, shifted, name="y")
        save_session(tmp_path / "m", session, {"x": x}, {"y": y}, v1.local_variables_initializer())
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
    expected = run_saved(tmp_path / "m", {"x": X})
    for frozen in (freeze_model(tmp_path / "m"), freeze_model(prefix, extract=["y"])):
        assert_flat(frozen)
        assert_close(run(frozen, {"x": X}), expected)


def save_table(folder, kind, main_op):
    """The checkpoint holds "fig" and "apple". `main_op` gets a function that inserts."""
    tables = tf.lookup.experimental
    default = [-1, -1] if kind == "vectors" else -1
    with v1_session() as session:
        table = (
            tables.DenseHashTable(tf.string, tf.int64, default, "", "?", initial_num_buckets=4)
            if kind == "dense"
            else tables.MutableHashTable(tf.string, tf.int64, default)
        )

        def insert(**entries):
            values = np.int64([np.full_like(default, value) for value in entries.values()])
            return table.insert(list(entries), values)

        session.run(insert(fig=1, apple=2))
        words = v1.placeholder(tf.string, [None])
        outputs = {"y": table.lookup(words), "size": table.size()}
        save_session(folder, session, {"words": words}, outputs, tf.group(main_op(insert)))


def in_turn(insert):
    with tf.control_dependencies([insert(pear=3, fig=4)]):
        return insert(pear=5)


@pytest.mark.parametrize("kind", ["scalars", "vectors", "dense"])
@pytest.mark.parametrize(
    "main_op",
    [lambda insert: insert(pear=3, fig=4), lambda insert: [insert(pear=3), insert(fig=4)], in_turn],
)
def test_a_table_that_the_main_op_inserts_into(tmp_path, kind, main_op):
    save_table(tmp_path / "m", kind, main_op)
    frozen = freeze_model(tmp_path / "m")
    assert_flat(frozen)
    assert_close(run(frozen, {"words": WORDS}), run_saved(tmp_path / "m", {"words": WORDS}))


def test_inserts_that_race_for_a_key(tmp_path):
    save_table(tmp_path / "m", "scalars", lambda insert: [insert(pear=3), insert(pear=4)])
    with pytest.raises(GraphDefError, match="in no fixed order"):
        freeze_model(tmp_path / "m")
