"""Runs the service under uvicorn."""

import asyncio
import logging
from functools import partial
from typing import Any

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from graphdef_ir.app.service.application import create_app
from graphdef_ir.app.service.settings import Settings


def run(settings: Settings) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # Its warnings quote bytes of the body.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    protocol: Any = partial(_ImpatientProtocol, settings.client_timeout)
    uvicorn.run(
        create_app(settings),
        host=settings.host,
        port=settings.port,
        workers=1,  # Or uvicorn would take a number from WEB_CONCURRENCY.
        http=protocol,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
    )


class _ImpatientProtocol(HttpToolsProtocol):
    """Drops connections that stall where the application cannot see them.

    Uvicorn waits for ever for a request's headers, and for a client to take the end of an answer.
    """

    def __init__(self, timeout: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._timeout = timeout

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._look(stalled_after=())

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _look(self, stalled_after: object) -> None:
        """Drops the connection if the last look, too, found it idle after the same request."""
        idle = self.cycle is None or self.cycle.response_complete or self.transport.is_closing()
        if idle and stalled_after is self.cycle:
            self.transport.abort()
            return
        self._timer: asyncio.TimerHandle = self.loop.call_later(
            self._timeout, self._look, self.cycle if idle else ()
        )
