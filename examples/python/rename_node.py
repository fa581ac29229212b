"""Renames a node through a client that is generated from the running service.

openapi-python-client generate --url http://localhost:8000/openapi.json --meta none
python rename_node.py http://localhost:8000 model.pb Identity scores edited.pb
"""

import sys
from pathlib import Path

from graphdef_ir_client import Client
from graphdef_ir_client.api.graphs import export_model, import_model
from graphdef_ir_client.models import Document, Graph, Problem
from graphdef_ir_client.types import File


def main(url: str, source: str, node_id: str, name: str, target: str) -> None:
    with Client(url, raise_on_unexpected_status=True) as client, Path(source).open("rb") as model:
        document = import_model.sync(client=client, body=File(model))
        if isinstance(document, Problem):
            sys.exit(document.detail)
        if not isinstance(document, Document) or not isinstance(document.graph, Graph):
            sys.exit(f"{source} has no graph.")

        nodes = {node.id: node for node in document.graph.nodes or []}
        if node_id not in nodes:
            sys.exit(f"{source} has no node {node_id}.")
        nodes[node_id].name = name  # Edges point at ids, so every reference follows.

        exported = export_model.sync_detailed(client=client, body=document)
        if isinstance(exported.parsed, Problem):
            sys.exit(exported.parsed.detail)
        Path(target).write_bytes(exported.content)


if __name__ == "__main__":
    main(*sys.argv[1:])
