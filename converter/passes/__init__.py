"""The passes, each of which does one thing to a model."""
