"""The HTTP service and the command. Thin: no knowledge of graphs."""
