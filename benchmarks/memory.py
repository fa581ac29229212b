"""Peak memory for import and export of a model that is mostly weights. Linux only."""

import multiprocessing

import graphdef_ir
from benchmarks import models
from benchmarks.measuring import peak_bytes, post, print_table
from tests.support.server import running_server

JOBS = {"import": graphdef_ir.import_json, "export": graphdef_ir.export_model}


def run():
    head = "Way", "Library", "The worker", "The whole server, idle", "What the request adds to it"
    print_table("Peak memory for ResNet-50, as a multiple of its size", head, _rows())
    detached = graphdef_ir.import_json(models.path_of(models.resnet), weights="detach")
    print(f"\nWith `weights=detach`, its document has {len(detached) / 1e6:.2f} MB.")


def _rows():
    model = models.path_of(models.resnet)
    for way, body in (("import", model), ("export", models.document_of(model))):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peaks = pool.apply(_in_the_library, (way, body)), *_served(way, body)
        yield way, *(f"{peak / model.stat().st_size:.1f}x" for peak in peaks)


def _in_the_library(way, body):
    JOBS[way](body)
    return peak_bytes()


def _served(way, body):
    with running_server("--workers", 1) as server:
        family = [server.process, *server.process.children(recursive=True)]
        idle = sum(peak_bytes(process.pid) for process in family)
        post(server, f"/{way}", body.read_bytes())
        added = sum(peak_bytes(process.pid) for process in family) - idle
        return peak_bytes(server.workers()[0].pid), idle, added
