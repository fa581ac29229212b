"""A folder for temporary files that fails under the running service."""

import shutil

import psutil
import pytest

from tests.support.server import running_server, wait_until
from tests.support.service import MODEL, chain, frozen_job, refusal, response_on, send

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def own_server():
    with running_server("--workers", 1) as server:
        yield server


@pytest.fixture
def server(own_server):
    """It works before the test, and again once the fault is mended."""
    assert own_server.post("/import", MODEL).status_code == 200
    wait_until(lambda: not any(own_server.spool.iterdir()))
    yield own_server
    own_server.spool.mkdir(exist_ok=True)
    assert own_server.get("/healthz").status_code == 200
    assert own_server.post("/import", MODEL).status_code == 200
    assert "Traceback" not in own_server.log.read_text()


@pytest.fixture
def limit_file_size(server):
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("this system cannot set the limits of another process")
    processes = [server.process, *server.workers()]
    soft, hard = server.process.rlimit(psutil.RLIMIT_FSIZE)

    def limit(size):
        for process in processes:
            process.rlimit(psutil.RLIMIT_FSIZE, (size, hard))

    yield limit
    limit(soft)


def test_a_removed_folder_is_a_503_for_health_too(server):
    server.spool.rmdir()
    for response in server.post("/import", MODEL), server.get("/healthz"):
        diagnostic = refusal(response, 503)
        assert diagnostic.code == "no-space"
        assert "TMPDIR" in diagnostic.message


def test_a_folder_may_be_removed_during_the_upload(server):
    with server.connect() as connection:
        send(connection, "/import", length=len(MODEL))
        wait_until(lambda: any(server.spool.glob("*/file")))
        shutil.rmtree(server.spool)
        connection.sendall(MODEL)
        assert refusal(response_on(connection), 503).code == "no-space"


def test_a_folder_may_be_removed_during_the_job(server):
    with frozen_job(server) as (connection, worker):
        shutil.rmtree(server.spool)
        worker.resume()
        assert refusal(response_on(connection), 503).code == "no-space"


@pytest.mark.parametrize("what", ["body", "part", "answer"])
def test_a_file_size_limit_is_named(server, limit_file_size, what):
    limit_file_size(100_000)
    if what == "answer":
        assert len(chain(1500)) < 100_000
        response = server.post("/export?encoding=json", chain(1500))
    elif what == "part":
        response = server.post("/import", files={"file": bytes(100_001)})
    else:
        response = server.post("/import", bytes(3_000_000))
    assert refusal(response, 413).code == "file-size-limit"
    assert server.get("/healthz").status_code == 200
    assert server.post("/import", MODEL).status_code == 200
