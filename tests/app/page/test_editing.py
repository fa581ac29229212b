import json

import pytest
from playwright.sync_api import expect

from graphdef_ir import export_model, import_model
from tests.support.pictures import Picture, chain_of, graph_of, node
from tests.support.service import MODEL

pytestmark = pytest.mark.slow


def document(name="y", **tensor):
    tensor = tensor or {"dtype": "float32", "shape": [3000], "values": list(range(3000))}
    constant = node("w", op="Const", attrs={"value": {"tensor": tensor}})
    return graph_of([constant, node("y", "w", name=name)])


@pytest.fixture(scope="module")
def model():
    return export_model(document()).model


def test_an_edited_model_downloads_in_every_encoding_with_its_weights(visit, model):
    visit.open(model)
    visit.find("w")
    assert "detached" in visit.page.input_value("#json")
    visit.find("y")
    visit.edit('"name": "y"', '"name": "my scores"')
    for encoding, name in (("binary", "pb"), ("text", "pbtxt"), ("json", "pb.json")):
        visit.choose_format(encoding)
        assert "my scores → my_scores" in visit.text("#download-report")
        expected = export_model(document("my_scores"), encoding=encoding).model
        assert visit.save() == (f"model.{name}", expected)
    assert "my scores" in Picture(visit.download("picture")[1]).roles


def test_a_downloaded_document_can_be_used(visit, model):
    visit.open(model)
    assert export_model(visit.download("whole")[1]).model == model
    _, detached = visit.download("document")
    assert export_model(detached, weights=model).model == model
    assert sum(b'"op"' in line for line in detached.splitlines()) == 2

    visit.open(detached)
    assert "Use “Add weights…”" in visit.text("#problems")
    visit.choose_format("whole")
    expect(visit.page.locator("#save")).to_be_disabled()
    visit.click("#close-download")
    visit.open(b"<html>", name="page.pb", button="#add-weights")
    assert visit.text("#failure").startswith("page.pb: ")
    visit.open(MODEL, name="other.pb", button="#add-weights")
    assert "other.pb does not hold this tensor" in visit.text("#problems")
    visit.choose_format("document")
    assert "other.pb" not in visit.text("#download-report")
    visit.click("#close-download")
    expect(visit.page.locator("#add-weights")).to_be_visible()
    visit.open(model, button="#add-weights")
    assert "No problems found" in visit.text("#problems")
    visit.open(model, detached)
    assert visit.download("binary")[1] == model


def test_an_edit_that_breaks_the_graph_is_reported_forced_and_undone(visit, model):
    page = visit.page
    visit.open(model)
    visit.find("y")
    visit.edit('["w"]', '["ww"]')
    assert "Did you mean 'w'?" in visit.text("#member-problems")
    expect(page.locator("#canvas :is(.missing, .error)")).to_have_count(2)
    visit.choose_format("binary")
    expect(page.locator("#save")).to_be_disabled()
    visit.click("#force")
    assert import_model(visit.save()[1]).graph.nodes[1].inputs == ["ww"]
    visit.click("#undo")
    assert json.loads(page.input_value("#json"))["inputs"] == ["w"]
    assert "No problems found" in visit.text("#problems")


def test_text_that_is_not_a_node_is_kept_and_not_applied(visit, model):
    visit.open(model)
    visit.find("y")
    visit.edit('"inputs"', '"inptus"')
    assert "'inputs'" in visit.text("#edit-outcome")
    visit.edit('"op"', "op")
    assert "Not applied" in visit.text("#edit-outcome")
    visit.find("w")
    visit.find("y")
    assert "inptus" in visit.page.input_value("#json")
    visit.agrees = True
    assert visit.download("binary")[1] == model


def test_numbers_that_javascript_would_change_are_kept(visit):
    typed = "[9007199254740993, -0.0]"
    visit.open(document(dtype="float64", shape=[2], values=[1, 2]))
    visit.find("w")
    visit.edit("[1, 2]", typed)
    assert typed in visit.page.input_value("#json")
    assert typed.replace(" ", "").encode() in visit.download("document")[1]


def test_an_edit_may_do_away_with_an_open_scope(visit):
    visit.open(graph_of(chain_of(["scope/a", "scope/b"])))
    visit.find("scope/b")
    visit.edit('"scope/b"', '"b"')
    expect(visit.page.locator("#failure")).to_be_hidden()
    expect(visit.page.locator(".handle")).to_have_count(0)


def test_edits_are_not_thrown_away_without_asking(visit, model):
    visit.open(model)
    visit.find("y")
    visit.edit('"Neg"', '"Abs"')
    visit.open(model, name="other.pb")
    assert "Discard" in visit.questions.pop()
    assert visit.text("#file-name") == "model.pb"


def test_the_download_may_take_the_place_of_the_opened_file(visit, model, tmp_path):
    (path := tmp_path / "v1.2-frozen").write_bytes(model)
    visit.choose(path)
    visit.settle()
    visit.find("y")
    visit.edit('"Neg"', '"Abs"')
    name, edited = visit.download("binary")
    assert name == "v1.2-frozen.pb"
    path.write_bytes(edited + b"\x22\x00")
    assert visit.download("binary")[1] == edited


def test_a_download_is_named_so_that_it_loads_and_spares_its_model(visit):
    visit.open(export_model(document(), encoding="json").model, name="net.json")
    assert visit.download("document")[0] == "net.ir.json"
    visit.open(export_model(document(), kind="meta_graph").model, name="net.ckpt-10.meta")
    assert visit.download("binary")[0] == "net.ckpt-10.meta"
    visit.open(document() | {"kind": "saved_model"}, name="net.json")
    assert visit.download("document")[0] == "net.json"
    visit.choose_format("text")
    assert "as saved_model.pbtxt" in visit.text("#download-report")
    assert visit.save()[0] == "saved_model.pbtxt"
