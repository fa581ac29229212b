"""Prometheus metrics, and one log line for each request."""

import json
import logging
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphdef_ir.app.service.uploads import Spool
from graphdef_ir.app.service.workers import Workers

logger = logging.getLogger(__name__)

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_MAX_LOGGED_PATH = 200


@dataclass
class Exchange:
    """What is logged of a request: no body, query or header."""

    method: str
    path: str
    status: int = 500
    received: int = 0
    sent: int = 0
    seconds: float = 0


class Metrics:
    def __init__(self, workers: Workers, spool: Spool) -> None:
        self._workers = workers
        self._spool = spool
        self.registry = registry = CollectorRegistry()
        self._requests = Counter(
            "graphdef_ir_requests", "Requests answered.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "graphdef_ir_request_seconds",
            "Time from a request's headers to the end of its answer.",
            ["route"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._bytes = Counter(
            "graphdef_ir_body_bytes", "Bytes of bodies.", ["direction"], registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def record(self, route: str, exchange: Exchange) -> None:
        self._requests.labels(route, exchange.status).inc()
        self._seconds.labels(route).observe(exchange.seconds)
        self._bytes.labels("received").inc(exchange.received)
        self._bytes.labels("sent").inc(exchange.sent)

    def collect(self) -> Iterator[Metric]:
        workers = self._workers
        yield GaugeMetricFamily("graphdef_ir_jobs_running", "Busy workers.", workers.running)
        yield GaugeMetricFamily("graphdef_ir_jobs_waiting", "Queued requests.", workers.waiting)
        yield GaugeMetricFamily("graphdef_ir_spooled_bytes", "Uploads on disk.", self._spool.held)
        yield CounterMetricFamily(
            "graphdef_ir_workers_replaced", "Workers that died or were killed.", workers.replaced
        )


class Monitor:
    """Middleware that logs and counts each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        exchange = Exchange(scope["method"], scope["path"][:_MAX_LOGGED_PATH])

        async def counting_receive() -> Message:
            message = await receive()
            exchange.received += len(message.get("body", b""))
            return message

        async def counting_send(message: Message) -> None:
            exchange.status = message.get("status", exchange.status)
            await send(message)
            exchange.sent += len(message.get("body", b""))

        started = time.monotonic()
        try:
            await self._app(scope, counting_receive, counting_send)
        finally:
            exchange.seconds = round(time.monotonic() - started, 4)
            # The route's template, never the path: clients must not be able to mint labels.
            self._metrics.record(getattr(scope.get("route"), "path", "other"), exchange)
            logger.info("%s", json.dumps(asdict(exchange)))
