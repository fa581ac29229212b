"""Variables and assets are compared where both sides have them, and a change has a size."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import UnreadableError, diff_documents, diff_models, import_model
from tests.support.checkpoints import contents, save, save_training, tarred, zipped
from tests.support.documents import graph, node

DATA = "variables/variables.data-00000-of-00001"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    (folder / "words.txt").write_text("one two")
    model = tf.Module()
    model.w = tf.Variable([1.0, 2.0, 3.0], name="kernel")
    model.words = tf.saved_model.Asset(str(folder / "words.txt"))
    tf.saved_model.save(model, str(folder / "old"))
    model.w.assign([1.0, 2.25, 2.5])
    tf.saved_model.save(model, str(folder / "trained"))
    model.more = tf.Variable(1)
    tf.saved_model.save(model, str(folder / "grown"))
    return folder


def messages(before, after):
    found = diff_models(before, after)
    assert (found.same, found.not_compared) == (not found.changes, [])
    return [change.message for change in found.changes]


def test_other_weights_are_a_change(saved):
    old, new = (contents(saved / name, "m/1/") for name in ("old", "trained"))
    assert messages(saved / "old", zipped(old)) == []
    assert messages(tarred(old), zipped(new)) == [
        "The variable 'w' ('kernel') has other contents: 2 of 3 elements differ, by at most 0.5."
    ]


def test_the_savers_functions_take_one_line(saved):
    changes = diff_models(saved / "trained", saved / "grown").changes
    assert not any(change.function for change in changes)
    assert sum("The saver's functions differ" in change.message for change in changes) == 1
    assert changes[-1].message == "Added the variable 'more' ('Variable'), int32[]."


def test_assets_are_compared(saved):
    files = contents(saved / "old")
    changed = files | {"assets/words.txt": b"one three", "assets.extra/new": b""}
    assert messages(saved / "old", zipped(changed)) == [
        "The asset 'assets/words.txt' has other contents from byte 5 on "
        "(7 bytes before, and 9 now).",
        "Added the asset 'assets.extra/new'.",
    ]


def test_it_says_what_it_could_not_compare(saved, tmp_path):
    alone = shutil.copy(saved / "trained" / "saved_model.pb", tmp_path)
    document = import_model(alone)
    for found, who in [
        (diff_models(saved / "old", alone), "`after`"),
        (diff_models(document, saved / "old"), "`before`"),
        (diff_documents(document, document), "both"),
    ]:
        assert found.same
        assert [sentence.split(" came")[0] for sentence in found.not_compared] == [
            f"The {what} were not compared: {who}" for what in ("variables", "assets")
        ]


def test_single_file_checkpoints_are_compared(tmp_path):
    save_training(tmp_path / "m", 1.0, 2.0, version=1)
    [change] = diff_models(tmp_path / "m-0.meta", tmp_path / "m-1.meta").changes
    assert "'w' has other contents" in change.message
    assert diff_models(tmp_path, tmp_path).same


def test_damaged_weights_never_pass_for_the_same(saved):
    files = contents(saved / "old")
    damaged = zipped(files | {DATA: b"\1" + files[DATA][1:]})
    with pytest.raises(UnreadableError, match="fails its checksum"):
        diff_models(damaged, damaged)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (1.0, 1.5, "its one element differs, by 0.5."),
        ([0.0, np.nan], [-0.0, np.nan], "1 of 2 elements differs."),
        ([1.0, 1.0], [np.nan, 3.0], "2 of 2 elements differ, by at most 2 or in being NaN."),
        (np.int64([2**62]), np.int64([2**62 + 1]), "by 1."),
        (np.int8([-128]), np.int8([127]), "by 255."),
        (np.uint8([0]), np.uint8([3]), "by 3."),
        ([0j], [3 + 4j], "by 5."),
        (["a", "b"], ["a", "c"], "1 of 2 elements differs."),
        ([1], [1, 2], "changed from int32[1] to int32[2]."),
    ],
)
def test_the_size_of_a_change(saved, tmp_path, old, new, said):
    meta = b'graph_def { node { name: "a" op: "NoOp" } }'
    for name, value in (("a", old), ("b", new)):
        save(tmp_path / name, v=value).with_suffix(".meta").write_bytes(meta)
    [message] = messages(tmp_path / "a", tmp_path / "b.meta")
    assert message.endswith(said)


def test_a_constants_change_has_a_size_without_its_fill_being_spelled_out():
    def model(**form):
        constant = node("c", "Const")
        constant["attrs"] = {"value": {"tensor": {"dtype": "int32", "shape": [10**12], **form}}}
        return graph(constant)

    [message] = messages(model(values=[5, 1], fill=0), model(values=[5], fill=3))
    assert message.endswith(": 999,999,999,999 of 1,000,000,000,000 elements differ, by at most 3.")
