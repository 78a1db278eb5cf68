"""Writes the made-up recordings of the viewers' tests into the folder that it is given."""

import pathlib
import sys

from tests import builder as b

LOCK = 0xFFFF888000001000
HOSTILE = '</script><img src="x" onerror="console.error(1)">;a 1'


def hostile() -> bytes:
    return b.perf_data([
        b.comm(0, "<img src=y>\x1b"),
        b.acquire(1000, LOCK, HOSTILE), b.contended(1000, LOCK, HOSTILE),
        b.acquired(5000, LOCK, HOSTILE), b.release(6000, LOCK, HOSTILE)])


def crowded() -> bytes:
    """More locks than a page has room for, and neither stacks nor holders."""
    return b.perf_data([event for n in range(3000) for event in
                        b.wait(n * 5000, n * 5000 + 1000 + n, LOCK + n * 64, tid=n % 50 + 1)])


if __name__ == "__main__":
    for make in hostile, crowded:
        pathlib.Path(sys.argv[1], f"{make.__name__}.data").write_bytes(make())
