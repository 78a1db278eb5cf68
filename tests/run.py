"""run.py TEST...: runs tests on all CPUs, and ends with a line of counts.

A test is a folder of unittest modules or a cmocka program. Only failures show their output.
"""

import collections
import concurrent.futures
import functools
import io
import itertools
import os
import re
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator

Outcome = tuple[collections.Counter[str], str]


def cases_of(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from cases_of(test) if isinstance(test, unittest.TestSuite) else [test]


def run_class(cases: list[unittest.TestCase]) -> Outcome:
    output = io.StringIO()
    result = unittest.TextTestRunner(output).run(unittest.TestSuite(cases))
    # Several subtests of one test can fail, or be skipped.
    failed, skipped = ({getattr(test, "test_case", test).id() for test, _ in listed}
                       for listed in (result.failures + result.errors, result.skipped))
    failed |= {test.id() for test in result.unexpectedSuccesses}
    counts = collections.Counter(failed=len(failed), skipped=len(skipped - failed),
                                 passed=max(0, result.testsRun - len(failed | skipped)))
    return counts, output.getvalue()


def run_program(path: str) -> Outcome:
    run = subprocess.run([path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                         errors="replace", check=False)
    started, passed, skipped = (len(set(re.findall(rf"^\[ *{mark} *\] (\w+)$", run.stdout, re.M)))
                                for mark in ("RUN", "OK", "SKIPPED"))
    # A sanitizer can fail a program after its last test has passed.
    failed = max(started - passed - skipped, int(run.returncode != 0 or not started))
    counts = collections.Counter(passed=passed, skipped=skipped, failed=failed)
    return counts, f"{run.stdout}{path} exited with {run.returncode}\n"


def run_job(path: str, number: int | None) -> Outcome:
    return run_program(path) if number is None else run_class(classes_in(path)[number])


@functools.cache
def classes_in(folder: str) -> list[list[unittest.TestCase]]:
    cases = cases_of(unittest.TestLoader().discover(folder, top_level_dir="."))
    return [list(group) for _, group in itertools.groupby(cases, type)]


def main() -> int:
    start = time.monotonic()
    total: collections.Counter[str] = collections.Counter()
    # The modules are loaded before the pool forks, so that its processes need not load them again.
    jobs = [(path, number) for path in sys.argv[1:]
            for number in (range(len(classes_in(path))) if os.path.isdir(path) else [None])]
    with concurrent.futures.ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for job in concurrent.futures.as_completed(pool.submit(run_job, *job) for job in jobs):
            counts, output = job.result()
            total.update(counts)
            if counts["failed"]:
                print(output, flush=True)
    print(f"Ran {sum(total.values())} tests in {time.monotonic() - start:.0f} s: "
          f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return int(total["failed"] > 0 or not total["passed"])


if __name__ == "__main__":
    sys.exit(main())
