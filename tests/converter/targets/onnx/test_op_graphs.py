"""Public graphs of one op or layer each, from the folder that GRAPHDEF_IR_OP_GRAPHS names."""

import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, freeze_model
from tests.support import onnx_judge

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
RANDOM_RUNS = 50
BRANCHING = ("Switch", "Merge")


def with_input(graph_def):
    """Turns the first variable's Const into a Placeholder, and returns its value by name."""
    names = {node.name for node in graph_def.node}
    for node in graph_def.node:
        if node.op == "Const" and f"{node.name}/read" in names:
            value = tf.make_ndarray(node.attr.pop("value").tensor)
            node.op = "Placeholder"
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(value.shape).as_proto())
            return {node.name: value}
    return {}


def load(path):
    """The GraphDef, its feeds, and what TensorFlow gives: once, or many times if it is random."""
    graph_def = v1.GraphDef.FromString(path.read_bytes())
    feeds, random = with_input(graph_def), np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    ops = graph.get_operations()
    for op in ops:
        if op.type == "Placeholder" and op.name not in feeds:
            x = op.outputs[0]
            shape = [size or 2 for size in x.shape.as_list()] if x.shape.rank is not None else []
            feeds[op.name] = random.uniform(0, 2, shape).astype(x.dtype.as_numpy_dtype)
    ends = [op for op in ops if graph.is_fetchable(op) and op.type not in BRANCHING]
    outputs = {x.name: x for op in ends for x in op.outputs if not x.consumers()}
    count = RANDOM_RUNS if any(op.type.startswith("Random") for op in ops) else 1
    with v1.Session(graph=graph, config=onnx_judge._CONFIG) as session:
        fed = {f"{name}:0": value for name, value in feeds.items()}
        return graph_def, feeds, [session.run(outputs, fed) for _ in range(count)]


def assert_alike(found, wanted):
    """For runs of a random graph: the dtypes, the shapes, and about the same range."""
    for key in wanted[0]:
        ours, theirs = (
            np.concatenate([run[key] for run in runs], None) for runs in (found, wanted)
        )
        assert ours.dtype == theirs.dtype, key
        assert {run[key].shape for run in found} & {run[key].shape for run in wanted}, key
        ends = [[x.min(), x.max()] for x in (ours, theirs)]
        np.testing.assert_allclose(*ends, 1e-4, np.ptp(theirs) / 2 + 1e-4, err_msg=key)


def verdict(path):
    """What became of a graph, and why."""
    try:
        graph_def, feeds, wanted = load(path)
    except (ValueError, tf.errors.OpError) as error:
        return "not run by TensorFlow", error
    names = list(wanted[0])
    try:
        frozen = freeze_model(graph_def, extract=names, encoding="onnx")
    except InvalidError as error:
        return "refused", error
    try:
        runner, fed = onnx_judge.session(frozen.model), {key: feeds[key] for key in frozen.inputs}
        runs = [onnx_judge.run(frozen, fed, runner).values() for _ in wanted]
        found = [dict(zip(names, run, strict=True)) for run in runs]
        if len(wanted) > 1:
            assert_alike(found, wanted)
        else:
            onnx_judge.assert_same(found[0], wanted[0], 1e-4)
    except Exception as error:
        return "wrong", error
    return "right", None


def test_nearly_all_graphs_are_right_and_the_rest_are_refused():
    if "GRAPHDEF_IR_OP_GRAPHS" not in os.environ:
        pytest.skip("GRAPHDEF_IR_OP_GRAPHS names no folder of graphs")
    graphs = defaultdict(dict)
    for path in sorted(Path(os.environ["GRAPHDEF_IR_OP_GRAPHS"]).glob("*.pb")):
        outcome, cause = verdict(path)
        graphs[outcome][path.stem] = cause
    print({outcome: len(names) for outcome, names in graphs.items()})
    assert graphs["wrong"] == {}
    assert len(graphs["right"]) >= 19 * len(graphs["refused"]), graphs["refused"]
    assert graphs["right"]
