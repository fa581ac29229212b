"""Computes constants with numpy, as TensorFlow's CPU kernels would. Start at `constants`."""
