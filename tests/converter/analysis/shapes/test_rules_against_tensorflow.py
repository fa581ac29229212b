"""Every rule meets TensorFlow's shape function and its kernel, on random nodes, valid and not."""

import itertools
import json
import re
from dataclasses import replace
from importlib import resources
from random import Random

import pytest
import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from graphdef_ir.converter.analysis.shapes import registry, rules
from graphdef_ir.converter.analysis.shapes.registry import all_rules
from graphdef_ir.converter.analysis.shapes.types import Type
from tests.support.generated import seeds
from tests.support.shape_cases import (
    ABORTING,
    TABLES,
    lines_of,
    plain_case,
    random_case,
    variations,
)
from tests.support.shape_judge import Case, Constant, judge, run
from tests.support.tools import IS_DEEP_RUN

pytestmark = pytest.mark.slow

NAMES = sorted(path.stem for path in TABLES.glob("*.txt"))
STOCK = json.loads((resources.files(rules) / "stock.json").read_bytes())
CASES_A_LINE = 3 if IS_DEEP_RUN else 2
# These kernels would use files, wait for others, or need a session.
TABLES_NOT_RUN = {"io", "flow"}
# On a CPU, these kernels are only stand-ins.
NOT_RUN = {"_FusedDepthwiseConv2dNative", "_FusedBatchNormEx"}
# What TensorFlow declares for these is not always what their kernels give.
MISSTATED = re.compile(
    "Eig|SelfAdjointEigV2|Svd|Fractional...Pool|QuantizeV2|(Not)?Equal|GatherV2|SplitV"
    "|SoftmaxCrossEntropyWithLogits|DenseBincount|(Dense|Ragged)CountSparseOutput|QueueSizeV2"
    "|Parse(Sequence)?ExampleV2|LookupTableExport(V2)?|Matrix(Set)?DiagV.|ExtractVolumePatches"
    "|TensorList(Gather|GetItem|PopBack|Stack)|(ResizeBi.*|ScaleAndTranslate)Grad|I?R?FFTND"
)
# These rules refuse more than TensorFlow's, and no kernel can be run here to confirm it.
UNCONFIRMED = re.compile(
    "Scatter.*|TensorArray(V.|GradWithShape|ScatterV2|GatherV3)|AllToAll"
    f"|(Sparse)?ApplyFtrlV2|Segment.*V2|MaxPoolGradGradWithArgmax|{ABORTING.pattern}"
)


def verdicts_of(cases):
    def is_retired(case):
        return op_def_registry.get(case.op).HasField("deprecation")

    batches = itertools.groupby(sorted(cases, key=is_retired), is_retired)
    return [verdict for _, batch in batches for verdict in judge(list(batch))]


def cases_of(lines, seed, *, run=True):
    for op, inputs, attrs in lines:
        random = Random(f"{seed} {op} {inputs}")
        for _ in range(CASES_A_LINE):
            case = random_case(op, inputs, attrs, random)
            yield from variations(case, random, run=run and op not in NOT_RUN)


def wrong(verdicts):
    """A fault that TensorFlow does not find needs a kernel that refuses this node and runs some."""
    have_run = {verdict.case.op for verdict in verdicts if verdict.ran is not None}

    def is_allowed(verdict):
        case = verdict.case
        if verdict.problem in ("less exact", "contradiction"):
            return MISSTATED.fullmatch(case.op)
        if verdict.problem == "stricter":
            is_confirmed = case.real is not None and case.op in have_run
            return is_confirmed or (not case.is_valid and UNCONFIRMED.fullmatch(case.op))
        return verdict.problem != "unsound"

    return "\n".join(str(verdict) for verdict in verdicts if not is_allowed(verdict))


def accepted(verdicts):
    return {verdict.case.op for verdict in verdicts if isinstance(verdict.theirs, list)}


def stock_ops(kind):
    return [op for op in STOCK[kind] if all_rules()[op].__module__.endswith(".stock")]


def is_fully_known(given):
    if isinstance(given, Case):
        return all(map(is_fully_known, given.inputs))
    return isinstance(given, Constant) or (given is not None and None not in given)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("table", NAMES)
def test_rules_agree_with_tensorflow(table, seed):
    verdicts = verdicts_of(cases_of(lines_of(table), seed, run=table not in TABLES_NOT_RUN))
    assert not wrong(verdicts)
    assert accepted(verdicts) == {op for op, _, _ in lines_of(table)}
    # TensorFlow also refuses some nodes only because it does not know a shape.
    refused = [v for v in verdicts if isinstance(v.theirs, str) and is_fully_known(v.case)]
    missed = [str(v) for v in refused if v.problem and "unknown static value" not in v.theirs]
    assert len(missed) <= 2 + 0.1 * len(refused), "\n".join(missed)


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("kind", STOCK)
def test_stock_rules_agree_with_tensorflow(kind, seed):
    random, is_run = Random(seed), kind in ("broadcast", "unchanged")

    def shapes():
        whole = [random.randint(1, 3) for _ in range(random.choice([0, 0, 1, 2, 3]))]
        yield whole
        while True:
            yield [random.choice([size, 1]) for size in whole] if kind == "broadcast" else []

    cases = [plain_case(op, itertools.repeat(None)) for op in stock_ops(kind)]
    for op in stock_ops(kind) * (CASES_A_LINE if is_run else 1):
        cases += variations(plain_case(op, shapes()), random, run=is_run)
    verdicts = verdicts_of(cases)
    assert not wrong(verdicts)
    assert accepted(verdicts) == set(stock_ops(kind))
    assert any(verdict.ran for verdict in verdicts) == is_run


@pytest.mark.parametrize(("axis", "is_refused"), [([1], False), ([1, 1], False), ([2], True)])
def test_the_axis_of_an_uneven_split_is_one_element_of_any_rank(axis, is_refused):
    case = Case("SplitV", [[3, 3], Constant([1, 2]), axis], {"num_split": 2})
    (verdict,) = judge([replace(case, real=case)])
    assert isinstance(verdict.ours, str) == (verdict.ran is None) == is_refused


def test_the_count_of_a_dequeue_may_be_a_vector():
    components = {"component_types": [tf.float32]}
    queue = tf.queue.FIFOQueue(2, tf.float32, shapes=[[3]])
    queue.enqueue_many(tf.zeros([2, 3]))
    (ran,) = tf.raw_ops.QueueDequeueManyV2(handle=queue.queue_ref, n=[2], **components)
    handle = Case("FIFOQueueV2", [], components | {"shapes": [[3]]})
    (verdict,) = judge([Case("QueueDequeueManyV2", [handle, [1]], components)])
    assert verdict.problem is None
    assert verdict.ours[0][1:] == tuple(ran.shape[1:]) == (3,)


@pytest.mark.parametrize(
    ("gradient", "is_refused"),
    [([2, 3, 3, 4], False), ([1, 3, 3, 4], True), ([2, 3, 2, 4], True), ([2, 3, 3, 5], True)],
)
def test_a_transposed_convolution_must_undo_a_convolution(gradient, is_refused):
    inputs = [Constant([2, 6, 5, 1]), [2, 2, 1, 4], gradient]
    case = Case("Conv2DBackpropInput", inputs, {"strides": [1, 2, 2, 1], "padding": "SAME"})
    assert isinstance(judge([case])[0].ours, str) == (run(case) is None) == is_refused


def test_every_rule_has_cases():
    tabled = {op for table in NAMES for op, _, _ in lines_of(table)}
    stock = {op for kind in STOCK for op in stock_ops(kind)}
    # Only TensorFlow.js has these, and each shares its rule with an op of TensorFlow's.
    twins = {"FusedDepthwiseConv2dNative": "DepthwiseConv2dNative", "Prelu": "UniformQuantizedAdd"}
    assert all(all_rules()[op] is all_rules()[twin] for op, twin in twins.items())
    assert set(all_rules()) - tabled - stock == set(twins)
    assert set(registry.EVALUATORS) <= {op for op, _, _ in lines_of("elements")}
    assert not registry.REPEATED


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (lambda c: c.shape(0), None),
        (lambda c: None, "less exact"),
        (lambda c: c.shape(0)[::-1], "unsound"),
        (lambda c: (c.shape(0)[0], c.shape(0)[0], 4), "unsound"),
        (lambda c: Type(c.shape(0), (1.0,) * 24), "unsound"),
        (lambda c: c.ranked(0, 1), "unsound"),
    ],
)
def test_the_judge_notices_a_wrong_rule(monkeypatch, rule, problem):
    monkeypatch.setitem(all_rules(), "Softmax", rule)
    verdicts = judge([Case("Softmax", [[None, None, 4]], real=Case("Softmax", [[2, 3, 4]]))])
    assert [verdict.problem for verdict in verdicts] == [problem]
    assert bool(wrong(verdicts)) == bool(problem)
