"""Tables past the sizes at which their rows are packed, merged or folded early."""

import collections
import re
import subprocess

from tests.cli.support import Case
from tests.cli.test_threads import GENERATOR


class ManyRows(Case):
    def test_the_top_of_very_many_locks_is_the_head_of_their_whole_table(self):
        for source, events, order in ("contention", "140000", "wait_avg"), ("lockdep", "200000", "hold_max"):
            subprocess.check_output([GENERATOR, source, "big.data", events], cwd=self.folder)
            whole, top = (self.json("report", "big.data", "--by", "lock", "-k", order, "-E", count)
                          for count in (0, 500))
            self.assertGreater(len(whole["rows"]), 40000)
            self.assertGreater(max(row["lock_id"] for row in top["rows"]), 30000)
            self.assertTrue(top["rows"] == whole["rows"][:500], source)
            self.assertEqual(top["total"], whole["total"])

    def test_very_many_nameless_locks_add_up_by_name_as_by_class(self):
        subprocess.check_output([GENERATOR, "contention", "big.data", "360000"], cwd=self.folder)
        by_name = self.rows("big.data", "--by", "name", fields="instances name contended wait_total_ns")
        by_class = self.rows("big.data", "--by", "class", fields="class contended wait_total_ns")
        self.assertEqual([row[1:] for row in by_name], by_class)
        self.assertGreater(sum(row[0] for row in by_name), 100000)

    def test_a_table_beyond_the_caches_adds_up_to_a_small_one(self):
        subprocess.check_output([GENERATOR, "contention", "big.data", "60000"], cwd=self.folder)
        for command, key, field, measure in (("report", "type", "type", "contended"),
                                             ("blame", "holder", "holder", "inferred_total_ns")):
            fields = f"{field} wait_total_ns {measure}"
            fine = self.rows(command, "big.data", "--by", f"{key},thread", "-E", 0, fields=fields)
            sums = collections.defaultdict(lambda: (0, 0))
            for value, ns, amount in fine:
                sums[value] = (sums[value][0] + ns, sums[value][1] + amount)
            self.assertGreater(len(fine), 5000)
            self.assertEqual(sums, {value: tuple(rest) for value, *rest
                                    in self.rows(command, "big.data", "--by", key, "-E", 0, fields=fields)})

    def test_a_summary_without_a_size_limit_folds_nothing_however_many_locks_it_has(self):
        subprocess.check_output([GENERATOR, "contention", "big.data", "120000"], cwd=self.folder)
        self.lockscope("save", "big.data", "--max-size", 0, "--output", "big.locks")
        self.assertEqual(*(self.rows("report", name, "--by", "comm", "-E", 0, fields="comm contended")
                           for name in ("big.locks", "big.data")))

    def test_a_summary_of_very_many_rows_folds_thread_names_early_and_bounds_them(self):
        subprocess.check_output([GENERATOR, "lockdep", "big.data", "200000"], cwd=self.folder)
        for jobs in 1, 8:
            self.lockscope("save", "big.data", "--max-size", "500kB", "--jobs", jobs, "--output", f"{jobs}.locks")
        text = (self.folder / "1.locks").read_text()
        self.assertTrue(text == (self.folder / "8.locks").read_text())
        fields = "contended wait_total_ns wait_max_ns"
        saved, recorded = (self.json("report", name)["total"] for name in ("1.locks", "big.data"))
        self.assertEqual(*([total[key] for key in fields.split()] for total in (saved, recorded)))
        bounds = re.search(r'folded key="comm" waits=(\d+) wait_total_ns=(\d+) wait_max_ns=(\d+)', text)
        listed = {row[0] for row in self.rows("report", "1.locks", "--by", "comm", "-E", 0, fields="comm")}
        hidden = [row[1:] for row in self.rows("report", "big.data", "--by", "comm", "-E", 0, fields=f"comm {fields}")
                  if row[0] not in listed]
        self.assertGreater(len(hidden), 100)
        for bound, values in zip(bounds.groups(), zip(*hidden)):
            self.assertGreaterEqual(int(bound), max(values))
        self.assertLess(int(bounds[2]), recorded["wait_total_ns"] / 20)
