import json

import pytest

from tests.support.server import running_server, wait_until
from tests.support.service import MODEL

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with running_server("--workers", 1) as server:
        yield server


def test_each_request_is_one_line_without_payloads(server):
    before = len(server.log.read_text())
    model = b'node { name: "secret" op: "NoOp" }'
    document = server.post("/import", model).content
    server.post("/export?function=secret", document)
    server.post("/import", b"secret", headers={"Content-Type": "multipart/form-data; boundary=b"})
    server.get("/a%0Aforged%1B")
    wait_until(lambda: "forged" in server.log.read_text())

    log = server.log.read_text()[before:]
    lines = [json.loads(line.partition(" INFO ")[2]) for line in log.splitlines()]
    assert [(line["method"], line["path"], line["status"]) for line in lines] == [
        ("POST", "/import", 200),
        ("POST", "/export", 422),
        ("POST", "/import", 400),
        ("GET", "/a\nforged\x1b", 404),
    ]
    assert (lines[0]["received"], lines[0]["sent"]) == (len(model), len(document))
    assert "secret" not in log


def test_metrics_count_requests_by_route_and_not_by_path(server):
    received = server.metric("body_bytes_total", direction="received")
    server.post("/check", MODEL[:-3])
    server.get("/ops/Neg")
    server.get("/ops/Abs")
    server.get("/minted")
    assert server.metric("requests_total", route="/check", status="400") == 1
    assert server.metric("requests_total", route="/ops/{name}", status="200") == 2
    assert server.metric("request_seconds_count", route="/ops/{name}") == 2
    assert server.metric("body_bytes_total", direction="received") == received + len(MODEL) - 3
    assert "minted" not in server.get("/metrics").text
