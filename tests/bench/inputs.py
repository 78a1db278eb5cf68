"""The benchmark's folder: real recordings that must be there, and files made on first use."""

import json
import pathlib
import struct
from typing import Any

from tests.bench.measure import Unavailable, output_of

PERF_HEADER = struct.Struct("<40xQQ16x32s")  # data offset, data size, feature bits
RECORD_HEADER = struct.Struct("<IHH")
SECTION = struct.Struct("<QQ")
RECORD_SAMPLE = 9
FEW_SAMPLES = 5000


def kallsyms_of(path: pathlib.Path) -> pathlib.Path:
    return path.with_name(path.name + ".kallsyms")


def first_samples(source: pathlib.Path, count: int) -> bytes:
    """A little-endian perf.data, ended after that many samples."""
    with source.open("rb") as file:
        start, size, feature_bits = PERF_HEADER.unpack(file.read(PERF_HEADER.size))
        end = start
        while count and end < start + size:
            file.seek(end)
            kind, _, length = RECORD_HEADER.unpack(file.read(RECORD_HEADER.size))
            count -= kind == RECORD_SAMPLE
            end += length
        file.seek(0)
        head = bytearray(file.read(end))
        file.seek(start + size)
        features = bytearray(file.read())
    struct.pack_into("<Q", head, 48, end - start)
    for index in range(int.from_bytes(feature_bits, "little").bit_count()):
        offset, length = SECTION.unpack_from(features, index * SECTION.size)
        SECTION.pack_into(features, index * SECTION.size, offset - (start + size - end), length)
    return bytes(head + features)


class Inputs:
    def __init__(self, folder: pathlib.Path, generator: pathlib.Path) -> None:
        self.folder = folder
        self.generator = generator
        folder.mkdir(parents=True, exist_ok=True)

    def real(self, name: str) -> pathlib.Path:
        if not (self.folder / name).exists():
            raise Unavailable(f"no {name} in {self.folder}")
        return self.folder / name

    def compressed(self) -> pathlib.Path:
        path = self.folder / "lockdep.data.zst"
        if not path.exists():
            output_of("zstd", "-qf", self.real("lockdep-1.data"), "-o", path)
        return path

    def tiny(self) -> pathlib.Path:
        """So few events that starting up is all the work, with a whole kernel's symbols."""
        path, source = self.folder / "tiny.data", self.real("contention-4.data")
        if not path.exists():
            kallsyms_of(path).write_bytes(kallsyms_of(source).read_bytes())
            path.write_bytes(first_samples(source, FEW_SAMPLES))
        return path

    def big_server(self, source: str) -> tuple[pathlib.Path, Any]:
        """The recording and its true totals. Those are written last, so they mark it complete."""
        path = self.folder / f"big-{source}.data"
        truth = path.with_suffix(".json")
        if not (truth.exists() and path.exists()):
            truth.write_text(output_of(self.generator, source, path))
        return path, json.loads(truth.read_text())
