"""The lowerings: one small function for each TensorFlow op, in modules by subject."""
