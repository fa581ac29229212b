"""Takes a zipped SavedModel through every route, and writes it as a flat graph.

openapi-python-client generate --url http://localhost:8000/openapi.json --meta none
python every_route.py http://localhost:8000 model.zip frozen.pb
"""

import io
import sys
from pathlib import Path

from graphdef_ir_client import Client, models
from graphdef_ir_client.api.graphs import (
    check_document,
    diff_documents,
    draw_document,
    edit_document,
    edit_model,
    export_model,
    freeze_model,
    import_model,
    infer_shapes,
    inspect_model,
    list_variables,
    merge_documents,
    merge_models,
    run_model,
)
from graphdef_ir_client.api.reference import get_op, get_schema
from graphdef_ir_client.api.status import get_health, get_metrics
from graphdef_ir_client.types import File


def main(client: Client, source: Path, target: Path) -> None:
    def call(route, *args, **keys):
        answer = route.sync(*args, client=client, **keys)
        if isinstance(answer, models.Problem):
            sys.exit(answer.detail)
        return answer

    def archive() -> File:
        return File(io.BytesIO(source.read_bytes()))

    print("signatures:", *call(inspect_model, body=archive()).signatures.additional_keys)
    print("variables:", len(call(list_variables, body=archive()).variables))
    print("outputs:", *call(run_model, body=archive()).outputs.additional_keys)

    frozen = call(freeze_model, body=archive())
    document = call(import_model, body=frozen)
    edits = [models.Simplify(), models.StripDebugInfo()]
    simple = call(edit_document, body=models.EditRequest(document=document, edits=edits)).document
    print(
        "same:", call(diff_documents, body=models.DiffRequest(before=document, after=simple)).same
    )
    print("ok:", call(check_document, body=simple).ok)
    model = call(export_model, body=simple).payload.read()
    target.write_bytes(model)
    print("shape faults:", call(infer_shapes, body=File(io.BytesIO(model))).errors)

    parts = [models.Part(prefix=prefix, document=simple) for prefix in ("a", "b")]
    twice = call(merge_documents, body=models.MergeRequest(parts=parts)).document
    target.with_suffix(".svg").write_text(call(draw_document, body=twice), encoding="utf-8")

    merged = call(merge_models, body=models.MergeRequest(parts=parts))
    anywhere = call(edit_model, body=merged, strip_devices=True)
    target.with_suffix(".twice.pb").write_bytes(anywhere.payload.read())

    print("inputs of MatMul:", *(arg.name for arg in call(get_op, "MatMul").inputs))
    print("schema:", call(get_schema)["$ref"])
    print("health:", call(get_health).status)
    print("metrics:", "graphdef_ir_requests_total" in call(get_metrics))


if __name__ == "__main__":
    url, source, target = sys.argv[1:]
    with Client(url, raise_on_unexpected_status=True) as client:
        main(client, Path(source), Path(target))
