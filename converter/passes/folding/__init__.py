"""Passes that fold constants and batch norms, and that take fused ops apart."""
