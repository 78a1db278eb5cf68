"""Holders from the contention tracepoints, and locks by name in tables and filters."""

from tests import builder as b
from tests import holder_accuracy
from tests.cli.scenario import A, B, Scenario, take

BY_THREAD = ("blame", "--by", "holder-thread")
FIELDS = "holder_tid wait_total_ns holder_from"


class Holders(Scenario):
    def spin(self, start, stop, tid):
        return b.wait(start, stop, A, b.SPINLOCK, tid=tid, cpu=tid,
                      stack=self.called_by(f"taker{tid}", primitive="_raw_spin_lock"))

    def test_a_spinlock_is_held_by_the_last_to_get_it_while_others_wait(self):
        self.record(self.spin(10, 100, 1), self.spin(50, 300, 2), self.spin(60, 700, 3), self.spin(900, 950, 1))
        self.assertEqual(self.rows("blame", "--by", "holder", fields="holder wait_total_ns holder_from"),
                         [("taker1", 400, "inferred"), ("taker2", 400, "inferred"), (None, 230, None)])

    def test_a_holder_that_queues_again_holds_nothing(self):
        self.record(self.spin(10, 100, 1), self.spin(50, 400, 2), self.spin(200, 500, 1))
        self.assertEqual(self.rows(*BY_THREAD, "--tid", 1, fields=FIELDS),
                         [(None, 290, None), (2, 100, "inferred")])
        self.assertEqual(self.rows(*BY_THREAD, "--tid", 2, fields=FIELDS), [(None, 250, None), (1, 100, "inferred")])

    def test_an_rwsem_has_no_holder_without_traced_releases(self):
        self.record(b.wait(10, 100, A, b.RWSEM_WRITE, tid=1), b.wait(50, 300, A, b.RWSEM_WRITE, tid=2))
        self.assertEqual(self.rows(*BY_THREAD, fields=FIELDS), [(None, 340, None)])

    def test_a_release_is_charged_from_the_last_acquisition_by_anyone(self):
        self.record(b.wait(10, 1000, A, tid=1), b.wait(20, 600, A, tid=2), b.contended_release(900, A, tid=3))
        self.assertEqual(self.rows(*BY_THREAD, "--tid", 1, fields=FIELDS),
                         [(None, 690, None), (3, 300, "inferred")])

    def test_a_releaser_is_not_charged_from_before_its_fork(self):
        self.record(b.wait(10, 1000, A, b.PCPU_READ, tid=1), b.fork(900, 7, 2),
                    b.contended_release(950, A, tid=7))
        self.assertEqual(self.rows(*BY_THREAD, fields=FIELDS), [(None, 940, None), (7, 50, "releaser")])

    def test_a_release_that_is_traced_late_keeps_both_holds(self):
        self.record(b.wait(1, 100, A, tid=1), b.wait(2, 200, A, tid=2), b.wait(3, 400, A, tid=3),
                    b.contended_release(205, A, tid=1), b.contended_release(390, A, tid=2))
        self.assertEqual(self.rows("--by", "thread", "-k", "hold_total", fields="tid hold_total_ns")[:2],
                         [(2, 190), (1, 100)])

    def test_hand_over_is_the_waiting_from_a_release_to_the_next_end(self):
        self.record(b.wait(10, 130, A, tid=1), b.wait(20, 500, A, tid=2),
                    b.contended_release(100, A, tid=3), b.contended_release(450, A, tid=1))
        self.assertEqual(self.rows("--by", "thread", fields="tid handover_total_ns"), [(2, 80), (1, 30)])
        self.record(take(10, 10, 100), take(20, 140, 150, tid=2))
        self.assertEqual(self.total(fields="handover_total_ns"), (40,))


class Selection(Scenario):
    def setUp(self):
        super().setUp()
        self.record(take(1, 10, 20, name="&mm->mmap_lock", stack=self.called_by("vm_mmap_pgoff")),
                    take(30, 35, 40, B, name="a,b", tid=2, stack=self.called_by("other")))

    def test_a_lock_is_found_by_its_last_part_and_as_a_table_shows_it(self):
        for pattern, names in [("mmap_lock", ["&mm->mmap_lock"]), ("lock", []), ("a,b", ["a,b"]),
                               ("!mmap_lock", ["a,b"]), ("*,!mmap_lock", ["a,b"])]:
            self.assertEqual([row["name"] for row in self.json("--by", "name", "-L", pattern)["rows"]], names)

    def test_any_item_can_be_negated(self):
        for flags in ("--tid", "!1"), ("-S", "!vm_mmap_pgoff"):
            self.assertEqual(self.rows(*flags, fields="class"), [("a,b",)])
        self.assertEqual(self.rows("-Y", "!mutex", fields="class"), [])

    def test_a_function_that_no_stack_has_is_taken_as_a_part_of_a_name(self):
        self.assertEqual(self.rows("-S", "vm_mmap", fields="class"), [("&mm->mmap_lock",)])

    def test_rows_by_name_are_the_same_when_there_are_too_many_locks_to_fold(self):
        time, count = 0x1122334455667788, 200_010
        self.write("perf.data", b.perf_copies(b.wait(time, time + 3, A, stack=self.called_by("f")), {
            time: range(1, 10 * count, 10), time + 3: range(4, 10 * count, 10), A: range(A, A + 8 * count, 8)}))
        self.write("perf.data.kallsyms", self.kernel.kallsyms())
        self.assertEqual(self.rows("--by", "name", fields="name instances wait_total_ns"),
                         [("mutex@f", 200_010, 600_030)])


class UnknownHolder(Scenario):
    def test_a_hang_without_a_culprit_says_what_is_missing(self):
        second = 1_000_000_000

        def stuck(caller):
            return b.begin(second, A, b.RWSEM_WRITE, stack=self.called_by(caller, primitive="down_write"))

        switch = b.sched_switch(10, 0, 2, tid=3, stack=self.kernel.stack("__schedule", "schedule", "pipe_write"))
        futex = [b.futex_enter(second, 64, user_stack=[4200]), b.futex_enter(5 * second, 128, tid=2),
                 b.futex_exit(5 * second + 1, tid=2)]
        reasons = {"context switches|sched_switch": [stuck("chmod_common")], "lock's name": [switch, stuck("mystery")],
                   "No task was seen": [switch, stuck("chmod_common")], "with probes": futex}
        for reason, events in reasons.items():
            with self.subTest(reason):
                self.record(events, b.wait(5 * second - 10, 5 * second, B, b.SPINLOCK, tid=9), release="6.12.0")
                text = " ".join(self.lockscope("explain", "-E", 1).stdout.split())
                self.assertRegex(text, rf"Holder: unknown\. (?:(?!: ).)*({reason})")


class Accuracy(Scenario):
    def test_the_study_tells_right_charges_from_wrong_ones(self):
        path = self.record(b.wait(1000, 2000, A, tid=1), b.contended_release(1900, A, tid=2))
        ns = holder_accuracy.measure([str(self.folder / path)], ["2 1300 1900", "1 990 2050"])
        self.assertEqual(dict(ns), {("", "waiting"): 1000, ("inferred", "charged"): 900,
                                    ("inferred", "right"): 600})
