"""The main path, in a second browser."""

import io
import zipfile

import pytest

from graphdef_ir import edit_document, export_model, import_model
from tests.support.firefox import running_firefox
from tests.support.pictures import graph_of, node
from tests.support.server import wait_until

pytestmark = pytest.mark.slow

ENTER = "\ue007"


def test_a_model_of_two_files_is_opened_edited_simplified_and_downloaded(
    server, tmp_path, tmp_path_factory
):
    tensor = {"dtype": "float32", "shape": [400], "values": list(range(400))}
    x = node("x", op="Placeholder", attrs={"dtype": {"type": "float32"}, "shape": {"shape": []}})
    w = node("w", op="Const", attrs={"value": {"tensor": tensor}})
    graph = graph_of([x, w, node("n", "w"), node("y", "x", "n", op="Mul")])
    archive = export_model(graph, encoding="tfjs").model
    zipfile.ZipFile(io.BytesIO(archive)).extractall(tmp_path)
    document = import_model(archive)
    document.graph.nodes[-1].op = "Sub"
    expected = export_model(edit_document(document, simplify=True).document, kind="graph_def").model

    with running_firefox(tmp_path_factory.mktemp("profile"), tmp_path) as firefox:
        firefox.send("WebDriver:Navigate", url=server.url)
        firefox.click("#choose")
        firefox.keys("#chooser", "\n".join(map(str, tmp_path.iterdir())))
        assert firefox.text(".verdict") == "No problems found"
        firefox.keys("#search", f"op:Mul{ENTER}")
        assert "float32[400]" in firefox.text("#outputs")
        assert firefox.text("#canvas .selected text", "textContent") == "y"
        firefox.fill("#json", firefox.text("#json", "value").replace('"Mul"', '"Sub"'))
        firefox.click("#apply")
        assert firefox.text("#edit-outcome").strip() == "Applied."
        firefox.click("#simplify")
        assert "Simplified 4 nodes to 3" in firefox.text("#changes")
        firefox.click("#download")
        firefox.click("#format [value=binary]")
        firefox.click("#save")
        saved = tmp_path / "model.pb"
        assert wait_until(lambda: saved.exists() and saved.read_bytes()) == expected
