"""A write that the outputs need is refused, and dropped on request unless something sees it."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, edit_document, freeze_model, import_model
from tests.support.freezing import assert_close, assert_flat, run, run_saved
from tests.support.saving import save_function, save_session, v1_session
from tests.support.tools import ROOT
from tests.support.training_run import trained

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
INPUTS = {"x": np.float32(3)}


def loop(body, start):
    return tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, body(y)), (0, start))[1]


def then(write, result):
    """In a function, the order of the statements is kept."""
    return result()


# Each takes the input, a variable that is written, and one that is not.
UNSEEN = {
    "a counter": lambda x, v, w: then(v.assign_add(x * w), lambda: x * w),
    "after the read": lambda x, v, w: (x * v, v.assign(x))[0],
    "in a loop": lambda x, v, w: loop(lambda y: then(v.assign_add(y), lambda: y * w), x),
    "in a branch after the read": lambda x, v, w: (
        x * v,
        tf.cond(x > 0, lambda: v.assign(x), lambda: x),
    )[0],
}
SEEN = {
    "its result": lambda x, v, w: x * v.assign_add(1),
    "a later read": lambda x, v, w: then(v.assign(x), lambda: v * w),
    "the next turn of a loop": lambda x, v, w: loop(lambda y: (y * v, v.assign_add(1))[0], x),
    "a read after the branch": lambda x, v, w: then(
        tf.cond(x > 0, lambda: then(v.assign(x), lambda: x), lambda: x), lambda: x * v
    ),
    "a read in a later branch": lambda x, v, w: then(
        v.assign(x), lambda: tf.cond(x > 0, lambda: x * v, lambda: x)
    ),
}


def refusal(model, **options):
    with pytest.raises(InvalidError) as caught:
        freeze_model(model, **options)
    found = caught.value.diagnostics[0]
    assert found.code == "writes-variable"
    assert found.node.rpartition("/")[2] in found.message
    return found


def save(folder, compute):
    v, w = tf.Variable(5.0, name="v"), tf.Variable(2.0, name="w")
    save_function(folder, lambda x: {"y": compute(x, v, w)}, INPUTS, v, w)


@pytest.mark.parametrize("name", UNSEEN)
def test_a_write_that_nothing_sees_is_dropped_on_request(tmp_path, name):
    save(tmp_path, UNSEEN[name])
    assert "writes to 'v'" in refusal(tmp_path).message
    frozen = freeze_model(tmp_path, drop_writes=True)
    assert_flat(frozen)
    assert "Dropped this write to 'v'." in [change.message for change in frozen.changes]
    assert_close(run(frozen, INPUTS), run_saved(tmp_path, INPUTS))


@pytest.mark.parametrize("name", SEEN)
def test_a_write_that_is_seen_is_never_dropped(tmp_path, name):
    save(tmp_path, SEEN[name])
    assert "cannot be dropped" in refusal(tmp_path, drop_writes=True).message


@pytest.mark.parametrize("seen_by", ["nothing", "result", "snapshot"])
def test_a_ref_variable(tmp_path, seen_by):
    """The snapshot is taken at any time, but shares the variable's memory."""
    with v1_session() as session:
        x, v = v1.placeholder(tf.float32), v1.get_variable("v", initializer=5.0)
        write = v.assign_add(1)
        with tf.control_dependencies([tf.identity(write)]):
            y = x * {"nothing": 2, "result": write, "snapshot": v}[seen_by]
        save_session(tmp_path / "m", session, {"x": x}, {"y": y})
    if seen_by == "nothing":
        assert run(freeze_model(tmp_path / "m", drop_writes=True), INPUTS) == {"y": 6}
    else:
        assert "cannot be dropped" in refusal(tmp_path / "m", drop_writes=True).message


@pytest.mark.parametrize("resources", [False, True])
def test_the_flag_stays_an_input_if_the_writes_in_its_branch_are_dropped(resources):
    model = trained(resources=resources)
    assert "writes to 'mean'" in refusal(model.folder, extract=["logits"]).message
    frozen = freeze_model(model.folder, extract=["logits"], drop_writes=True)
    assert frozen.inputs.keys() == {"x", "is_training"}
    assert_close(run(frozen, model.inputs | {"is_training": False}), model.outputs)


def test_a_flag_reaches_a_write_in_a_branch_in_a_loop(tmp_path):
    v = tf.Variable(5.0)

    def serve(x, training):
        return {"y": loop(lambda y: tf.cond(training, lambda: v.assign(y), lambda: y * v), x)}

    save_function(tmp_path, serve, INPUTS | {"training": False}, v)
    not_training = [{"edit": "set_value", "node": "training", "text": "false"}]
    refusal(tmp_path)
    assert run(freeze_model(tmp_path, edits=not_training), INPUTS) == {"y": 375}
    # The edit takes the key by itself too.
    edited = edit_document(import_model(tmp_path), not_training).document
    assert run(freeze_model(edited, checkpoint=tmp_path), INPUTS) == {"y": 375}


def test_a_table_is_written_too(tmp_path):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1.0)
    table.insert(np.int64([1]), [4.0])

    def serve(x):
        found = table.lookup(np.int64(1))
        table.insert(np.int64(1), x)
        return {"y": found}

    save_function(tmp_path, serve, INPUTS, table)
    assert "LookupTableInsertV2" in refusal(tmp_path).message
    assert run(freeze_model(tmp_path, drop_writes=True), INPUTS) == {"y": 4}


def test_a_stateful_random_generator_is_a_write(tmp_path):
    generator = tf.random.Generator.from_seed(1)
    save_function(tmp_path, lambda x: {"y": x * generator.normal([])}, INPUTS, generator)
    assert "its result is read" in refusal(tmp_path, drop_writes=True).message


@pytest.mark.parametrize("name", ["write_in_cond", "write_in_call"])
def test_the_reported_cases_name_the_write(name):
    assert refusal(ROOT / "tests" / "cases" / "reports" / name).node.endswith("AssignVariableOp")
