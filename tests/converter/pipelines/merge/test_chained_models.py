"""SavedModels are chained by their keys, with their variables, tables and assets."""

import io
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.saved_model.loader_impl import parse_saved_model

from graphdef_ir import InvalidError, edit_document, freeze_model, import_model, merge_documents
from tests.support import judge
from tests.support import trained_models as trained
from tests.support.command import run
from tests.support.documents import constant, graph, node, placeholder
from tests.support.public_models import LSTM, TAXI, folders, sample
from tests.support.trained_models import X, by_objects, by_session, checkpoint_keys

pytestmark = pytest.mark.slow
HALVE = graph(
    placeholder("raw"), constant("half", [0.5], shape=[]), node("y", "Mul", "raw", "half")
)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    trained.module(folder / "a", 1)
    trained.module(folder / "b", 2)
    trained.tensorflow1(folder / "ref", 3)
    trained.tensorflow1(folder / "resource", 4, resource=True)
    trained.keras2(folder / "keras2")
    trained.keras3(folder / "keras3")
    return folder


def merged(folder, *connect, **parts):
    listed = [{"prefix": prefix, "document": part} for prefix, part in parts.items()]
    merge_documents(listed, connect, kind="saved_model").save(folder)
    return folder


def through(*folders, x=X):
    for folder in folders:
        [key] = import_model(folder).signatures["serving_default"].inputs
        [x] = (by_objects if folder.name == "keras3" else by_session)(folder, {key: x}).values()
    return x


def assert_both_give(folder, feeds, **expected):
    for given in (by_session(folder, feeds), by_objects(folder, feeds)):
        assert given.keys() == expected.keys()
        for key, value in expected.items():
            np.testing.assert_allclose(given[key], value, rtol=1e-5, atol=1e-6)


def test_two_modules_whose_variables_tables_and_functions_have_equal_names(saved, tmp_path):
    run(f"merge {saved}/a {saved}/b --connect a/y=b/x --kind saved_model -o {tmp_path}/m/")
    assert_both_give(new := tmp_path / "m", {"x": X}, y=(y := through(saved / "a", saved / "b")))
    assert {path.name for path in new.iterdir()} == {"saved_model.pb", "variables"}
    assert {"a/w", "b/w", "a/step"} <= checkpoint_keys(new)
    edit_document(new, strip_training=True).save(new)
    assert {key for key in checkpoint_keys(new) if "table" not in key} == {"a/w", "b/w"}
    assert_both_give(new, {"x": X}, y=y)


def test_every_kind_of_model_in_one_chain(saved, tmp_path):
    names = ["ref", "keras2", "resource", "keras3"]
    connect = ["ref/y=keras2/x", "keras2/y=resource/x", "resource/y=keras3/inputs"]
    new = merged(tmp_path / "m", *connect, **{name: saved / name for name in names})
    assert_both_give(new, {"x": X}, output_0=(y := through(*(saved / name for name in names))))
    frozen = freeze_model(new)
    given = judge.run(frozen.model, frozen.outputs["output_0"], {frozen.inputs["x"]: X})
    np.testing.assert_allclose(given, y, rtol=1e-4)


def test_a_plain_graph_goes_in_front_and_the_result_can_be_saved_and_merged_again(saved, tmp_path):
    new = merged(tmp_path / "m", "pre/y=net/x", pre=HALVE, net=saved / "keras2")
    assert_both_give(new, {"raw": X}, y=(y := through(saved / "keras2", x=X / 2)))
    loaded = tf.saved_model.load(str(new))
    tf.saved_model.save(loaded, str(tmp_path / "again"), dict(loaded.signatures))
    assert_both_give(tmp_path / "again", {"raw": X}, y=y)
    twice = merged(tmp_path / "twice", "m/y=n/raw", m=new, n=new)
    assert_both_give(twice, {"raw": X}, y=through(new, new))


def test_keys_that_clash_keep_their_prefix(saved, tmp_path):
    new = merged(tmp_path / "m", a=saved / "a", b=saved / "ref", c=HALVE)
    outputs = {"a/y": through(saved / "a"), "b/y": through(saved / "ref", x=-X), "c/y": X}
    assert_both_give(new, {"a/x": X, "b/x": -X, "raw": 2 * X}, **outputs)


def test_assets_of_one_name(tmp_path):
    parts = {name: tmp_path / name for name in "abcd"}
    for index, (name, folder) in enumerate(parts.items()):
        trained.vocabulary(folder, {name: "abcde"[index + 1]}, 1 + index // 2)
    new = merged(tmp_path / "m", "a/y=b/x", "b/y=c/x", "c/y=d/x", **parts)
    for folder in tmp_path.glob("[a-d]*"):
        shutil.rmtree(folder)
    trained.assert_both_give(new, {"x": ["a", "b"]}, {"y": np.array([b"e", b"?"], object)})
    assert len([*(new / "assets").iterdir()]) == 4


def test_the_service(saved, server, tmp_path):
    archives = [Path(shutil.make_archive(tmp_path / n, "zip", saved / n)) for n in "ab"]
    files = [("part", (path.name, path.read_bytes())) for path in archives]
    answer = server.post("/merge/export?connect=a/y=b/x&kind=saved_model", files=files)
    zipfile.ZipFile(io.BytesIO(answer.content)).extractall(tmp_path / "m")
    np.testing.assert_allclose(through(tmp_path / "m"), through(saved / "a", saved / "b"), 1e-5)


def test_refusals_write_nothing(saved, tmp_path):
    a, new = saved / "a", tmp_path / "m"
    with pytest.raises(InvalidError, match="/parts/1: A document lacks the values"):
        merged(new, a=a, b=import_model(saved / "b"))
    with pytest.raises(InvalidError, match="would depend on itself"):
        merged(new, "a/y=a/x", a=a)
    assert not new.exists()
    before = (a / "saved_model.pb").read_bytes()
    run(f"merge {a} {saved}/b --kind saved_model -o {a}/", status=2)
    assert (a / "saved_model.pb").read_bytes() == before


@pytest.mark.parametrize("old", folders(only_if_deep=[LSTM, TAXI]), ids=lambda p: p.name)
def test_a_public_model_beside_itself(old, tmp_path):
    meta = parse_saved_model(str(old)).meta_graphs[0]
    names = {*meta.signature_def} - {"__saved_model_init_op"}
    if len(names) != 1 and "serving_default" not in names:
        with pytest.raises(InvalidError, match="no serving_default"):
            merged(tmp_path / "m", a=old, b=old)
        return
    if old.name == "tensorflow__half_plus_two_empty_tags":
        with pytest.raises(InvalidError, match=r"needs the asset 'foo\.txt'"):
            merged(tmp_path / "m", a=old, b=old)
        return
    new = tmp_path / "m"
    parts = [{"prefix": prefix, "document": old} for prefix in "ab"]
    edit_document(merge_documents(parts, kind="saved_model"), strip_devices=True).save(new)
    if old.name == "serving__saved_model_half_plus_three":  # Too old for `tf.saved_model.load`.
        given = by_session(new, {"a/x": [[2]], "b/x": [[4]]})
        assert (given["a/y"], given["b/y"]) == (4, 5)
        return
    loaded = tf.saved_model.load(str(old), [*meta.meta_info_def.tags])
    function = loaded.signatures[names.pop() if len(names) == 1 else "serving_default"]
    feeds = {
        key: sample(spec, meta) for key, spec in function.structured_input_signature[1].items()
    }
    expected = function(**{key: tf.constant(value) for key, value in feeds.items()})
    feeds, expected = (
        {f"{prefix}/{key}": np.array(value) for prefix in "ab" for key, value in side.items()}
        for side in (feeds, expected)
    )
    trained.assert_both_give(new, feeds, expected)
