"""Complex numbers, Fourier transforms and audio features."""

import numpy as np
import pytest
import tensorflow as tf

from graphdef_ir import InvalidError
from tests.support.onnx_judge import check

pytestmark = pytest.mark.slow
raw, signal = tf.raw_ops, tf.signal


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def parts(*results):
    return [[tf.math.real(z), tf.math.imag(z)] for z in tf.nest.flatten(results)]


def test_complex_arithmetic():
    def computed(x):
        z, w = tf.complex(x, x[:1] + 1), tf.cast(x, "complex64") + 2j
        return [
            parts(z * w, z / w, z - w, -z, tf.exp(z), tf.math.conj(z), z * 3j, tf.square(z)),
            parts(tf.reduce_sum(z, -1), tf.cast(z, "complex128"), tf.where(x > 0, z, w)),
            parts(tf.concat([z, w], -1)[:, ::-2], tf.split(z, 3, 1), tf.pad(z, [[1, 0], [0, 1]])),
            parts(tf.transpose(z), tf.gather(z, [2, 0], axis=1), tf.stack([z, w]), z[None]),
            [tf.abs(z * 1e30), tf.math.angle(z), tf.shape(z), tf.cast(z, "float32")],
        ]

    check(
        computed,
        normal(2, 3),
        others=[[np.float32([[0, -1, 1]])]],
        ops="Complex Real Imag Conj Angle ComplexAbs",
    )


def test_a_complex_output_is_refused():
    with pytest.raises(InvalidError, match="complex64"):
        check(lambda x: tf.complex(x, x), normal(2))


def test_complex_transforms():
    def transforms(x):
        z = tf.complex(x, x * x)
        ops = raw.FFT, raw.IFFT, raw.FFT2D, raw.IFFT2D, raw.FFT3D, raw.IFFT3D
        return parts([op(input=z) for op in ops], signal.fft(z[0, 0]), signal.fftshift(z))

    check(transforms, normal(2, 3, 8), others=[[normal(1, 4, 5)]], tolerance=1e-4)


@pytest.mark.parametrize("length", [5, 8, 12])
def test_real_transforms_crop_and_pad(length):
    def transforms(x):
        z = tf.complex(x, x * x)
        spectra = signal.rfft(x, [length]), signal.rfft2d(x, [2, length]), signal.rfft3d(x)
        waves = signal.irfft(z, [length]), signal.irfft2d(z, [4, length]), signal.irfft3d(z)
        return [parts(spectra), waves]

    ops = "RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D"
    check(transforms, normal(2, 3, 8), tolerance=1e-4, ops=ops)


def test_short_time_transforms_and_cosine_transforms():
    def features(x):
        spectrum = signal.stft(x, 20, 8, pad_end=True)
        mel = tf.abs(spectrum) @ signal.linear_to_mel_weight_matrix(4, 17)
        mfccs = signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1))
        return [mfccs, signal.inverse_stft(spectrum, 20, 8), signal.idct(x, norm="ortho")]

    check(features, normal(2, 50), shapes=[[None, 50]], others=[[normal(1, 50)]], tolerance=1e-4)


def test_spectrogram_and_mfcc():
    def features(x):
        power, plain = (
            raw.AudioSpectrogram(input=x, window_size=200, stride=90, magnitude_squared=squared)
            for squared in (True, False)
        )
        return [plain, raw.Mfcc(spectrogram=power, sample_rate=8000, filterbank_channel_count=20)]

    others = [[normal(200, 1)], [normal(150, 1)]]
    check(features, normal(500, 2), shapes=[[None, None]], others=others, tolerance=1e-4)
