"""Real recordings of locks with a known story, against the kernel's and the workload's counts."""

import re

from tests.cli.support import TESTDATA, Case

RECORDINGS = [TESTDATA / "known.data", TESTDATA / "known-trace.dat"]


def kernel_counts(path):
    """Contentions and acquisitions by class, from a copy of /proc/lock_stat."""
    counts = {}
    for line in path.read_text().splitlines():
        found = re.match(r"\s*(\S+?)(?:/\d+)?(?:#\d+)?(?:-[RW])?:((?:\s+[\d.]+){12})$", line)
        if found:
            numbers = found[2].split()
            before = counts.get(found[1], (0, 0))
            counts[found[1]] = (before[0] + int(numbers[1]), before[1] + int(numbers[7]))
    return counts


class KnownStory(Case):
    def test_counts_equal_the_kernels_own(self):
        for path in RECORDINGS:
            ours = {name: tuple(counts) for name, *counts in self.rows(path, fields="class contended acquired")}
            kernels = kernel_counts(path.with_suffix(".lock_stat"))
            self.assertGreater(len(ours), 15)
            self.assertEqual(ours, {name: kernels[name] for name in ours})

    def test_acquisitions_equal_the_workloads_calls(self):
        for path in RECORDINGS:
            self.assertEqual(self.rows(path, "-L", "lab_hot_spin", "--by", "comm,caller", "-k", "acquired",
                                       fields="comm caller acquired"),
                             [("spin-short", "lab_short_path", 200), ("spin-long", "lab_long_path", 50)])
            self.assertEqual(self.rows(path, "-L", "&bucket->lock", "-l", "-k", "acquired", fields="acquired"),
                             [(270,)] + [(30,)] * 7)

    def test_the_planted_causes_are_found(self):
        for path in RECORDINGS:
            self.assertEqual(self.rows("blame", path, "-L", "lab_config_mutex", fields="holder")[0],
                             ("lab_slow_writer",))
            self.assertIn((["lab_outer_mutex", "lab_inner_mutex"], "lab_chain_tail"),
                          self.rows("blame", path, "--chains", fields="chain root"))
            self.assertEqual(self.rows("order", path, fields="cycle"), [(["lab_order_a", "lab_order_b"],)])

    def test_every_grouping_adds_up_to_the_same_total(self):
        for path in RECORDINGS:
            for by in ("thread", "cpu,context", "time", "comm,holder-thread"):
                report = self.json(path, "--by", by)
                self.assertEqual(sum(row["wait_total_ns"] for row in report["rows"]),
                                 self.json(path)["total"]["wait_total_ns"])

    def test_the_number_of_jobs_changes_no_byte(self):
        for path in RECORDINGS:
            for command in (["--by", "lock,stack"], ["blame", "-v"], ["intervals"], ["order"]):
                outputs = {self.lockscope(*command, path, "--format", "json", "--jobs", jobs).stdout
                           for jobs in (1, 2, 16)}
                self.assertEqual(len(outputs), 1)
