import re

import pytest

from tests.support import judge
from tests.support.docs import has_examples, run_examples
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# Their examples are run below, or by test_shipping_guides.py or test_page_routes.py.
TESTED_OTHERWISE = {
    *("guides/python", "guides/repair", "guides/write", "page"),
    *("guides/freeze", "guides/onnx", "guides/serving", "guides/tfjs", "guides/training"),
    *("guides/verify", "guides/weights"),
}
FOR_READING_ONLY = {"architecture", "performance"}


def name(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/").removesuffix(".md")


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if name(p) not in TESTED_OTHERWISE | FOR_READING_ONLY and has_examples(p)],
    ids=name,
)
def test_the_examples_work_as_shown(server, tmp_path, page):
    assert run_examples(page, server, tmp_path)


@pytest.fixture
def answer(tmp_path):
    """What TensorFlow computes from a file that an example has written."""

    def run(file, fetch, feeds):
        model = (tmp_path / file).read_bytes()
        return judge.run(model, f"{fetch}:0", {f"{k}:0": v for k, v in feeds.items()}).tolist()

    return run


def test_the_repaired_graphs_give_the_right_numbers(server, tmp_path, answer):
    run_examples(DOCS / "guides" / "repair.md", server, tmp_path)
    ones = {"x": [[1, 1]]}
    assert answer("model.pb", "Identity", ones) == [[6, 0]]
    assert answer("renamed.pb", "scores", ones) == [[6, 0]]
    assert answer("batched.pb", "Identity", {"x": [[1, 1], [1, 0]]}) == [[6, 0], [2, 0]]
    assert answer("head.pb", "scaled", {"dense": [[-1, 4]]}) == [[0, 8]]
    assert judge.call((tmp_path / "function.pb").read_bytes(), [[1, 1]])[0].tolist() == [[3, -3]]
    assert answer("louder.pb", "Identity", ones) == [[30, 0]]
    assert answer("spliced.pb", "Identity", ones) == [[0, 6]]
    assert answer("both.pb", "second/Identity", {"first/x": [[1, 1]]}) == [[60, 0]]


def test_the_graphs_written_by_hand_give_the_right_numbers(server, tmp_path, answer):
    run_examples(DOCS / "guides" / "write.md", server, tmp_path)
    assert answer("written.pb", "positions", {"x": [1, 7, 3]}) == [1, 2]
    assert answer("branch.pb", "y", {"flip": True, "x": 3}) == -3
    assert answer("branch.pb", "y", {"flip": False, "x": 3}) == 3
    assert answer("collatz.pb", "steps", {"n": 27}) == 111


def test_the_graphs_changed_in_python_give_the_right_numbers(server, tmp_path, answer):
    page = DOCS / "guides" / "python.md"
    run_examples(page, server, tmp_path)
    blocks = re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8"))
    assert max(block.count("\n") for block in blocks) <= 15
    assert answer("relu6.pb", "Identity", {"x": [[5, 5]]}) == [[12, 0]]
    assert answer("hard_swish.pb", "y", {"x": [[1, 1], [0, 3]]}) == [[3, 0], [6, 0]]
    assert answer("reweighted.pb", "dense", {"x": [[3, 4]]}) == [[3, 4]]
    assert answer("from_pixels.pb", "dense", {"pixels": [[255, 0]]}) == [[1, -1]]
    assert answer("scratch.pb", "best", {"x": [[0, 5, 0], [9, 0, 0]]}) == [1, 0]


@pytest.mark.parametrize("page", PAGES, ids=name)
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
    first_cells = re.findall(r"(?m)^\| (`.*?) \|", (DOCS / "diagnostics.md").read_text("utf-8"))
    assert set(re.findall(r"`(.*?)`", "".join(first_cells))) == used


@pytest.mark.parametrize(
    "block", ["sh\nfalse | true\n", "console\n$ echo 'a\nb' |\n  cat\na c\n", "console\n$ echo a\n"]
)
def test_a_wrong_example_is_noticed(server, tmp_path, block):
    (tmp_path / "page.md").write_text(f"```{block}```\n")
    with pytest.raises(AssertionError, match=r"failed with|page\.md shows"):
        run_examples(tmp_path / "page.md", server, tmp_path)
