"""What is read from a checkpoint is what TensorFlow reads, and a bad file is named."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.tensor_bundle_pb2 import BundleEntryProto, BundleHeaderProto

from graphdef_ir import GraphDefError, Limits, list_variables, read_variables
from graphdef_ir.converter.ir.values import dtypes
from graphdef_ir.converter.protos.checksums import checksum
from graphdef_ir.converter.serde.checkpoints.opening import find_checkpoint
from graphdef_ir.converter.serde.checkpoints.table import read_table
from tests.support import checkpoints
from tests.support.checkpoints import contents, index_of, save, save_slices, write_table, zipped

DATA = "c.data-00000-of-00001"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"
NUMERIC = [
    dtype
    for dtype in dtypes.BY_NAME.values()
    if dtype.family not in ("string", "opaque")
    and (hasattr(tf.dtypes, dtype.name) or hasattr(tf.dtypes.experimental, dtype.name))
]


def refusal(*args):
    with pytest.raises(GraphDefError) as raised:
        read_variables(*args)
    return raised.value.diagnostics[0]


def lists(arrays):
    return {key: array.tolist() for key, array in arrays.items()}


@pytest.mark.parametrize("dtype", NUMERIC, ids=lambda dtype: dtype.name)
def test_every_dtype_keeps_its_bits_and_values(tmp_path, dtype):
    kind = tf.as_dtype(dtype.number)
    codes = np.random.default_rng(0).integers(
        2 if kind.is_bool else 2 ** min(dtype.bits, 8), size=4800
    )
    array = codes.astype("u1").view(kind.as_numpy_dtype).reshape(3, -1)
    checkpoint = find_checkpoint(save(tmp_path / "c", v=tf.constant(array, kind)))
    assert checkpoint.tensor("v").data == array.tobytes()
    [found] = read_variables(tmp_path / "c").values()
    assert found.shape == array.shape
    if dtype.bits < 8:
        assert found.astype(float).tolist() == array.astype(float).tolist()
    else:
        assert found.tobytes() == array.tobytes()


def test_strings_scalars_and_empty_tensors(tmp_path):
    strings = [[b"", b"a\0"], [b"\xff" * 300, "é".encode()]]
    given = {"s": strings, "one": b"x", "n": 2.5, "none": tf.zeros([0, 3]), "no": tf.fill([0], "")}
    found = read_variables(save(tmp_path / "c", **given))
    assert lists(found) == {**given, "none": [], "no": []}
    assert found["none"].shape == (0, 3)
    assert not any(array.flags.writeable for array in found.values())


def test_shards_are_read_only_when_needed(tmp_path):
    parts = [str(save(tmp_path / key, **{key: [1.0, i]})) for i, key in enumerate("ab")]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=f"{tmp_path}/c")
    assert lists(read_variables(tmp_path)) == {"a": [1, 0], "b": [1, 1]}
    (tmp_path / "c.data-00000-of-00002").unlink()
    assert lists(read_variables(tmp_path, "b")) == {"b": [1, 1]}
    assert "c.data-00000-of-00002' is missing" in refusal(tmp_path, "a").message


@pytest.mark.parametrize("strings", [False, True])
@pytest.mark.parametrize("spec", ["", "0,63:-", "60,8200:1,2", "-:2,1", "8999,1:-"])
def test_any_slice_of_a_partitioned_variable(tmp_path, spec, strings):
    array = np.arange(27000).reshape(9000, 3)
    array = array.astype(bytes).astype(object) if strings else array
    # The starts lie on both sides of where their code in a key grows by a byte.
    saved = ["0,63:-", "63,1:-", "64,8128:0,1", "64,8128:1,2", "8192,808:-"]
    checkpoint = find_checkpoint(save_slices(tmp_path / "c", "p/é", array, *saved))
    assert [(e.key, e.shape) for e in checkpoint.entries.values()] == [("p/é", [9000, 3])]
    found = checkpoint.numpy("p/é", spec and f"9000 3 {spec}")
    np.testing.assert_array_equal(found, array[index_of(spec or "-:-")])


def test_a_slice_that_is_not_there_is_refused(tmp_path):
    checkpoint = find_checkpoint(save_slices(tmp_path / "c", "p", np.arange(4), "0,3"))
    assert checkpoint.numpy("p", "4 1,2").tolist() == [1, 2]
    for spec in ("", "4 2,2", "5 0,3", "4 3,2", "4 0,1:-", "nonsense"):
        with pytest.raises(GraphDefError) as raised:
            checkpoint.numpy("p", spec)
        assert raised.value.diagnostics[0].code == "checkpoint-mismatch"


def test_a_large_tensor_is_not_copied(tmp_path, monkeypatch):
    checkpoint = find_checkpoint(save(tmp_path / "c", v=np.ones((30, 30), np.float32)))
    data = (tmp_path / DATA).read_bytes()
    monkeypatch.setattr(checkpoint, "stored", lambda piece: data)
    assert checkpoint.tensor("v").data is data


def test_snappy_blocks(tmp_path):
    index = Path(f"{save(tmp_path / 'c', **{'a' * 500: 1, 'b': 2})}.index")
    index.write_bytes(write_table(read_table(index.read_bytes()), snappy=True))
    assert index.stat().st_size < 500
    assert tf.train.load_checkpoint(f"{tmp_path}/c").get_tensor("b") == 2
    assert lists(read_variables(index)) == {"a" * 500: 1, "b": 2}


def test_a_big_endian_checkpoint(tmp_path):
    index = Path(f"{save(tmp_path / 'c', z=np.complex64([1 + 2j]))}.index")
    table, data = read_table(index.read_bytes()), np.array([1, 2], ">f4").tobytes()
    header, entry = (
        BundleHeaderProto.FromString(table[b""]),
        BundleEntryProto.FromString(table[b"z"]),
    )
    header.endianness, entry.crc32c = header.BIG, checksum(data)
    index.write_bytes(
        write_table({b"": header.SerializeToString(), b"z": entry.SerializeToString()})
    )
    (tmp_path / DATA).write_bytes(data)
    assert tf.train.load_checkpoint(f"{tmp_path}/c").get_tensor("z") == [1 + 2j]
    assert lists(read_variables(index)) == {"z": [1 + 2j]}


@pytest.mark.parametrize("name", ["c.index", DATA])
@pytest.mark.parametrize(
    ("spoil", "code", "cause"),
    [
        (None, "missing-file", "is missing"),
        (lambda data: POINTER, "missing-file", "Git LFS"),
        (lambda data: b"", "damaged-file", "cut short"),
        (lambda data: data[:-1], "damaged-file", "cut short"),
        (lambda data: data[:2] + b"\x77" + data[3:], "damaged-file", "checksum"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, spoil, code, cause):
    prefix, file = save(tmp_path / "c", v=[1.0, 2.0]), tmp_path / name
    assert lists(read_variables(prefix)) == {"v": [1, 2]}
    file.write_bytes(spoil(file.read_bytes())) if spoil else file.unlink()
    for source in (prefix, tmp_path, zipped(contents(tmp_path))):
        found = refusal(source)
        assert found.code == code
        assert name in found.message
        assert cause in found.message


def test_a_checkpoint_is_found_from_any_of_its_files(tmp_path):
    checkpoints.save_training(tmp_path / "trained" / "m", 1.0, 2.0)
    # The state file still names the old folder, where another checkpoint lies by now.
    folder = (tmp_path / "trained").rename(tmp_path / "moved")
    save(tmp_path / "trained" / "m-1", w=9.0)
    for name in ("m-0", "m-0.index", "m-0.meta", "m-0.data-00000-of-00001"):
        assert lists(read_variables(folder / name)) == {"w": 1}
    for source in (folder, folder / "checkpoint", zipped(contents(folder, "run/"))):
        assert lists(read_variables(source)) == {"w": 2}
    assert refusal(folder / "m-7").code == "missing-file"
    (folder / "checkpoint").unlink()
    assert refusal(folder).code == "ambiguous-source"


def test_a_state_file_leads_to_nothing_outside(tmp_path):
    outside = save(tmp_path / "outside", w=1.0)
    (tmp_path / "in").mkdir()
    for path in (outside, "../outside"):
        (tmp_path / "in" / "checkpoint").write_text(f'model_checkpoint_path: "{path}"')
        assert "outside.index' is missing" in refusal(tmp_path / "in" / "checkpoint").message
        assert refusal(zipped(contents(tmp_path / "in"))).code == "no-checkpoint"


def test_the_files_beside_a_path_can_be_ruled_out(tmp_path):
    checkpoints.save_training(tmp_path / "m", 1.0)
    for name in ("m-0.meta", "m-0.index", "checkpoint"):
        assert list_variables(tmp_path / name)
        with pytest.raises(GraphDefError, match="no checkpoint here"):
            list_variables(tmp_path / name, limits=Limits(read_beside=False))


def test_variables_are_found_by_key_or_by_name(tmp_path):
    held = {
        key: tf.Variable(float(i), name=name) for i, (key, name) in enumerate(["ax", "by", "cy"])
    }
    iterator = iter(tf.data.Dataset.range(3))
    prefix = tf.train.Checkpoint(**held, it=iterator).write(f"{tmp_path}/c")
    listed = list_variables(prefix)
    assert [(v.name, v.dtype, v.value) for v in listed[:2]] == [(n, "float32", None) for n in "xy"]
    assert [*read_variables(prefix)] == [v.key for v in listed[:3]]
    assert lists(read_variables(prefix, ["x", listed[2].key])) == {"x": 0, listed[2].key: 2}
    assert list_variables(prefix, "x")[0].value.values == [0]
    assert refusal(prefix, "y").code == "ambiguous-reference"
    assert refusal(prefix, listed[3].key).code == "unreadable-variable"
    assert "Did you mean 'x'?" in refusal(prefix, "xx").message


def test_only_a_model_with_variables_needs_a_checkpoint(tmp_path):
    assert list_variables(b'node { name: "a" op: "NoOp" }') == []
    assert refusal(b'node { name: "a" op: "VariableV2" }').code == "no-checkpoint"
    module = tf.Module()
    module.v = tf.Variable(1.0)
    tf.saved_model.save(module, str(tmp_path))
    assert len(list_variables(tmp_path / "saved_model.pb")) == 1
    shutil.rmtree(tmp_path / "variables")
    assert "variables/variables.index' is missing" in refusal(tmp_path).message


def test_public_checkpoints_hold_what_tensorflow_finds():
    folder = os.environ.get("GRAPHDEF_IR_MODELS") or pytest.skip("GRAPHDEF_IR_MODELS is not set")
    indexes = sorted(Path(folder).rglob("*.index"))
    assert indexes
    for index in indexes:
        ours, theirs = find_checkpoint(index), tf.train.load_checkpoint(str(index.with_suffix("")))
        assert {e.key: e.shape for e in ours.entries.values()} == theirs.get_variable_to_shape_map()
        for key in ours.entries:
            found = ours.numpy(key)
            np.testing.assert_array_equal(found, np.array(theirs.get_tensor(key), found.dtype))
