"""The service for any ASGI server, set up from the environment: `uvicorn app.main:app`."""

from graphdef_ir.app.service.application import create_app
from graphdef_ir.app.service.settings import Settings

app = create_app(Settings())
