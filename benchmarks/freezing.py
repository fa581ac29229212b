"""Freezing beside TensorFlow's own freezer and tf2onnx, each as a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import saved_models
from benchmarks.measuring import best_times, print_table
from benchmarks.saved_models import apart, folder_of

ROUNDS = 3
COMMAND = Path(sys.executable).with_name("graphdef-ir")
MODELS = {
    "MobileNetV2": "mobilenet_v2",
    "EfficientNetB0": "efficientnet_b0",
    "U-Net": "unet",
    "GRU": "gru",
}
_TENSORFLOW = """
import sys
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

loaded = tf.saved_model.load(sys.argv[1])
frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"])
with open(sys.argv[2], "wb") as file:
    file.write(frozen.graph.as_graph_def().SerializeToString())
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def cells(self):
        return f"{self.seconds:.2f} s", f"{self.cpu_seconds:.2f} s", f"{self.megabytes:,.0f} MB"


def run():
    head = "ResNet-50", "Time", "CPU time", "Peak memory"
    rows = _rows("TensorFlow's freezer", _tensorflow, ".pb", _require_same_graphs)
    print_table("Freezing, as whole processes", head, rows)
    rows = _rows("tf2onnx", _tf2onnx, ".onnx", _require_same_onnx)
    print_table("Freezing to ONNX, as whole processes", head, rows)
    head = "Model", "From tf2onnx", "From `graphdef-ir freeze`", "Ratio"
    print_table("One input in ONNX Runtime, on one thread", head, _runtime_rows())


def freeze_command(saved, output):
    return [COMMAND, "freeze", saved, "-o", output]


def _tensorflow(saved, output):
    return [sys.executable, "-c", _TENSORFLOW, saved, output]


def _tf2onnx(saved, output):
    return [sys.executable, "-m", "tf2onnx.convert", "--saved-model", saved, "--output", output]


def _rows(peer_name, peer_command, suffix, require_same_numbers):
    saved = folder_of(saved_models.resnet)
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = Path(folder, f"theirs{suffix}"), Path(folder, f"ours{suffix}")
        commands = peer_command(saved, theirs), freeze_command(saved, ours)
        # They take turns, so that a slow spell hits both alike.
        rounds = [[*map(cost_of, commands)] for _ in range(ROUNDS)]
        apart(require_same_numbers, theirs, ours)
    peer, own = (Cost(*map(min, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True))
    yield peer_name, *peer.cells()
    yield "`graphdef-ir freeze`", *own.cells()
    yield "Ratio", *(f"{one / other:.1f}x" for one, other in zip(peer, own, strict=True))


def _runtime_rows():
    for title, name in MODELS.items():
        saved = folder_of(saved_models.keras_model, name)
        with tempfile.TemporaryDirectory() as folder:
            theirs, ours = Path(folder, "theirs.onnx"), Path(folder, "ours.onnx")
            cost_of(_tf2onnx(saved, theirs))
            cost_of(freeze_command(saved, ours))
            peer, own = apart(_runtime_times, theirs, ours)
        yield title, f"{peer * 1000:.2f} ms", f"{own * 1000:.2f} ms", f"{peer / own:.2f}x"


def cost_of(command):
    """The command ends in its output, which each run makes anew. Linux counts in kilobytes."""
    command[-1].unlink(missing_ok=True)
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000
    )


def onnx_job(path):
    """Return a job that runs the file on one fixed input, and returns its one output."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    [given] = session.get_inputs()
    x = np.random.default_rng(0).random((1, *given.shape[1:]), np.float32)
    return lambda: session.run(None, {given.name: x})[0]


def require_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def _runtime_times(theirs, ours):
    peer, own = onnx_job(theirs), onnx_job(ours)
    require_close(own(), peer())
    return best_times(peer, own, rounds=100)


def _require_same_onnx(theirs, ours):
    require_close(onnx_job(ours)(), onnx_job(theirs)())


def _require_same_graphs(theirs, ours):
    from tests.support import judge

    feeds = {"x:0": np.random.default_rng(0).random((1, 224, 224, 3), np.float32)}
    expected = judge.run(theirs.read_bytes(), "Identity:0", feeds)
    require_close(judge.run(ours.read_bytes(), "output_0:0", feeds), expected)
