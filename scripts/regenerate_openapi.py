"""Writes docs/openapi.json, the snapshot of what the service serves at /openapi.json."""

import json
from pathlib import Path

from graphdef_ir.app.main import app

snapshot = Path(__file__).parents[1] / "docs" / "openapi.json"
snapshot.write_text(json.dumps(app.openapi(), indent=2) + "\n")
