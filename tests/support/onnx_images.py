"""Judges the ONNX of ops on images, at fixed and at free sizes."""

import numpy as np
import pytest

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check


def noise(*shape, dtype="float32"):
    """The same numbers of both signs for the same shape."""
    return np.random.default_rng(sum(shape)).normal(0, 1, shape).astype(dtype)


def check_images(function, shape=(2, 7, 8, 4), *, empty=True, scale=1, dtype="float32", **options):
    """With the sizes fixed, and then with all but the channels free. Returns both models."""
    _, *sizes, channels = shape
    shapes = [shape, *((1, *(n + more for n in sizes), channels) for more in (1, 5))]
    shapes += [(0, *sizes, channels)] * empty
    x, *others = ((noise(*one) * scale).astype(dtype) for one in shapes)
    free = [*[None] * (len(shape) - 1), channels]
    return [
        check(function, x, shapes=[shape], **options),
        check(function, x, shapes=[free], others=[[one] for one in others], **options),
    ]


def assert_refused(cause, function, *inputs, **options):
    with pytest.raises(InvalidError, match=cause):
        check(function, *inputs, **options)
