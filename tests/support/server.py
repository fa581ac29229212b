"""Starts the real service on a free loopback port."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support.tools import ROOT, environment

PATIENCE = 60


def wait_until(condition):
    """Polls until `condition()` is true, and returns what it gave."""
    deadline = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return outcome


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@dataclass
class Server:
    process: psutil.Popen
    port: int
    client: httpx.Client
    log: Path
    spool: Path
    """Its folder for temporary files."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def get(self, path, **arguments):
        return self.client.get(path, **arguments)

    def post(self, path, content=None, **arguments):
        return self.client.post(path, content=content, **arguments)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def workers(self):
        """The children that lead a process group: not multiprocessing's resource tracker."""
        found = []
        for child in self.process.children():
            with contextlib.suppress(ProcessLookupError):
                if os.getpgid(child.pid) == child.pid and not is_gone(child):
                    found.append(child)
        return found

    def metric(self, name, **labels):
        for family in text_string_to_metric_families(self.get("/metrics").text):
            for sample in family.samples:
                if sample.name == f"graphdef_ir_{name}" and sample.labels == labels:
                    return sample.value
        return 0


@contextlib.contextmanager
def running_server(*flags, command=("graphdef-ir", "serve"), **variables):
    """A `Server` that was given `flags`, with `variables` in its environment."""
    with tempfile.TemporaryDirectory() as folder:
        log, spool = Path(folder, "log"), Path(folder, "spool")
        spool.mkdir()
        with log.open("wb") as output:
            process = psutil.Popen(
                [*command, "--port", "0", *map(str, flags)],
                cwd=ROOT,
                env=environment(TMPDIR=str(spool), **variables),
                stdout=output,
                stderr=output,
            )
        try:
            port = wait_until(lambda: _port(process, log))
            url = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                yield Server(process, port, client, log, spool)
        finally:
            _stop(process)


def _port(process, log):
    assert process.poll() is None, log.read_text()
    match = re.search(r"running on http://127\.0\.0\.1:(\d+)", log.read_text())
    return match and int(match[1])


def _stop(process):
    if process.poll() is None:
        family = [process, *process.children(recursive=True)]
        process.terminate()
        try:
            process.communicate(timeout=10)
        except subprocess.TimeoutExpired:
            for member in family:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            process.communicate()
            raise
