"""Passes that change a graph's inputs, outputs and names."""
