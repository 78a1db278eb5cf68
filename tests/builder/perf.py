"""The containers that perf writes."""

from __future__ import annotations

import array
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import tracing
from .events import Event, Record, mmap
from .kernel import SECTION_SIZE, TEXT
from .perf_records import ATTR_SIZE, Encoder, Sampling
from .tracing import Host, encoded, padded
from .zstd import zstd_frame

HEADER_SIZE = 104
TRACING_DATA, HOSTNAME, RELEASE, ARCH, CPUS, COMMAND, FOLDER, WALL_CLOCK = 1, 3, 4, 6, 7, 11, 24, 29
COMPRESSED_PIECE = 1001  # odd, so that pieces end inside records


@dataclass
class PerfOptions(Sampling):
    big_endian: bool = False
    long_size: int = 8
    pipe: bool = False
    compressed: int = 0  # 1 or 2: the kind of compressed record
    killed: bool = False  # as `kill -9` leaves it: no size and no features
    overwrite: bool = False
    enabled: Sequence[str] = ()  # tracepoints beyond those that fired, as "lock:lock_contended"
    stacks: bool | None = None  # by default, if any event has one
    text: int | None = TEXT  # the address of _text
    build_id: bytes = b""  # the kernel's
    hostname: str = "testhost"
    release: str = "6.12.0"
    arch: str | None = None  # by default, one of that byte order and size
    cpus: int | None = None  # online
    opened_cpus: Sequence[int] | None = None  # -C: those that ID_INDEX lists
    command: Sequence[str] = ("perf", "record")
    wall_offset: int | None = None  # nanoseconds from 1970 to time 0
    features: Mapping[int, bytes] = field(default_factory=dict)  # added, or in place of ours


class Writer:
    def __init__(self, events: Sequence[Event], options: PerfOptions) -> None:
        self.options = options
        self.host = Host(options.big_endian, options.long_size)
        self.formats = tracing.formats_of(self.host, events, options.enabled)
        self.encoder = Encoder(self.host, self.formats, events, options.stacks, options)
        self.cpus = options.cpus or 1 + max(
            (e.cpu if isinstance(e, Record) else e.where.cpu for e in events), default=0)
        self.magic = b"2ELIFREP" if options.big_endian else b"PERFILE2"

    def text(self, text: str) -> bytes:
        return self.host.sized("I", padded(encoded(text), 4))

    def features(self) -> dict[int, bytes]:
        host, options = self.host, self.options
        features = {
            TRACING_DATA: (tracing.preamble(host, "0.6", 4096) + tracing.page_headers(host, 4096)
                           + tracing.one_system(host, [])
                           + tracing.all_systems(host, self.formats.values()) + bytes(16)),
            HOSTNAME: self.text(options.hostname), RELEASE: self.text(options.release),
            ARCH: self.text(options.arch or host.arch),
            CPUS: host.pack("II", self.cpus, self.cpus),
            COMMAND: (host.pack("I", len(options.command))
                      + b"".join(map(self.text, options.command)))}
        if options.wall_offset is not None:
            features[WALL_CLOCK] = host.pack("IIQQ", 1, 1, options.wall_offset, 0)
        return dict(sorted({**features, **options.features}.items()))

    def records(self, events: Sequence[Event]) -> bytes:
        data = b"".join(map(self.encoder.encode, events))
        if not self.options.compressed:
            return data
        stream = zstd_frame(data, close=False)
        pieces = [stream[at:at + COMPRESSED_PIECE]
                  for at in range(0, len(stream), COMPRESSED_PIECE)]
        return b"".join(
            (self.encoder.record(81, piece) if self.options.compressed == 1
             else self.encoder.record(83, padded(self.host.sized("Q", piece), 8)))
            + self.encoder.record(68, b"") for piece in pieces)

    def kernel_map(self) -> bytes:
        if self.options.text is None:
            return b""
        text = self.options.text % (1 << 8 * self.host.long_size)
        return self.encoder.encode(mmap(0, "[kernel.kallsyms]_text", text, 3 * SECTION_SIZE, text,
                                        None, self.options.build_id))

    def id_index(self) -> bytes:
        if self.options.opened_cpus is None:
            return b""
        entries = [self.host.pack("QQQq", n + 1, ring, cpu, -1)
                   for n in range(len(self.encoder.names))
                   for ring, cpu in enumerate(self.options.opened_cpus)]
        return self.encoder.record(69, self.host.pack("Q", len(entries)) + b"".join(entries))

    def attrs(self) -> list[bytes]:
        return [self.encoder.attr(name, self.options.overwrite) for name in self.encoder.names]

    def stream(self, data: bytes) -> bytes:
        record, pack = self.encoder.record, self.host.pack
        features = self.features()
        formats = padded(features.pop(TRACING_DATA), 8)
        return b"".join([
            self.magic, pack("Q", 16),
            *(record(64, attr + pack("Q", n + 1)) for n, attr in enumerate(self.attrs())),
            *(record(80, padded(pack("Q", n) + body, 8)) for n, body in features.items()),
            record(66, pack("II", len(formats), 0)), formats, data])

    def feature_bits(self, features: Mapping[int, bytes]) -> bytes:
        bits, width = sum(1 << n for n in features), self.host.long_size
        return b"".join(self.host.number(bits >> 8 * at, width) for at in range(0, 32, width))

    def file(self, data: bytes) -> bytes:
        pack, features, attrs = self.host.pack, self.features(), self.attrs()
        ids = b"".join(pack("Q", n + 1) for n in range(len(attrs)))
        entries = b"".join(attr + pack("QQ", HEADER_SIZE + 8 * n, 8)
                           for n, attr in enumerate(attrs))
        data_at = HEADER_SIZE + len(ids) + len(entries)
        header = self.magic + pack(
            "8Q", HEADER_SIZE, ATTR_SIZE + 16, HEADER_SIZE + len(ids), len(entries), data_at,
            0 if self.options.killed else len(data), 0, 0) + self.feature_bits(features)
        table, at = b"", data_at + len(data) + 16 * len(features)
        for body in features.values():
            table += pack("QQ", at, len(body))
            at += len(body)
        tail = b"" if self.options.killed else table + b"".join(features.values())
        return header + ids + entries + data + tail


def perf_data(events: Sequence[Event], **options: Any) -> bytes:
    """The keywords are those of PerfOptions."""
    writer = Writer(events, PerfOptions(**options))
    data = writer.id_index() + writer.kernel_map() + writer.records(events)
    return writer.stream(data) if writer.options.pipe else writer.file(data)


def perf_copies(events: Sequence[Event], series: Mapping[int, range], **options: Any) -> bytes:
    """A pipe stream with copies of the events, for tests that need millions and cannot wait.

    A key of `series` is a 64-bit value in the events, such as a time or a lock. Each copy has the
    next number of the key's range in its place, so the ranges must be equally long.
    """
    writer = Writer(events, PerfOptions(**options))
    original = writer.records(events)
    (count,) = {len(numbers) for numbers in series.values()}
    copies = bytearray(original * count)
    for value, numbers in series.items():
        words = array.array("Q", numbers)
        for found in re.finditer(re.escape(writer.host.pack("Q", value)), original):
            last = found.end() + (count - 1) * len(original)
            memoryview(copies)[found.start():last].cast("Q")[::len(original) // 8] = words
    return writer.stream(writer.kernel_map()) + copies


def perf_folder(events: Sequence[Event], **options: Any) -> dict[str, bytes]:
    """The files of `perf record --threads`, by name: one for each CPU, and `data`."""
    writer = Writer(events, PerfOptions(**options))
    writer.options.features = {FOLDER: writer.host.pack("Q", 1)}
    others = [event for event in events if isinstance(event, Record)]
    samples = [event for event in events if not isinstance(event, Record)]
    return {"data": writer.file(writer.kernel_map() + writer.records(others)),
            **{f"data.{cpu}": writer.records([each for each in samples if each.where.cpu == cpu])
               for cpu in range(writer.cpus)}}
