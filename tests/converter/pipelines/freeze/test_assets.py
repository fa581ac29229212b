"""Which file a path in the graph stands for, and which files a graph may not have embedded."""

import shutil

import pytest
import tensorflow as tf

from graphdef_ir import GraphDefError, freeze_model
from tests.support.checkpoints import contents, zipped
from tests.support.freezing import run
from tests.support.saving import v1_session

v1 = tf.compat.v1


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def save(folder, paths, *, is_lone=False):
    """The output `y0` is the line of "a" in the first file, and so on."""
    folder.mkdir(exist_ok=True)
    with v1_session() as session:
        for index, path in enumerate(paths):
            lines = tf.lookup.TextFileInitializer(str(path), tf.string, -2, tf.int64, -1)
            tf.identity(tf.lookup.StaticHashTable(lines, -1).lookup(tf.constant("a")), f"y{index}")
        if is_lone:
            (folder / "g.pb").write_bytes(session.graph.as_graph_def().SerializeToString())
            return folder / "g.pb"
        session.run(v1.get_variable("w", []).initializer)
        return v1.train.Saver().save(session, str(folder / "model")) + ".meta"


def lines_of(model, outputs=("y0", "y1")):
    return list(run(freeze_model(model, extract=outputs), {}).values())


@pytest.mark.parametrize("root", ["", "/elsewhere/data/", "here"])
@pytest.mark.parametrize("first", ["vocab.txt", "en/vocab.txt"])
def test_two_vocabularies_with_one_base_name(tmp_path, root, first):
    folder = tmp_path / "m"
    write(folder / first, "a\nb")
    write(folder / "fr/vocab.txt", "b\na")
    root = f"{folder}/" if root == "here" else root
    meta = save(folder, [root + first, root + "fr/vocab.txt"])
    assert lines_of(meta) == lines_of(zipped(contents(folder))) == [0, 1]


def test_one_copy_does_not_stand_for_two_files(tmp_path):
    meta = save(tmp_path, ["/data/en/vocab.txt", "/data/fr/vocab.txt"])
    write(tmp_path / "vocab.txt", "a\nb")
    for outputs in (["y0", "y1"], ["y1"]):
        with pytest.raises(GraphDefError, match=r"Put a copy at .*assets/../vocab.txt"):
            lines_of(meta, outputs)
    write(tmp_path / "assets/en/vocab.txt", "a\nb")
    write(tmp_path / "assets/fr/vocab.txt", "b\na")
    assert lines_of(meta) == [0, 1]


@pytest.mark.parametrize(
    ("name", "is_lone"),
    [(".ssh/id", True), (".ssh/id", False), (".netrc", True), ("private/keys.txt", True)],
)
@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_private_file_below_the_graph_is_not_embedded(tmp_path, name, is_lone, is_absolute):
    write(tmp_path / name, "made up\na")
    model = save(tmp_path, [tmp_path / name if is_absolute else name], is_lone=is_lone)
    with pytest.raises(GraphDefError, match="may be no part of the model"):
        lines_of(model, ["y0"])
    (tmp_path / "assets" / name).parent.mkdir(parents=True)
    shutil.copy(tmp_path / name, tmp_path / "assets" / name)
    assert lines_of(model, ["y0"]) == [1]


def test_a_graph_cannot_mark_its_own_constant_as_an_asset(tmp_path):
    write(tmp_path / "notes.txt", "made up")
    with v1_session() as session:
        tf.io.read_file(tf.constant("notes.txt", name="path"), name="y")
        graph = session.graph.as_graph_def()
    graph.node[0].attr["_frozen_asset"].list.s[:] = [b"notes.txt", b"path"]
    (tmp_path / "g.pb").write_bytes(graph.SerializeToString())
    assert b"made up" not in freeze_model(tmp_path / "g.pb").model
