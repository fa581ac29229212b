"""The primitives that passes change a graph with."""
