"""Writes TensorFlow's own messages and SavedModel folders."""
