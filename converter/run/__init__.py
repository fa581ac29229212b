"""Runs models on real engines, and compares their numbers."""
