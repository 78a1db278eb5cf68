"""A generated 256-CPU recording gives its true totals, and the same bytes for any --jobs.

These tests also run under ThreadSanitizer, which is slow: keep their inputs just large enough for
several threads to have work.
"""

import gzip
import json
import os
import subprocess

from tests.cli.support import ROOT, Case

GENERATOR = os.environ.get("BIG_SERVER", str(ROOT / "build/default/tests/bench/big_server"))


class Threads(Case):
    def check_source(self, source, *queries):
        truth = json.loads(subprocess.check_output([GENERATOR, source, "big.data", "40000"],
                                                   cwd=self.folder))
        for query in queries:
            one, many = (self.lockscope(*query.split(), "big.data", "--format", "json",
                                        "--jobs", jobs).stdout for jobs in (1, 8))
            self.assertTrue(one == many, f"{query} depends on --jobs")
            total = json.loads(one)["total"]
            self.assertEqual({key: total[key] for key in truth["total"]}, truth["total"])

    def test_lockdep(self):
        self.check_source("lockdep", "report", "report --by caller")

    def test_contention(self):
        self.check_source("contention", "contention", "report --by lock -E 100")

    def test_findings_summaries_and_several_inputs(self):
        for source in "contention", "lockdep":
            subprocess.check_output([GENERATOR, source, source, "30000"], cwd=self.folder)
        for query in "explain contention", "save lockdep", "report --by file,class lockdep lockdep":
            one, many = (self.lockscope(*query.split(), "--jobs", jobs).stdout for jobs in (1, 8))
            self.assertTrue(one == many, f"{query} depends on --jobs")

    def test_a_spool(self):
        subprocess.check_output([GENERATOR, "contention", "big.data", "100000"], cwd=self.folder)
        data = (self.folder / "big.data").read_bytes()
        self.assertGreater(len(data), 16 << 20)
        query = ("contention", "--kallsyms", "big.data.kallsyms", "--format", "csv", "--jobs", 8)
        expected = self.lockscope(*query, "big.data").stdout
        for stdin in (data, gzip.compress(data, 1)):
            self.assertTrue(self.lockscope(*query, "-", stdin=stdin).stdout == expected)
