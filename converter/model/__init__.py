"""A model, from the moment that it is read until a target writes it."""
