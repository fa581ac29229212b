"""Bodies, and ways to look at answers and to hold up a worker, for tests of the service."""

import contextlib
import functools
import http.client
import json

import msgspec
import psutil

from graphdef_ir.schemas.diagnostics import Problem
from tests.support.server import wait_until
from tests.support.tools import ROOT

MODEL = (ROOT / "examples" / "arg_retval.pbtxt").read_bytes()
DOCUMENT = (ROOT / "examples" / "name_collisions.json").read_bytes()


def document_of(*nodes):
    return json.dumps({"ir_version": 1, "graph": {"nodes": nodes}}).encode()


@functools.cache
def chain(length=100_000):
    """A document that, at the default length, keeps a worker busy for a while."""
    first = {"id": "n0", "op": "Placeholder", "attrs": {"dtype": {"type": "float32"}}}
    rest = ({"id": f"n{i}", "op": "Neg", "inputs": [f"n{i - 1}"]} for i in range(1, length))
    return document_of(first, *rest)


def refusal(response, status):
    """The first diagnostic of an answer, which must be a well-formed refusal with `status`."""
    if isinstance(response, http.client.HTTPResponse):
        given, body = response.status, response.read()
    else:
        given, body = response.status_code, response.content
    assert given == status, body[:500]
    assert response.headers["Content-Type"] == "application/problem+json"
    problem = msgspec.json.decode(body, type=Problem)
    assert problem.status == status
    return problem.diagnostics[0]


def send(connection, path, body=b"", length=None, headers=""):
    """Starts a POST on a bare socket. With a `length` past the body's, it stays unfinished."""
    length = len(body) if length is None else length
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {length}\r\n{headers}\r\n"
    connection.sendall(head.encode() + body)


def response_on(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


@contextlib.contextmanager
def frozen_job(server):
    """A request's connection, and its worker, which is suspended in the middle of the job.

    So a test decides when the job ends, however fast the machine is.
    """
    body = chain()
    idle = {worker: worker.cpu_times().user for worker in server.workers()}
    with server.connect() as connection:
        send(connection, "/export", body)
        busy = wait_until(lambda: [w for w in idle if w.cpu_times().user > idle[w] + 0.03])
        busy[0].suspend()
        try:
            yield connection, busy[0]
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                busy[0].resume()


def wait_until_clean(server):
    """Waits until no job and no temporary file is left."""
    wait_until(lambda: not any(server.spool.iterdir()))
    assert server.metric("jobs_running") == server.metric("jobs_waiting") == 0
