"""The checksum of checkpoints and record files."""

import google_crc32c


def checksum(*pieces: bytes) -> int:
    """CRC32C, masked as TensorFlow stores it."""
    crc: int = 0
    for piece in pieces:
        crc = google_crc32c.extend(crc, piece)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
