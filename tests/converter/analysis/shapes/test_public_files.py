"""Shape inference beside TensorFlow's, on GRAPHDEF_IR_CORPUS and GRAPHDEF_IR_MODELS."""

import csv
import os
from collections import Counter
from pathlib import Path

import pytest

from graphdef_ir import export_model, import_json, infer_shapes
from graphdef_ir.converter.ir.shapes import compatible, is_supertype_of
from tests.support import judge
from tests.support.inferred import Inferred
from tests.support.tools import IS_DEEP_RUN

pytestmark = pytest.mark.slow

STALE = "no:inconsistent _output_shapes"
# Ten training graphs hold two thirds of the corpus's nodes, so only a deep run has them.
MAX_NODES = 600


def manifest(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no folder of model files")
    folder = Path(os.environ[variable])
    lines = (folder / "manifest.tsv").read_text().splitlines()
    return folder, csv.DictReader(lines, delimiter="\t")


def importable():
    folder, rows = manifest("GRAPHDEF_IR_CORPUS")
    for row in rows:
        is_affordable = IS_DEEP_RUN or int(row["nodes"]) <= MAX_NODES
        if row["tf_accepts"] == STALE or (row["tf_accepts"] == "yes" and is_affordable):
            yield folder / row["file"], row


def corpus():
    """The name and the GraphDef of each file that TensorFlow can import without its records."""
    for path, row in importable():
        if not row["kind"].startswith("function"):
            data = path.read_bytes()
            model = judge.parse(data if row["encoding"] == "binary" else data.decode(), row["kind"])
            model = model.meta_graphs[0] if row["kind"] == "saved_model" else model
            yield row["file"], model if row["kind"] == "graph_def" else model.graph_def


def models():
    folder, rows = manifest("GRAPHDEF_IR_MODELS")
    for row in (row for row in rows if row["kind"] == "saved_model"):
        export = export_model(import_json(folder / row["folder"]), kind="graph_def")
        if not any(diagnostic.code == "unknown-op" for diagnostic in export.diagnostics):
            yield row["folder"], judge.parse(export.model)


@pytest.mark.parametrize("source", [corpus, models])
def test_it_is_as_exact_as_tensorflow_and_never_contradicts_it(source):
    count, less_exact = 0, Counter()
    for name, model in source():
        for nodes in (model.node, *(function.node_def for function in model.library.function)):
            for node in nodes:
                node.attr.pop("_output_shapes", None)
        operations = judge.load(model).get_operations()
        if not operations:
            continue
        inferred = Inferred(model)
        assert not inferred.shapes.faults and not inferred.shapes.malformed, name
        by_name = {node.name: node for node in inferred.module.graph.members}
        for tensor in (tensor for op in operations for tensor in op.outputs):
            if tensor.shape.rank is not None:
                theirs = [-1 if size is None else size for size in tensor.shape]
                ours = inferred.shapes.shape(by_name[tensor.op.name].output(tensor.value_index))
                assert compatible(ours, theirs), (name, tensor, ours)
                count += 1
                less_exact[tensor.op.type] += not is_supertype_of(theirs, ours)
    assert count and less_exact.total() <= count * 0.005, +less_exact


def test_only_the_files_that_tensorflow_refuses_for_their_shapes_are_reported():
    for path, row in importable():
        codes = {diagnostic.code for diagnostic in infer_shapes(path).diagnostics}
        assert codes == ({"shape-stale"} if row["tf_accepts"] == STALE else set()), row["file"]
