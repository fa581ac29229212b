"""Writes TensorFlow.js graph models."""
