import contextlib
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import graphdef_ir
from tests.support.server import PATIENCE, is_gone, running_server, wait_until
from tests.support.service import MODEL, refusal, response_on, send
from tests.support.tools import ROOT, require

pytestmark = pytest.mark.slow

# One process with all its files in one folder, so that it needs no privileges.
MAIN_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log error.log;
events {}
http {
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    include site.conf;
}
"""


@contextlib.contextmanager
def running_nginx(program, folder, first, second):
    """The port of an nginx that runs the shipped configuration, with only its ports changed."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = (ROOT / "deploy" / "nginx.conf").read_text()
    for shipped, free in {8000: port, 8001: first.port, 8002: second.port}.items():
        assert f"127.0.0.1:{shipped}" in site
        site = site.replace(f"127.0.0.1:{shipped}", f"127.0.0.1:{free}")
    (folder / "site.conf").write_text(site)
    (folder / "nginx.conf").write_text(MAIN_CONFIGURATION)
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as nginx:
        try:
            wait_until(lambda: (folder / "nginx.pid").exists() or nginx.poll() is not None)
            assert nginx.poll() is None, (folder / "error.log").read_text()
            yield port
        finally:
            nginx.terminate()


def test_no_request_fails_when_one_of_two_replicas_stops(tmp_path):
    program = require("nginx")
    # Past nginx's default limit on a body, and large enough for it to buffer on disk.
    bodies = [MODEL] * 9 + [MODEL.rjust(2**20 + 1)]
    expected = graphdef_ir.import_json(MODEL)
    with (
        running_server("--workers", 1) as first,
        running_server("--workers", 1) as second,
        running_nginx(program, tmp_path, first, second) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE, trust_env=False) as lb,
    ):

        def keep_importing():
            finished = False
            while not finished:
                finished = is_gone(first.process)  # And then one more round.
                for body in bodies:
                    assert lb.post("/import", content=body).content == expected

        def served(replica):
            return replica.metric("requests_total", route="/import", status="200")

        with ThreadPoolExecutor(4) as threads:
            clients = [threads.submit(keep_importing) for _ in range(4)]
            try:
                wait_until(lambda: served(first) > 10 and served(second) > 10)
            finally:
                first.process.terminate()
            for client in clients:
                client.result()

        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            send(connection, "/import", length=2**31)
            assert refusal(response_on(connection), 413).code == "body-limit"

        second.process.terminate()
        wait_until(lambda: is_gone(second.process))
        refused = lb.post("/import", content=MODEL)
        assert refusal(refused, 503).code == "no-replica"
        assert refused.headers["Retry-After"] == "1"
