"""Freezing does work in proportion to the model, and still gives the right numbers."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from benchmarks.saved_jobs import FREEZING
from graphdef_ir import freeze_model
from tests.support import freezing
from tests.support.counting import calls_made

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
SIZES = 4, 16, 28
X = np.float32([0.5, -1, 2, 3])


@pytest.fixture
def assert_linear(monkeypatch):
    """Equal steps in size must add equally many calls. That shows a square in small models."""

    def check(job, models):
        job(models[-1])  # It fills the caches.
        # The verifier reads the whole graph after each pass.
        monkeypatch.setattr("graphdef_ir.converter.rewrite.runner.OBSERVERS", [])
        small, middle, large = (calls_made(partial(job, model)) for model in models)
        assert large - middle < 1.03 * (middle - small)

    return check


@pytest.mark.parametrize("name", FREEZING)
def test_the_work_grows_as_the_model_does(name, assert_linear, tmp_path):
    build, _, job = FREEZING[name]
    folders = [tmp_path / str(size) for size in SIZES]
    for folder, size in zip(folders, SIZES, strict=True):
        build(folder, size)
    assert_linear(job, folders)
    if "partitions" in name:
        x = np.ones(SIZES[0], np.float32)
        wanted = {"y": tf.train.load_variable(str(folders[0] / "model"), "table")}
    else:
        x, wanted = X, freezing.run_saved(folders[0], {"x": X})
    freezing.assert_close(freezing.run(job(folders[0]), {"x": x}), wanted)


def chained_conds(size):
    """Each condition is computed from the last cond's result, through an operand of its branch."""

    def step(level, y):
        return tf.cond(level > 0, lambda: (level - 3, y * 2 + 1), lambda: (level + 2, y - 5))

    with tf.Graph().as_default() as graph:
        level, y = tf.constant(1), v1.placeholder(tf.float32, [4], "x")
        for _ in range(size):
            level, y = step(level, y)
        tf.identity(y, "y")
    return graph


@pytest.mark.parametrize("is_v2", [False, True])
def test_one_look_decides_a_chain_of_conds(is_v2, assert_linear, monkeypatch):
    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", is_v2)
    graphs = [*map(chained_conds, SIZES)]
    models = [graph.as_graph_def().SerializeToString() for graph in graphs]
    assert ("StatelessIf" if is_v2 else "Merge") in {op.type for op in graphs[0].get_operations()}
    job = partial(freeze_model, extract=["y"])
    assert_linear(job, models)
    frozen = job(models[0])
    assert freezing.ops(frozen).isdisjoint({"StatelessIf", "Switch", "Merge", "Greater"})
    with v1.Session(graph=graphs[0]) as session:
        wanted = session.run({"y": "y:0"}, {"x:0": X})
    freezing.assert_close(freezing.run(frozen, {"x": X}), wanted)
