import subprocess
import sys

import pytest

import graphdef_ir
from tests.support.server import is_gone, running_server, wait_until
from tests.support.service import (
    MODEL,
    chain,
    frozen_job,
    refusal,
    response_on,
    send,
    wait_until_clean,
)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def two_workers():
    with running_server("--workers", 2, "--max-queue", 1) as server:
        yield server


@pytest.fixture
def server(two_workers):
    yield two_workers
    wait_until_clean(two_workers)
    assert_all_workers_convert(two_workers)


def assert_all_workers_convert(server):
    """Also waits out the start of a new worker, which `frozen_job` would take for a job."""
    body = chain(10_000)
    with server.connect() as first, server.connect() as second:
        for connection in (first, second):
            send(connection, "/export", body, length=len(body) + 1)
        for connection in (first, second):  # Both at once, so that each gets a worker.
            connection.sendall(b" ")
        for connection in (first, second):
            assert response_on(connection).status == 200
    assert len(server.workers()) == 2


def test_one_long_job_does_not_hold_up_another(server):
    with frozen_job(server):
        assert server.post("/import", MODEL).status_code == 200


def test_past_the_queue_is_a_503_and_health_still_answers(server):
    with frozen_job(server), frozen_job(server) as (_, worker), server.connect() as queued:
        send(queued, "/import", MODEL)
        wait_until(lambda: server.metric("jobs_waiting") == 1)
        assert server.metric("jobs_running") == 2
        refused = server.post("/import", MODEL)
        assert refusal(refused, 503).code == "busy"
        assert refused.headers["Retry-After"] == "1"
        assert server.get("/healthz").json() == {"status": "ok"}
        worker.resume()
        assert response_on(queued).read() == graphdef_ir.import_json(MODEL)


def test_a_killed_worker_fails_only_its_own_request(server):
    replaced = server.metric("workers_replaced_total")
    with frozen_job(server) as (doomed, victim), frozen_job(server) as (spared, other):
        victim.kill()
        assert refusal(response_on(doomed), 503).code == "worker-lost"
        other.resume()
        assert response_on(spared).status == 200
    assert server.metric("workers_replaced_total") == replaced + 1


def test_workers_that_are_killed_while_idle_fail_no_request(server):
    for worker in server.workers():
        worker.kill()
    assert server.post("/import", MODEL).status_code == 200


def test_a_killed_worker_takes_its_protoc_along(server):
    workers = server.workers()
    with server.connect() as connection:
        send(connection, "/import", b'node { name: "n" op: "NoOp" }\n' * 300_000)
        [protoc] = wait_until(lambda: [child for w in workers for child in w.children()])
        wait_until(lambda: "protoc" in " ".join(protoc.cmdline()))
        protoc.suspend()
        protoc.parent().kill()
        assert refusal(response_on(connection), 503).code == "worker-lost"
    wait_until(lambda: is_gone(protoc))


def test_a_client_that_leaves_frees_its_place_in_the_queue_and_its_worker(server):
    with frozen_job(server), frozen_job(server) as (running, worker):
        with server.connect() as queued:
            send(queued, "/import", MODEL)
            wait_until(lambda: server.metric("jobs_waiting") == 1)
        wait_until(lambda: server.metric("jobs_waiting") == 0)
        running.close()
        wait_until(lambda: is_gone(worker))


def test_a_worker_past_its_time_is_replaced():
    with running_server("--workers", 1, "--max-seconds", 1) as server:
        with frozen_job(server) as (connection, worker):
            diagnostic = refusal(response_on(connection), 413)
            wait_until(lambda: is_gone(worker))
        assert diagnostic.code == "time-limit"
        assert "max_seconds is 1 (set by --max-seconds" in diagnostic.message
        assert server.post("/import", MODEL).status_code == 200
        wait_until_clean(server)


def test_a_worker_past_its_memory_is_replaced():
    with running_server("--workers", 1, "--max-memory", "120MiB") as server:
        [worker] = server.workers()
        diagnostic = refusal(server.post("/export", chain(300_000)), 413)
        assert diagnostic.code == "memory-limit"
        assert "GRAPHDEF_IR_MAX_MEMORY" in diagnostic.message
        wait_until(lambda: is_gone(worker))
        assert server.post("/import", MODEL).status_code == 200
        wait_until_clean(server)


def test_sigterm_lets_a_request_finish_and_leaves_nothing_behind():
    with running_server("--workers", 1) as server:
        family = [server.process, *server.process.children(recursive=True)]
        with frozen_job(server) as (connection, worker):
            for process in family:  # As systemd does.
                process.terminate()
            wait_until(lambda: "Waiting for connections" in server.log.read_text())
            with pytest.raises(ConnectionRefusedError):
                server.connect()
            worker.resume()
            assert response_on(connection).read() == graphdef_ir.export_model(chain()).model
        wait_until(lambda: all(map(is_gone, family)))
        assert not any(server.spool.iterdir())
        assert all(" INFO " in line for line in server.log.read_text().splitlines())


def test_workers_end_with_a_server_that_is_killed():
    with running_server("--workers", 1) as server:
        children = server.process.children(recursive=True)
        assert server.workers()
        server.process.kill()
        wait_until(lambda: all(map(is_gone, children)))


def test_a_worker_does_without_the_web_framework():
    program = (
        "import sys, graphdef_ir.app.service.worker_process;"
        "print({'fastapi', 'starlette', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
