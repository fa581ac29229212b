"""What `set_shape` does about the sizes that tracing has put into constants."""
