"""Brings the object graph of a SavedModel into line with its top-level graph."""
