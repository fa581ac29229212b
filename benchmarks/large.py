"""Freezing a model of 3 GB to ONNX. It takes 7 GB of disk meanwhile."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import saved_models
from benchmarks.freezing import cost_of, freeze_command, onnx_job, require_close
from benchmarks.measuring import print_table
from benchmarks.saved_models import apart

LAYERS = 45


def run():
    with tempfile.TemporaryDirectory() as folder:
        saved, output = Path(folder, "saved"), Path(folder, "model.onnx")
        apart(saved_models.wide_layers, saved, LAYERS)
        megabytes = sum(path.stat().st_size for path in saved.rglob("*")) / 1e6
        cost = cost_of(freeze_command(saved, output))
        require_close(apart(_in_onnx_runtime, output), apart(_in_tensorflow, saved))
    head = "Model", "Time", "CPU time", "Peak memory", "As a multiple of the model"
    row = f"{megabytes:,.0f} MB", *cost.cells(), f"{cost.megabytes / megabytes:.2f}x"
    print_table("Freezing a large model to ONNX", head, [row])


def _in_onnx_runtime(path):
    return onnx_job(path)()


def _in_tensorflow(folder):
    import tensorflow as tf

    x = np.random.default_rng(0).random((1, 4096), np.float32)
    loaded = tf.saved_model.load(folder)
    return loaded.signatures["serving_default"](x=tf.constant(x))["y"].numpy()
