"""Time and memory at ten times the size."""

import gc
import importlib
import pkgutil
import time
from functools import partial

import graphdef_ir
from benchmarks import models
from benchmarks.measuring import peak_bytes, print_table
from benchmarks.saved_jobs import CASES
from benchmarks.saved_models import apart, folder_of
from graphdef_ir import converter

SIZES = 5_000, 50_000
EDITS = [
    {"edit": "extract", "outputs": ["y"], "inputs": ["n100"], "lift": True},
    {"edit": "replace_uses", "from": "n101", "to": "x"},
    {"edit": "bypass", "ops": ["Identity"]},
    {"edit": "set_shape", "node": "x", "shape": [-1]},
    {"edit": "rename", "from": "y", "to": "z"},
    *({"edit": name} for name in ("strip_devices", "strip_default_attrs", "add_default_attrs")),
    *({"edit": name} for name in ("strip_debug_info", "remove_unused_functions")),
    *({"edit": name} for name in ("dedupe_constants", "sort", "simplify")),
]
ON_DOCUMENTS = {
    "import": lambda path: graphdef_ir.import_json(path.with_suffix(".pb")),
    "export": graphdef_ir.export_model,
    "export as ONNX": partial(graphdef_ir.export_model, encoding="onnx"),
    "merge": lambda path: graphdef_ir.merge_documents(
        [{"prefix": prefix, "document": path} for prefix in "ab"], [{"from": "a/y", "to": "b/x"}]
    ),
    "inspect": graphdef_ir.inspect_model,
    "diff": lambda path: graphdef_ir.diff_documents(path, path),
    **{e["edit"]: partial(graphdef_ir.edit_document, edits=[e]) for e in EDITS},
}
JOBS = ON_DOCUMENTS | {name: case.job for name, case in CASES.items()}
_GROWTH = "Time grows", "Memory grows"


def run():
    documents = [models.document_of(models.path_of(models.chain, size)) for size in SIZES]
    head = "Job", *(f"{size:,} nodes" for size in SIZES), *_GROWTH
    rows = ((name, *_growth(name, *documents)) for name in ON_DOCUMENTS)
    print_table("A graph at ten times the size, in CPU time", head, rows)
    head = "Job", "Count", "Time", "At ten times the count", *_GROWTH
    print_table("A model with variables at ten times the size, in CPU time", head, _saved_rows())


def _saved_rows():
    for name, case in CASES.items():
        small, large = (folder_of(case.build, size) for size in (case.size, 10 * case.size))
        yield name, f"{case.size:,}", *_growth(name, small, large)


def _growth(name, small, large):
    short, long, memory = apart(_measure, name, small, large)
    return f"{short:.2f} s", f"{long:.2f} s", f"{long / short:.1f}x", f"{memory:.1f}x"


def _measure(name, small, large):
    """Return the two times, and how the memory that the job adds grows."""
    # What imports take is no part of the job's memory.
    for module in pkgutil.walk_packages(converter.__path__, f"{converter.__name__}."):
        importlib.import_module(module.name)
    graphdef_ir.inspect_model(b'node { name: "a" op: "NoOp" }')
    # As in the service and the command.
    gc.disable()
    before = peak_bytes()
    JOBS[name](small)
    first = peak_bytes()
    # They take turns, so that both meet the same noise.
    rounds = [[_cpu_seconds(JOBS[name], model) for model in (small, large)] for _ in range(2)]
    return *map(min, zip(*rounds, strict=True)), (peak_bytes() - before) / (first - before)


def _cpu_seconds(job, model):
    gc.collect()
    start = time.process_time()
    job(model)
    return time.process_time() - start
