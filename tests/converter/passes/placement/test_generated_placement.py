"""On generated graphs, sinking and the device edits keep TensorFlow's numbers, bit for bit."""

from collections import Counter
from random import Random

import pytest

from graphdef_ir import export_model
from tests.support import generated, judge
from tests.support.documents import edited, exported, imported
from tests.support.generated import generate, seeds
from tests.support.motifs import DEVICES
from tests.support.placement import run_placed
from tests.support.races import races
from tests.support.tools import IS_DEEP_RUN

pytestmark = pytest.mark.slow

NAMES = ["sink_into_branches", "propagate_devices", "place_constants", "set_device"]


def sample_of(seed):
    """With inputs and variables on a device too, and more than its share of conds."""
    sample, random = generate(seed, size=5, lopsided_conds=5), Random(seed)
    for node in sample.graph_def.node:
        if node.op in ("Placeholder", "VarHandleOp", "VariableV2"):
            node.device = random.choice(["", *DEVICES, "/cpu:1", "/cpu:1"])
    return sample


def edits_of(name, document, random):
    if name != "set_device":
        return [{"edit": name}]
    bodies = [document["graph"], *document["functions"]]
    nodes = [node for body in bodies for node in body["nodes"]]
    choices = [{"scope": node["name"]} for node in random.sample(nodes, 6)]
    choices += [{"matching": node["device"]} for node in nodes if "device" in node][:1]
    return [{"edit": name, "to": random.choice(DEVICES), **keys} for keys in choices[::-1]]


def numbers(sample, model):
    fetches = [f"{y}:0" for y in sample.outputs]
    return [run_placed(model, fetches, sample.feeds(), first=sample.init, steps=2).values]


@pytest.mark.parametrize("seed", seeds(6))
def test_each_edit_keeps_the_numbers(seed):
    sample, random = sample_of(seed), Random(seed)
    expected = numbers(sample, sample.graph_def)
    document = imported(sample.graph_def, control_flow=["functions", "regions"][seed % 2])
    for name in random.sample(NAMES, len(NAMES)):
        edits = edits_of(name, document, random)
        print(edits)  # Shown on failure
        document = edited(document, *edits)
        model = judge.parse(exported(document).model)
        assert races(model, [f"{y}:0" for y in sample.outputs]) == []
        generated.assert_same_numbers(numbers(sample, model), expected)


def test_each_edit_changes_many_graphs():
    changed = Counter()
    for seed in seeds(16):
        if len(changed) == len(NAMES) and min(changed.values()) >= 5 and not IS_DEEP_RUN:
            break
        document = imported(sample_of(seed).graph_def)
        for name in NAMES:
            edits = edits_of(name, document, Random(seed))[-1:]
            once = edited(document, *edits)
            changed[name] += export_model(once).model != export_model(document).model
            # A second round writes out what nodes inherit from the calls that the first placed.
            assert name == "propagate_devices" or edited(once, *edits) == once, (seed, name)
    assert min(changed.values()) >= 5, changed
