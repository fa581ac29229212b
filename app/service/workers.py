"""The worker processes, the queue before them, and their limits."""

import asyncio
import contextlib
import multiprocessing
import os
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import TypeVar

import psutil

from graphdef_ir.app.service import worker_process
from graphdef_ir.app.service.answers import Refusal, unavailable
from graphdef_ir.app.service.settings import Settings

T = TypeVar("T")

_CHECK_SECONDS = 0.05
# A job that nobody waits for may run this much longer, as a new worker would cost as much.
_GRACE_SECONDS = 1.0


class Workers:
    """Runs each job in the next free worker, in order of arrival."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._all = [_Worker(settings) for _ in range(settings.workers)]
        # The worker used last goes first, as its memory is warm. One that is starting goes last.
        self._free = list(self._all)
        self._turn = asyncio.Semaphore(settings.workers)
        self._accepted = 0

    @property
    def running(self) -> int:
        return len(self._all) - len(self._free)

    @property
    def waiting(self) -> int:
        return self._accepted - self.running

    @property
    def replaced(self) -> int:
        return sum(worker.replaced for worker in self._all)

    @contextlib.asynccontextmanager
    async def started(self) -> AsyncIterator[None]:
        try:
            await asyncio.gather(*(worker.ready() for worker in self._all))
            yield
        finally:
            await asyncio.gather(*(asyncio.to_thread(worker.stop) for worker in self._all))

    def refuse_if_full(self) -> None:
        if self._accepted >= self._settings.workers + self._settings.max_queue:
            limit = self._settings.cite("max_queue")
            raise unavailable("busy", f"Every worker is busy and the queue is full: {limit}.")

    async def run(self, job: Callable[[], T]) -> T:
        self.refuse_if_full()
        self._accepted += 1
        try:
            async with self._turn:
                worker = self._free.pop()
                try:
                    return await worker.run(job)
                finally:
                    self._free.insert(0 if worker.starting else len(self._free), worker)
        finally:
            self._accepted -= 1


class _Worker:
    """A pool of one process, because a process that dies takes its whole pool with it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool = _new_pool(self._settings)
        self.starting = False
        self.replaced = 0

    async def ready(self) -> int:
        """Waits until the process answers, and gives its id. One that died idle is replaced."""
        try:
            return await asyncio.wrap_future(self._pool.submit(os.getpid))
        except BrokenProcessPool:
            self._replace()
            return await asyncio.wrap_future(self._pool.submit(os.getpid))

    async def run(self, job: Callable[[], T]) -> T:
        try:
            return await self._run(job, await self.ready())
        except BrokenProcessPool:
            message = "The worker was killed, perhaps for lack of memory. A new one is starting."
            raise unavailable("worker-lost", message) from None

    def stop(self) -> None:
        self._pool.shutdown()

    async def _run(self, job: Callable[[], T], pid: int) -> T:
        self.starting = False
        started = time.monotonic()
        outcome = asyncio.wrap_future(self._pool.submit(job))
        try:
            while not await _finishes(outcome, _CHECK_SECONDS):
                self._check_limits(pid, time.monotonic() - started)
            return outcome.result()
        except asyncio.CancelledError:
            await _finishes(outcome, _GRACE_SECONDS)
            raise
        finally:
            if not outcome.done() or isinstance(outcome.exception(), BrokenProcessPool):
                outcome.cancel()
                worker_process.kill_group(pid)
                self._replace()
            else:
                # A process that has just died is left to `ready`.
                with contextlib.suppress(BrokenProcessPool):
                    self._pool.submit(worker_process.tidy_up)

    def _check_limits(self, pid: int, seconds: float) -> None:
        if seconds > self._settings.max_seconds:
            limit = self._settings.cite("max_seconds")
            raise Refusal(413, "time-limit", f"The work took too long: {limit}.")
        # Watched from outside: under an rlimit, protobuf would report a sound model as corrupt.
        if _resident_bytes(pid) > self._settings.max_memory:
            limit = self._settings.cite("max_memory")
            raise Refusal(413, "memory-limit", f"The work took too much memory: {limit}.")

    def _replace(self) -> None:
        self._pool.shutdown(wait=False)
        self._pool = _new_pool(self._settings)
        self._pool.submit(os.getpid)  # A pool starts its process at the first job.
        self.starting = True
        self.replaced += 1


def _new_pool(settings: Settings) -> ProcessPoolExecutor:
    # Not forked: a fork would hold on to the server's sockets and to its threads' locks.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, worker_process.prepare, (settings.max_memory,))


async def _finishes(outcome: asyncio.Future[T], seconds: float) -> bool:
    await asyncio.wait([outcome], timeout=seconds)
    return outcome.done()


def _resident_bytes(pid: int) -> int:
    try:
        worker = psutil.Process(pid)
        return sum(process.memory_info().rss for process in [worker, *worker.children()])
    except psutil.NoSuchProcess:
        return 0
