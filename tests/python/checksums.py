"""Reads and renews a file's checksums, by docs/formats.md, so that a test can reach what lies behind them."""

import struct

import google_crc32c


def record_at(file):
    return struct.unpack_from("<Q", file, 56)[0]


def ranges(file):
    """The start, end and role of each."""
    ends = list(struct.iter_unpack("<QII", file[record_at(file) + 16 : -8]))
    starts = [0] + [end for end, _, _ in ends]
    return [(start, end, role) for start, (end, _, role) in zip(starts, ends, strict=False)]


def resealed(file):
    """The file, with the checksums of its present bytes."""
    file, at = bytes(file), record_at(file)
    entries = [
        struct.pack("<QII", end, google_crc32c.value(file[start:end]), role)
        for start, end, role in ranges(file)
    ]
    rest = file[at + 4 : at + 16] + b"".join(entries) + file[-8:]
    return file[:at] + struct.pack("<I", google_crc32c.value(rest)) + rest
