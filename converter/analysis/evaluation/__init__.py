"""What TensorFlow's CPU kernels compute, in numpy. A family of ops to a file."""
