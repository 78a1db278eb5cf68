"""Times whole commands, and prints each result as it comes."""

import dataclasses
import pathlib
import resource
import shlex
import statistics
import subprocess
import tempfile
import time

LEAST_SECONDS = 1.0  # a quick command is repeated until it has run for this long
LINE = "{:>9} {:>19} {:>9} {:>9}  {}"

Word = str | pathlib.Path


class Failed(Exception):
    """A command did not do its job."""


class Unavailable(Exception):
    """An input is missing, or a peer cannot read it. That says nothing about lockscope."""


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float


def brief(command: tuple[Word, ...]) -> str:
    return shlex.join(word.name if isinstance(word, pathlib.Path) else word for word in command)


def check(run: "subprocess.CompletedProcess[str]") -> str:
    """Returns the output of a command that succeeded."""
    if run.returncode:
        cause = "".join(run.stderr.strip().splitlines()[:1])
        raise Failed(f"exit code {run.returncode}: {cause}")
    return run.stdout


def output_of(*command: Word) -> str:
    return check(subprocess.run(command, capture_output=True, text=True, errors="replace"))


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_once(command: tuple[Word, ...]) -> Cost:
    """GNU time gives the peak: a child of Python would count Python's memory as its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        cpu_before, start = children_cpu_seconds(), time.perf_counter()
        check(subprocess.run(["/usr/bin/time", "-f", "%M", "-o", peak.name, *command],
                             stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                             stderr=subprocess.PIPE, text=True, errors="replace"))
        return Cost(time.perf_counter() - start, children_cpu_seconds() - cpu_before,
                    int(peak.read()) * 1024 / 1e6)


class Stopwatch:
    """Measures a command once, however many figures rest on it."""

    def __init__(self, runs: int) -> None:
        self.runs = runs
        self.costs: dict[tuple[Word, ...], Cost] = {}
        print(LINE.format("median", "range", "CPU", "peak", "command"), flush=True)

    def cost(self, *command: Word) -> Cost:
        if command not in self.costs:
            self.costs[command] = self.measure(command)
        return self.costs[command]

    def measure(self, command: tuple[Word, ...]) -> Cost:
        run_once(command)  # fills the page cache
        runs: list[Cost] = []
        while len(runs) < self.runs or sum(run.seconds for run in runs) < LEAST_SECONDS:
            runs.append(run_once(command))
        seconds = [run.seconds for run in runs]
        cost = Cost(statistics.median(seconds), statistics.median(run.cpu_seconds for run in runs),
                    max(run.megabytes for run in runs))
        print(LINE.format(f"{cost.seconds:.3f} s", f"{min(seconds):.3f} - {max(seconds):.3f} s",
                          f"{cost.cpu_seconds:.3f} s", f"{cost.megabytes:,.0f} MB", brief(command)),
              flush=True)
        return cost
