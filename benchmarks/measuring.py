"""Clocks, a client and tables."""

import gc
import http.client
import re
import time
from contextlib import contextmanager
from pathlib import Path

ROUNDS = 7


def best_times(*jobs, rounds=ROUNDS):
    """The least time of each. They take turns, so that a slow spell hits all alike."""
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            gc.collect()
            start = time.perf_counter()
            job()
            taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


@contextmanager
def collector_paused():
    """As in the service and the command. A peer is spared the collector too."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def post(server, path, body):
    """With `http.client`, since the copying in other clients would dominate for a large body."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    try:
        connection.request("POST", path, body)
        response = connection.getresponse()
        answer = response.read()
    finally:
        connection.close()
    assert response.status == 200, answer[:500]
    return answer


def peak_bytes(pid="self"):
    """The most that a process has had resident. Linux only."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def print_table(title, head, rows):
    print(f"\n### {title}\n\n| {' | '.join(head)} |\n|{'---|' * len(head)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def against(peer, ours):
    return f"{ours * 1000:,.0f} ms, {peer / ours:.1f}x"
