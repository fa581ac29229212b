"""Bytes to TensorFlow's messages and back, in each encoding."""
