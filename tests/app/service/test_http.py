"""What HTTP allows a client to do, and common clients do."""

import http.client
import subprocess

import pytest

import graphdef_ir
from tests.support.service import DOCUMENT, MODEL, refusal, response_on, send
from tests.support.tools import environment, require

pytestmark = pytest.mark.slow

H2C = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"
EXPECT = "Expect: 100-continue\r\n"
LARGE_MODEL = MODEL.rjust(3 * 2**20, b"\n")


def post(headers, body=MODEL):
    head = f"POST /import HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}\r\n{headers}\r\n"
    return head.encode() + body


def read_to_end(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


@pytest.mark.parametrize(
    "headers",
    [
        H2C,
        "Connection: upgrade\r\nUpgrade: websocket\r\n",
        "Upgrade: TLS/1.2\r\nConnection: close, Upgrade\r\n",
        "Upgrade: h2c\r\n",
    ],
)
@pytest.mark.parametrize("piece", [1, 2**20], ids=["bytewise", "at once"])
def test_an_upgrade_is_declined_and_the_body_kept(server, headers, piece):
    request = post(headers)
    with server.connect() as connection:
        for start in range(0, len(request), piece):
            connection.sendall(request[start : start + piece])
        assert response_on(connection).read() == graphdef_ir.import_json(MODEL)


def test_upgrades_may_be_pipelined(server):
    health = f"GET /healthz HTTP/1.1\r\nHost: test\r\n{H2C}\r\n".encode()
    with server.connect() as connection:
        connection.sendall(post(H2C) + health + post(H2C) + post("Connection: close\r\n"))
        answers = read_to_end(connection)
    assert answers.count(b"HTTP/1.1 200") == 4
    assert answers.count(graphdef_ir.import_json(MODEL)) == 3


@pytest.mark.parametrize("header", ["Expect:", EXPECT.strip(), "Transfer-Encoding: chunked"])
def test_curl_may_ask_for_http2(server, header):
    command = [require("curl"), "-fsS", "--http2", "-H", header, "--data-binary", "@-"]
    answer = subprocess.check_output(
        [*command, f"{server.url}/import"], input=LARGE_MODEL, env=environment()
    )
    assert answer == graphdef_ir.import_json(MODEL)


@pytest.mark.parametrize(
    "path", ["/", "/page/main.js", "/healthz", "/schema", "/ops/Add", "/ops/Ad", "/docs", "/no"]
)
def test_head_is_get_without_the_body(server, path):
    got = server.get(path)
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    for method, body in [("HEAD", b""), ("GET", got.content)]:
        connection.request(method, path)
        response = connection.getresponse()
        assert (response.status, response.read()) == (got.status_code, body)
        for name in ("Content-Type", "Content-Length"):
            assert response.headers[name] == got.headers[name]
    connection.close()


def test_head_is_allowed_exactly_where_get_is(server):
    assert server.post("/healthz").headers["Allow"] == "GET, HEAD"
    refused = server.client.head("/import")
    assert (refused.status_code, refused.headers["Allow"]) == (405, "POST")
    assert server.client.head("/healthz?stray=1").status_code == 422
    assert server.metric("requests_total", route="/healthz", status="422") >= 1


@pytest.mark.parametrize("expect", [EXPECT, ""])
@pytest.mark.parametrize(
    ("path", "length", "status"), [("/import", 2**40, 413), ("/import?x=1", 9, 422), ("/x", 9, 404)]
)
def test_a_refusal_before_the_body_says_that_it_closes(server, path, length, status, expect):
    with server.connect() as connection:
        send(connection, path, length=length, headers=expect)
        response = response_on(connection)
        refusal(response, status)
        assert response.headers.get_all("Connection") == ["close"]


def test_a_client_that_still_waits_to_continue_is_not_kept_waiting(server):
    with server.connect() as connection:
        connection.settimeout(15)  # Half of client_timeout.
        send(connection, "/import", length=2**40, headers=EXPECT)
        assert read_to_end(connection).startswith(b"HTTP/1.1 413")


def test_a_refusal_after_the_body_keeps_the_connection(server):
    with server.connect() as connection:
        for body, status in [(b"junk", 400), (b"", 400), (MODEL, 200)]:
            send(connection, "/import", body, headers=EXPECT)
            response = response_on(connection)
            assert (response.status, response.headers["Connection"]) == (status, None)
            response.read()


@pytest.mark.parametrize(
    "extra",
    [("_charset_", (None, "UTF-8")), ("weights", (None, "")), ("weights", ("", b""))],
    ids=["charset", "blank field", "no file chosen"],
)
@pytest.mark.parametrize("step", [1, -1], ids=["after", "before"])
def test_what_a_form_adds_by_itself_is_ignored(server, extra, step):
    response = server.post("/export", files=[("document", DOCUMENT), extra][::step])
    assert response.content == graphdef_ir.export_model(DOCUMENT).model


def test_a_required_part_that_is_empty_is_still_refused(server):
    refusal(server.post("/export", files={"document": b""}), 400)
