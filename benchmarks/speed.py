"""Import and export beside protobuf's and TensorFlow's own converters, and small jobs."""

import os
import resource
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from google.protobuf import json_format, text_format

from benchmarks import models
from benchmarks.measuring import against, best_times, collector_paused, post, print_table
from graphdef_ir import edit_document, export_model, import_json
from tests.support.server import running_server
from tests.support.tools import ROOT

MODELS = {
    "25,000 nodes": models.layers,
    "DenseNet-121": models.densenet,
    "ResNet-50": models.resnet,
}


def run():
    with running_server() as server:
        head = "Model", "Way", "`json_format`", "Over HTTP", "Peer paused", "In the library"
        print_table("Against json_format", head, _json_format(server))
        head = "Model", "Peer", "Its time", "Import over HTTP"
        print_table("Against other importers", head, _other_importers(server))
        print_table("Small jobs", ("Job", "Time"), _small_jobs(server))
    print_table("Small commands", ("Command", "CPU time"), _small_commands())
    print_table("Many edits", ("`replace_uses` on 25,000 nodes", "Time"), _many_edits())


def _graph_def():
    from tensorflow.core.framework.graph_pb2 import GraphDef

    return GraphDef()


def _to_json(model):
    return json_format.MessageToJson(_graph_def().FromString(model), indent=None)


def _from_json(text):
    return json_format.Parse(text, _graph_def()).SerializeToString()


def _json_format(server):
    for name, build in MODELS.items():
        model = models.path_of(build).read_bytes()
        theirs, document = _to_json(model), import_json(model)
        assert _graph_def().FromString(
            post(server, "/export", document)
        ) == _graph_def().FromString(model)
        for way, peer, ours, body in (
            ("import", partial(_to_json, model), import_json, model),
            ("export", partial(_from_json, theirs), export_model, document),
        ):
            paused = collector_paused()
            base, spared, served, called = best_times(
                peer,
                paused(peer),
                partial(post, server, f"/{way}", body),
                paused(partial(ours, body)),
            )
            cells = against(base, served), f"{spared / served:.1f}x", against(spared, called)
            yield name, way, f"{base * 1000:,.0f} ms", *cells


def _other_importers(server):
    import tensorflow  # noqa: F401 (the MLIR module needs its symbols)
    from tensorflow.python import _pywrap_mlir

    def mlir(model):
        assert "// error" not in _pywrap_mlir.ImportGraphDef(model, b"", False)[:100]

    for name, build in list(MODELS.items())[:2]:
        model = models.path_of(build).read_bytes()
        text = text_format.MessageToString(_graph_def().FromString(model))
        for peer, theirs, body in (
            ("MLIR importer", partial(mlir, model), model),
            (
                f"`text_format.Parse`, {len(text) / 1e6:.1f} MB",
                partial(_parse, text),
                text.encode(),
            ),
        ):
            base, ours = best_times(theirs, partial(post, server, "/import", body), rounds=5)
            yield name, peer, f"{base * 1000:,.0f} ms", against(base, ours)


def _parse(text):
    return text_format.Parse(text, _graph_def())


def _small_jobs(server):
    document = (ROOT / "examples" / "name_collisions.json").read_bytes()
    for path, body in (("/import", export_model(document).model), ("/export", document)):
        job = partial(post, server, path, body)
        median = statistics.median(best_times(job, rounds=1)[0] for _ in range(50))
        yield f"`{path}` of 5 nodes", f"{median * 1000:.1f} ms"
    yield (
        "`/healthz` under full load, the slowest answer",
        f"{_slowest_health(server) * 1000:.1f} ms",
    )


def _small_commands():
    for line in ("--help", "inspect examples/dense.pbtxt", "check examples/dense.pbtxt"):
        command = [Path(sys.executable).with_name("graphdef-ir"), *line.split()]
        median = statistics.median(_cpu_seconds(command) for _ in range(9))
        yield f"`graphdef-ir {line}`", f"{median * 1000:.0f} ms"


def _cpu_seconds(command):
    """With bytecode cached, as it is in an installed package."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _many_edits():
    document = models.document_of(models.path_of(models.chain, 25_000))
    edits = [
        {"edit": "replace_uses", "from": f"n{index}", "to": f"n{index - 1}"}
        for index in range(5, 25_000, 25)
    ]
    jobs = (partial(edit_document, document, some) for some in (edits[:1], edits))
    with collector_paused():
        one, many = best_times(*jobs)
    yield "One", f"{one * 1000:,.0f} ms"
    yield f"{len(edits):,}", f"{many * 1000:,.0f} ms, {many / one:.1f} times as long"


def _slowest_health(server):
    """While twice as many clients as there are workers send large models."""
    bodies = [models.path_of(build).read_bytes() for build in MODELS.values()] * 6
    with ThreadPoolExecutor(2 * len(server.workers())) as clients:
        load = [clients.submit(post, server, "/import", body) for body in bodies]
        times = []
        while not all(request.done() for request in load):
            start = time.perf_counter()
            server.get("/healthz").raise_for_status()
            times.append(time.perf_counter() - start)
            time.sleep(0.01)
        for request in load:
            request.result()
    return max(times)
