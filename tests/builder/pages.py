"""The pages of one CPU's ring buffer."""

from __future__ import annotations

from .tracing import Host, padded

DELTA_BITS = 27
LARGEST_SHORT_PAYLOAD = 28 * 4
TIME_EXTEND = 30
FOLLOWS_LOSS, HAS_LOST_COUNT = 1 << 31, 1 << 30


class Ring:
    def __init__(self, host: Host, page_size: int) -> None:
        self.host, self.page_size = host, page_size
        self.pages: list[bytes] = []
        self.entries = b""
        self.page_time = self.time = 0
        self.lost: int | None = None

    def word(self, kind: int, delta: int) -> bytes:
        return self.host.pack("I", kind << DELTA_BITS | delta if self.host.big_endian
                              else delta << 5 | kind)

    def entry(self, payload: bytes, delta: int) -> bytes:
        if delta >> DELTA_BITS:
            return (self.word(TIME_EXTEND, delta % (1 << DELTA_BITS))
                    + self.host.pack("I", delta >> DELTA_BITS) + self.entry(payload, 0))
        if len(payload) <= LARGEST_SHORT_PAYLOAD:
            return self.word(len(payload) // 4, delta) + payload
        return self.word(0, delta) + self.host.pack("I", len(payload) + 4) + payload

    def add(self, time: int, payload: bytes) -> None:
        payload = padded(payload, 4)
        room = self.page_size - 8 - 2 * self.host.long_size - len(self.entries)
        if self.entries and len(self.entry(payload, time - self.time)) > room:
            self.end_page()
        if not self.entries:
            self.page_time = self.time = time
        self.entries += self.entry(payload, time - self.time)
        self.time = time

    def lose(self, count: int) -> None:
        """A count of 0 is left out, as when the page has no room for it."""
        self.end_page()
        self.lost = count

    def end_page(self) -> None:
        if not self.entries:
            return
        commit = (len(self.entries) | FOLLOWS_LOSS * (self.lost is not None)
                  | HAS_LOST_COUNT * bool(self.lost))
        page = (self.host.pack("Q", self.page_time) + self.host.number(commit, self.host.long_size)
                + self.entries + self.host.number(self.lost or 0, self.host.long_size))
        self.pages.append(page.ljust(self.page_size, b"\0"))
        self.entries, self.lost = b"", None
