"""Respells what TensorFlow.js lacks or computes differently."""
