"""Makes one flat graph of a model and its checkpoint."""
