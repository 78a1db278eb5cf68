"""Times lockscope beside its peers. A missed goal is only reported; a wrong result fails."""

import argparse
import os
import pathlib
import re
import shlex
import subprocess
import sys

from tests.bench.figures import FASTER, MEGABYTES, Bench, Figure, file_figures, standard_figures
from tests.bench.inputs import Inputs
from tests.bench.measure import Failed, Stopwatch, Unavailable


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--program", type=pathlib.Path, required=True)
    parser.add_argument("--generator", type=pathlib.Path, required=True)
    parser.add_argument("--folder", type=pathlib.Path, required=True, help="of the standard inputs")
    parser.add_argument("--runs", type=int, default=3, help="the least number of timed runs")
    parser.add_argument("--only", default="", help="a regular expression for names of figures")
    parser.add_argument("files", type=pathlib.Path, nargs="*", help="instead of the standard inputs")
    return parser.parse_args()


def version_of(tool: str) -> str:
    """trace-cmd tells its version only in its usage, so the exit code does not count."""
    told = subprocess.getoutput(f"{shlex.quote(tool)} --version")
    found = re.search(r"\d+\.\d+[.\d]*", told)
    return f"{os.path.basename(tool)} {found[0] if found else '(not found)'}"


def describe_machine(program: pathlib.Path) -> str:
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    tools = map(version_of, (str(program), "perf", "trace-cmd", "zstd"))
    return (f"{len(os.sched_getaffinity(0))} CPUs, {model[1] if model else os.uname().machine}, "
            f"load {os.getloadavg()[0]:.1f}\n{', '.join(tools)}\n")


def judge(figure: Figure, value: float) -> str:
    line = f"{value:8.{0 if figure.unit == MEGABYTES else 2}f} {figure.unit:13}"
    for label, limit in (("goal", figure.goal), ("floor", figure.floor)):
        if limit is not None:
            verdict = "met" if figure.meets(value, limit) else "MISSED"
            line += f"  {label} {'>=' if figure.unit == FASTER else '<='} {limit:<4g} {verdict:6}"
    return line.rstrip()


def main() -> int:
    arguments = parse_arguments()
    print(describe_machine(arguments.program))
    bench = Bench(arguments.program.resolve(),
                  Inputs(arguments.folder, arguments.generator.resolve()),
                  Stopwatch(arguments.runs))
    figures = [figure for path in arguments.files for figure in file_figures(bench, path)]
    results, failed = [], False
    for figure in figures or standard_figures(bench):
        if not re.search(arguments.only, figure.name):
            continue
        try:
            results.append((figure.name, judge(figure, figure.find())))
        except Unavailable as reason:
            results.append((figure.name, f"not measured: {reason}"))
        except Failed as failure:
            results.append((figure.name, f"FAILED: {failure}"))
            failed = True
    if not results:
        sys.exit("no figure's name matches --only")
    print()
    width = max(len(name) for name, _ in results)
    for name, result in results:
        print(f"{name:{width}}  {result}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
