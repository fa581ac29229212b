"""Runs the guides that start from examples/make_models.py, and judges the files that they write."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests.support import judge, onnx_judge, tfjs
from tests.support.docs import run_examples
from tests.support.models import run_with_session_loader
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

IMAGES = np.random.default_rng(0).random((3, 8, 8, 3), np.float32)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    subprocess.run([sys.executable, ROOT / "examples" / "make_models.py"], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="module")
def scores(samples):
    """What the classifier gives for IMAGES."""
    classifier = tf.saved_model.load(str(samples / "classifier"))
    return np.concatenate([classifier.serve(image[None]) for image in IMAGES])


@pytest.fixture
def follow(samples, server, tmp_path):
    def follow(guide):
        shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
        run_examples(ROOT / "docs" / "guides" / f"{guide}.md", server, tmp_path)
        return tmp_path

    return follow


def answer(file, fetch, **feeds):
    return judge.run(file.read_bytes(), f"{fetch}:0", {f"{k}:0": v for k, v in feeds.items()})


def assert_close(found, expected, atol=1e-5):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=1e-5)


def test_freeze(follow, scores):
    folder = follow("freeze")
    assert_close(answer(folder / "frozen.pb", "scores", image=IMAGES), scores)
    assert answer(folder / "trained.pb", "logits", x=3) == 6


def test_training(follow):
    folder = follow("training")
    conv = tf.nn.conv2d(IMAGES, tf.ones((3, 3, 3, 2)), 1, "VALID")
    moving = tf.constant([3.0, 4.0])
    expected = tf.nn.batch_normalization(conv, moving, moving, None, None, 1e-3)
    found = answer(folder / "inference.pb", "features", image=IMAGES.transpose(0, 3, 1, 2))
    assert_close(found.transpose(0, 2, 3, 1), expected)


def test_onnx(follow, scores):
    folder = follow("onnx")

    def in_onnx(file, images):
        return onnx_judge.session((folder / file).read_bytes()).run(None, {"image": images})[0]

    assert_close(in_onnx("model.onnx", IMAGES.transpose(0, 3, 1, 2)), scores)
    assert_close(in_onnx("library.onnx", IMAGES[:1]), scores[:1])
    assert_close(in_onnx("served.onnx", IMAGES[:1]), scores[:1])


def test_tfjs(follow, scores):
    folder = follow("tfjs")
    assert_close(tfjs.run(folder / "web", {"image": IMAGES[:1]})["output_0"], scores[:1])
    assert_close(answer(folder / "from_web.pb", "output_0", image=IMAGES[:1]), scores[:1])


def test_verify(follow, scores):
    release = onnx_judge.session((follow("verify") / "release.onnx").read_bytes())
    assert_close(release.run(None, {"image": IMAGES[:1]})[0], scores[:1])


def test_serving(follow):
    folder = follow("serving")
    served = run_with_session_loader(folder / "models/scorer/1", amount=[3])
    assert served == {"score": [7], "doubled": [6]}
    edited = tf.saved_model.load(str(folder / "edited"))
    assert edited.serve([3.0])["y"] == 16
    for model, y in {"edited": 16, "lean": 7, "chain": 24}.items():
        assert run_with_session_loader(folder / model, x=[3]) == {"y": [y]}


def test_weights(follow, scores):
    folder = follow("weights")
    assert list(np.load(folder / "weights.npz").values()) == [2]
    for model in ("updated", "assigned"):
        assert run_with_session_loader(folder / model, x=[3]) == {"y": [16]}
    assert_close(answer(folder / "small.pb", "output_0", image=IMAGES[:1]), scores[:1], atol=0.02)
