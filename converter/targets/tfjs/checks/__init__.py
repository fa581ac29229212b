"""Finds what TensorFlow.js cannot compute as TensorFlow does."""
