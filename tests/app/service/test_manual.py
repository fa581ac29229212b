import pytest

from tests.support.docs import run_examples
from tests.support.tools import ROOT


@pytest.mark.parametrize("page", ["api.md", "operations.md"])
def test_the_examples_work_as_shown(server, tmp_path, page):
    assert run_examples(ROOT / "docs" / page, server, tmp_path)


@pytest.mark.parametrize(
    "block", ["sh\nfalse | true\n", "console\n$ echo 'a\nb' |\n  cat\na c\n", "console\n$ echo a\n"]
)
def test_a_wrong_example_is_noticed(server, tmp_path, block):
    (tmp_path / "page.md").write_text(f"```{block}```\n")
    with pytest.raises(AssertionError, match=r"failed with|page\.md shows"):
        run_examples(tmp_path / "page.md", server, tmp_path)
