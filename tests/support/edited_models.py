"""Judges edits that must leave a SavedModel's numbers as they are."""

import shutil

import tensorflow as tf

from graphdef_ir import edit_document, export_model, import_json
from tests.support import models


def assert_both_loaders_keep_the_numbers(edits, tmp_path):
    models.save_tf2_model(tmp_path / "model")
    export = export_model(edit_document(import_json(tmp_path / "model"), edits).document)
    assert export.diagnostics == []
    folder = shutil.copytree(tmp_path / "model", tmp_path / "edited")
    (folder / "saved_model.pb").write_bytes(export.model)
    loaded = tf.saved_model.load(str(folder))(tf.constant(models.X), tf.constant("two"))
    served = models.run_with_session_loader(folder, x=models.X, word="two")
    assert loaded["y"].numpy().tolist() == served["y"].tolist() == models.tf2_answer().tolist()
