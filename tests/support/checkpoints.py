"""Checkpoints and archives for tests: those that TensorFlow writes, and odd ones."""

import io
import tarfile
import zipfile
from pathlib import Path

import cramjam
import numpy as np
import tensorflow as tf

from graphdef_ir.converter.protos.checksums import checksum
from graphdef_ir.converter.protos.foreign import TABLE_MAGIC
from graphdef_ir.converter.protos.wire import varint

v1 = tf.compat.v1


def save(prefix, **tensors):
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )
    return prefix


def save_slices(prefix, name, array, *specs):
    """Each spec is such as `0,2:-`."""
    shape = " ".join(map(str, array.shape))
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=[name] * len(specs),
        shape_and_slices=[f"{shape} {spec}" for spec in specs],
        tensors=[tf.constant(array[index_of(spec)]) for spec in specs],
    )
    return prefix


def index_of(spec):
    pairs = [[*map(int, part.replace("-", f"0,{2**40}").split(","))] for part in spec.split(":")]
    return tuple(slice(start, start + length) for start, length in pairs)


def save_training(prefix, *values, version=2):
    """A TF1 graph with the variable `w`, saved at steps 0, 1, … with each of `values`."""
    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.Variable(np.float32(values[0]), name="w", use_resource=False)
        tf.multiply(v1.placeholder(tf.float32, name="x"), w, name="y")
        saver = v1.train.Saver(write_version=version)
        for step, value in enumerate(values):
            session.run(w.initializer, {w.initializer.inputs[1]: value})
            saver.save(session, str(prefix), global_step=step)


def write_table(entries, *, snappy=False):
    """A LevelDB table with a block for each entry."""
    out = bytearray()

    def add(pairs):
        block = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in pairs)
        block += bytes(4) + (1).to_bytes(4, "little")
        block = bytes(cramjam.snappy.compress_raw(block)) if snappy else block
        handle = varint(len(out)) + varint(len(block))
        block += bytes([snappy])
        out.extend(block + checksum(block).to_bytes(4, "little"))
        return handle

    handles = [(key, add([(key, entries[key])])) for key in sorted(entries)]
    footer = add([]) + add(handles)
    return bytes(out) + footer.ljust(40, b"\0") + TABLE_MAGIC


def contents(folder, under=""):
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {f"{under}{path.relative_to(folder)}": path.read_bytes() for path in paths}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return file.getvalue()


def tarred(files, mode="w:gz"):
    """A `str` in place of bytes is the target of a link."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            if isinstance(data, str):
                info.type, info.linkname, data = tarfile.SYMTYPE, data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return file.getvalue()
