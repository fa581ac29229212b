"""The ONNX file: its versions, names, layouts and data, and what is refused."""

import io
import json
import pickle
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError, check_document, export_model, freeze_model
from graphdef_ir.app.service import jobs
from graphdef_ir.converter.targets.onnx import target, weights
from tests.support import command
from tests.support.freezing import run_saved
from tests.support.onnx_judge import assert_same, op_types, run, session, traced
from tests.support.saving import numbers, v1_session
from tests.support.service import refusal

pytestmark = pytest.mark.slow
v1 = tf.compat.v1
FEEDS = {"image": numbers(2, 4, 5, 3), "count": np.int64([1, 2])}


def save(folder, current, inputs, outputs):
    current.run(v1.global_variables_initializer())
    v1.saved_model.simple_save(current, str(folder), inputs, outputs)
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with v1_session() as current:
        x = v1.placeholder(tf.float32, [None, 4, None, 3], "x")
        n = v1.placeholder(tf.int64, [None], "n")
        kernel = v1.get_variable("kernel", initializer=numbers(3, 3, 3, 16))
        y = tf.nn.relu(tf.nn.conv2d(tf.identity(x), kernel, 1, "SAME", name="conv"), name="relu")
        ends = {"image": x, "count": n}, {"map": y, "more": n + (tf.constant(1, tf.int64) + 2)}
        return save(tmp_path_factory.mktemp("onnx") / "model", current, *ends)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graph_of(function, *inputs, shapes=None):
    return traced(function, *inputs, shapes=shapes)[0].as_graph_def()


def declared(infos):
    dims = {info.name: info.type.tensor_type.shape.dim for info in infos}
    return {name: [d.dim_param or d.dim_value for d in found] for name, found in dims.items()}


def test_the_file_has_the_signature_and_the_names_of_the_nodes(folder):
    frozen = freeze_model(folder, encoding="onnx")
    model = onnx.load_from_string(frozen.model)
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (
        8,
        [("", 18)],
    )
    assert declared(model.graph.input) == {
        "count": ["count_0"],
        "image": ["image_0", 4, "image_2", 3],
    }
    outputs = declared(model.graph.output)
    assert (outputs["more"], outputs["map"][:2]) == (["count_0"], ["image_0", 4])
    assert list(outputs) == list(freeze_model(folder).outputs)
    assert sorted(op_types(model)) == ["Add", "Conv", "Relu", "Transpose", "Transpose"]
    names = {node.op_type: node.name for node in model.graph.node}
    assert (names["Conv"], names["Relu"]) == ("conv", "relu")
    assert frozen.diagnostics == []
    assert_same(run(frozen, FEEDS), run_saved(folder, FEEDS))


def test_the_opset_is_raised_only_as_far_as_an_op_needs():
    graph = graph_of(lambda x: tf.equal(x, "a"), np.array(["a"], object))
    model = onnx.load_from_string(freeze_model(graph, encoding="onnx").model)
    assert (model.ir_version, model.opset_import[0].version) == (9, 19)


def test_an_output_may_have_the_key_of_an_input_or_be_one(tmp_path):
    with v1_session() as current:
        x, y = v1.placeholder(tf.float32, [2]), v1.placeholder(tf.float32, [2])
        outputs = {"x": -x, "y": y, "same": y, "fixed": tf.constant(3)}
        folder = save(tmp_path / "m", current, {"x": x, "y": y}, outputs)
    frozen, feeds = (
        freeze_model(folder, encoding="onnx"),
        {"x": numbers(2), "y": numbers(2, seed=1)},
    )
    assert frozen.outputs == {"x": "x_1", "y": "y", "same": "same", "fixed": "fixed"}
    assert_same(run(frozen, feeds), run_saved(folder, feeds))


def test_an_input_keeps_its_default():
    with tf.Graph().as_default() as graph:
        tf.negative(tf.raw_ops.PlaceholderWithDefault(input=[2.0], shape=[None], name="x"), "y")
    frozen = freeze_model(graph.as_graph_def(), encoding="onnx")
    assert_same(run(frozen, {}), {"y": np.float32([-2])})
    assert_same(run(frozen, {"x": np.float32([1, 3])}), {"y": np.float32([-1, -3])})


def test_other_spellings_of_inputs_and_constants():
    graph = graph_of(lambda x: x * 2, numbers(2))
    graph.versions.producer = 22
    spellings = {"Placeholder": "PlaceholderV2", "Const": "HostConst"}
    for node in graph.node:
        node.op = spellings.get(node.op, node.op)
    frozen, x = freeze_model(graph, encoding="onnx"), numbers(2)
    assert_same(run(frozen, {"x0": x}), {"y0": x * 2})


def test_an_input_of_unknown_rank_takes_any_tensor_with_a_warning():
    graph = graph_of(lambda x: [x * 2, tf.shape(x)], numbers(1), shapes=[None])
    frozen = freeze_model(graph, extract=["y0", "y1"], encoding="onnx")
    assert [found.code for found in frozen.diagnostics] == ["onnx-unknown-rank"]
    x = numbers(2, 3)
    assert_same(run(frozen, {"x0": x}), {"y0": x * 2, "y1": np.int32([2, 3])})


def test_images_can_be_channels_first(folder):
    frozen = freeze_model(
        folder, encoding="onnx", inputs_as_nchw=["image"], outputs_as_nchw=["map"]
    )
    assert "Transpose" not in op_types(onnx.load_from_string(frozen.model))
    assert frozen.signature.inputs["image"].shape == [-1, 3, 4, -1]
    wanted = run_saved(folder, FEEDS)
    found = run(frozen, FEEDS | {"image": FEEDS["image"].transpose(0, 3, 1, 2)})
    assert_same(found, wanted | {"map": wanted["map"].transpose(0, 3, 1, 2)})


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"inputs_as_nchw": ["imag"]}, "none of the inputs.*'image'"),
        ({"outputs_as_nchw": ["more"]}, "the rank 1"),
        ({"inputs_as_nchw": ["image"], "encoding": "binary"}, "encoding=onnx"),
    ],
)
def test_a_layout_that_cannot_be_is_refused(folder, options, reason):
    with pytest.raises(InvalidError, match=reason):
        freeze_model(folder, **{"encoding": "onnx"} | options)


def test_library_command_and_service_write_the_same(folder, server):
    frozen = freeze_model(folder, encoding="onnx", inputs_as_nchw=["image"])
    printed = command.run(f"freeze {folder} --inputs-as-nchw image -o a.onnx --json").stdout
    assert json.loads(printed)["inputs"] == {"image": "image", "count": "count"}
    assert Path("a.onnx").read_bytes() == frozen.model
    freeze_model(folder).save("b.onnx")
    assert_same(
        run(freeze_model(folder, encoding="onnx"), FEEDS, session(Path("b.onnx").read_bytes())),
        run_saved(folder, FEEDS),
    )
    command.run(f"edit {folder} --sort -o model.zip")
    query = "/freeze?encoding=onnx&inputs_as_nchw=image"
    answer = server.post(query, content=Path("model.zip").read_bytes())
    assert answer.content == frozen.model
    assert "model.onnx" in answer.headers["Content-Disposition"]
    wrong = server.post(f"{query}s", content=Path("model.zip").read_bytes())
    assert refusal(wrong, 422).code == "invalid-option"


def test_weights_past_the_limit_go_into_a_file_beside_the_model(folder, monkeypatch):
    def assert_runs(path):
        onnx.checker.check_model(path, full_check=True)
        assert_same(run(frozen, FEEDS, onnxruntime.InferenceSession(path)), wanted)

    wanted = run_saved(folder, FEEDS)
    assert list(freeze_model(folder, encoding="onnx").files) == ["model.onnx"]
    monkeypatch.setattr(weights, "MAX_MESSAGE_BYTES", 1000)
    frozen = freeze_model(folder, encoding="onnx")
    assert {name: len(data) for name, data in frozen.files.items()} == {
        "model.onnx": len(frozen.model),
        "model.onnx.data": 4 * 3 * 3 * 3 * 16,
    }
    served = zipfile.ZipFile(io.BytesIO(b"".join(jobs.freeze(folder, encoding="onnx").pieces)))
    assert {name: served.read(name) for name in served.namelist()} == frozen.files
    assert pickle.loads(pickle.dumps(frozen)) == frozen
    for output in ("net.onnx", "net.onnx", "in/", "all.zip"):
        command.run(f"freeze {folder} --encoding onnx -o {output}")
    zipfile.ZipFile(io.BytesIO(Path("all.zip").read_bytes())).extractall("out")
    assert Path("net.onnx.data").exists()
    for path in ("net.onnx", "in/model.onnx", "out/model.onnx"):
        assert_runs(path)
    with pytest.raises(InvalidError, match="two files"):
        frozen.save("-")


def test_without_the_extra_one_line_says_how_to_get_it(folder, monkeypatch):
    monkeypatch.setattr(target, "find_spec", lambda name: None)
    printed = command.run(f"freeze {folder} -o a.onnx", status=1).stderr
    assert "pip install '.[onnx]'" in printed.splitlines()[0]
    assert not Path("a.onnx").exists()


def test_one_refusal_lists_all_and_so_does_check():
    def function(x):
        first = tf.raw_ops.Igammac(a=x, x=x, name="first")
        second = tf.raw_ops.Igammac(a=x, x=first, name="second")
        return tf.raw_ops.Cast(x=second, DstT=tf.float16, Truncate=True, name="third")

    graph = graph_of(function, numbers(2))
    with pytest.raises(InvalidError) as refused:
        freeze_model(graph, encoding="onnx", force=True)
    messages = [
        "Igammac: ONNX has no such op. Nodes: 'first', 'second'.",
        "Cast: ONNX rounds where this cast truncates. Node: 'third'.",
    ]
    assert [found.message for found in refused.value.diagnostics] == messages
    report = check_document(graph, encoding="onnx")
    assert (report.ok, [found.message for found in report.diagnostics]) == (False, messages)
    assert check_document(graph_of(tf.sin, numbers(2)), encoding="onnx").ok


def test_a_write_in_place_is_refused_even_if_nothing_reads_it():
    def function(x):
        doubled = x * 2
        with tf.control_dependencies([tf.raw_ops.InplaceAdd(x=doubled, i=[0], v=[1.0])]):
            return -doubled

    with pytest.raises(InvalidError, match="InplaceAdd: ONNX cannot write into a tensor"):
        freeze_model(graph_of(function, numbers(2)), extract=["y0"], encoding="onnx")


def test_a_node_whose_shapes_do_not_fit_is_refused():
    graph = graph_of(lambda x: tf.reduce_mean(x, 1), numbers(2), shapes=[None])
    graph.node[0].attr["shape"].shape.CopyFrom(tf.TensorShape([2, 2]).as_proto())
    assert check_document(graph, encoding="onnx").ok
    graph.node[0].attr["shape"].shape.dim.pop()
    with pytest.raises(InvalidError, match=r"Mean.*axis"):
        freeze_model(graph, encoding="onnx")


def test_only_freeze_writes_a_model_with_variables(folder):
    with pytest.raises(InvalidError, match="with `freeze`"):
        export_model(folder, encoding="onnx")
    report = check_document(folder, encoding="onnx")
    assert (report.ok, [found.code for found in report.diagnostics]) == (
        True,
        ["onnx-needs-freeze"],
    )


@pytest.mark.parametrize("version", [1, 2])
def test_the_flags_of_a_refusal_cut_a_parser_off(tmp_path, version):
    def serve(examples):
        spec = {key: tf.io.FixedLenFeature([1], tf.float32) for key in ("a", "b")}
        features = tf.io.parse_example(examples, spec)
        return {"y": features["a"] - 2 * features["b"]}

    if version == 1:
        with v1_session() as current:
            examples = v1.placeholder(tf.string, [None])
            save(tmp_path / "m", current, {"examples": examples}, serve(examples))
    else:
        signature = tf.function(serve, autograph=False).get_concrete_function(
            tf.TensorSpec([None], tf.string)
        )
        tf.saved_model.save(tf.Module(), "m", signature)
    printed = command.run("freeze m -o a.onnx", status=1).stderr
    assert "they are 'a', 'b'." in printed
    [flags] = re.findall("`(--input .*?)`", printed)
    report = json.loads(command.run("freeze m -o a.onnx --json", *shlex.split(flags)).stdout)
    feeds = dict(zip(report["inputs"].values(), np.float32([[[7]], [[2]]]), strict=True))
    assert session(Path("a.onnx").read_bytes()).run(["y"], feeds)[0].tolist() == [[3]]


def test_onnx_is_not_read(folder):
    command.run(f"freeze {folder} -o a.onnx")
    assert "ONNX" in command.run("import a.onnx", status=2).stderr
    assert "not read" in command.run("import a.onnx --encoding onnx", status=1).stderr
