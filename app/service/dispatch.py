"""A request's way through a worker: body to files, job, answer from a file."""

import asyncio
import dataclasses
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from graphdef_ir.app.service import worker_process
from graphdef_ir.app.service.answers import Answer
from graphdef_ir.app.service.handlers import respond
from graphdef_ir.app.service.uploads import BATCH_BYTES, Spool
from graphdef_ir.app.service.workers import Workers


class JobResponse(Response):
    """The answer that `job` gives in a worker, to a body with these `parts`.

    The work is done when the response is sent, so that one block owns the temporary files from
    the first byte in to the last byte out.
    """

    def __init__(self, job: Callable[..., Answer], parts: Sequence[str]) -> None:
        super().__init__()
        self._job = job
        self._parts = parts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        workers: Workers = request.app.state.workers
        spool: Spool = request.app.state.spool
        workers.refuse_if_full()  # Before the upload, which would be in vain.
        async with spool.folder() as folder:
            parts = await spool.receive(request, folder, self._parts)
            job = partial(self._job, **parts, limits=request.app.state.settings.limits)
            output = folder / "answer"
            work = workers.run(partial(worker_process.execute, job, output))
            answer = await _unless_client_leaves(work, receive)
            await _send_file(answer, output, request, send)


async def _unless_client_leaves(work: Coroutine[Any, Any, Answer], receive: Receive) -> Answer:
    working = asyncio.ensure_future(work)
    # After the body, the only message that can come is the disconnect.
    leaving = asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
    finally:
        leaving.cancel()
        if working.cancel():
            await asyncio.wait([working])
    if working.cancelled():
        raise ClientDisconnect
    return working.result()


async def _send_file(answer: Answer, body: Path, request: Request, send: Send) -> None:
    size = body.stat().st_size
    with body.open("rb") as file:
        if size < BATCH_BYTES:
            response = respond(dataclasses.replace(answer, body=file.read()))
        else:
            chunks = iter(partial(file.read, BATCH_BYTES), b"")
            headers = {**answer.headers, "Content-Length": str(size)}
            response = StreamingResponse(chunks, answer.status, headers, answer.media_type)
        await response(request.scope, request.receive, send)
