import itertools
import json

import pytest
from playwright.sync_api import expect

from tests.support.pictures import MARKUP, chain_of, graph_of, node
from tests.support.service import MODEL, chain

pytestmark = pytest.mark.slow


def test_the_example_opens_folds_and_leads_into_its_function(visit):
    page = visit.page
    visit.open_example()
    assert "No problems found" in visit.text("#problems")
    assert "42 nodes, 1 function" in visit.text("#summary")
    visit.click(".box[data-scope='head/dense']")
    visit.click("#canvas .box.call")
    assert json.loads(page.input_value("#json"))["id"] == "head/dense/swish"
    expect(page.locator(".edge.lit")).to_have_count(2)
    visit.click("#neighbours button:has-text('function')")
    expect(page.locator("#canvas .box")).to_have_count(4)

    page.select_option("#bodies", "/graph")
    visit.settle()
    expect(page.locator("#canvas .box.call")).to_have_count(1)
    visit.click(".handle[data-scope='head']")
    expect(page.locator("#canvas .box.call")).to_have_count(0)
    visit.click("#fold")
    expect(page.locator(".handle")).to_have_count(0)


def test_a_dropped_model_opens_and_another_file_is_refused(visit, tmp_path):
    (tmp_path / "dropped.pbtxt").write_bytes(MODEL)
    visit.drop(tmp_path / "dropped.pbtxt")
    assert "graph_def, text" in visit.text("#summary")
    visit.open(b"<!doctype html><html></html>", name="page.pb")
    assert "page.pb: " in visit.text("#failure")
    assert visit.text("#file-name") == "dropped.pbtxt"
    expect(visit.page.locator("#canvas :is(.arg, .result)")).to_have_count(2)


def test_a_diagnostic_leads_to_its_node_in_a_folded_scope_of_a_function(visit):
    nodes = chain_of([f"layer{i}/op{j}" for i in range(30) for j in range(3)])
    nodes[0]["inputs"], nodes[70]["inputs"] = ["x"], ["nowhere"]
    function = {"id": "f", "args": [{"id": "x", "tfg.type": "float32"}], "nodes": nodes}
    visit.open(graph_of([]) | {"functions": [function]})
    visit.click("#problems button:has-text('nowhere')")
    selected = visit.page.locator(".selected.warning")
    expect(selected).to_have_attribute("data-pointer", "/functions/0/nodes/70")
    expect(selected).to_be_in_viewport()
    assert "unknown-input" in visit.text("#member-problems")


def test_search_finds_one_of_5000_nodes_by_name_or_op(visit):
    visit.open(chain(5000))
    visit.find("n1700")
    assert visit.text("#member-name") == "n1700"
    expect(visit.page.locator(".selected")).to_be_in_viewport()
    assert visit.page.locator("*").count() < 2000
    visit.page.fill("#search", "neg")
    expect(visit.page.locator("#matches h3")).to_have_text("4,999 matches")
    visit.click("#matches .more")
    expect(visit.page.locator("#matches .name")).to_have_count(120)


def test_names_are_text_everywhere(visit):
    scope = f"{MARKUP},\x00\"']"
    nodes = [node(f"{scope}/{n}", MARKUP, op=f"{MARKUP}!", device=MARKUP) for n in "ab"]
    call = node("call", op=MARKUP)
    visit.open(graph_of([call]) | {"functions": [{"id": MARKUP, "nodes": nodes}]}, name=MARKUP)
    visit.find("onerror /b")
    visit.click(".handle")
    visit.click(".box[data-scope]")
    visit.choose_format("binary")
    places = "file-name bodies matches problems summary canvas member-name neighbours"
    for id in [*places.split(), "download-report"]:
        assert MARKUP in visit.page.text_content(f"#{id}"), id
    assert r"\x00" in visit.text("#member-name")
    expect(visit.page.locator("#canvas [data-pointer]")).to_have_count(2)
    expect(visit.page.locator("img[src=x], [onerror]")).to_have_count(0)


def test_it_works_by_keyboard(visit):
    page = visit.page
    page.reload()
    visit.press(*["Tab"] * 6, "Enter", "/")
    page.keyboard.type("conv2/relu")
    visit.press("ArrowDown", "Enter")
    assert visit.text("#member-name") == "features/conv2/Relu"
    visit.press(*["Tab"] * 2)
    expect(page.locator("#neighbours button").first).to_be_focused()
    page.focus("#fit")
    visit.press("Tab", "ArrowDown", "ArrowDown", "Enter")
    expect(page.locator(".handle[data-scope='features/conv3']")).to_be_focused()
    visit.press("Enter", "ArrowUp", "ArrowUp", "Enter")
    assert visit.text("#member-name") == "features/conv2/Mul"
    visit.press(*["Tab"] * 6)
    expect(page.locator("#json")).to_be_focused()
    visit.press("Escape")
    expect(page.locator("#inspector")).to_be_hidden()
    expect(page.locator("#canvas .box:focus")).to_contain_text("Mul")


def test_the_picture_zooms_and_a_drag_pans_it_without_selecting(visit):
    page = visit.page
    visit.open(graph_of(chain_of([f"n{i}" for i in range(60)])))
    box = page.locator("[data-pointer='/graph/nodes/9']")
    before = box.bounding_box()
    page.mouse.move(before["x"] + 5, before["y"] + 5)
    page.mouse.down()
    page.mouse.move(before["x"] + 5, before["y"] - 195, steps=3)
    page.mouse.up()
    assert round(before["y"] - box.bounding_box()["y"]) == 200
    expect(page.locator("#inspector")).to_be_hidden()
    visit.click("#fit")
    for index in (0, 59):
        expect(page.locator(f"[data-pointer='/graph/nodes/{index}']")).to_be_in_viewport()


def test_text_stands_out_from_its_box_in_light_and_dark(visit):
    def brightness(selector):
        colour = visit.page.eval_on_selector(selector, "(e) => getComputedStyle(e).fill")
        return sum(map(int, colour[4:-1].split(","))) / 3

    visit.open_example()
    for scheme, sign in (("light", 1), ("dark", -1)):
        visit.page.emulate_media(color_scheme=scheme)
        for role in ("arg", "result", "op", "constant", "scope"):
            box = f"#canvas .box.{role}"
            assert sign * (brightness(f"{box} rect") - brightness(f"{box} text")) > 150


def test_a_function_leads_back_to_its_callers_and_so_does_the_browser(visit):
    page = visit.page
    visit.open_example()
    visit.find("head/dense/swish")
    visit.click("#neighbours button:has-text('function')")
    visit.click("#callers button:has-text('head/dense/swish')")
    expect(page.locator(".selected.call")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("#bodies")).to_have_value("/functions/0")
    expect(page.locator("#canvas .box")).to_have_count(4)
    page.go_back()
    expect(page.locator(".selected.call")).to_be_in_viewport()
    expect(page.locator("#callers")).to_be_hidden()


def test_search_takes_tensors_functions_and_exact_ops(visit):
    nodes = [node("max"), node("x"), node("a", op="Add"), node("b", op="AddV2")]
    visit.open(graph_of(nodes) | {"functions": [{"id": "helper"}]})
    for query, names in {
        "x:0": ["x", "max"],
        "^x": ["x", "max"],
        "x:output:1": ["x", "max"],
        "add": ["a", "b"],
        "op:Add": ["a"],
        "op: Add": ["a"],
        "help": ["helper"],
    }.items():
        visit.page.fill("#search", query)
        assert visit.page.locator("#matches .name").all_inner_texts() == names
    visit.press("Enter")
    assert visit.text("#callers") == "No node calls this function."


def test_at_phone_width_a_nodes_panel_opens_in_sight(visit):
    visit.page.set_viewport_size({"width": 375, "height": 700})
    visit.open_example()
    visit.find("conv2/relu")
    for selector in ("#member-name", "#json", ".selected"):
        expect(visit.page.locator(selector)).to_be_in_viewport()
    assert visit.page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_frozen_network_shows_its_layers_and_the_selected_nodes_edges(visit):
    page, names = visit.page, [f"net/layer{i}/y" for i in range(30)]
    weights = [node(f"w{i}", op="Const") for i in range(30)]
    layers = [node(y, x, f"w{i}") for i, (x, y) in enumerate(itertools.pairwise(["x", *names]))]
    visit.open(graph_of([*weights, node("x"), *layers, node("out", *names)]))
    expect(page.locator("[data-scope='net/layer0']")).to_be_in_viewport()
    expect(page.locator(".graph .constant")).to_have_count(0)
    assert "not drawn" in page.text_content("[data-pointer='/graph/nodes/61']")
    visit.find("out")
    expect(page.locator(".edge.lit")).to_have_count(30)


@pytest.mark.parametrize("size", [(420, 800), (1366, 625)], ids=str)
def test_links_and_refusals_are_in_sight_on_a_small_screen(visit, size):
    page = visit.page
    page.set_viewport_size({"width": size[0], "height": size[1]})
    visit.open_example()
    visit.find("features/conv2/Conv2D")
    expect(page.locator("#neighbours button").last).to_be_in_viewport(ratio=1)
    visit.edit('"op"', "\n" * 30 + '"po"')
    expect(page.locator("#edit-outcome .diagnostic").first).to_be_in_viewport(ratio=1)
    visit.agrees = True
    visit.click("#revert")
    page.mouse.wheel(0, 2000)
    page.set_input_files("#chooser", {"name": "page.pb", "mimeType": "", "buffer": b"<html>"})
    expect(page.locator("#failure")).to_be_in_viewport(ratio=1)
