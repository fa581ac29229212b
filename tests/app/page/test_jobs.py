"""Shapes, and the jobs that change a whole model."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from graphdef_ir import Tensor, edit_document, export_model, import_model
from tests.support.pictures import graph_of, node

pytestmark = pytest.mark.slow


def constant(id, array):
    return node(id, op="Const", attrs={"value": {"tensor": Tensor.from_numpy(np.float32(array))}})


def placeholder(id, *shape):
    return node(
        id, op="Placeholder", attrs={"dtype": {"type": "float32"}, "shape": {"shape": shape}}
    )


# `folded` is large enough to be detached again, and `kept` is left alone.
MODEL = export_model(
    graph_of(
        [
            placeholder("x", -1, 500),
            placeholder("scale"),
            constant("w", np.arange(500 * 600).reshape(500, 600)),
            constant("kept", np.arange(600)),
            node("folded", "w"),
            node("product", "x", "folded", op="MatMul"),
            node("sum", "product", "kept", op="AddV2"),
            node("y", "sum", "scale", op="Mul"),
        ]
    )
).model


def edited(*edits, model=MODEL):
    return export_model(edit_document(import_model(model), edits).document).model


@pytest.fixture
def visit(visit):
    visit.open(MODEL)
    return visit


def test_shapes_show_on_edges_and_in_the_panel_and_their_faults_are_marked(visit):
    page = visit.page
    with visit.failing("shapes"):
        visit.find("sum")
    assert "No shapes. The service cannot be reached." in visit.text("#outputs")
    with visit.failing("shapes", 503):
        visit.click("#outputs .again")
    assert "status 503" in visit.text("#outputs")
    # Any good answer shows that the service is back.
    visit.click("#fold")
    assert visit.text("#outputs").split() == ["AddV2", "float32[?,600]"]
    assert page.locator("#neighbours .type").all_inner_texts() == ["float32[?,600]", "float32[600]"]
    assert "?×600" in page.locator("#canvas .edge text").all_text_contents()  # noqa: RUF001

    visit.edit('"kept"', '"x"')
    expect(page.locator(".selected.error")).to_have_count(1)
    assert "shape" in visit.text("#member-problems .code")
    assert "float32[?,500]" in visit.text("#neighbours")


def test_a_shape_is_set_or_refused_with_the_text_kept_and_is_undone(visit):
    page = visit.page
    visit.find("x")
    visit.run_job("Set shape", "8,, 500")
    assert "is no size" in visit.text("#job-outcome")
    page.fill("#job input", "(8, 499)")
    visit.click("#start-job")
    assert "499" in visit.text("#job-outcome .diagnostic")
    assert page.input_value("#job input") == "(8, 499)"
    page.fill("#job input", "8x500")
    visit.press("Enter")
    assert "from [-1, 500] to [8, 500]" in visit.text("#changes")
    assert "float32[8,500]" in visit.text("#outputs")
    assert visit.download("binary")[1] == edited(
        {"edit": "set_shape", "node": "x", "shape": [8, 500]}
    )
    visit.click("#undo")
    assert visit.text("#changes") == ""
    assert "float32[?,500]" in visit.text("#outputs")


def test_a_value_is_set_and_a_node_keeps_only_what_it_needs(visit):
    visit.find("scale")
    visit.run_job("Set value", "0.5")
    assert '"values": [0.5]' in visit.page.input_value("#json")
    value = {"edit": "set_value", "node": "scale", "text": "0.5"}
    assert visit.download("binary")[1] == edited(value)
    visit.find("sum")
    visit.run_job("Keep only what it needs")
    assert "Kept 6 of 8 nodes" in visit.text("#changes")
    assert visit.text("#member-name") == "sum"
    assert visit.download("binary")[1] == edited({"edit": "extract", "outputs": ["sum"]})


def test_simplify_keeps_edits_and_every_weight(visit):
    page = visit.page
    visit.find("y")
    visit.edit('"name": "y"', '"name": "out", "metadata": {"dtype": "mine", "data": "!"}')
    renamed = visit.download("binary")[1]
    visit.click("#simplify")
    assert "Simplified 8 nodes to 7" in visit.text("#changes")
    assert "No problems found" in visit.text("#problems")
    visit.find("folded")
    assert "detached" in page.input_value("#json")
    simple = visit.download("binary")[1]
    assert simple == edited({"edit": "simplify"}, model=renamed)

    # No file holds the folded tensor, so a document must.
    visit.choose_format("whole")
    expect(page.locator("#format [value=document]")).to_have_count(0)
    whole = json.loads(visit.save()[1])
    assert export_model(whole).model == simple
    assert whole["graph"]["nodes"][-1]["id"] == "y"
    assert whole["graph"]["nodes"][-1]["metadata"] == {"dtype": "mine", "data": "!"}

    visit.click("#simplify")
    assert "nothing to simplify" in visit.text("#changes")
    expect(page.locator("#unsaved")).to_be_hidden()
    visit.click("#undo")
    assert visit.download("binary")[1] == renamed


def test_a_job_runs_once_asks_about_typed_text_and_loses_nothing_if_it_fails(visit):
    page = visit.page
    visit.find("y")
    visit.type('"Mul"', '"Sub"')
    visit.click("#simplify")
    assert "Discard the text" in visit.questions.pop()
    expect(page.locator("#undo")).to_be_hidden()

    visit.agrees = True
    for route in ("edit", "import"):
        with visit.failing(route, 502):
            visit.click("#simplify")
        assert "status 502" in visit.text("#failure")
        assert '"Sub"' in page.input_value("#json")
    visit.questions.clear()

    with visit.slow("edit") as requests:
        page.click("#apply")
        page.dblclick("#simplify")
        expect(page.locator("#json")).not_to_be_editable()
        expect(page.locator("#undo")).to_be_disabled()
    assert (len(requests), visit.questions) == (1, [])
    assert "Simplified" in visit.text("#changes")
    assert '"Sub"' in page.input_value("#json")


def test_a_new_batch_reaches_both_inputs_and_a_refusal_suggests_the_constants(visit):
    page = visit.page
    rows = {"tensor": {"dtype": "int32", "shape": [2], "values": [-1, 4]}}
    nodes = [placeholder("a", 2, 2, 2), placeholder("b", 2, 4)]
    nodes += [node("to", op="Const", attrs={"value": rows}), node("flat", "a", "to", op="Reshape")]
    visit.open(graph_of([*nodes, node("y", "flat", "b", op="AddV2")]))
    visit.find("a")
    visit.run_job("Set shape", "8, 2, 2")
    assert "b\nfloat32[8,4]" in visit.text("#summary")

    visit.click("#undo")
    visit.open(graph_of(nodes))
    visit.find("a")
    page.set_viewport_size({"width": 420, "height": 400})
    visit.run_job("Set shape", "2, 3, 3")
    assert "“Force”" in visit.text("#job-outcome")
    assert "--" not in visit.text("#job-outcome")
    expect(page.locator("#job-outcome p")).to_be_in_viewport(ratio=1)
    assert page.input_value("#job label:has-text('constants') input") == "to=[2,9]"
    visit.click("#start-job")
    visit.find("flat")
    assert "float32[2,9]" in visit.text("#outputs")


def test_a_finding_offers_the_edit_that_mends_it(visit):
    stale = node("y", "x", attrs={"_output_shapes": {"shapes": [[3]]}})
    visit.open(graph_of([placeholder("x", 2), stale]))
    assert "“Infer shapes” mends" in visit.text("#problems")
    visit.choose_format("binary")
    expect(visit.page.locator("#save")).to_be_disabled()
    visit.click("#download-report button:text-is('Infer shapes')")
    assert visit.text("#problems") == "No problems found"
    y = import_model(visit.download("binary")[1]).graph.nodes[1]
    assert y.attrs["_output_shapes"].shapes == [[2]]
