"""A graph model gives the same in TensorFlow and in TensorFlow.js, or is refused with the cause."""

import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphdef_ir
from graphdef_ir import Limits, UnreadableError, export_model, freeze_model, import_model
from tests.support import freezing, tfjs
from tests.support import tfjs_models as models
from tests.support.generated import seeds

pytestmark = pytest.mark.slow

PUBLIC = {
    "tfjs__graph_model/model.json": {"Placeholder:0": (2, 2)},
    "tfjs__react_native/model.json": {"dense_dense2_input": (3, 10)},
    "human__blazeface/blazeface.json": {"input:0": (1, 256, 256, 3)},
    "human__emotion/emotion.json": {"input_1:0": (1, 64, 64, 1)},
}


@pytest.fixture
def web(tmp_path):
    return models.every_storage(tmp_path / "web")


def assert_runs_alike(path, inputs, tmp_path, tolerance=0):
    """In TensorFlow once it is frozen, and in TensorFlow.js once it has been a document."""
    wanted = tfjs.run(path, inputs)
    frozen = freeze_model(path)
    found = {
        key: np.asarray(value, object if isinstance(value, bytes) else None)
        for key, value in freezing.run(frozen, inputs).items()
    }
    tfjs.assert_close(found, wanted, tolerance)

    export = export_model(graphdef_ir.import_json(path), encoding="tfjs")
    again = tfjs.unpacked(export.model, tmp_path / "again")
    found = tfjs.run(again, inputs, runs=1 if tolerance else 2)
    assert list(found) == list(wanted)
    tfjs.assert_close(found, wanted, 0)
    assert models.size(again) <= models.size(path if path.is_dir() else path.parent)
    return again


def test_every_storage_is_read_to_the_bit_and_written_back(web, tmp_path):
    again = assert_runs_alike(web, {"in": np.float32([1, 2])}, tmp_path)
    shards = [b"".join(f.read_bytes() for f in sorted(at.glob("*.bin"))) for at in (web, again)]
    assert len(shards[0]) == len(shards[1])
    assert tfjs.ask(again, {"in": [1.0]})["metadata"]["labels"] == ["y", "x"]
    wide = next(node for node in import_model(web).graph.nodes if node.id == "wide")
    assert wide.attrs["value"].tensor.dtype == "int64"


@pytest.mark.parametrize("as_resource", [False, True])
def test_the_initializer_fills_the_table(as_resource, tmp_path):
    web = models.with_table(tmp_path / "web", as_resource=as_resource)
    inputs = {"in": ["b", "c", "a"]}
    assert tfjs.run(web, inputs)["ids"].tolist() == [4, -1, 3]
    assert_runs_alike(web, inputs, tmp_path)
    frozen = tfjs.unpacked(freeze_model(web, encoding="tfjs").model, tmp_path / "frozen")
    assert tfjs.run(frozen, inputs, runs=2)["ids"].tolist() == [4, -1, 3]


@pytest.mark.skipif("GRAPHDEF_IR_MODELS" not in os.environ, reason="GRAPHDEF_IR_MODELS is not set")
@pytest.mark.parametrize("name", PUBLIC)
def test_public_models_run_alike(name, tmp_path):
    path, numbers = Path(os.environ["GRAPHDEF_IR_MODELS"], name), np.random.default_rng(0)
    inputs = {
        key: numbers.uniform(-1, 1, shape).astype("f4") for key, shape in PUBLIC[name].items()
    }
    assert_runs_alike(path, inputs, tmp_path, 1e-3)
    assert import_model(path.parent) == import_model(path)


def test_a_file_a_folder_and_an_archive_are_one_model(web, tmp_path):
    wanted = import_model(web / "model.json")
    archives = [
        shutil.make_archive(tmp_path / "a", form, tmp_path, "web") for form in ("zip", "gztar")
    ]
    for source in (web, tmp_path, *archives, Path(archives[0]).read_bytes()):
        assert import_model(source) == wanted
        assert graphdef_ir.inspect_model(source).encoding == "tfjs"
    for encoding in ("utf-8-sig", "utf-16"):
        (web / "other.json").write_text((web / "model.json").read_text(), encoding)
        assert import_model(web / "other.json", encoding="tfjs") == wanted
    with pytest.raises(UnreadableError, match="2 models"):
        import_model(web)


def test_detached_weights_come_from_the_shards(web):
    outline = import_model(web, weights="detach")
    assert export_model(outline, weights=web).model == export_model(import_model(web)).model


def test_names_in_the_metadata_hold_no_node(web, tmp_path):
    edited = graphdef_ir.edit_document(
        import_model(web), [{"edit": "rename", "from": "y", "to": "z"}]
    )
    again = tfjs.unpacked(export_model(edited.document, encoding="tfjs").model, tmp_path / "again")
    assert tfjs.run(again, {"in": [2.0]}, ["product", "z"])["z"] == 5


def test_old_spellings_and_absent_attrs_mean_what_they_do_there(tmp_path):
    nodes = [
        models.node("x", "Placeholder", dtype={"type": 1}),
        models.const("w", "DT_FLOAT", 1),
        models.node("y", "FusedBatchNorm", *"xwwww", T="DT_FLOAT", data_format={"s": [*b"NHWC"]}),
    ]
    web = models.write(tmp_path / "web", nodes, [models.weight("w", "float32", np.float32([0.01]))])
    inputs = {"x": np.float32([[[[1], [3]]]])}
    [found] = freezing.run(freeze_model(web, extract=["y"]), inputs).values()
    np.testing.assert_allclose(found, tfjs.run(web, inputs)["y"], 1e-5)


def test_a_signature_entry_without_a_node_is_left_out_with_a_warning(web):
    def add(model):
        model["userDefinedMetadata"]["signature"]["inputs"]["unused"] = {"name": "gone:0"}

    models.change(web, add)
    document = import_model(web)
    assert list(document.signatures["serving_default"].inputs) == ["in"]
    assert "'unused' names no node" in document.diagnostics[0].message


@pytest.mark.parametrize("shard", ["group1-shard1of7", "group1-shard3of7", "group1-shard7of7"])
@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda file: file.unlink(), "is missing"),
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "is cut short"),
        (lambda file: file.write_bytes(file.read_bytes() + b"\n"), "does not belong"),
        (
            lambda file: file.write_text("version https://git-lfs.github.com/spec/v1"),
            "is a Git LFS",
        ),
    ],
)
def test_a_wrong_shard_is_named(web, shard, damage, said):
    damage(web / f"{shard}.bin")
    with pytest.raises(UnreadableError, match=f"{shard}.bin' {said}") as caught:
        import_model(web)
    assert str(caught.value).count("-shard") == 1


@pytest.mark.parametrize(
    "path", ["../outside.bin", "inner/../../outside.bin", "{root}/outside.bin"]
)
def test_a_shard_outside_the_folder_is_not_read(web, tmp_path, path):
    def move(model, to):
        model["weightsManifest"][0]["paths"][0] = to

    (web / "inner").mkdir()
    for target in (tmp_path / "outside.bin", web / "inner" / "first.bin"):
        shutil.copy(web / "group1-shard1of7.bin", target)
    models.change(web, lambda model: move(model, "./inner/first.bin"))
    import_model(web)
    models.change(web, lambda model: move(model, path.format(root=tmp_path)))
    with pytest.raises(UnreadableError, match="outside the model's folder"):
        import_model(web)


def test_it_is_never_a_model_of_zeros(web):
    text = (web / "model.json").read_bytes()
    with pytest.raises(UnreadableError, match=r"'group1-shard1of7\.bin' is missing"):
        import_model(text)
    with pytest.raises(UnreadableError, match="came without its weights"):
        import_model(web / "model.json", limits=Limits(read_beside=False))
    topology = json.dumps(json.loads(text)["modelTopology"]).encode()
    with pytest.raises(UnreadableError, match=r"Give the whole model\.json"):
        import_model(topology)
    assert import_model(topology, encoding="json").kind == "graph_def"


def first_weight(model):
    return model["weightsManifest"][0]["weights"][0]


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda m: m.pop("weightsManifest"), "no weight for the Const 'plain'"),
        (lambda m: first_weight(m).update(name="y"), "'y' is no Const"),
        (lambda m: first_weight(m).update(dtype="int32"), "cannot hold its int32 weight"),
        (lambda m: first_weight(m).update(dtype="float64"), r"weights\[0\].dtype"),
        (lambda m: first_weight(m).update(quantization={"dtype": "uint8"}), "`min` and `scale`"),
        (lambda m: first_weight(m).update(shape=[2**53] * 9), "'plain' does not fit"),
        (lambda m: m["weightsManifest"].append(m["weightsManifest"][0]), "twice"),
        (lambda m: m["modelTopology"]["node"][0].update(inputs=[]), "In `modelTopology`.*inputs"),
        (lambda m: m.update(format="layers-model"), "layers model"),
        (lambda m: m.update(format=None, modelTopology={"model_config": {}}), "layers model"),
    ],
)
def test_a_malformed_model_is_refused(web, edit, said):
    models.change(web, edit)
    with pytest.raises(UnreadableError, match=said):
        import_model(web)


def test_limits_hold(web):
    with pytest.raises(graphdef_ir.TooLargeError, match="22 nodes"):
        import_model(web, limits=Limits(max_nodes=21))
    with pytest.raises(graphdef_ir.TooLargeError, match="constants"):
        import_model(web, limits=Limits(max_unpacked=100))
    import_model(web, limits=Limits(max_nodes=22, max_unpacked=10_000))


JUNK = [
    None,
    True,
    0,
    -1,
    2**70,
    1e300,
    0.5,
    "",
    "x",
    "x:9",
    "^y",
    "DT_STRING",
    [],
    [[1]],
    {},
    {"a": 1},
]


def mutate(value, chance):
    """Replaces, removes or repeats one thing at any depth."""
    places = []

    def visit(held):
        for key in list(held) if isinstance(held, dict) else range(len(held)):
            places.append((held, key))
            if isinstance(held[key], dict | list):
                visit(held[key])

    visit(value)
    (held, key), (other, there) = chance.choice(places), chance.choice(places)
    if chance.random() < 0.25:
        del held[key]
    else:
        held[key] = json.loads(json.dumps(chance.choice([chance.choice(JUNK), other[there]])))


@pytest.mark.parametrize(
    "build", [models.every_storage, lambda at: models.with_table(at, as_resource=True)]
)
@pytest.mark.filterwarnings("ignore:Bool value:FutureWarning")
def test_no_mutation_raises_anything_but_a_refusal(build, tmp_path):
    outcomes = set()
    for seed in seeds(50):
        chance, web = random.Random(seed), build(tmp_path / "web")
        if seed % 5:
            models.change(web, lambda model, chance=chance: mutate(model, chance))
        else:
            file = chance.choice(sorted(web.iterdir()))
            data = bytearray(file.read_bytes())
            start = chance.randrange(len(data))
            data[start : start + chance.choice([1, 1, 9])] = chance.randbytes(1)
            file.write_bytes(data)
        try:
            export_model(import_model(web), encoding="tfjs", float16=True, force=True)
            outcomes.add("written")
        except graphdef_ir.GraphDefError:
            outcomes.add("refused")
    assert outcomes == {"written", "refused"}
