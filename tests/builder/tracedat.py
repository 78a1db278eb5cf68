"""The containers that trace-cmd writes."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import tracing
from .events import Event, Record, Tracepoint
from .pages import Ring
from .tracing import Format, Host, encoded, padded
from .zstd import zstd_frame

DONE, DATE, BUFFER, TRACECLOCK, UNAME, CPUCOUNT = 0, 1, 3, 4, 5, 8
HEADER_INFO, FTRACE_EVENTS, EVENT_FORMATS, KALLSYMS, PRINTK, CMDLINES = range(16, 22)
PAGES_PER_BLOCK = 10


@dataclass
class TraceOptions:
    version: int = 7
    compression: str = "none"  # or, in version 7, zlib or zstd
    big_endian: bool = False
    long_size: int = 8
    page_size: int = 4096
    clock: str = "local"
    enabled: Sequence[str] = ()  # tracepoints beyond those that fired, as "lock:lock_contended"
    kallsyms: str = ""
    hostname: str = "testhost"
    release: str = "6.12.0"
    wall_offset: int | None = None  # nanoseconds from 1970 to time 0, in whole microseconds
    instances: Mapping[str, Sequence[Event]] = field(default_factory=dict)
    instance_clock: str | None = None
    options: Sequence[tuple[int, bytes]] = ()  # further ones
    pages: Mapping[int, list[bytes]] = field(default_factory=dict)  # by CPU, in place of ours


class Writer:
    def __init__(self, events: Sequence[Event], options: TraceOptions) -> None:
        self.options = options
        self.host = host = Host(options.big_endian, options.long_size)
        self.buffers = {"": events, **options.instances}
        self.events = [event for each in self.buffers.values() for event in each]
        self.formats = tracing.formats_of(host, self.events, options.enabled)
        self.kernel_stack = Format(host, 4, "ftrace:kernel_stack",
                                   ["int size", "unsigned long caller[8]"])
        self.user_stack = Format(host, 13, "ftrace:user_stack",
                                 ["unsigned int tgid", "unsigned long caller[8]"])
        self.cpus = 1 + max((e.cpu if isinstance(e, Record) else e.where.cpu for e in self.events),
                            default=0)
        self.out = bytearray(tracing.preamble(host, str(options.version), options.page_size))

    def stack(self, kind: Format, event: Tracepoint, word: int, frames: Sequence[int]) -> bytes:
        word_field, frames_field = kind.places
        start = kind.payload(Tracepoint(0, "", {word_field: word}, event.where))
        return start[:kind.places[frames_field][0]] + b"".join(
            self.host.number(frame, self.host.long_size) for frame in frames)

    def payloads(self, event: Tracepoint) -> list[bytes]:
        where = event.where
        payloads = [self.formats[event.name].payload(event)]
        if where.stack:
            payloads.append(self.stack(self.kernel_stack, event, len(where.stack), where.stack))
        if where.user_stack:
            payloads.append(self.stack(self.user_stack, event, where.pid or where.tid,
                                       [*where.user_stack, *[0] * 8][:8]))
        return payloads

    def pages(self, name: str) -> list[list[bytes]]:
        """By CPU."""
        rings = [Ring(self.host, self.options.page_size) for _ in range(self.cpus)]
        for event in sorted(self.buffers[name], key=lambda each: each.time):
            if isinstance(event, Tracepoint):
                for payload in self.payloads(event):
                    rings[event.where.cpu].add(event.time, payload)
            elif isinstance(event, Record) and event.kind == "lost":
                rings[event.cpu].lose(event.values["count"])
        for ring in rings:
            ring.end_page()
        return [self.options.pages.get(cpu, ring.pages) for cpu, ring in enumerate(rings)]

    def metadata(self) -> dict[int, bytes]:
        host = self.host
        names = {event.values["tid"]: event.values["name"] for event in self.events
                 if isinstance(event, Record) and event.kind == "comm"}
        lines = "".join(f"{tid} {name}\n" for tid, name in names.items())
        return {HEADER_INFO: tracing.page_headers(host, self.options.page_size),
                FTRACE_EVENTS: tracing.one_system(host, [self.kernel_stack, self.user_stack]),
                EVENT_FORMATS: tracing.all_systems(host, self.formats.values()),
                KALLSYMS: host.sized("I", self.options.kallsyms.encode()),
                PRINTK: host.sized("I", b""), CMDLINES: host.sized("Q", encoded(lines)[:-1])}

    def option(self, number: int, body: bytes) -> bytes:
        return self.host.pack("H", number) + self.host.sized("I", body)

    def common_options(self) -> bytes:
        options = self.options
        uname = f"Linux {options.hostname} {options.release} {self.host.arch}"
        date = [] if options.wall_offset is None else [hex(options.wall_offset // 1000)]
        return b"".join(self.option(*each) for each in [
            (UNAME, encoded(uname)), *((DATE, encoded(text)) for text in date), *options.options])

    def clock(self, name: str) -> str:
        return name and self.options.instance_clock or self.options.clock

    def append_aligned(self, data: bytes) -> int:
        self.out[:] = padded(bytes(self.out), self.options.page_size)
        self.out += data
        return len(self.out) - len(data)

    def fill(self, at: int, *numbers: int) -> None:
        self.out[at:at + 8 * len(numbers)] = self.host.pack(f"{len(numbers)}Q", *numbers)

    def version6(self) -> None:
        out = self.out
        out += b"".join(self.metadata().values()) + self.host.pack("I", self.cpus)
        out += b"options  \0" + self.common_options() + self.option(TRACECLOCK, b"")
        links = {}
        for name in self.options.instances:
            links[name] = len(out) + 6
            out += self.option(BUFFER, bytes(8) + encoded(name))
        out += self.host.pack("H", DONE)
        for name in self.buffers:
            if name:
                self.fill(links[name], len(out))
            table = len(out) + 10
            out += b"flyrecord\0" + bytes(16 * self.cpus)
            out += self.host.sized("Q", f"[{self.clock(name)}] other\n".encode())
            for cpu, pages in enumerate(self.pages(name)):
                data = b"".join(pages)
                self.fill(table + 16 * cpu, self.append_aligned(data), len(data))

    def compressed(self, data: bytes) -> bytes:
        packed = zlib.compress(data) if self.options.compression == "zlib" else zstd_frame(data)
        return self.host.pack("II", len(packed), len(data)) + packed

    def section(self, number: int, body: bytes, compressed: bool) -> int:
        at = len(self.out)
        self.out += self.host.pack("HHIQ", number, compressed, 0, len(body)) + body
        return at

    def options_section(self, link: int, options: bytes) -> int:
        """Points the link at a new section, and returns the place of that section's own link."""
        self.fill(link, self.section(DONE, options + self.option(DONE, bytes(8)), False))
        return len(self.out) - 8

    def buffer_option(self, name: str, compress: bool) -> bytes:
        pack, rings = self.host.pack, []
        at = self.section(BUFFER, b"", compress)
        for cpu, pages in enumerate(self.pages(name)):
            blocks = [b"".join(pages[n:n + PAGES_PER_BLOCK])
                      for n in range(0, len(pages), PAGES_PER_BLOCK)]
            data = (pack("I", len(blocks)) + b"".join(map(self.compressed, blocks)) if compress
                    else b"".join(blocks))
            if pages:
                rings.append(pack("IQQ", cpu, self.append_aligned(data), len(data)))
        self.fill(at + 8, len(self.out) - at - 16)
        return self.option(BUFFER, pack("Q", at) + encoded(name) + encoded(self.clock(name))
                           + pack("II", self.options.page_size, len(rings)) + b"".join(rings))

    def version7(self) -> None:
        compress = self.options.compression != "none"
        self.out += encoded(self.options.compression) + encoded("") + bytes(8)
        link = len(self.out) - 8
        options = (self.common_options() + self.option(CPUCOUNT, self.host.pack("I", self.cpus))
                   + self.option(TRACECLOCK, encoded(f"other [{self.options.clock}]\n")))
        for number, body in self.metadata().items():
            at = self.section(number, self.compressed(body) if compress else body, compress)
            options += self.option(number, self.host.pack("Q", at))
        link = self.options_section(link, options)
        for name in self.buffers:
            link = self.options_section(link, self.buffer_option(name, compress))


def trace_dat(events: Sequence[Event], **options: Any) -> bytes:
    """The keywords are those of TraceOptions. What only perf.data can hold is left out."""
    writer = Writer(events, TraceOptions(**options))
    (writer.version6 if writer.options.version == 6 else writer.version7)()
    return bytes(writer.out)
