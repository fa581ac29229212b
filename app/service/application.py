"""Puts the service together."""

import contextlib
from collections.abc import AsyncIterator
from functools import cache, partial
from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from graphdef_ir.app.service import openapi
from graphdef_ir.app.service.clients import ClientTimeouts
from graphdef_ir.app.service.handlers import add_handlers
from graphdef_ir.app.service.head import HeadAsGet
from graphdef_ir.app.service.monitoring import Metrics, Monitor
from graphdef_ir.app.service.parameters import refuse_unknown_parameters
from graphdef_ir.app.service.routes import graphs, page, reference, status
from graphdef_ir.app.service.routes.examples import example_answers
from graphdef_ir.app.service.settings import Settings
from graphdef_ir.app.service.uploads import Spool
from graphdef_ir.app.service.workers import Workers


def create_app(settings: Settings) -> FastAPI:
    app = FastAPIOffline(
        title="graphdef-ir",
        version=version("graphdef-ir"),
        description=openapi.DESCRIPTION,
        redoc_url=None,
        # Swagger UI would otherwise send the document's address to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
        redirect_slashes=False,
        dependencies=[Depends(refuse_unknown_parameters)],
        lifespan=_lifespan,
    )
    app.state.settings = settings
    app.state.workers = Workers(settings)
    app.state.spool = Spool(settings)
    app.state.metrics = Metrics(app.state.workers, app.state.spool)
    for routes in (graphs, reference, status, page):
        app.include_router(routes.router)
    add_handlers(app)
    app.add_middleware(HeadAsGet)
    app.add_middleware(Monitor, metrics=app.state.metrics)
    app.add_middleware(ClientTimeouts, settings=settings)
    describe = partial(openapi.finish, app.openapi, example_answers)
    app.openapi = cache(describe)  # type: ignore[method-assign]
    return app


@contextlib.asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with app.state.workers.started():
        app.openapi()  # Built now, since it would hold up every other request later.
        yield
