"""Why explain says that a lock was held, what it advises from that, and how it ranks hosts."""

import re

from tests import builder as b
from tests.cli.scenario import A, B, take
from tests.cli.test_reasons import ON_MUTEX, US, Tasks

MS, S = 1_000_000, 1_000_000_000


class Findings(Tasks):
    def finding(self, *args):
        return self.json("explain", *args)["rows"][0]

    def words(self, *args):
        return " ".join(self.lockscope("explain", *args).stdout.split())


class Why(Findings):
    def held(self, *meanwhile, priority=120):
        """Task 1 waits from 100 to 10,100 us for task 2."""
        return self.record(b.comm(1, "web", 1), b.comm(1, "janitor", 2), self.wait(100, 10100, 1),
                           self.out(100, 1, ON_MUTEX, priority=priority), *meanwhile,
                           self.release(10100, 2), self.wake(10100, 1, 2), self.back(10100, 1))

    def preempted(self, priority):
        return [b.sched_switch(200 * US, 9, 0x100, "janitor", "hog", priority=priority, tid=2, cpu=2),
                b.sched_switch(9200 * US, 2, 0, "hog", "janitor", tid=9, cpu=2, priority=120)]

    def test_the_reasons_come_largest_first_also_from_a_summary(self):
        self.held(self.out(200, 2, "io_schedule wait_for_disk", "fsync"),
                  self.wake(7200, 2, 0, "end_io", context=b.HARDIRQ), self.back(7200, 2))
        self.assertEqual(self.finding()["reasons"],
                         [{"reason": "holder-asleep", "share_pct": 70, "where": "fsync: wait_for_disk"},
                          {"reason": "holder-running", "share_pct": 30, "where": None}])
        self.assertIn("janitor held it while asleep for 70% of the waiting, in fsync: wait_for_disk; "
                      "janitor held it while running for 30%", self.words())
        self.lockscope("save", "--output", "saved.locks")
        self.assertIn("the holder held it while asleep for 70% of the waiting", self.words("saved.locks"))

    def test_a_holder_below_its_waiters_is_a_priority_inversion(self):
        self.held(self.preempted(139), priority=110)
        self.assertIn("priority-inversion", self.finding()["patterns"])
        self.assertEqual(self.finding()["advice"],
                         "Run janitor at its waiters' priority (nice -10), or keep hog off its CPU.")

    def test_a_preempted_equal_means_a_shortage_of_cpus_that_does_not_clear_the_lock(self):
        self.held(self.preempted(120))
        self.assertNotIn("priority-inversion", self.finding()["patterns"])
        self.assertRegex(self.finding()["advice"], "^Too few CPUs are free.*take the lock less often")

    def test_an_unknown_reason_gives_the_recipe(self):
        self.record(self.wait(100, 10100, 1))
        self.assertIn("Why: unknown; 'lockscope recipe why'", self.words())

    def test_a_writer_that_readers_keep_passing_is_starved(self):
        readers = [take(10 * n, 10 * n, 10 * n + 15, flags=b.READ, tid=2 + n % 2) for n in range(1, 40)]
        self.record(*readers, take(12, 410, 420))
        self.assertIn("starved", self.finding()["patterns"])
        self.assertIn("no single one is to blame", self.words())

    def test_a_hold_that_delayed_nobody_is_no_long_hold(self):
        self.record(take(1, 1, 900 * MS, tid=2), take(S, S, S + 200 * US, tid=2), take(S + 1, S + 200 * US, S + MS))
        self.assertNotIn("long-holds", self.finding()["patterns"])
        self.record(take(1, 1, 900 * MS, tid=2), take(S, S, S + 300 * MS, tid=2), take(S + 1, S + 300 * MS, 2 * S))
        self.assertIn("long holds: up to 300 ms while a task waited", self.words())


class Advice(Findings):
    def of_mmap_lock(self, holder, call):
        def use(asked, got, released, tid, function, call):
            return take(asked, got, released, name="&mm->mmap_lock", tid=tid,
                        stack=self.frames("down_write " + function, call))

        holds = use(1, 1, S, 2, holder, call) if holder else []
        return self.finding(self.record(holds, use(2, S, S + 1, 1, "vm_mmap_pgoff", "mmap")))["advice"]

    def test_the_guide_follows_the_holder_and_not_its_victims(self):
        for holder, call, wanted in [("do_mprotect_pkey", "mprotect", "protect only"), (None, None, "Find the holder"),
                                     ("show_smaps_rollup", "read", "statm"), ("dup_mmap", "clone", "posix_spawn")]:
            advice = self.of_mmap_lock(holder, call)
            self.assertIn(wanted, advice)
            self.assertNotIn("MALLOC", advice)

    def test_the_thresholds_of_malloc_come_together_and_in_bytes(self):
        self.assertEqual(re.findall(r"(MALLOC_\w+)(?:=(\w+))?", self.of_mmap_lock("__vm_munmap", "munmap")),
                         [("MALLOC_MMAP_THRESHOLD_", str(32 << 20)), ("MALLOC_TRIM_THRESHOLD_", str(256 << 20))])

    def test_a_programs_mutex_that_is_held_across_fsync(self):
        word = 0x601040
        self.record(b.comm(1, "flusher", 2), b.futex_enter(100 * US, word, tid=1, cpu=1),
                    self.out(200, 2, "io_schedule wait_for_disk", "fsync"),
                    self.wake(9000, 2, 0, "end_io", context=b.HARDIRQ), self.back(9000, 2),
                    b.futex_enter(9100 * US, word, b.FUTEX_WAKE | b.FUTEX_PRIVATE, 1, tid=2, pid=1, cpu=2),
                    b.futex_exit(9110 * US, 1, tid=2, pid=1, cpu=2), b.futex_exit(9120 * US, tid=1, cpu=1))
        self.assertRegex(self.finding()["advice"], "^flusher holds it across fsync: .*after unlocking")

    def test_probes_are_suspected_where_they_are_much_of_a_hold(self):
        def use(asked, got, released, tid):
            return [b.probe_enter(asked, "pthread_mutex_lock", 0x601040, tid=tid, pid=1),
                    b.probe_return(got, "pthread_mutex_lock", tid=tid, pid=1),
                    b.probe_enter(released, "pthread_mutex_unlock", 0x601040, tid=tid, pid=1)]

        for hold, is_suspected in ((4 * US, True), (400 * US, False)):
            self.record(use(1, 2, hold, 1), use(10, hold + 1, 2 * hold, 2))
            self.assertEqual("perhaps the probes" in self.words("-E", 1), is_suspected)
            self.assertEqual(self.finding()["contended"], 1)

    def test_waiting_behind_holds_that_are_mostly_probes_does_not_make_locks_matter(self):
        for hold, matters in ((4 * US, None), (400 * US, True)):
            events = []
            for at in range(0, 200 * 10 * hold, 10 * hold):
                for tid, asked, got in ((1, at + 1, at + 2), (2, at + 100, at + hold + 3)):
                    events += [b.probe_enter(asked, "pthread_mutex_lock", 0x601040, tid=tid, pid=1),
                               b.probe_return(got, "pthread_mutex_lock", tid=tid, pid=1),
                               b.probe_enter(got + hold, "pthread_mutex_unlock", 0x601040, tid=tid, pid=1)]
            answer = self.json("explain", self.record(events))
            self.assertEqual(answer["locks_matter"], matters)
            self.assertEqual(answer["quality"]["recorder_pct"] > 90, not matters)

    def test_shares_are_of_the_total_of_all_sources(self):
        self.record(self.wait(100, 30100, 1), b.futex_enter(100 * US, 0x601040, tid=3, cpu=3),
                    b.futex_exit(10100 * US, tid=3, cpu=3))
        self.assertEqual([row["share_pct"] for row in self.json("explain")["rows"]], [75, 25])
        self.assertRegex(self.words(), "40.0 ms in all.* 75% of the waiting.* 25% of the waiting")

    def test_the_last_to_get_a_spinlock_is_no_culprit(self):
        def spin(start, stop, tid):
            return b.wait(start * MS, stop * MS, A, b.SPINLOCK, tid=tid, cpu=tid,
                          stack=self.called_by("taker", primitive="_raw_spin_lock"))

        self.record(b.comm(1, "first", 1), b.comm(1, "second", 2), spin(1, 3, 1), spin(2, 90, 2))
        self.assertRegex(self.words(), "Holding: first .*only the last known to have got it")
        self.assertIsNone(self.finding()["advice"])
        self.assertIn("or to get a spinlock last", self.lockscope("blame").stdout)


class Fleet(Findings):
    def host(self, name, a_ms, b_ms=1, seconds=1):
        return self.record(take(1, 1 + a_ms * MS, 2 + a_ms * MS, A), take(1, 1 + b_ms * MS, 2 + b_ms * MS, B, tid=2),
                           b.sample(1 + seconds * S), name=name + ".data", hostname=name)

    def test_hosts_are_ranked_by_waiting_per_second(self):
        files = self.host("long", 900, 600, seconds=10), self.host("worst", 500, 80), self.host("quiet", 1, 70)
        answer = self.json("explain", *files)
        self.assertEqual([host["host"] for host in answer["hosts"]], ["worst", "long", "quiet"])
        self.assertEqual([(host["host"], host["hurts"]) for host in answer["rows"][0]["hosts"]],
                         [("worst", True), ("long", True), ("quiet", False)])
        self.assertIn("it hurts on 2 of 3 hosts; the worst is worst (500 ms of waiting a second)", self.words(*files))
        self.assertIn("it hurts on all 3 hosts", self.words(*files))
        self.assertIn("Locks hurt on all 3 hosts", self.lockscope("explain", *files, "--format", "html").stdout)

    def test_quiet_hosts_do_not_hide_the_one_that_suffers(self):
        files = [self.host("sick", 90), *(self.host(f"well{n}", 1 + n) for n in range(4))]
        self.assertIs(self.json("explain", *files)["locks_matter"], True)
        self.assertIn("Locks hurt on only 1 of 5 hosts; the worst is sick", self.words(*files))

    def test_a_merged_summary_ranks_its_hosts_by_their_totals(self):
        self.lockscope("save", self.host("one", 500), self.host("two", 1), "--output", "both.locks")
        self.lockscope("save", self.host("three", 99), "both.locks", "--output", "all.locks")
        answer = self.json("explain", "all.locks")
        self.assertEqual([(host["host"], host["wait_total_ns"], host["hurts"]) for host in answer["hosts"]],
                         [("one", 501 * MS, True), ("three", 100 * MS, True), ("two", 2 * MS, False)])
        self.assertIsNone(answer["rows"][0]["hosts"])
        self.assertIsNone(self.json("explain", "all.locks", "-L", "b")["hosts"])
