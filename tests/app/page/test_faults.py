"""Every fault shows, and nothing stays on the page once it is untrue."""

import pytest
from playwright.sync_api import expect

from graphdef_ir import import_model
from tests.support.pictures import chain_of, graph_of, node

pytestmark = pytest.mark.slow

INPUT = node("x", op="Placeholder", attrs={"dtype": {"type": "float32"}})
TWINS = b"""
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "twin" op: "NoOp" }
node { name: "twin" op: "NoOp" }
"""


def test_every_one_of_many_errors_is_marked_in_a_folded_scope_too(visit):
    page = visit.page
    nodes = [node(f"s{i // 53}/n{i}", f"gone{i // 53}") for i in range(106)]
    visit.open(graph_of([INPUT, *nodes, node("well/a", "x"), node("well/b", "x")]))
    visit.click("#fold")
    assert page.locator(".box.error .badge").all_text_contents() == ["53", "53"]
    expect(page.locator("[data-scope=well].error")).to_have_count(0)
    assert "106 errors" in visit.text("#bodies")
    visit.find("n105")
    expect(page.locator("[data-pointer].error")).to_have_count(53)
    assert "unknown-input" in visit.text("#member-problems")

    visit.click("#problems .more")
    visit.click("#problems .more")
    expect(page.locator("#problems .diagnostic")).to_have_count(106)
    visit.open(graph_of([INPUT, *nodes]))
    expect(page.locator("#problems .verdict")).to_be_in_viewport()


def test_a_repeated_or_illegal_name_is_a_fault_until_it_is_repaired(visit):
    page = visit.page
    visit.open(TWINS)
    expect(page.locator("#problems .verdict.warning")).to_have_text("2 warnings, 1 rename")
    visit.click("#problems .row:has-text('twin_1')")
    expect(page.locator(".selected")).to_have_attribute("data-pointer", "/graph/nodes/2")
    assert "taken or illegal" in visit.text("#member-problems")
    page.fill("#json", '{"op": "NoOp", "id": "second", "name": "a b"}')
    visit.click("#apply")
    expect(page.locator("#problems .verdict.warning")).to_have_text("1 rename")
    expect(page.locator(".selected.warning")).to_have_count(1)
    visit.edit('"a b"', '"other"')
    assert visit.text("#problems") == "No problems found"
    expect(page.locator("#canvas .warning")).to_have_count(0)


def test_a_new_name_shows_everywhere(visit):
    visit.open(graph_of([INPUT | {"id": "old", "name": "old"}, node("y", "old:0")]))
    visit.find("old")
    visit.edit('"name": "old"', '"name": "new"')
    visit.find("y")
    assert "new:0" in visit.text("#neighbours")
    assert "old" not in visit.text("#workspace").replace("holder", "").replace("Fold", "")


def test_a_failed_picture_or_check_says_so_in_its_place_and_can_be_tried_again(visit):
    page = visit.page
    with visit.failing("check"), visit.failing("draw"):
        visit.open_example()
    assert "Not checked. The service cannot be reached." in visit.text("#problems")
    visit.click("#picture-failure .again")
    assert "cannot be reached" not in visit.text("body")
    assert "No problems found" in visit.text("#problems")

    with visit.failing("draw", 503):
        page.select_option("#bodies", "/functions/0")
        visit.settle()
    expect(page.locator("#canvas .box")).to_have_count(0)
    visit.click("#picture-failure .again")
    expect(page.locator("#canvas .box")).to_have_count(4)


def test_an_earlier_files_error_goes_with_the_next_step(visit):
    visit.open_example()
    visit.open(b"<html>")
    expect(visit.page.locator("#failure")).to_be_visible()
    visit.find("mean")
    expect(visit.page.locator("#failure")).to_be_hidden()


def test_every_schema_mistake_of_a_document_is_listed(visit):
    visit.open(graph_of([node("a", inptus=[]), node("b", devise=""), node("c", atrs={})]))
    places = visit.page.locator("#failure .diagnostic .name").all_inner_texts()
    assert [place.split("/")[3] for place in places] == ["0", "1", "2"]


def test_a_fault_in_a_region_or_a_signature_leads_to_its_line(visit):
    page = visit.page
    branch = {"nodes": chain_of([f"n{i}" for i in range(9)]), "results": [{"value": "n8"}]}
    branch["nodes"][0]["inputs"], branch["nodes"][8]["inputs"] = ["x"], ["gone"]
    regions = {"then_branch": branch, "else_branch": {"results": [{"value": "x"}]}}
    signature = {"inputs": {"x": {"value": "x"}}, "outputs": {"y": {"value": "lost"}}}
    nodes = [INPUT, node("choice", "x", op="If", regions=regions)]
    visit.open(graph_of(nodes) | {"kind": "meta_graph", "signatures": {"a/b": signature}})
    selection = "(e) => e.value.slice(e.selectionStart, e.selectionEnd)"
    visit.click("#problems button:has-text('n8 in choice'):has-text('gone')")
    assert "gone" in page.eval_on_selector("#json", selection)
    assert page.eval_on_selector("#json", "(e) => e.scrollTop") > 0
    visit.click("#problems button:has-text('lost')")
    assert "lost" in page.eval_on_selector("#json", selection)
    visit.edit("lost", "choice")
    assert "lost" not in visit.text("#problems")


def test_the_list_of_errors_keeps_its_place_after_a_repair(visit):
    page = visit.page
    visit.open(graph_of([INPUT, *(node(f"n{i}", "gone") for i in range(30))]))
    visit.click("#problems .more")
    visit.click("#problems button:has-text('n25')")
    visit.edit('"gone"', '"x"')
    assert "29 errors" in visit.text("#problems")
    expect(page.locator("#problems button:has-text('n26')")).to_be_in_viewport()
    expect(page.locator("#problems .verdict")).not_to_be_in_viewport()


def test_a_renamed_node_gives_way_to_an_untouched_output(visit):
    visit.open(graph_of([INPUT, node("hidden", "x"), node("Identity", "hidden", op="Identity")]))
    visit.find("hidden")
    visit.edit('"id": "hidden"', '"id": "hidden", "name": "Identity"')
    assert "Identity_1" in visit.text("#member-problems")
    nodes = import_model(visit.download("binary")[1]).graph.nodes
    assert [(one.name, one.op) for one in nodes[1:]] == [
        ("Identity_1", "Neg"),
        ("Identity", "Identity"),
    ]
