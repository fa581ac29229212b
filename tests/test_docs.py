import re

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import load_document
from tests.support import judge, onnx_judge
from tests.support.docs import run_examples
from tests.support.models import run_with_session_loader
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TESTED_OTHERWISE = ("architecture", "diagnostics", "graphs", "page", "performance", "recipes")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.stem not in TESTED_OTHERWISE],
    ids=lambda page: page.name,
)
def test_the_examples_work_as_shown(server, tmp_path, page):
    assert run_examples(page, server, tmp_path)


def test_tensorflow_gets_the_right_numbers_from_every_recipe(server, tmp_path):
    run_examples(ROOT / "docs" / "recipes.md", server, tmp_path)

    def answer(file, fetch, feed, value):
        return judge.run(
            (tmp_path / file).read_bytes(), f"{fetch}:0", {f"{feed}:0": value}
        ).tolist()

    assert answer("model.pb", "Identity", "x", [[1, 1]]) == [[6, 0]]
    assert answer("renamed.pb", "scores", "x", [[1, 1]]) == [[6, 0]]
    assert answer("batched.pb", "Identity", "x", [[1, 1], [1, 0]]) == [[6, 0], [2, 0]]
    assert answer("head.pb", "scaled", "dense", [[-1, 4]]) == [[0, 8]]
    assert answer("louder.pb", "Identity", "x", [[1, 1]]) == [[30, 0]]
    assert answer("spliced.pb", "Identity", "x", [[1, 1]]) == [[0, 6]]
    assert answer("both.pb", "second/Identity", "first/x", [[1, 1]]) == [[60, 0]]
    assert answer("written.pb", "positions", "x", [1, 7, 3]) == [1, 2]
    assert answer("frozen.pb", "y", "x", 3) == 7
    assert answer("trained.pb", "logits", "x", 3) == 6
    images = np.random.default_rng(0).random((3, 8, 8, 3), np.float32)
    keras_model = tf.saved_model.load(str(tmp_path / "keras_model"))
    expected = np.concatenate([keras_model.serve(image[None]) for image in images])
    np.testing.assert_allclose(answer("flat.pb", "scores", "image", images), expected, atol=1e-5)
    in_onnx = onnx_judge.session((tmp_path / "model.onnx").read_bytes())
    [scores] = in_onnx.run(None, {"image": images.transpose(0, 3, 1, 2)})
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    assert judge.call((tmp_path / "function.pb").read_bytes(), [[1, 1]])[0].tolist() == [[3, -3]]
    loaded = tf.saved_model.load(str(tmp_path / "edited"))
    assert loaded.serve(3.0)["y"] == 16
    assert run_with_session_loader(tmp_path / "edited", x=3)["y"] == 16
    served = run_with_session_loader(tmp_path / "models/scorer/1", amount=3)
    assert served == {"score": 7, "doubled": 6}
    assert load_document(tmp_path / "signature.json").graph.results[0].index_path == ["y"]


def test_tensorflow_gets_the_right_numbers_from_the_python_recipes(server, tmp_path):
    page = ROOT / "docs" / "graphs.md"
    run_examples(page, server, tmp_path)
    blocks = re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8"))
    assert max(block.count("\n") for block in blocks) <= 15

    def answer(file, fetch, **feeds):
        model = (tmp_path / file).read_bytes()
        return judge.run(model, f"{fetch}:0", {f"{k}:0": v for k, v in feeds.items()}).tolist()

    assert answer("relu6.pb", "Identity", x=[[5, 5]]) == [[12, 0]]
    assert answer("hard_swish.pb", "y", x=[[1, 1], [0, 3]]) == [[3, 0], [6, 0]]
    assert answer("reweighted.pb", "dense", x=[[3, 4]]) == [[3, 4]]
    assert answer("from_pixels.pb", "dense", pixels=[[255, 0]]) == [[1, -1]]
    assert answer("scratch.pb", "best", x=[[0, 5, 0], [9, 0, 0]]) == [1, 0]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else []
        anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
        assert not anchor or anchor in anchors


def test_the_diagnostic_codes_are_those_of_the_converter():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "converter").rglob("*.py"))
    used = set(re.findall(r'"([a-z]+(?:-[a-z]+)+|cycle)"', source))
    used -= {"graph-model", "layers-model", "graphdef-ir"}
    first_cells = re.findall(
        r"(?m)^\| (`.*?) \|", (ROOT / "docs" / "diagnostics.md").read_text("utf-8")
    )
    assert set(re.findall(r"`(.*?)`", "".join(first_cells))) == used


@pytest.mark.parametrize(
    "block", ["sh\nfalse | true\n", "console\n$ echo 'a\nb' |\n  cat\na c\n", "console\n$ echo a\n"]
)
def test_a_wrong_example_is_noticed(server, tmp_path, block):
    (tmp_path / "page.md").write_text(f"```{block}```\n")
    with pytest.raises(AssertionError, match=r"failed with|page\.md shows"):
        run_examples(tmp_path / "page.md", server, tmp_path)
