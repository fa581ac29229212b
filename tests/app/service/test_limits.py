import gzip
import json

import pytest

from tests.support.server import running_server, wait_until
from tests.support.service import MODEL, chain, refusal, response_on, send, wait_until_clean

pytestmark = pytest.mark.slow

MAX_BODY = 2 * 2**20


@pytest.fixture(scope="module")
def strict_server():
    flags = ["--workers", 1, "--max-queue", 0, "--max-body", "2MiB", "--max-nesting", 4]
    # The flag wins over its variable.
    variables = {"GRAPHDEF_IR_MAX_NODES": "10", "GRAPHDEF_IR_MAX_BODY": "1"}
    with running_server(*flags, **variables) as server:
        yield server


@pytest.fixture
def server(strict_server):
    yield strict_server
    wait_until_clean(strict_server)


def assert_names_setting(response, name):
    message = refusal(response, 413).message
    assert f"--{name.replace('_', '-')}" in message
    assert f"GRAPHDEF_IR_{name.upper()}" in message


def test_a_body_may_be_as_large_as_the_limit(server):
    assert server.post("/import", MODEL.rjust(MAX_BODY)).status_code == 200
    assert_names_setting(server.post("/import", MODEL.rjust(MAX_BODY + 1)), "max_body")


def test_a_declared_length_is_refused_before_the_body_is_sent(server):
    with server.connect() as connection:
        send(connection, "/import", length=2**40, headers="Expect: 100-continue\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_sends_everything_before_it_reads_gets_the_refusal(server):
    with server.connect() as connection:
        send(connection, "/import", bytes(10 * MAX_BODY), headers="Connection: close\r\n")
        assert_names_setting(response_on(connection), "max_body")


def test_a_stream_is_refused_before_it_ends(server):
    with server.connect() as connection:
        connection.sendall(
            b"POST /import HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n"
        )
        connection.sendall(b"%x\r\n%b\r\n" % (MAX_BODY + 1, bytes(MAX_BODY + 1)))
        assert_names_setting(response_on(connection), "max_body")


def test_the_size_is_counted_after_gunzip(server):
    body = gzip.compress(MODEL.rjust(MAX_BODY + 1))
    response = server.post("/import", body, headers={"Content-Encoding": "gzip"})
    assert_names_setting(response, "max_body")


def test_uploads_together_take_no_more_room_than_a_full_queue(server):
    with server.connect() as unfinished:
        send(unfinished, "/import", bytes(MAX_BODY - 1), length=MAX_BODY)
        wait_until(lambda: server.metric("spooled_bytes"))
        assert server.post("/import", MODEL).status_code == 200
        assert refusal(server.post("/import", MODEL.rjust(MAX_BODY)), 503).code == "busy"


def test_the_node_limit(server):
    assert server.post("/export", chain(10)).status_code == 200
    assert_names_setting(server.post("/export", chain(11)), "max_nodes")
    assert_names_setting(server.post("/import", b'node { op: "NoOp" }' * 11), "max_nodes")


@pytest.mark.parametrize("depth", [10, 100_000])
def test_the_nesting_limit(server, depth):
    document = json.dumps({"ir_version": 1, "graph": {}, "metadata": "X"})
    nested = document.replace('"X"', "[" * depth + "]" * depth)
    assert_names_setting(server.post("/export", nested), "max_nesting")
