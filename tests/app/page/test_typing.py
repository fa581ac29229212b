"""What is typed is never lost, whatever is clicked and however slow the service is."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.pictures import graph_of, node

pytestmark = pytest.mark.slow

INPUT = node("x", op="Placeholder", attrs={"dtype": {"type": "float32"}})
GRAPH = graph_of([INPUT, node("y", "x", device="/cpu:0"), node("z", "y")])


@pytest.fixture
def visit(visit):
    visit.open(GRAPH, name="graph.json")
    visit.find("y")
    return visit


def test_text_that_would_lose_something_is_refused_at_its_line_and_kept(visit):
    for text, message in {
        '{"op": "Neg",\n "device": "a",\n "device": ""}': 'Line 3, column 2: The key "device"',
        '{"op": "Neg",\n "metadata": 1e-400}': "Line 2, column 14: 1e-400 is too small",
        '{"op": "Neg", "metadata": 1e999}': "column 27: 1e999 is too large",
        '{"op": "Neg", "metadata": NaN}': 'Write "NaN"',
        '{"op": "Neg", "name": "\\ud800"}': "column 23: This string holds half",
        '{"op": "Neg",\n}': "Line 2, column 1: JSON has no comma before",
        '{"op": "Neg"\n "id": "y"}': "Line 2, column 2: Expected ‘,’ or ‘}’",  # noqa: RUF001
        '{"op": "Neg}': "column 8: This string does not end",
        '{"op": "Neg"}, {"op": "Abs"}': "column 14: Expected the end",
        "": "Expected a value",
        "null": "Line 1, column 1: Expected an object",
    }.items():
        visit.page.fill("#json", text)
        visit.click("#apply")
        assert message in visit.text("#edit-outcome")
        assert visit.page.input_value("#json") == text
    expect(visit.page.locator("#undo")).to_be_hidden()

    visit.page.fill("#json", '{"opp": "Neg",\n "inputs": [1],\n "attrs": {"a/b": {"i": 1}}}')
    visit.click("#apply")
    faults = visit.page.locator("#edit-outcome button").all_inner_texts()
    places = ["Line 1, column 2", "Line 2, column 13", "Line 3, column 20", "Line 1, column 1"]
    assert [fault.split(":")[0] for fault in faults] == places


def test_typed_text_is_marked_and_nothing_drops_it_without_a_question(visit):
    page = visit.page
    visit.edit('"Neg"', '"Abs"')
    visit.download("document")
    visit.type('"Abs"', '"Exp"')
    assert visit.text("#edit-outcome") == "Typed, and not yet applied."
    visit.find("z")
    expect(page.locator("#canvas .typed")).to_have_attribute("data-pointer", "/graph/nodes/1")
    visit.click("#download")
    visit.click("#undo")
    visit.open(GRAPH, name="other.json")
    assert [question.split()[0] for question in visit.questions] == ["Download", *["Discard"] * 2]
    assert visit.asks_before_leaving()
    visit.click("#drafts button")
    assert '"Exp"' in page.input_value("#json")

    visit.agrees = True
    visit.click("#undo")
    assert '"Neg"' in page.input_value("#json")
    expect(page.locator(".typed, #drafts button")).to_have_count(0)
    visit.click("#redo")
    assert '"Abs"' in page.input_value("#json")
    visit.questions.clear()
    page.reload()
    assert visit.questions == []


def test_text_that_is_typed_while_apply_runs_stays(visit):
    for old, new in (('"Neg"', '"Abs"'), ('"/cpu:0"', '"/cpu:1"')):
        before = visit.page.input_value("#json")
        with visit.slow("inspect"):
            visit.type(old, new)
            visit.page.click("#apply")
            # Even the very text that was there before.
            visit.page.fill("#json", before)
        assert visit.page.input_value("#json") == before
        assert "not yet applied" in visit.text("#edit-outcome")
        visit.agrees = False
        visit.click("#revert")
        assert "Discard the text" in visit.questions.pop()
        assert visit.page.input_value("#json") == before
        visit.agrees = True
        visit.click("#revert")
        assert new in visit.page.input_value("#json")


def test_each_apply_acts_once_and_is_reported_at_its_own_node(visit):
    page = visit.page
    with visit.slow("inspect") as requests:
        for name, old, new in (("y", "Neg", "Abs"), ("x", "op", "po"), ("z", "Neg", "Exp")):
            page.fill("#search", name)
            page.keyboard.press("Enter")
            visit.type(f'"{old}"', f'"{new}"')
            page.dblclick("#apply")
        expect(page.locator("#drafts button")).to_have_count(3)
    assert len(requests) == 1
    assert visit.text("#edit-outcome") == "Applied."
    assert visit.text("#drafts button").split() == ["x", "refused"]
    visit.find("y")
    assert visit.text("#edit-outcome") == "Applied."
    visit.find("x")
    assert "Unknown key 'po'" in visit.text("#edit-outcome")
    visit.agrees = True
    visit.click("#revert")
    nodes = json.loads(visit.download("document")[1])["graph"]["nodes"]
    assert [entry["op"] for entry in nodes] == ["Placeholder", "Abs", "Exp"]
    visit.click("#undo")
    visit.click("#undo")
    expect(page.locator("#undo")).to_be_disabled()


def test_a_slow_download_is_made_once_and_saves_no_later_edit(visit):
    page = visit.page
    visit.choose_format("binary")
    with page.expect_download(), visit.slow("export") as requests:
        page.dblclick("#save")
        page.click("#close-download")
        visit.type('"Neg"', '"Abs"')
        page.click("#apply")
        expect(page.locator("#edit-outcome")).to_have_text("Applied.")
    assert len(requests) == 1
    expect(page.locator("#unsaved")).to_be_visible()
    assert visit.asks_before_leaving()


def test_text_that_is_typed_while_a_file_opens_is_asked_about(visit):
    with visit.slow("inspect"):
        visit.choose({"name": "next.json", "mimeType": "", "buffer": json.dumps(GRAPH).encode()})
        visit.type('"Neg"', '"Abs"')
    assert len(visit.questions) == 1
    assert visit.text("#file-name") == "graph.json"


def test_a_failed_apply_or_download_loses_nothing_and_can_be_tried_again(visit):
    with visit.failing("inspect"):
        visit.edit('"Neg"', '"Abs"')
    assert "cannot be reached" in visit.text("#edit-outcome")
    visit.click("#apply")
    assert visit.text("#edit-outcome") == "Applied."
    with visit.failing("check"):
        visit.choose_format("binary")
    visit.click("#download-report .again")
    with visit.failing("export", 502):
        visit.click("#save")
    assert "Not saved. The service answered with status 502." in visit.text("#download-report")
    expect(visit.page.locator("#unsaved")).to_be_visible()
    assert b"Abs" in visit.save()[1]
    expect(visit.page.locator("#unsaved")).to_be_hidden()
