"""Moves the channels of images to the front or to the end, with few Transposes."""
