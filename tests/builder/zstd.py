"""Zstandard frames of stored blocks, since Python has no compressor of its own."""

FRAME_START = b"\x28\xb5\x2f\xfd\x00\x38"  # no checksum, no content size, a window of 128 KB
LARGEST_BLOCK = 128 << 10


def _block(data: bytes, last: bool) -> bytes:
    return (len(data) << 3 | last).to_bytes(3, "little") + data


def zstd_frame(data: bytes, close: bool = True) -> bytes:
    """perf never closes its frame."""
    blocks = (_block(data[at:at + LARGEST_BLOCK], False)
              for at in range(0, len(data), LARGEST_BLOCK))
    return FRAME_START + b"".join(blocks) + (_block(b"", True) if close else b"")
