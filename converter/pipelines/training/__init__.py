"""Removes what only training needs from a model that keeps its variables."""
