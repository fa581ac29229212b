import re

import pytest

from tests.support.docs import run_examples
from tests.support.pictures import Picture
from tests.support.service import refusal
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

PAGE = ROOT / "app" / "page"
EXAMPLE = (PAGE / "example.json").read_bytes()


def test_draw_takes_a_function_and_a_list_of_scopes(server):
    response = server.post("/draw?expand=/,head,features/conv2", EXAMPLE)
    assert response.headers["Content-Type"] == "image/svg+xml"
    assert Picture(response.text).open == ["features", "features/conv2", "head"]
    assert "gate" in Picture(server.post("/draw?function=swish", EXAMPLE).text).roles
    assert refusal(server.post("/draw?expand=haed", EXAMPLE), 422).code == "unknown-scope"


def test_draw_answers_as_text_to_those_who_ask(server):
    response = server.post("/draw", EXAMPLE, headers={"Accept": "text/plain"})
    assert response.headers["Content-Type"].startswith("text/plain")
    assert response.text == server.post("/draw", EXAMPLE).text


def test_the_policy_allows_nothing_but_the_services_own_files(server):
    policy = server.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert set(re.sub(r"(^|; )\S+", "", policy).split()) == {"'none'", "'self'"}


def test_the_pages_files_are_served_and_nothing_else(server):
    for path in PAGE.glob("[!_.]*"):
        assert server.get(f"/page/{path.name}").content == path.read_bytes()
    for name in ("__init__.py", "..%2Fmain.py", "absent.js"):
        assert refusal(server.get(f"/page/{name}"), 404).code == "unknown-route"


def test_the_manuals_examples_run(server, tmp_path):
    run_examples(ROOT / "docs" / "page.md", server, tmp_path)
    assert "features/conv1" in Picture((tmp_path / "graph.svg").read_bytes()).open
