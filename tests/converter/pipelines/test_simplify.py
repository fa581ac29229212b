"""`simplify` on generated graphs and reported cases, and what it says."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import edit_document, import_model
from tests.support import command, generated, judge
from tests.support.documents import edited, exported, refused
from tests.support.generated import generate, seeds
from tests.support.random_edits import FOLDED
from tests.support.simplifying import after, all_nodes, built, checked_after, names, ops, pruned
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

EDIT = {"edit": "simplify"}
CASES = ROOT / "tests" / "cases" / "reports"


def case(name):
    return judge.parse((CASES / f"{name}.pbtxt").read_text())


def said(model, **options):
    changes = edit_document(import_model(model.SerializeToString()), [EDIT], **options).changes
    return [change.message for change in changes]


@pytest.mark.parametrize("seed", seeds(16))
def test_a_generated_graph_keeps_its_numbers_and_a_second_run_changes_nothing(seed):
    sample = generate(seed, size=10)
    once = edited(sample.document, EDIT)
    assert once != sample.document
    sample.assert_same_numbers(exported(once).model, tolerance=FOLDED)
    assert edited(once, EDIT) == once


@pytest.mark.parametrize("seed", seeds(8))
def test_without_the_passes_that_compute_every_bit_stays(seed):
    sample = generate(1000 + seed, size=10)
    new = edited(sample.document, EDIT | {"skip": ["fold_constants", "fold_batch_norms"]})
    sample.assert_same_numbers(exported(new).model)


def test_flatten_is_a_reshape_by_one_constant():
    new = checked_after(case("flatten"), EDIT)
    assert set(ops(new)) - {"Identity"} == {"Placeholder", "Const", "Reshape"}
    [shape] = [node.attr["value"].tensor for node in new.node if node.op == "Const"]
    assert tf.make_ndarray(shape).tolist() == [-1, 6]


def test_a_double_reciprocal_and_a_product_with_zero_stay():
    new, x = after(case("reciprocal_twice"), EDIT), np.float32([7, np.inf, -1])
    [[y, z], _] = generated.run(new, ["y:0", "z:0"], {"x:0": x})
    assert z[0] == np.float32(6.9999995)
    assert np.isnan(y[1])
    assert np.signbit(y[2])


def test_an_epsilon_stays():
    [[y], _] = generated.run(after(case("epsilon"), EDIT), ["y:0"], {"x:0": [1]})
    assert y == np.float32([1e-8])


def test_an_unread_input_and_a_node_in_keep_have_their_names():
    model = built(lambda x, _: tf.sin(tf.identity(tf.identity(x, name="a"), name="b")), [2], [2])
    assert names(after(model, EDIT)) == {"x0", "x1", "Sin", "y"}
    assert names(after(model, EDIT | {"keep": ["a:0"]})) == {"x0", "x1", "a", "Sin", "y"}
    document = import_model(model.SerializeToString())
    assert refused(edit_document, document, [EDIT | {"keep": ["c"]}]).pointer == "/edits/0/keep/0"


def test_assertions_stay_unless_they_are_stripped():
    def build(x):
        with tf.control_dependencies([tf.Assert(x[0] < 2, [1])]):
            return tf.sin(x)

    model = pruned(built(build, [2]))
    assert "Assert" in ops(after(model, EDIT))
    assert names(after(model, "strip_asserts", EDIT)) == {"x0", "Sin", "y"}


def test_the_summary_has_the_counts_and_one_line_for_each_reason():
    model = built(
        lambda: sum(tf.reduce_max(tf.range(2**20 + i) * -tf.constant(2)) for i in range(9))
    )
    before, now = (len(all_nodes(graph)) for graph in (model, after(model, EDIT)))
    total, shares, kept = said(model)
    assert total == f"Simplified {before} nodes to {now}."
    assert sum(int(share.split()[-1]) for share in shares[:-1].split(",")) == now - before
    assert kept == "Kept: its result would be too large. At 'range' and 8 more."
    assert said(model, verbose=True).count("Kept: its result would be too large.") == 9
    assert said(after(model, EDIT))[0] == f"Found nothing to simplify in {now} nodes."


def test_a_call_that_stays_is_named():
    assert any("Name it in `inline`" in line for line in said(case("noinline")))


def test_the_command_skips_passes(tmp_path):
    def simplified(*flags):
        command.run("edit --simplify", str(CASES / "flatten.pbtxt"), "-o", str(output), *flags)
        return ops(judge.parse(output.read_bytes()))

    output = tmp_path / "out.pb"
    assert "Shape" not in simplified()
    assert "Shape" not in simplified("--skip", "dedupe_nodes")
    assert "Shape" in simplified("--skip", "sort,fold-constants")
    result = command.run("edit --simplify --skip fold", str(CASES / "flatten.pbtxt"), status=1)
    assert "fold_constants" in result.output
