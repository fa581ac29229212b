"""From a training checkpoint to a model for inference."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import generated, tfjs
from tests.support.saving import numbers, v1_session

pytestmark = pytest.mark.slow

v1 = tf.compat.v1
X, KERNEL = numbers(1, 3, 3, 1), numbers(2, 2, 1, 2, seed=1)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    with v1_session() as session:
        x = v1.placeholder(tf.float32, X.shape, "x")
        conv = tf.nn.conv2d(x, v1.Variable(KERNEL), 1, "VALID", name="conv")
        kept = v1.nn.dropout(conv, rate=1 - v1.placeholder(tf.float32, [], "keep_prob"))
        tf.nn.softmax(kept, name="probs")
        with tf.control_dependencies([v1.assign_add(v1.Variable(0), 1)]):
            tf.identity(conv, "counted")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(folder / "model"))
    return folder


@pytest.fixture
def visit(visit, checkpoint):
    visit.drop(checkpoint)
    return visit


def expected():
    conv = tf.nn.conv2d(X, KERNEL, 1, "VALID")
    return {"conv": conv.numpy(), "probs": tf.nn.softmax(conv).numpy()}


def test_both_outputs_outlive_simplify_and_run_in_tensorflow_js(visit, tmp_path):
    visit.click("#inference")
    assert "Removed 1 dropout" in visit.text("#changes")
    visit.run_job("Freeze", "conv, probs")
    visit.click("#simplify")
    assert "guessed" not in visit.text("#summary").lower()
    keys = visit.page.locator(".signature .row + .row .name").all_inner_texts()
    assert keys == ["in x", "out conv", "out probs"]
    predicted = tfjs.run(tfjs.unpacked(visit.download("tfjs")[1], tmp_path), {"x": X})
    assert [*predicted] == ["conv", "probs"]
    tfjs.assert_close(predicted, expected())
    [got] = generated.run_steps(visit.download("binary")[1], ["conv:0", "probs:0"], [{"x:0": X}])
    np.testing.assert_allclose(got, [*expected().values()], atol=1e-6)


def test_freeze_offers_no_constant_as_the_output_and_refuses_in_the_pages_words(visit):
    page = visit.page
    visit.find("keep_prob")
    visit.run_job("Set value", "0.5")
    visit.click("#freeze")
    assert "keep_prob" not in page.input_value("#job input.name") + visit.text("#job")
    page.fill("#job input.name", "counted")
    visit.click("#job button:text-is('probs')")
    visit.click("#start-job")
    assert "“Drop unread writes”" in visit.text("#job-outcome")
    assert "`" not in visit.text("#job-outcome")
    page.check("#job label:has-text('Drop unread writes') input")
    page.check("#job label:has-text('For inference') input")
    visit.click("#start-job")
    [got] = generated.run_steps(visit.download("binary")[1], ["counted:0", "probs:0"], [{"x:0": X}])
    np.testing.assert_allclose(got, [*expected().values()], atol=1e-6)
