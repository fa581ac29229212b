"""The whole way from a SavedModel to TensorFlow.js, and what the files then look like."""

import json

import msgspec
import numpy as np
import pytest
import tensorflow as tf

import graphdef_ir
from graphdef_ir import InvalidError, Tensor, export_model, freeze_model
from tests.support import tfjs
from tests.support import tfjs_models as models
from tests.support.documents import graph, node, placeholder
from tests.support.keras_models import saved
from tests.support.tools import ROOT

pytestmark = pytest.mark.slow

SIMPLIFY = [{"edit": "simplify"}]


def constant(id, array):
    tensor = msgspec.to_builtins(Tensor.from_numpy(array))
    return {"id": id, "op": "Const", "attrs": {"value": {"tensor": tensor}}}


def written(document, folder, **options):
    return tfjs.unpacked(export_model(document, encoding="tfjs", **options).model, folder)


def weights_in(folder):
    [group] = json.loads((folder / "model.json").read_text())["weightsManifest"]
    return {weight["name"]: weight for weight in group["weights"]}


@pytest.mark.parametrize(
    ("name", "edits"),
    [
        *((name, SIMPLIFY) for name in ("mobilenet_v2", "unet", "several_inputs_and_outputs")),
        *(
            (name, edits)
            for name in ("bidirectional_gru", "masked_lstm")
            for edits in ([], SIMPLIFY)
        ),
    ],
)
def test_keras_models_give_tensorflows_numbers(name, edits, tmp_path):
    model = saved(name)
    frozen = freeze_model(model.folder, edits=edits, encoding="tfjs")
    assert frozen.diagnostics == []
    folder = tfjs.unpacked(frozen.model, tmp_path)
    tfjs.assert_close(tfjs.run(folder, model.inputs), model.outputs, 1e-4)


def test_a_cond_over_variables_takes_either_branch(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable([2.0, 3.0])

    @tf.function(input_signature=[tf.TensorSpec([2], name="x")])
    def serve(x):
        y, z = tf.cond(x[0] > 0, lambda: (x * module.scale, x), lambda: (x - 1, module.scale + 0))
        return {"y": y, "z": z}

    tf.saved_model.save(module, tmp_path / "saved", serve)
    frozen = freeze_model(tmp_path / "saved", edits=SIMPLIFY, encoding="tfjs")
    folder = tfjs.unpacked(frozen.model, tmp_path / "web")
    for x in np.float32([[1, 2], [-1, 2]]):
        tfjs.assert_close(tfjs.run(folder, {"x": x}), serve(x))


def test_what_it_lacks_is_listed_at_once():
    nodes = [node(f"e{index}", "Digamma", "x") for index in range(150)]
    document = graph(placeholder("x"), *nodes, node("g", "Lgamma", "x"), node("n", "Neg", "x"))
    with pytest.raises(InvalidError) as caught:
        export_model(document, encoding="tfjs")
    assert [(found.node, found.message) for found in caught.value.diagnostics] == [
        (
            "e0",
            "TensorFlow.js has no op 'Digamma'. Nodes: 'e0', 'e1', 'e2', 'e3', 'e4' and 145 more.",
        ),
        ("g", "TensorFlow.js has no op 'Lgamma'. Node: 'g'."),
    ]
    assert graphdef_ir.check_document(document, encoding="tfjs").errors == 2
    assert graphdef_ir.check_document(document).ok


def test_a_model_with_variables_is_told_to_freeze():
    with pytest.raises(InvalidError) as caught:
        export_model(graphdef_ir.import_model(saved("unet").folder), encoding="tfjs")
    assert any("'VarHandleOp'. Freeze" in found.message for found in caught.value.diagnostics)


def test_shards_have_four_mebibytes(tmp_path):
    values = np.arange(2**21 + 1, dtype=np.float32)
    ends = node("y", "GatherV2", "w", "at", "axis")
    places = constant("at", np.int32([2**20 - 1, 2**20, 2**21])), constant("axis", np.int32(0))
    folder = written(graph(constant("w", values), *places, ends), tmp_path)
    assert [file.stat().st_size for file in sorted(folder.glob("*.bin"))] == [2**22, 2**22, 20]
    assert tfjs.run(folder, {})["y"].tolist() == [2**20 - 1, 2**20, 2**21]


def test_float16_halves_only_what_it_can_hold(tmp_path):
    values = {
        "kernel": np.float32([0.1, -3, 1e-9, np.inf]),
        "epsilon": np.float32(1e-3),
        "mask": np.float32([0, -1e9]),
        "tiny": np.float32([1e-12, 1e-11]),
        "sizes": np.int32([1, 4097]),
    }
    nodes = [constant(id, array) for id, array in values.items()]
    nodes += [node(f"{id}_out", "Identity", id) for id in values]
    folder = written(graph(*nodes), tmp_path / "half", float16=True)
    assert [name for name, held in weights_in(folder).items() if "quantization" in held] == [
        "kernel"
    ]
    values["kernel"] = values["kernel"].astype(np.float16).astype(np.float32)
    tfjs.assert_close(tfjs.run(folder, {}), {f"{id}_out": v for id, v in values.items()}, 0)
    assert "quantization" not in weights_in(written(graph(*nodes), tmp_path / "full"))["kernel"]


def test_an_edited_weight_is_not_forced_into_its_old_quantization(tmp_path):
    document = graphdef_ir.import_model(models.every_storage(tmp_path / "web"))
    values = np.linspace(-5, 5, 700, dtype=np.float32)
    edited = next(node for node in document.graph.nodes if node.id == "bytes")
    edited.attrs["value"].tensor = Tensor.from_numpy(values)
    folder = written(document, tmp_path / "again")
    assert tfjs.run(folder, {"in": [1.0]})["bytes"].tolist() == values.tolist()
    assert weights_in(folder)["words"]["quantization"]["dtype"] == "uint16"


@pytest.mark.parametrize(("held", "lost"), [(np.int64(2**31 - 1), np.int64(2**31)), (1e38, 1e39)])
def test_a_value_that_does_not_fit_is_refused_even_by_force(held, lost):
    export_model(graph(constant("c", held)), encoding="tfjs")
    with pytest.raises(InvalidError, match="cannot hold") as caught:
        export_model(graph(constant("c", lost)), encoding="tfjs", force=True)
    assert caught.value.diagnostics[0].node == "c"


def test_narrowed_arithmetic_gets_a_warning():
    def warnings(dtype):
        document = graph(constant("c", np.array(3, dtype)), node("y", "Mul", "c", "c"))
        return [found.code for found in export_model(document, encoding="tfjs").diagnostics]

    assert warnings("int64") == warnings("float64") == ["tfjs-narrowed"]
    assert warnings("int32") == []


def test_a_fill_past_the_limit_is_refused_at_once():
    tensor = {"dtype": "float32", "shape": [2**40], "fill": 1}
    with pytest.raises(graphdef_ir.TooLargeError, match="'c'"):
        export_model(
            graph(node("c", "Const", attrs={"value": {"tensor": tensor}})), encoding="tfjs"
        )


def test_args_and_results_are_the_signature(tmp_path):
    document = (ROOT / "examples" / "name_collisions.json").read_bytes()
    assert tfjs.run(written(document, tmp_path), {"x": 2.0}) == {"my_output": 8}


def test_of_several_signatures_only_the_default_is_sure():
    def export(*keys):
        signature = {"inputs": {"a": {"value": "x"}}, "outputs": {"b": {"value": "y"}}}
        document = graph(placeholder("x"), node("y", "Neg", "x"))
        return export_model(
            document | {"signatures": dict.fromkeys(keys, signature)}, encoding="tfjs"
        )

    assert export("only").diagnostics == []
    assert [found.code for found in export("other", "serving_default").diagnostics] == ["no-slot"]
    with pytest.raises(InvalidError, match="one of 'one', 'two'"):
        export("one", "two")


def test_a_model_from_there_is_written_as_it_ran(tmp_path):
    nodes = [models.node("x", "Placeholder", dtype="DT_INT32"), models.const("w", "DT_INT32")]
    nodes.append(models.node("y", "Mod", "x", "w", T="DT_INT32"))
    web = models.write(tmp_path / "web", nodes, [models.weight("w", "int32", np.array(4, "i4"))])
    export = export_model(graphdef_ir.import_model(web), encoding="tfjs")
    assert [(d.severity, d.code) for d in export.diagnostics] == [("warning", "tfjs-unsupported")]
    again = tfjs.unpacked(export.model, tmp_path / "again")
    assert tfjs.run(again, {"x": -1}) == tfjs.run(web, {"x": -1}) == {"y": 3}
