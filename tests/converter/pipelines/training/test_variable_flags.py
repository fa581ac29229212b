"""`set_value` takes a variable, as a training flag may be."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, edit_document, freeze_model
from tests.support.freezing import assert_flat, run, run_saved
from tests.support.saving import save_session, v1_session

v1 = tf.compat.v1
INPUTS, OFF = {"x": np.float32(3)}, {"is_training": False}


def counting(x, flag, count):
    return tf.cond(flag, lambda: x + v1.assign_add(count, 1.0), lambda: -x)


def save_v1(folder, resources, **more):
    with v1_session(resources=resources) as session:
        x, flag = v1.placeholder(tf.float32, []), v1.Variable(True, name="is_training", **more)
        y = counting(x, tf.identity(flag), v1.Variable(0.0))
        save_session(folder, session, {"x": x}, {"y": y}, main_op=v1.local_variables_initializer())
    return folder


@pytest.mark.parametrize("resources", [False, True])
def test_a_flag_of_tensorflow_1(tmp_path, resources):
    folder = save_v1(tmp_path / "m", resources)
    with pytest.raises(InvalidError, match="`set_value`"):
        freeze_model(folder)
    frozen = freeze_model(folder, set_value=OFF)
    assert run(frozen, INPUTS) == {"y": -3}
    assert_flat(frozen)
    edit_document(folder, set_value=OFF).save(tmp_path / "edited")
    assert run_saved(tmp_path / "edited", INPUTS) == {"y": -3}
    assert run_saved(folder, INPUTS) == {"y": 4}
    for value, words in (("[true]", "has the shape"), ("0.5", "must be bool")):
        with pytest.raises(InvalidError, match=words):
            freeze_model(folder, set_value={"is_training": value})


@pytest.mark.parametrize("resources", [False, True])
def test_a_flag_that_the_checkpoint_lacks(tmp_path, resources):
    folder = save_v1(tmp_path / "m", resources, collections=[v1.GraphKeys.LOCAL_VARIABLES])
    assert run(freeze_model(folder, set_value=OFF), INPUTS) == {"y": -3}
    with pytest.raises(InvalidError, match="`freeze`"):
        edit_document(folder, set_value=OFF)


def test_a_flag_of_tensorflow_2_by_name_or_key(tmp_path):
    root, folder = tf.Module(), tmp_path / "m"
    root.flag, root.count = tf.Variable(True, name="is_training"), tf.Variable(0.0)
    serve = tf.function(lambda x: {"y": counting(x, root.flag, root.count)}, autograph=False)
    tf.saved_model.save(root, folder, serve.get_concrete_function(tf.TensorSpec([])))
    for name in ("is_training", "flag/.ATTRIBUTES/VARIABLE_VALUE"):
        assert run(freeze_model(folder, set_value={name: False}), INPUTS) == {"y": -3}
    edit_document(folder, set_value=OFF).save(tmp_path / "edited")
    assert not tf.saved_model.load(tmp_path / "edited").flag.numpy()
    with pytest.raises(InvalidError, match="is_trainig"):
        freeze_model(folder, set_value={"is_trainig": False})
