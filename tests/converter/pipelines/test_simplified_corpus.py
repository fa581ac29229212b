"""`simplify` on the public graphs in the folder that GRAPHDEF_IR_CORPUS names."""

import csv
import os
import zlib
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import check_document, edit_document, export_model, import_model
from graphdef_ir.converter.analysis.effects import Effect, Effects
from graphdef_ir.converter.analysis.interface import implicit_outputs
from graphdef_ir.converter.ir.order import reachable
from graphdef_ir.converter.serde.to_core import to_core
from tests.support import judge
from tests.support.motifs import AS_WRITTEN
from tests.support.simplifying import FED_DTYPES, bits, sample_feeds
from tests.support.tools import IS_DEEP_RUN

pytestmark = pytest.mark.slow

SIMPLIFY = [{"edit": "simplify"}]
CONFIG = deepcopy(AS_WRITTEN)
CONFIG.allow_soft_placement = True
CONFIG.operation_timeout_in_ms = 20_000
# A few training graphs would take as long as all the others, so only a deep run has them.
MAX_NODES = np.inf if IS_DEEP_RUN else 200
# A larger variable gets no value, so what needs it is not compared.
MAX_ELEMENTS = 2**20
# How TensorFlow refuses a graph or a step.
REFUSALS = (tf.errors.OpError, ValueError, TypeError, KeyError)


@pytest.fixture(scope="module")
def changed():
    """For each file that has no errors and can be simplified, its document before and after."""
    if "GRAPHDEF_IR_CORPUS" not in os.environ:
        pytest.skip("GRAPHDEF_IR_CORPUS names no folder of model files")
    folder, found = Path(os.environ["GRAPHDEF_IR_CORPUS"]), {}
    for row in csv.DictReader((folder / "manifest.tsv").read_text().splitlines(), delimiter="\t"):
        if int(row["nodes"]) <= MAX_NODES:
            old = import_model(folder / row["file"])
            if check_document(old).ok and (new := edit_document(old, SIMPLIFY).document) != old:
                found[row["file"]] = old, new
    assert found
    return found


def test_no_error_comes_in_and_a_second_run_changes_nothing(changed):
    for name, (_, new) in changed.items():
        report = check_document(new)
        assert report.ok, (name, report.diagnostics[0])
        assert edit_document(new, SIMPLIFY).document == new, name


def repeatable_outputs(document):
    """The output tensors that depend on nothing random, and on nothing that writes."""
    module = to_core(deepcopy(document))
    graph, effects = module.graph, Effects(module)
    unsteady = [n for n in graph.nodes if effects.of(n) in (Effect.RANDOM, Effect.WRITES)]
    unsteady = reachable(unsteady, lambda node: node.successors)
    values = [value for node in implicit_outputs(module) for value in node.outputs[:1]]
    values += [anchor.inputs[0] for anchor in graph.anchors if anchor.is_signature_output]
    chosen = [v for v in values if v.producer not in unsteady and v.dtype in FED_DTYPES]
    results = [f"{r.name}:0" for r in graph.results if r not in unsteady]
    return sorted({f"{value.producer.name}:{value.port}" for value in chosen}) + results


def runnable(document):
    """Its GraphDef, with args and results that a session can feed and fetch."""
    model = judge.parse(export_model(document, kind="graph_def").model)
    for node in model.node:
        if node.op in ("_Arg", "_Retval"):
            dtype, shapes = node.attr["T"].type, list(node.attr["_output_shapes"].list.shape)
            node.attr.clear()
            node.attr["dtype" if node.op == "_Arg" else "T"].type = dtype
            if node.op == "_Arg" and shapes:
                node.attr["shape"].shape.CopyFrom(shapes[0])
            node.op = "Placeholder" if node.op == "_Arg" else "Identity"
    return model


def assignments(graph):
    """The corpus has no checkpoints, so each variable gets numbers that depend on its name."""
    for op in graph.get_operations():
        if op.type in ("Variable", "VariableV2", "VarHandleOp"):
            dtype, shape = op.get_attr("dtype"), tf.TensorShape(op.get_attr("shape"))
            if (
                dtype.is_numeric
                and shape.is_fully_defined()
                and shape.num_elements() <= MAX_ELEMENTS
            ):
                random = np.random.default_rng(zlib.crc32(op.name.encode()))
                value = tf.cast(random.random(shape, np.float32) / 5, dtype)
                if op.type == "VarHandleOp":
                    yield tf.raw_ops.AssignVariableOp(resource=op.outputs[0], value=value)
                else:
                    yield tf.raw_ops.Assign(ref=op.outputs[0], value=value).op


def values_of(model, fetches, feeds):
    """Those that TensorFlow can compute."""
    found = {}
    with judge.load(model).as_default(), tf.compat.v1.Session(config=CONFIG) as session:
        session.run([*assignments(session.graph)])
        for fetch in fetches:
            try:
                found[fetch] = np.asarray(session.run(fetch, feeds))
            except REFUSALS:
                continue
    return found


def test_every_graph_that_runs_gives_the_same_numbers(changed):
    ran, wrong = 0, []
    for name, (old, new) in changed.items():
        if old.graph is None or not (fetches := repeatable_outputs(old)):
            continue
        model = runnable(old)
        feeds = sample_feeds(model)
        try:
            expected = values_of(model, fetches, feeds)
        except REFUSALS:
            continue
        ran += bool(expected)
        actual = values_of(runnable(new), expected, feeds) if expected else {}
        wrong += [
            (name, y) for y in expected if not (y in actual and agree(actual[y], expected[y]))
        ]
    print(f"{ran} of {len(changed)} ran.")
    assert wrong == []
    assert ran > len(changed) / 4


def agree(actual, expected):
    """Folded batch norms and functions such as exp may change the last digits."""
    is_alike = (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if is_alike and expected.dtype.kind == "f":
        return np.allclose(actual, expected, rtol=1e-5, atol=1e-6, equal_nan=True)
    return bits(actual) == bits(expected)
