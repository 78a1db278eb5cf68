"""diff: which rows meet, the verdicts, and the gate."""

from tests import builder as b
from tests.cli.gate_support import HOSTILE, KNOWN, MS, Case, real_runs

GATE = ("--fail-on", "wait_total>+20%")
WAIT = ("-F", "wait_total")


class Rows(Case):
    def test_rows_meet_across_boots_and_builds_and_the_largest_change_is_first(self):
        old = self.waits("old", {"steady": 50 * MS, "slower": 10 * MS, "faster": 90 * MS,
                                 "cured": 5 * MS})
        new = self.waits("new", {"added": 70 * MS, "faster": 9 * MS, "slower": 60 * MS,
                                 "steady": 52 * MS}, text=0xFFFFFFFF9A000000)
        self.assertEqual(
            self.rows("diff", old, new, *WAIT, fields="caller before after change_pct verdict"),
            [("faster", 90 * MS, 9 * MS, -90, "better"), ("added", 0, 70 * MS, None, "new"),
             ("slower", 10 * MS, 60 * MS, 500, "worse"), ("cured", 5 * MS, 0, -100, "gone"),
             ("steady", 50 * MS, 52 * MS, 4, "same")])
        result = self.json("diff", old, new)
        self.assertEqual(result["by"], ["caller", "type"])
        self.assertEqual({name: (total["before"], total["after"])
                          for name, total in result["total"].items()},
                         {"wait_total": (155 * MS, 191 * MS), "contended": (4, 4)})
        self.assertIn("3 more before and 3 more after", self.lockscope("diff", old, new).stdout)
        self.assertIn(("steady", "unclear"),
                      self.rows("diff", old, new, "--threshold", "3%", fields="caller verdict"))

    def test_lockdep_is_by_class_and_has_holds(self):
        result = self.json("diff", KNOWN, KNOWN)
        self.assertEqual((result["by"], list(result["total"])),
                         (["class"], ["wait_total", "contended", "hold_total"]))
        self.assertEqual({row["verdict"] for row in result["rows"]}, {"same"})

    def test_without_symbols_rows_do_not_meet_on_addresses(self):
        old = self.waits("old", {"a": 5 * MS, "b": 5 * MS}, symbols=False)
        new = self.waits("new", {"a": 5 * MS, "b": 5 * MS}, symbols=False, text=0xFFFFFFFF9A000000)
        self.assertEqual(self.rows("diff", old, new, *WAIT, *GATE, code=3, fields="caller after verdict"),
                         [(None, 10 * MS, "same")])
        self.assertIn("addresses cannot be compared", self.lockscope("diff", old, new).stderr)

    def test_keys_of_one_boot_are_explained(self):
        for flags, advice in [(["-l"], "--by class"), (["--by", "site"], "--by caller"),
                              (["-t"], "--by comm"), (["--by", "file"], "differs between runs"),
                              (["-L", "#1"], "name the class"), (["-L", "!#1"], "name the class")]:
            self.assertIn(advice, self.error("diff", KNOWN, KNOWN, *flags))

    def test_a_renamed_function_is_pointed_out(self):
        old = self.waits("old", {"do_munmap": 40 * MS, "unrelated": 2 * MS})
        new = self.waits("new", {"do_vmi_munmap": 25 * MS, "other": 300 * MS})
        self.assertEqual(dict(self.rows("diff", old, new, *WAIT, fields="caller maybe_renamed")),
                         {"do_munmap": "do_vmi_munmap, mutex", "do_vmi_munmap": "do_munmap, mutex",
                          "unrelated": None, "other": None})
        self.assertIn("Renamed? 'mutex@do_munmap'", self.lockscope("diff", old, new).stdout)

    def test_normalising(self):
        old = self.waits("old", {"f": [10 * MS] * 2})
        new = self.waits("new", {"f": [10 * MS] * 8}, length=4000 * MS)
        self.assertIn("differ in length", self.lockscope("diff", old, new).stderr)
        self.assertEqual(self.lockscope("diff", old, new, "--per-second", *GATE).stderr, "")
        self.assertEqual(self.rows("diff", old, new, "--per", "100,200", "-F",
                                   "wait_total,contended,wait_max", fields="before after"),
                         [(200_000, 400_000), (0.02, 0.04), (10 * MS, 10 * MS)])
        # --min-change is about the run, or a large divisor would let everything pass.
        self.lockscope("diff", old, new, "--per", "1000000,1000000", *GATE, code=1)

    def test_different_sources_are_pointed_out_and_not_judged(self):
        files = self.named("old", {"a": MS}), self.waits("new", {"f": MS})
        self.assertIn("the sources differ", self.lockscope("diff", *files).stderr)
        self.lockscope("diff", *files, *GATE, code=3)

    def test_bad_usage(self):
        for words, message in [
                ([KNOWN], "runs before"), ([KNOWN] * 3, "--vs"), ([KNOWN, KNOWN, "--vs"], "runs after"),
                (["--vs", KNOWN, KNOWN], "runs before"), ([KNOWN, "missing"], "no run after")]:
            self.assertIn(message, self.error("diff", *words))
        for flag, text, message in [
                ("--fail-on", "wait_total", "Quote it"), ("--fail-on", "wait_totl>+1%", "wait_total"),
                ("--fail-on", "wait_total>+5", "not a duration"),
                ("--fail-on", "contended>+5ms", "not a count"),
                ("--fail-on", "wait_total<+5%", "change that fails"), ("--per", "0,1", "more than 0"),
                ("--per", "1,2,3", "each input"), ("--min-share", "x", "percentage"),
                ("--format", "junit", "add --fail-on")]:
            self.assertIn(message, self.error("diff", KNOWN, KNOWN, flag, text))


class Gate(Case):
    def gate(self, old, new, *flags, code):
        """Four equal runs a side have no noise, so only the rule decides."""
        self.lockscope("diff", *[self.waits("old", old)] * 4, "--vs", *[self.waits("new", new)] * 4,
                       *flags, code=code)

    def test_relative_and_absolute_rules(self):
        for rule, code in [("wait_total>+49%", 1), ("wait_total>+50%", 0), ("wait_total >= 50 %", 1),
                           ("wait_total>+9ms", 1), ("wait_total>+10MS", 0), ("contended>+1", 1),
                           ("contended>+2", 0), ("wait_max<-25%", 1), ("wait_max<-11ms", 0)]:
            with self.subTest(rule):
                self.gate({"f": 20 * MS}, {"f": [10 * MS] * 3}, "--fail-on", rule, code=code)

    def test_small_rows_and_small_changes_do_not_fail(self):
        old, new = {"big": 900 * MS, "small": 2 * MS}, {"big": 900 * MS, "small": 9 * MS}
        self.gate(old, new, *GATE, code=0)
        self.gate(old, new, "--fail-on", "wait_p99>+20%", code=0)
        self.gate(old, new, *GATE, "--min-share", "0.5%", code=1)
        self.gate({"f": 1000}, {"f": 900_000}, *GATE, code=0)
        self.gate({"f": 1000}, {"f": 900_000}, *GATE, "--min-change", "100us", code=1)
        self.gate({"f": MS}, {"f": [MS] * 3}, "--fail-on", "contended>+20%", "--min-change", "3", code=0)

    def test_many_small_rows_fail_as_the_total(self):
        self.gate({f"f{n}": MS for n in range(100)}, {f"f{n}": 2 * MS for n in range(100)}, *GATE, code=1)

    def test_a_new_row_is_a_regression(self):
        self.gate({"f": 500 * MS}, {"f": 500 * MS, "g": 20 * MS}, *GATE, code=1)
        self.gate({"f": 500 * MS}, {"f": 500 * MS, "g": 2 * MS}, *GATE, code=0)

    def test_filters_set_the_scope(self):
        old, new = {"f": 20 * MS, "g": 20 * MS}, {"f": 20 * MS, "g": 90 * MS}
        self.gate(old, new, *GATE, "-S", "f", code=0)
        self.gate(old, new, *GATE, "-S", "g", code=1)

    def test_a_hang_fails_even_if_the_total_falls(self):
        old = self.waits("old", {"f": [10 * MS] * 50})
        hung = self.waits("hung", {"f": 10 * MS}, hung={"f": 200 * MS})
        self.assertEqual(self.rows("diff", old, hung, *WAIT, *GATE, code=1,
                                   fields="after hang_ns verdict"), [(210 * MS, 200 * MS, "worse")])
        self.lockscope("diff", hung, hung, *GATE)
        self.lockscope("diff", old, self.waits("busy", {"f": [10 * MS] * 49}, hung={"f": 9 * MS}), *GATE)

    def test_a_hang_in_one_run_of_five_is_not_lost_in_the_median(self):
        runs = [self.waits(f"run{n}", {"f": (10 + n) * MS}) for n in range(5)]
        hung = self.waits("hung", {"f": 10 * MS}, hung={"f": 800 * MS})
        self.assertIn("never ended",
                      self.lockscope("diff", *runs, "--vs", *runs[1:], hung, *GATE, code=1).stderr)

    def test_with_four_runs_a_side_noise_is_same(self):
        old = [self.waits(f"old{ms}", {"f": ms * MS}) for ms in (10, 20, 30, 90)]
        new = [self.waits(f"new{ms}", {"f": ms * MS}) for ms in (12, 40, 50, 80)]
        [row] = self.json("diff", *old, "--vs", *new, *WAIT)["rows"]
        self.assertEqual((row["before"], row["after"], row["before_spread_pct"], row["verdict"]),
                         (25 * MS, 45 * MS, 160, "same"))
        self.assertGreater(row["p_value"], 0.3)
        self.assertEqual(self.rows("diff", *old[:3], "--vs", *new, *WAIT, *GATE, code=3,
                                   fields="p_value verdict"), [(None, "unclear")])

    def test_a_real_slowed_mutex_is_caught_and_real_noise_is_not(self):
        rows = self.rows("diff", *real_runs("before"), "--vs", *real_runs("after"), *GATE, code=1,
                         fields="class measure verdict p_value")
        self.assertEqual([row[:3] for row in rows if row[2] != "same"],
                         [("lab_config_mutex", "wait_total", "worse"),
                          ("lab_config_mutex", "hold_total", "worse")])
        self.assertAlmostEqual(rows[0][3], 2 / 924, places=6)
        self.assertEqual(set(self.rows("diff", *real_runs("before"), "--vs", *real_runs("same"), *GATE,
                                       fields="verdict")), {("same",)})


class Evidence(Case):
    def test_lost_events(self):
        old = self.waits("old", {"f": 10 * MS})
        for ms, code in [(10, 0), (90, 1)]:
            lossy = self.waits("lossy", {"f": ms * MS}, more=[b.sample(800 * MS), b.lost(900 * MS, 1)])
            self.assertIn("of the events were lost", self.lockscope("diff", old, lossy, *GATE, code=3).stderr)
            self.lockscope("diff", old, lossy, *GATE, "--max-lost", "50%", code=code)
        self.lockscope("diff", lossy, old, *GATE, code=3)
        self.lockscope("diff", old, lossy)

    def test_discarded_wait_time_is_a_share_of_all_waiting_whatever_the_filters(self):
        lossy = self.waits("lossy", {"f": [MS] * 200, "g": 1000}, more=[
            *b.wait(300 * MS, 350 * MS, 64, tid=9), b.lost(320 * MS, 1)])
        self.assertIn("20% of the wait time", self.lockscope("diff", lossy, lossy, *GATE, code=3).stderr)
        self.lockscope("diff", lossy, lossy, *GATE, "--max-discarded", "25", "--tid", "!9")

    def test_a_truncated_file(self):
        whole = self.waits("whole", {"f": MS})
        self.assertIn("Cannot judge: cut: the recording is truncated",
                      self.lockscope("diff", whole, self.truncated(), *GATE, code=3).stderr)

    def test_a_measure_that_the_source_lacks_and_the_order_of_exit_codes(self):
        old, new = self.waits("old", {"f": 10 * MS}), self.waits("new", {"f": 30 * MS})
        holds = ("--fail-on", "hold_total>+20%")
        self.assertIn("hold_total needs hold times", self.lockscope("diff", old, new, *holds, code=3).stderr)
        self.lockscope("diff", old, new, *holds, *GATE, code=1)
        self.assertEqual(self.json("diff", old, "--vs", old, "missing", *GATE, code=2)["gate"]["verdict"],
                         "unknown")


class ForCi(Case):
    def setUp(self):
        super().setUp()
        self.files = (self.named("old", {HOSTILE: 10 * MS, "total": 90 * MS}),
                      self.named("new", {HOSTILE: 60 * MS, "total": 88 * MS}))

    def test_junit(self):
        cases = self.junit("diff", *self.files, *GATE, "--fail-on", "runnable_total>+1%", code=1)
        self.assertEqual({name: tag for (_, name), tag in cases.items()}, {
            "wait_total>+20%: total": "system-out", "wait_total>+20%: total (2)": "system-out",
            "wait_total>+20%: a<b>&\"|`\\x1b[1m\\uffff": "failure",
            "runnable_total>+1%": "error", "runnable_total>+1% (2)": "error"})

    def test_markdown(self):
        rows, text = self.markdown("diff", *self.files, *WAIT, *GATE, code=1)
        self.assertEqual([row[1:] for row in rows[1:]], [
            ["wait_total", "10.0 ms", "60.0 ms", "+50.0 ms", "+500.0%", "worse, FAILS"],
            ["wait_total", "90.0 ms", "88.0 ms", "-2.00 ms", "-2.2%", "same"],
            ["wait_total", "100 ms", "148 ms", "+48.0 ms", "+48.0%", "unclear"]])
        self.assertTrue(rows[1][0].startswith("a<b>&\"|`\\x1b[1m"))
        self.assertIn("FAILED: wait_total>+20%", text)

    def test_markdown_leads_with_the_verdict_and_folds_the_table(self):
        for files, code, heading in (self.files, 1, "### Failed: "), (self.files[:1] * 2, 0, "### Passed\n"):
            text = self.lockscope("diff", *files, *GATE, "--format", "markdown", code=code).stdout
            shown, folded = text.split("<details>")
            self.assertTrue(shown.startswith(heading), shown)
            self.assertEqual("more waits" in shown or "longer waits" in shown, code == 1)
            self.assertNotIn("| measure |", shown)
            self.assertRegex(folded, r"(?s)\| measure \|.*</details>\n$")

    def test_a_failing_row_is_shown_beyond_the_row_limit(self):
        files = self.named("a", {"x": 10 * MS, "y": 90 * MS}), self.named("b", {"x": 20 * MS, "y": 105 * MS})
        self.assertEqual(self.rows("diff", *files[:1] * 4, "--vs", *files[1:] * 4, *WAIT, *GATE, "-E", "1",
                                   code=1, fields="class"), [("y",), ("x",)])
