import itertools

import numpy as np
import tensorflow as tf

from tests.support.onnx_judge import check

raw = tf.raw_ops
# Among them are black, white, greys, and colours with two equal channels.
COLORS = np.float32([*itertools.product([0, 0.3, 0.55, 1], repeat=3)]).reshape(2, 4, 8, 3)


def test_colors():
    def build(x):
        yield raw.RGBToHSV(images=x), raw.HSVToRGB(images=x)
        for amount in (-0.7, 0.0, 0.4, 1.0):
            yield raw.AdjustHue(images=x, delta=amount)
            yield raw.AdjustSaturation(images=x, scale=amount * 3)
            yield raw.AdjustContrastv2(images=x, contrast_factor=amount * 3)

    check(lambda x: [*build(x)], COLORS, others=[[COLORS[:0]], [COLORS[:, :1]]])
