"""Valid graphs, broken in small random ways: the checker's verdict against TensorFlow's."""

import random
import re

import pytest
import tensorflow as tf

from graphdef_ir import check_document, import_json
from tests.support import judge
from tests.support.models import SAMPLES

pytestmark = pytest.mark.slow

ROUNDS = 150
# The checker infers no shapes and knows no kernels.
LEFT_ASIDE = re.compile(
    r"Shape must|Shapes must|Dimension|must be rank|No OpKernel|inconsistent with"
)


def drop_input(choose, node, names):
    if node.input:
        del node.input[choose(range(len(node.input)))]


def add_input(choose, node, names):
    # For a loop's Merge with an input too many, TensorFlow aborts the whole process.
    if node.op != "Merge":
        node.input.insert(0, choose(names))


def rewire(choose, node, names):
    if node.input and not node.input[0].startswith("^"):
        node.input[0] = choose([*names, "nowhere"]) + choose(["", "", ":1", ":2"])


def add_control_input(choose, node, names):
    node.input.append(f"^{choose([*names, 'nowhere'])}")


def drop_attr(choose, node, names):
    if node.attr:
        del node.attr[choose(sorted(node.attr))]


def change_attr(choose, node, names):
    if public := [key for key in sorted(node.attr) if not key.startswith("_")]:
        field, value = choose([("type", 3), ("type", 1), ("type", 7), ("i", 0), ("s", b"?")])
        setattr(node.attr[choose(public)], field, value)


def change_op(choose, node, names):
    node.op = choose(["Neg", "AddV2", "Identity", "NoOp", "Less", "Merge"])


def change_device(choose, node, names):
    node.device = choose(["/cpu:0", "/device:CPU:0", "/device:CPU:x", "/job:", "cpu:0", "/x:0"])


def colocate(choose, node, names):
    node.attr["_class"].list.s[:] = [f"loc:@{choose([*names, 'nowhere'])}".encode()]


BREAKS = [drop_input, add_input, rewire, rewire, add_control_input, drop_attr, change_attr]
BREAKS += [change_op, change_device, colocate]


def fails_to_run(graph, sample):
    """Runs every node, as a target. A broken loop may never end, which counts as failing."""
    loaded = judge.load(graph)
    # A node inside a v1 loop cannot be a target. It runs for the loop's Exits.
    with loaded.as_default():
        fed = {name.partition(":")[0] for name in sample.feeds}
        inside = {node.name for node in sample.graph_def.node if in_v1_loop(node)}
        others = [op for op in loaded.get_operations() if op.name not in fed | inside]
        everything = tf.group(others)
    config = tf.compat.v1.ConfigProto(operation_timeout_in_ms=500)
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=loaded, config=config) as session:
        try:
            session.run([everything, *sample.fetches], sample.feeds)
        except (tf.errors.OpError, ValueError):
            return True
    return False


def in_v1_loop(node):
    name = node.name.removeprefix("while/")
    return name != node.name and node.op != "Exit" and not name.startswith("Const")


@pytest.mark.parametrize("build", SAMPLES)
def test_an_undamaged_sample_passes_both(build):
    sample = build()
    assert check_document(import_json(sample.graph_def)).ok
    assert not fails_to_run(sample.graph_def, sample)


@pytest.mark.parametrize("build", SAMPLES)
def test_the_verdicts_agree(build):
    sample, choose = build(), random.Random(build.__name__).choice
    verdicts = []
    for _ in range(ROUNDS):
        graph = judge.parse(sample.graph_def.SerializeToString())
        damage, node = choose(BREAKS), choose(graph.node)
        damage(choose, node, [node.name for node in graph.node])
        report = check_document(import_json(graph))
        refusal = judge.refusal(graph)
        if report.ok:
            assert refusal is None or LEFT_ASIDE.search(refusal), f"Missed in\n{node}\n{refusal}"
        else:
            assert refusal or fails_to_run(graph, sample), f"False in\n{node}\n{report}"
        verdicts.append(report.ok)
    assert 0.1 < sum(verdicts) / ROUNDS < 0.9
