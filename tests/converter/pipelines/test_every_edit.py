"""What holds for all edits."""

import copy

import numpy as np
import pytest

from graphdef_ir import edit_document
from tests.support import judge, models
from tests.support.documents import edited, exported, graph, imported, node, placeholder, refused
from tests.support.edited_models import assert_both_loaders_keep_the_numbers

pytestmark = pytest.mark.slow

KEEPING_RESULTS = [
    {"edit": "bypass", "ops": ["Identity"]},
    {"edit": "strip_devices"},
    {"edit": "strip_default_attrs"},
    {"edit": "add_default_attrs"},
    {"edit": "strip_debug_info"},
    {"edit": "remove_unused_functions"},
    {"edit": "dedupe_constants"},
    {"edit": "sort"},
]


@pytest.mark.parametrize("build", models.SAMPLES)
def test_tensorflow_gets_the_same_numbers_after_each(build):
    sample = build()
    document = imported(sample.graph_def)
    extract = {"edit": "extract", "outputs": sample.fetches}
    for edits in [[edit] for edit in KEEPING_RESULTS] + [[extract, *KEEPING_RESULTS]]:
        model = exported(edited(document, *edits)).model
        values = judge.run(model, sample.fetches, sample.feeds)
        for value, expected in zip(values, sample.expected, strict=True):
            np.testing.assert_array_equal(value, expected, str(edits))


def test_a_saved_model_works_under_both_loaders_after_all(tmp_path):
    assert_both_loaders_keep_the_numbers(KEEPING_RESULTS, tmp_path)


def test_what_no_edit_touches_survives():
    detached = {"tensor": {"dtype": "float32", "shape": [300], "detached": "0" * 64}}
    document = graph(
        placeholder("x", metadata={"mine": [1]}),
        node("w", "Const", attrs={"value": detached}),
        node("y", "Mul", "x", "w"),
    ) | {"metadata": "kept"}
    before = copy.deepcopy(document)
    edits = [e for e in KEEPING_RESULTS if e["edit"] not in ("bypass", "add_default_attrs")]
    after = edited(document, *edits, {"edit": "extract", "outputs": ["y"]})
    assert list(after.pop("signatures")) == ["serving_default"]
    assert after == edited(document)
    assert document == before
    assert after["graph"]["nodes"][2]["attrs"] == {}


def test_no_edits_keep_a_model_exact():
    source = models.with_while().graph_def
    judge.assert_same(exported(edited(imported(source))).model, source)


@pytest.mark.parametrize(
    ("edit", "pointer", "offer"),
    [
        ({"edit": "extract", "outputs": ["bais"]}, "/outputs/0", "'bias'"),
        ({"edit": "extract", "outputs": ["bias"], "inputs": ["imput"]}, "/inputs/0", "'input'"),
        ({"edit": "extract", "outputs": ["bias:1"]}, "/outputs/0", "has 1 output"),
        ({"edit": "extract", "signature": "serve"}, "/signature", "has none"),
        ({"edit": "replace_uses", "from": "bais", "to": "input"}, "/from", "'bias'"),
        ({"edit": "replace_uses", "from": "input", "to": "bais"}, "/to", "'bias'"),
        ({"edit": "bypass", "nodes": ["bais"]}, "/nodes/0", "'bias'"),
        ({"edit": "bypass", "ops": ["identity"]}, "/ops/0", "'Identity'"),
        ({"edit": "bypass", "ops": ["Identity"], "function": "f"}, "/function", "No function"),
        ({"edit": "set_shape", "node": "imput", "shape": []}, "/node", "'input'"),
        ({"edit": "rename", "from": "bais", "to": "b"}, "/from", "'bias'"),
        ({"edit": "strip_devices", "matching": "tpu"}, "/matching", "'/cpu:0'"),
        ({"edit": "strip_device"}, "/edit", "'strip_devices'"),
        ({"edit": "extract", "output": ["bias"]}, "/output", "'outputs'"),
    ],
)
def test_an_edit_that_names_nothing_fails_with_near_matches(edit, pointer, offer):
    document = graph(placeholder("input"), node("bias", "Identity", "input", device="/cpu:0"))
    fault = refused(edit_document, document, [{"edit": "sort"}, edit])
    assert fault.pointer == f"/edits/1{pointer}"
    assert offer in fault.message
