"""Checkpoints that are written, and single-file ones that are read. TensorFlow is the judge."""

import os
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import UnreadableError, freeze_model, read_variables
from graphdef_ir.converter.serde.checkpoints.opening import find_checkpoint
from graphdef_ir.converter.serde.checkpoints.reader import new_entry, with_value
from graphdef_ir.converter.serde.checkpoints.writer import (
    DATA_SUFFIX,
    INDEX_SUFFIX,
    CheckpointWriter,
)
from tests.support.checkpoints import contents, save, save_slices, save_training, zipped

v1 = tf.compat.v1
GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
WORDS = np.array([[b"", b"a\0"], [b"\xff" * 200, b"b"]], object)
OLD_DTYPES = "float32 float64 float16 int8 int16 int32 int64 uint8 uint16 bool complex64 complex128"


def write(checkpoint, prefix):
    writer = CheckpointWriter(checkpoint)
    Path(f"{prefix}{DATA_SUFFIX}").write_bytes(b"".join(writer.data()))
    Path(f"{prefix}{INDEX_SUFFIX}").write_bytes(writer.index)
    return str(prefix)


def as_tensorflow_reads(prefix):
    """Each tensor's dtype, shape and bits."""
    dtypes = tf.train.load_checkpoint(str(prefix)).get_variable_to_dtype_map()
    keys = sorted(key for key, dtype in dtypes.items() if dtype != tf.variant)
    tensors = keys and tf.raw_ops.RestoreV2(
        prefix=str(prefix),
        tensor_names=keys,
        shape_and_slices=[""] * len(keys),
        dtypes=[dtypes[key] for key in keys],
    )
    arrays = (np.asarray(t.numpy(), object if t.dtype == tf.string else None) for t in tensors)
    values = ((a.shape, a.tolist() if a.dtype == object else a.tobytes()) for a in arrays)
    return dtypes, dict(zip(keys, values, strict=True))


def test_every_dtype_is_written_as_tensorflow_reads_it(tmp_path):
    names = [*OLD_DTYPES.split(), "bfloat16", "uint32", "uint64"]
    tensors = {name: tf.cast(GRID, name) for name in names}
    tensors |= {"qint8": tf.constant([-3, 4], tf.qint8), "words": WORDS, "word": b"one"}
    tensors |= {"empty": tf.zeros([0, 3]), "no_words": tf.zeros([0], tf.string)}
    tensors |= {f"many/{number}": number for number in range(400)}  # For several blocks.
    old = save(tmp_path / "old", **tensors)
    new = write(find_checkpoint(old), tmp_path / "new")
    assert as_tensorflow_reads(new) == as_tensorflow_reads(old)


def test_entries_are_replaced_renamed_and_taken_from_several_checkpoints(tmp_path):
    sliced = find_checkpoint(save_slices(tmp_path / "a", "grid", GRID, "0,1:-", "1,3:-"))
    other = find_checkpoint(save(tmp_path / "b", kept=WORDS, dropped=1))
    entries = [
        with_value(sliced.entry("grid"), -GRID),
        sliced.entry("grid")._replace(key="copy"),
        other.entry("kept")._replace(key="b/kept"),
        new_entry("word", "string", np.array(b"new", object)),
    ]
    new = write(sliced.with_entries(entries), tmp_path / "new")
    expected = save(tmp_path / "c", grid=-GRID, copy=GRID, word=b"new", **{"b/kept": WORDS})
    assert as_tensorflow_reads(new) == as_tensorflow_reads(expected)
    assert len(find_checkpoint(new).entry("grid").pieces) == 2


def test_a_variant_and_the_object_graph_are_copied(tmp_path):
    first, second = (iter(tf.data.Dataset.range(9)) for _ in range(2))
    next(first), next(first)
    old = tf.train.Checkpoint(rows=first).write(str(tmp_path / "old"))
    new = write(find_checkpoint(old), tmp_path / "new")
    tf.train.Checkpoint(rows=second).read(new).assert_consumed()
    assert next(second) == 2


def test_damage_is_not_copied(tmp_path):
    old = save(tmp_path / "old", grid=GRID)
    Path(f"{old}{DATA_SUFFIX}").write_bytes(bytes(GRID.nbytes))
    with pytest.raises(UnreadableError, match="fails its checksum"):
        write(find_checkpoint(old), tmp_path / "new")


@pytest.mark.skipif("GRAPHDEF_IR_MODELS" not in os.environ, reason="needs the public models")
def test_public_checkpoints_are_equal_after_writing(tmp_path):
    indexes = sorted(Path(os.environ["GRAPHDEF_IR_MODELS"]).rglob("*.index"))
    assert indexes
    for index in indexes:
        new = write(find_checkpoint(index), tmp_path / "new")
        assert as_tensorflow_reads(new) == as_tensorflow_reads(index.with_suffix("")), index


def test_a_single_file_checkpoint_holds_every_dtype(tmp_path):
    tensors = {name: tf.cast(GRID - 3, name).numpy() for name in OLD_DTYPES.split()}
    tensors |= {"words": WORDS, "scalar": np.float32(2)}
    file = str(tmp_path / "model.ckpt")
    tf.raw_ops.Save(filename=file, tensor_names=[*tensors], data=[*tensors.values()])
    for source in (file, tmp_path, zipped(contents(tmp_path))):
        np.testing.assert_equal(read_variables(source), tensors)
    new = write(find_checkpoint(file), tmp_path / "new")
    assert as_tensorflow_reads(new) == as_tensorflow_reads(save(tmp_path / "v2", **tensors))


def test_a_single_file_checkpoint_may_be_sharded_and_sliced(tmp_path):
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as s:
        with tf.device("/cpu:0"):
            parts = v1.fixed_size_partitioner(2)
            grid = v1.get_variable("grid", GRID.shape, initializer=GRID, partitioner=parts)
        with tf.device("/cpu:1"):
            tf.add(grid, v1.get_variable("bias", initializer=1.0), name="y")
        s.run(v1.global_variables_initializer())
        v1.train.Saver(write_version=1, sharded=True).save(s, str(tmp_path / "m"))
    for name in ("", "m", "m.meta", "checkpoint", "m-00001-of-00002"):
        np.testing.assert_equal(read_variables(tmp_path / name), {"bias": 1, "grid": GRID})
    frozen = v1.GraphDef.FromString(freeze_model(tmp_path, extract="y").model)
    with tf.Graph().as_default(), v1.Session() as session:
        tf.import_graph_def(frozen, name="")
        np.testing.assert_equal(session.run("y:0"), GRID + 1)
    (tmp_path / "m-00001-of-00002").unlink()
    with pytest.raises(UnreadableError, match="m-00001-of-00002' is missing"):
        read_variables(tmp_path / "m")


def test_the_latest_single_file_checkpoint_is_taken_and_damage_is_named(tmp_path):
    save_training(tmp_path / "m", 1.0, 2.0, version=1)
    assert [read_variables(tmp_path / name)["w"] for name in ("m-0", "m-0.meta", "")] == [1, 1, 2]
    (tmp_path / "m-0").write_bytes(b"\1" + (tmp_path / "m-0").read_bytes()[1:])
    with pytest.raises(UnreadableError, match="fails its checksum"):
        read_variables(tmp_path / "m-0")
