"""What cannot be frozen is refused with its cause, and does not wait to fail when it is run."""

import random
import shutil

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import GraphDefError, freeze_model
from graphdef_ir.converter.protos.messages import message_class
from tests.support import checkpoints, judge
from tests.support.freezing import run, run_saved
from tests.support.generated import seeds
from tests.support.saving import X, save_function, save_session, text_file, v1_session
from tests.support.stateful_models import saved

pytestmark = pytest.mark.slow

v1 = tf.compat.v1


def refusal(model, **options):
    with pytest.raises(GraphDefError) as caught:
        freeze_model(model, **options)
    return caught.value.diagnostics[0]


def graph_of(build):
    with v1_session() as session:
        tf.identity(build(), "y")
        return session.graph.as_graph_def()


def weight(*shape, name="w"):
    return v1.get_variable(name, shape, initializer=v1.zeros_initializer())


def test_the_checkpoint_must_be_there_and_fit(tmp_path):
    graph = graph_of(lambda: weight(2))

    def cause(**tensors):
        return refusal(graph, extract=["y"], checkpoint=checkpoints.save(tmp_path / "c", **tensors))

    assert refusal(graph, extract=["y"]).code == "no-checkpoint"
    assert "Did you mean 'ww'?" in cause(ww=[1.0, 2.0]).message
    assert "float32 [2], and 'w' in the checkpoint is float32 [3]" in cause(w=[1.0] * 3).message
    assert cause(w=[1, 2]).code == "checkpoint-mismatch"
    fitting = checkpoints.save(tmp_path / "c", w=[1.0, 2.0])
    assert run(freeze_model(graph, extract=["y"], checkpoint=fitting), {})["y"].tolist() == [1, 2]


def test_past_two_gib_no_weight_is_read(tmp_path):
    """The data file is missing, so reading any would be another error."""
    sizes = {"small": 4, "large": 2**28, "largest": 2**28 + 1}
    entries = {b"": message_class("BundleHeaderProto")(num_shards=1).SerializeToString()}
    for index, (name, size) in enumerate(sizes.items()):
        entry = message_class("BundleEntryProto")(
            dtype=1, shape={"dim": [{"size": size}]}, offset=index * 2**31, size=4 * size
        )
        entries[name.encode()] = entry.SerializeToString()
    (tmp_path / "c.index").write_bytes(checkpoints.write_table(entries))
    graph = graph_of(lambda: tf.concat([weight(n, name=name) for name, n in sizes.items()], 0))
    found = refusal(graph, extract=["y"], checkpoint=tmp_path / "c")
    assert found.code == "result-too-large"
    assert "are 'largest' (1,073,741,828 bytes), 'large' (1,073,741,824 bytes)" in found.message
    assert refusal(graph, extract=["largest"], checkpoint=tmp_path / "c").code == "missing-file"


def test_an_iterator_must_be_cut_off():
    def build():
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(3))
        return iterator.get_next() * 2

    graph = graph_of(build)
    assert "'MakeIterator'" in refusal(graph, extract=["y"]).message
    assert "To feed 'IteratorGetNext' yourself" in refusal(graph, extract=["y"]).message
    frozen = freeze_model(graph, extract=["y"], inputs=["IteratorGetNext"])
    assert run(frozen, {"IteratorGetNext": 4}) == {"y": 8}


def test_a_python_function():
    graph = graph_of(lambda: v1.py_func(lambda: np.float32(1), [], tf.float32))
    assert "calls a Python function" in refusal(graph).message


def test_a_table_that_nothing_fills():
    def build():
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64)
        return tf.raw_ops.LookupTableSizeV2(table_handle=table)

    assert "Nothing in the model fills" in refusal(graph_of(build)).message


def test_a_variable_inside_a_dataset(tmp_path):
    w = tf.Variable(2.0)

    def serve(x):
        return {"y": tf.data.Dataset.from_tensors(x).map(lambda y: y * w).get_single_element()}

    save_function(tmp_path, serve, {"x": X}, w)
    assert "(MapDataset) takes the variable" in refusal(tmp_path).message


@pytest.mark.parametrize(
    ("initialise", "cause"),
    [
        (lambda v: v.assign(tf.random.normal([])), "which is random"),
        (lambda v: v.assign(v1.placeholder(tf.float32, [])), "which has no value"),
        (lambda v: v.assign(v + 1), "which changes meanwhile"),
        (lambda v: v.assign_add(1), "Only a single assignment"),
        (lambda v: tf.group(v.assign(1), v.assign(2)), "Only a single assignment"),
    ],
)
def test_an_init_op_whose_outcome_is_not_known(tmp_path, initialise, cause):
    with v1_session() as session:
        local = v1.get_variable("local", [], collections=[v1.GraphKeys.LOCAL_VARIABLES])
        save_session(
            tmp_path / "m",
            session,
            {"x": v1.placeholder(tf.float32)},
            {"y": local * weight()},
            tf.group(initialise(local)),
        )
    assert cause in refusal(tmp_path / "m").message


def test_an_input_that_the_signature_lacks(tmp_path):
    with v1_session() as session:
        x, rate = v1.placeholder(tf.float32), v1.placeholder(tf.float32, name="rate")
        save_session(tmp_path / "m", session, {"x": x}, {"y": x * rate + weight()})
    assert "need the input 'rate'" in refusal(tmp_path / "m").message
    frozen = freeze_model(
        tmp_path / "m", edits=[{"edit": "set_value", "node": "rate", "text": "2"}]
    )
    assert run(frozen, {"x": 4}) == {"y": 8}


def test_the_path_of_an_asset(tmp_path):
    asset = tf.saved_model.Asset(text_file(tmp_path / "m", b"text"))
    save_function(tmp_path / "m", lambda x: {"y": tf.identity(asset)}, {"x": X}, asset)
    message = refusal(tmp_path / "m").message
    assert "the path of the asset 'words.txt'" in message
    told = {"edit": "set_value", "node": message.split("'")[-2], "text": "/data/words.txt"}
    assert run(freeze_model(tmp_path / "m", edits=[told]), {}) == {"y": b"/data/words.txt"}


def test_a_vocabulary_is_read_only_from_beside_the_model(tmp_path):
    path = text_file(tmp_path / "m", b"fig\npear\n")

    def build():
        lines = tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)
        return tf.lookup.StaticHashTable(lines, -1).lookup(tf.constant("pear"))

    (tmp_path / "graph.pb").write_bytes(graph_of(build).SerializeToString())
    assert refusal(tmp_path / "graph.pb").code == "missing-file"
    shutil.copy(path, tmp_path)
    assert run(freeze_model(tmp_path / "graph.pb"), {}) == {"y": 1}


@pytest.mark.parametrize(
    ("text", "dtype", "options"),
    [
        *((text, "int64", {}) for text in (b"a,1\r\nb, 2 \r", b"a,1\n\nb,2", b"", b"a", b"a,+1")),
        *(
            (text, "int64", {})
            for text in (b"a,1\na,1", b"a,1\na,2", b"a,1.0", b"a,1_0", b"\xff,-0")
        ),
        *((b"a,1\nb,2\n\n", "int64", {"vocab_size": size}) for size in (1, 2, 3)),
        (b"a,1\nb,2", "int64", {"vocab_size": 3}),
        *((b"a,7", dtype, {"offset": 2}) for dtype in ("int32", "int64", "float32", "string")),
        (b"a,2147483648", "int32", {}),
        (b"a,1.00000005960464477539062500001\nb,-inf\nc,.5e1\nd,1e60\ne,+2.", "float32", {}),
        (b"a,0x10", "float32", {}),
        (b"a,1e-3\nb, 2", "float64", {}),
        (b"a,x", "float64", {}),
    ],
)
def test_a_vocabulary_is_read_as_tensorflow_reads_it(tmp_path, text, dtype, options):
    (tmp_path / "words").write_bytes(text)

    def build():
        table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=dtype)
        columns = {"key_index": 0, "value_index": 1, "delimiter": ",", "name": "fill"}
        tf.raw_ops.InitializeTableFromTextFileV2(
            table_handle=table, filename=str(tmp_path / "words"), **columns, **options
        )
        keys = [b"a", b"b", b"c", b"d", b"e", b"\xff"]
        return tf.raw_ops.LookupTableFindV2(
            table_handle=table, keys=keys, default_value=tf.zeros([], dtype)
        )

    graph = graph_of(build)
    (tmp_path / "graph.pb").write_bytes(graph.SerializeToString())
    try:
        expected = judge.run(graph, "y:0", first=["fill"])
    except tf.errors.OpError:
        assert refusal(tmp_path / "graph.pb").code == "invalid-asset"
    else:
        assert run(freeze_model(tmp_path / "graph.pb"), {})["y"].tolist() == expected.tolist()


@pytest.mark.parametrize("name", ["v1_loop_refs", "checkpoint_tables", "asset_tables"])
def test_a_damaged_checkpoint_or_archive_gives_no_wrong_graph(name):
    model = saved(name)
    files = checkpoints.contents(model.folder)
    whole, rng = freeze_model(model.folder).model, random.Random(name)
    for _ in seeds(12):
        target = rng.choice([None, *(file for file in files if file.startswith("variables"))])
        data = bytearray(files[target] if target else checkpoints.zipped(files))
        data[rng.randrange(len(data))] ^= 1 << rng.randrange(8)
        try:
            frozen = freeze_model(
                checkpoints.zipped(files | {target: bytes(data)}) if target else data
            )
        except GraphDefError:
            continue
        assert frozen.model == whole


def test_an_init_op_that_writes_again_through_the_result_of_a_write(tmp_path):
    with v1_session() as session:
        x = v1.placeholder(tf.float32, [], "x")
        w = v1.Variable(1.0, name="w", use_resource=False)
        init = tf.group(v1.assign_add(v1.assign(w, 2.0), 3.0))
        save_session(tmp_path / "m", session, {"x": x}, {"y": x * w}, init)
    assert run_saved(tmp_path / "m", {"x": 1.0}) == {"y": 5.0}
    assert "(Assign) and 'AssignAdd' (AssignAdd)" in refusal(tmp_path / "m").message


def test_the_buckets_of_a_dense_table(tmp_path):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
    table.insert(np.int64([1, 2]), [1.0, 2.0])
    table.remove(np.int64([2]))
    save_function(tmp_path, lambda: {"y": table.export()[0]}, {}, table)
    assert -2 in run_saved(tmp_path, {})["y"]
    assert "exports the buckets" in refusal(tmp_path).message
