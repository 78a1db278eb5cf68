"""What the benchmark finds out, and the goal for each figure. Nothing runs until one is asked."""

import dataclasses
import json
import pathlib
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

from tests.bench.inputs import Inputs, kallsyms_of
from tests.bench.measure import Cost, Failed, Stopwatch, Unavailable, Word, output_of

FASTER, AS_LONG, AS_MUCH, MEGABYTES = "times faster", "times as long", "times as much", "MB"


@dataclasses.dataclass(frozen=True)
class Figure:
    name: str
    find: Callable[[], float]
    unit: str
    goal: float | None = None
    floor: float | None = None  # what a release must reach, where the goal is further

    def meets(self, value: float, limit: float) -> bool:
        return value >= limit if self.unit == FASTER else value <= limit


@dataclasses.dataclass(frozen=True)
class Bench:
    program: pathlib.Path
    inputs: Inputs
    stopwatch: Stopwatch

    def ours(self, command: str, path: pathlib.Path) -> Cost:
        return self.stopwatch.cost(self.program, *command.split(), path)

    def on(self, command: str, name: str) -> Cost:
        return self.ours(command, self.inputs.real(name))

    def peer(self, *command: Word) -> Cost:
        try:
            return self.stopwatch.cost(*command)
        except Failed as failure:
            raise Unavailable(f"{command[0]}: {failure}") from failure

    def json(self, command: str, path: pathlib.Path) -> Any:
        return json.loads(output_of(self.program, *command.split(), "--format", "json", path))

    def beside_perf(self, command: str, path: pathlib.Path, our_command: str = "") -> float:
        symbols: list[Word] = ["--kallsyms", kallsyms_of(path)] if kallsyms_of(path).exists() else []
        ours = self.ours(our_command or command, path)
        return self.peer("perf", "lock", command, "-f", "-i", path, *symbols).seconds / ours.seconds

    def beside_trace_cmd(self, path: pathlib.Path) -> float:
        ours = self.ours("report", path)
        return self.peer("trace-cmd", "report", "-i", path).seconds / ours.seconds

    def beside_reading(self, command: str, path: pathlib.Path) -> float:
        return self.ours(command, path).seconds / self.peer("cat", path).seconds

    def on_compressed(self) -> Cost:
        kallsyms = kallsyms_of(self.inputs.real("lockdep-1.data"))
        return self.stopwatch.cost(self.program, "report", "--kallsyms", kallsyms,
                                   self.inputs.compressed())

    def beside_unpacking(self) -> float:
        with tempfile.TemporaryDirectory(dir=self.inputs.folder) as scratch:
            unpacking = self.peer("zstd", "-qdf", self.inputs.compressed(), "-o",
                                  pathlib.Path(scratch, "unpacked"))
        plain = self.on("report", "lockdep-1.data")
        return (unpacking.seconds + plain.seconds) / self.on_compressed().seconds

    def on_big_server(self, command: str, source: str) -> Cost:
        """Speed counts only with the right answer."""
        path, truth = self.inputs.big_server(source)
        total = self.json(f"{command} -E 1", path)["total"]
        for key, right in truth["total"].items():
            if total.get(key) != right:
                raise Failed(f"{key} is {total.get(key)}, but should be {right}")
        return self.ours(command, path)

    def big_server_per_event(self, command: str, source: str, usual_name: str) -> float:
        usual_events = sum(self.json("info", self.inputs.real(usual_name))["events"].values())
        big_events = self.inputs.big_server(source)[1]["events"]
        big = self.on_big_server(command, source).seconds / big_events
        return float(big / (self.on(command, usual_name).seconds / usual_events))


def source_figures(bench: Bench, source: str, command: str, small: str, large: str, *,
                   goal: float, floor: float) -> Iterator[Figure]:
    yield Figure(f"{large}: {command}, beside perf lock",
                 lambda: bench.beside_perf(command, bench.inputs.real(large)), FASTER, goal, floor)
    yield Figure(f"{large}: {command}, beside reading it",
                 lambda: bench.beside_reading(command, bench.inputs.real(large)), AS_LONG)
    yield Figure(f"{large}: memory", lambda: bench.on(command, large).megabytes, MEGABYTES, 64, 128)
    yield Figure(f"{large}: time, beside {small}",
                 lambda: bench.on(command, large).seconds / bench.on(command, small).seconds,
                 AS_LONG, 11)
    yield Figure(f"{large}: memory, beside {small}",
                 lambda: bench.on(command, large).megabytes / bench.on(command, small).megabytes,
                 AS_MUCH, 1.25)
    yield Figure(f"big-{source}.data: an event, beside {large}",
                 lambda: bench.big_server_per_event(command, source, large), AS_LONG, 3)
    yield Figure(f"big-{source}.data: memory",
                 lambda: bench.on_big_server(command, source).megabytes, MEGABYTES, 512)
    yield Figure(f"big-{source}.data: memory, --by lock",
                 lambda: bench.on_big_server("report --by lock", source).megabytes, MEGABYTES, 512)


def view_figures(bench: Bench, command: str, name: str) -> Iterator[Figure]:
    yield Figure(f"{name}: {command}, beside report",
                 lambda: bench.on(command, name).seconds / bench.on("report", name).seconds,
                 AS_LONG, 3)
    yield Figure(f"{name}: {command}, memory",
                 lambda: bench.on(command, name).megabytes, MEGABYTES, 256)


def standard_figures(bench: Bench) -> Iterator[Figure]:
    yield from source_figures(bench, "lockdep", "report", "lockdep-1.data", "lockdep-10.data",
                              goal=20, floor=8)
    yield from source_figures(bench, "contention", "contention", "contention-4.data",
                              "contention-40.data", goal=30, floor=10)
    yield Figure("lockdep.data.zst: beside zstd -d and a plain run",
                 bench.beside_unpacking, FASTER, 1)
    yield Figure("lockdep.data.zst: memory", lambda: bench.on_compressed().megabytes, MEGABYTES, 64)
    yield Figure("lockdep.dat: beside trace-cmd report",
                 lambda: bench.beside_trace_cmd(bench.inputs.real("lockdep.dat")), FASTER, 15)
    yield Figure("lockdep.dat: memory",
                 lambda: bench.on("report", "lockdep.dat").megabytes, MEGABYTES, 64)
    for command in ("blame", "order", "hist"):
        yield from view_figures(bench, command, "lockdep-10.data")
    yield Figure("tiny.data: start-up, beside perf lock contention",
                 lambda: bench.beside_perf("contention", bench.inputs.tiny(), "report"), FASTER, 3)


def file_figures(bench: Bench, path: pathlib.Path) -> Iterator[Figure]:
    """For a recording of the user's own, which has no goals."""

    def command() -> str:
        return "report" if bench.json("info", path)["events"].get("lock_acquire") else "contention"

    def beside_peer() -> float:
        if bench.json("info", path)["recordings"][0]["format"] == "trace.dat":
            return bench.beside_trace_cmd(path)
        return bench.beside_perf(command(), path)

    yield Figure(f"{path.name}: beside its recorder's tool", beside_peer, FASTER)
    yield Figure(f"{path.name}: beside reading it",
                 lambda: bench.beside_reading(command(), path), AS_LONG)
    yield Figure(f"{path.name}: memory", lambda: bench.ours(command(), path).megabytes, MEGABYTES)
