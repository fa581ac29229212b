"""Clients that stall or leave."""

import contextlib
import select

import pytest

import graphdef_ir
from tests.support.server import running_server, wait_until
from tests.support.service import MODEL, document_of, refusal, response_on, send, wait_until_clean

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def impatient_server():
    with running_server("--workers", 1, "--max-queue", 0, "--client-timeout", 1) as server:
        yield server


@pytest.fixture
def server(impatient_server):
    yield impatient_server
    wait_until_clean(impatient_server)
    assert "Traceback" not in impatient_server.log.read_text()


@pytest.fixture(scope="module")
def heavy_model():
    """Its document is more than the sockets' buffers hold."""
    tensor = {"dtype": "uint8", "shape": [24_000_000], "data": "AQID" * 8_000_000}
    node = {"id": "w", "op": "Const", "attrs": {"value": {"tensor": tensor}}}
    return graphdef_ir.export_model(document_of(node)).model


def holds(server, connection):
    """Whether the server still has its end of `connection` open."""
    port = connection.getsockname()[1]
    return any(held.raddr and held.raddr.port == port for held in server.process.net_connections())


@pytest.mark.parametrize("sent", [b"", b"POST /import HTTP/1.1\r\nHost:"])
def test_a_client_that_stalls_in_its_headers_is_dropped(server, sent):
    with server.connect() as connection:
        connection.sendall(sent)
        with contextlib.suppress(ConnectionResetError):
            assert connection.recv(1) == b""
        assert not holds(server, connection)


def test_a_client_that_stalls_in_its_body_gets_a_408_and_holds_no_worker(server):
    with server.connect() as connection:
        send(connection, "/import", b"node", length=100)
        # Or the next request could come first, and this one be refused as busy.
        wait_until(lambda: any(server.spool.iterdir()))
        assert server.post("/import", MODEL).status_code == 200
        assert "--client-timeout" in refusal(response_on(connection), 408).message
        wait_until(lambda: not holds(server, connection))


def test_a_trickle_counts_as_a_stall(server):
    with server.connect() as connection:
        send(connection, "/import", length=300)
        for _ in range(300):
            if select.select([connection], [], [], 0.1)[0]:
                break
            connection.sendall(b" ")
        refusal(response_on(connection), 408)


def test_a_slow_upload_that_makes_progress_may_outlast_the_timeout(server):
    with server.connect() as connection:
        send(connection, "/import", MODEL, length=len(MODEL) + 40 * 20_000)
        for _ in range(40):
            assert not select.select([connection], [], [], 0.05)[0]
            connection.sendall(b" " * 20_000)
        assert response_on(connection).read() == graphdef_ir.import_json(MODEL)


def test_a_client_that_does_not_read_is_dropped(server, heavy_model):
    with server.connect() as connection:
        send(connection, "/import", heavy_model)
        assert connection.recv(12) == b"HTTP/1.1 200"
        wait_until(lambda: not holds(server, connection))


def test_a_client_may_leave_during_the_download(server, heavy_model):
    with server.connect() as connection:
        send(connection, "/import", heavy_model)
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert any(server.spool.iterdir())
    wait_until(lambda: not any(server.spool.iterdir()))
    assert not [file for file in server.process.open_files() if str(server.spool) in file.path]


def test_a_client_may_leave_during_the_upload(server):
    with server.connect() as connection:
        send(connection, "/export", bytes(3 * 2**20), length=4 * 2**20)
    wait_until(lambda: server.metric("requests_total", route="/export", status="499") == 1)
