"""The states of tasks, the holders that wake-ups show, and the reason for each part of a wait."""

import struct

from tests import builder as b
from tests.cli.scenario import A, B, Scenario, flat, take

US = 1000
ONE_COMMAND = b.raw_record(73, struct.pack("<QQ16s", 1, 1, b"app"))
HOLDERS = "holder_tid wait_total_ns holder_from"
ON_MUTEX = "schedule_preempt_disabled __mutex_lock"
ON_RWSEM = "rwsem_down_write_slowpath down_write"


class Tasks(Scenario):
    """Each task has the CPU of its tid, and times are in microseconds."""

    def record(self, *parts, **options):
        """Among events of one time, the ends of waits come last."""
        events = sorted(flat(parts), key=lambda event: getattr(event, "name", "") == "lock:contention_end")
        return super().record(events, **options)

    def frames(self, text, syscall="write"):
        return self.kernel.stack(*text.split(), f"__x64_sys_{syscall}", "do_syscall_64")

    def out(self, time, tid, stack="pipe_read", syscall="write", **more):
        return b.sched_switch(time * US, 0, 2, tid=tid, cpu=tid, **more,
                              stack=self.frames("__schedule schedule " + stack, syscall))

    def back(self, time, tid):
        return b.sched_switch(time * US, tid, 0, tid=0, cpu=tid)

    def wake(self, time, woken, tid, stack="wake_up_q __mutex_unlock_slowpath unlocker", **where):
        return b.sched_waking(time * US, woken, tid=tid, cpu=tid, **where,
                              stack=self.frames("try_to_wake_up " + stack))

    def wait(self, start, stop, tid, flags=b.MUTEX, lock=A):
        return b.wait(start * US, stop * US, lock, flags, tid=tid, cpu=tid, stack=self.called_by("waiter"))

    def release(self, time, tid, stack="mutex_unlock unlocker", **where):
        return b.contended_release(time * US, A, tid=tid, cpu=tid, stack=self.frames(stack), **where)

    def sample(self, time, tid, function):
        return b.sample(time * US, tid=tid, cpu=tid, stack=self.frames(function))

    def blame(self, keys, fields, *flags):
        """Microseconds by the fields."""
        rows = self.rows("blame", "--by", keys, "-E", 0, *flags, fields=fields + " wait_total_ns")
        return {row[0] if len(row) == 2 else row[:-1]: row[-1] / US for row in rows}

    def holders(self, *flags):
        return self.blame("holder-thread", "holder_tid holder_from", *flags)


class Reasons(Tasks):
    def record_a_busy_holder(self):
        self.record(self.wait(100, 1100, 1), self.out(100, 1, ON_MUTEX, priority=110), self.sample(50, 2, "before"),
                    self.sample(150, 2, "compress"), self.sample(250, 2, "checksum"),
                    self.out(300, 2, "io_schedule wait_for_disk sync_file outer", "fsync"),
                    self.wake(700, 2, 0, "end_io", context=b.HARDIRQ), self.back(720, 2),
                    b.sched_switch(750 * US, 9, 0x100, "", "hog", priority=139, tid=2, cpu=2),
                    b.sched_switch(900 * US, 2, 0, "hog", tid=9, cpu=2, priority=120),
                    self.release(1000, 2), self.wake(1000, 1, 2), self.sample(1010, 2, "after"), self.back(1090, 1))

    def test_the_reasons_add_up_to_the_wait(self):
        self.record_a_busy_holder()
        self.assertEqual(self.blame("reason", "reason"),
                         {"holder-asleep": 400, "holder-running": 330, "holder-runnable": 170,
                          "waiter-runnable": 90, "unknown": 10})

    def test_where_comes_from_inside_the_hold(self):
        self.record_a_busy_holder()
        self.assertEqual(self.blame("where", "where"),
                         {"fsync: wait_for_disk < sync_file": 400, "compress": 50, "checksum": 280,
                          "hog": 150, "(idle)": 20, None: 100})

    def test_a_runnable_holder_is_ranked_against_its_waiter(self):
        self.record_a_busy_holder()
        self.assertEqual(self.blame("priority", "holder_priority waiter_priority holder_rank"),
                         {("nice 19", "nice -10", "lower"): 170, (None, None, None): 830})

    def test_a_window_clips_the_reasons(self):
        self.record_a_busy_holder()
        self.assertEqual(self.blame("reason", "reason", "--time", "@0.0002..@0.0004"),
                         {"holder-running": 100, "holder-asleep": 100})

    def test_a_summary_keeps_the_reasons(self):
        self.record_a_busy_holder()
        self.lockscope("save", "--output", "saved.locks")
        self.assertEqual(self.blame("reason", "reason", "saved.locks"), self.blame("reason", "reason"))

    def test_a_runnable_holder_that_leaves_its_cpu_idle_is_throttled(self):
        self.record(self.wait(100, 500, 1), b.sched_switch(200 * US, 0, 0x100, tid=2, cpu=2), self.back(450, 2),
                    self.release(500, 2))
        self.assertEqual(self.blame("where", "where"), {"(throttled)": 250, None: 150})

    def test_a_waiter_without_a_cpu_does_not_hide_a_measured_holder_from_the_others(self):
        self.record(take(0, 0, 1000 * US, tid=3, cpu=3), take(100 * US, 1000 * US, 1000 * US, tid=1, cpu=1),
                    take(200 * US, 1000 * US, 1000 * US, tid=2, cpu=2),
                    b.sched_switch(300 * US, 9, 0x100, tid=2, cpu=2), b.sched_switch(900 * US, 2, tid=9, cpu=2))
        self.assertEqual(self.blame("thread,reason", "tid reason"),
                         {(1, "holder-running"): 900, (2, "holder-running"): 200, (2, "waiter-runnable"): 600})

    def test_a_long_hold_keeps_exact_sums_for_each_waiter(self):
        steps = [[self.sample(10 * n + 2, 2, "work"), self.out(10 * n + 2, 2), self.back(10 * n + 10, 2)]
                 for n in range(1, 3001)]
        self.record(self.wait(10, 30010, 1), self.wait(20010, 30010, 3), *steps, self.release(30010, 2))
        self.assertEqual(self.blame("thread,where", "tid where"),
                         {(1, "write: pipe_read"): 24000, (1, "work"): 6000,
                          (3, "write: pipe_read"): 8000, (3, "work"): 2000})

    def test_the_holder_of_a_spinlock_is_always_running(self):
        self.record(self.wait(100, 500, 1, b.SPINLOCK), self.out(200, 2), self.back(400, 2), self.release(500, 2))
        self.assertEqual(self.blame("reason", "reason"), {"holder-running": 400})

    def test_without_context_switches_there_are_no_reasons(self):
        self.record(self.wait(100, 500, 1), self.release(400, 2))
        self.assertIn("context switches", self.error("blame", "--by", "reason"))

    def test_a_writer_that_readers_keep_passing_is_starved(self):
        readers = [take(10 * n, 10 * n, 10 * n + 15, flags=b.READ, tid=2 + n % 2) for n in range(1, 40)]
        self.record(*readers, take(12, 410, 420), take(500, 500, 600, B, tid=2), take(510, 600, 610, B))
        self.assertEqual(self.rows("blame", "--by", "starved", fields="starved wait_total_ns"),
                         [("yes", 398), ("no", 90)])


class OneCommand(Tasks):
    def switch(self, time, how, tid):
        return b.task_switch(time * US, how, tid, cpu=tid)

    def test_switch_records_give_the_states(self):
        self.record(ONE_COMMAND, self.wait(100, 1000, 1), self.switch(200, "out", 2), self.switch(500, "in", 2),
                    self.switch(600, "preempted", 2), self.switch(800, "in", 2), self.release(1000, 2))
        self.assertEqual(self.blame("reason", "reason"),
                         {"holder-running": 400, "holder-asleep": 300, "holder-runnable": 200})

    def test_a_sleep_whose_end_went_unseen_has_no_reason(self):
        self.record(ONE_COMMAND, self.wait(100, 1000, 1), self.out(200, 2), self.release(1000, 2))
        self.assertEqual(self.blame("reason", "reason"), {"unknown": 900})

    def test_a_preempted_waiter_is_not_spinning(self):
        self.record(ONE_COMMAND, self.wait(100, 1000, 1, b.MUTEX_SPIN), self.switch(200, "preempted", 1),
                    self.switch(900, "in", 1), self.wake(950, 5, 4))
        self.assertEqual(self.total(fields="spin_total_ns runnable_total_ns"), (200 * US, 700 * US))

    def test_the_holder_may_be_outside_unless_all_wake_ups_were_seen(self):
        events = [ONE_COMMAND, self.wait(100, 1000, 1), self.release(1000, 2)]
        self.record(*events)
        self.assertEqual(self.holders(), {(2, "maybe-outside"): 900})
        events += [self.switch(100, "out", 1), self.wake(1000, 1, 2)]
        self.record(*events)
        self.assertEqual(self.holders(), {(2, "inferred"): 900})
        self.record(*events, self.switch(500, "in", 1), self.switch(500, "out", 1))
        self.assertEqual(self.holders(), {(2, "maybe-outside"): 900})

    def test_releases_without_waits_are_set_aside(self):
        releases = [self.release(100 * n, 2) for n in range(1, 20)]
        for scope, count in ([ONE_COMMAND], 1), ([], 0):
            self.record(scope, self.wait(1, 2, 1, lock=B), releases)
            self.lockscope("save", "--output", "saved.locks")
            self.assertEqual((self.folder / "saved.locks").read_text().count('cause="outsiders"'), count)


class WakeUps(Tasks):
    def test_a_wake_up_from_an_unlock_is_a_release_for_every_waiter(self):
        self.record(self.wait(100, 510, 1), self.wait(200, 800, 2), self.wake(500, 1, 7), self.wake(790, 2, 1))
        self.assertEqual(self.holders(), {(7, "inferred"): 700, (1, "inferred"): 280, (None, None): 30})

    def test_the_last_to_get_a_mutex_is_no_holder(self):
        self.record(self.wait(100, 500, 1), self.wait(200, 900, 2))
        self.assertEqual(self.holders(), {(None, None): 1100})

    def test_a_signal_is_no_release(self):
        self.record(self.wait(100, 500, 1), self.wake(490, 1, 7, "wake_up_state complete_signal"))
        self.assertEqual(self.holders(), {(None, None): 400})

    def test_nobody_is_charged_while_a_woken_waiter_has_no_cpu(self):
        self.record(self.wait(100, 1000, 1), self.wait(100, 1000, 2), self.out(100, 1, ON_MUTEX),
                    self.wake(200, 1, 7), self.back(800, 1), self.out(800, 1, ON_MUTEX), self.wake(1000, 1, 8))
        self.assertEqual(self.holders("--tid", 2), {(7, "inferred"): 100, (8, "inferred"): 200, (None, None): 600})
        self.assertEqual(self.blame("reason", "reason", "--tid", 2)["waiter-runnable"], 600)

    def test_a_reader_is_one_of_several(self):
        for unlock, evidence in ("up_read", "one-of-several"), ("up_write", "inferred"):
            self.record(self.wait(100, 500, 1, b.RWSEM_WRITE), self.wake(500, 1, 7, f"rwsem_wake {unlock} user"))
            self.assertEqual(self.holders(), {(7, evidence): 400})

    def test_a_mutex_is_measured_only_if_a_sleeper_forces_its_release_to_be_traced(self):
        for flags, evidence in (b.MUTEX, "measured"), (b.MUTEX_SPIN, "inferred"):
            self.record(self.wait(100, 200, 1), self.wait(150, 900, 2, flags), self.release(900, 1))
            self.assertEqual(self.holders("--tid", 2), {(1, evidence): 700, (None, None): 50})

    def test_sched_alone_keeps_the_mmap_locks_of_two_processes_apart(self):
        self.record(self.out(100, 1, ON_RWSEM + " vm_mmap_pgoff", pid=1), self.out(100, 2, ON_RWSEM + " __vm_munmap", pid=1),
                    self.out(100, 3, ON_RWSEM + " vm_mmap_pgoff", pid=3),
                    *[[self.wake(time, tid, waker, "rwsem_wake up_write user"), self.back(time, tid)]
                      for time, tid, waker in [(300, 1, 7), (400, 2, 1), (900, 3, 8)]])
        self.assertEqual(self.holders(), {(7, "inferred"): 400, (1, "inferred"): 100, (8, "inferred"): 800})

    def test_a_writer_sleeps_on_a_vma_until_its_last_reader_leaves(self):
        self.record(self.out(100, 1, "__vma_start_exclude_readers __vma_start_write mprotect_fixup"),
                    self.wake(400, 1, 7, "rcuwait_wake_up vma_end_read do_user_addr_fault"), self.back(400, 1))
        self.assertEqual(self.rows("--by", "name,type,caller", fields="name type caller"),
                         [("vm_area_struct.vm_refcnt", "vma", "mprotect_fixup")])
        self.assertEqual(self.holders(), {(7, "one-of-several"): 300})

    def test_inferred_holds_have_a_limit(self):
        time, count = 0x1122334455667788, 1_050_000
        events = [b.begin(time, A, tid=1), b.tracepoint(time + 1, "test:work", {"int n": 1}, tid=2),
                  b.contended_release(time + 2, A, tid=2), b.end(time + 3, A, tid=1)]
        trace = self.write("perf.data", b.perf_copies(
            events, {time + n: range(1 + n, 10_000 * count, 10_000) for n in range(4)}))
        words = "report", trace, "--while", "held(*)"
        self.assertRegex(self.error(*words), "more than 1048576 inferred holds.*\n.*--time")
        self.lockscope(*words, "--time", "0..1s")

    def test_held_selects_the_samples_of_an_inferred_holder(self):
        self.record(self.wait(100, 500, 1), self.release(490, 2), self.sample(50, 2, "before"),
                    self.sample(200, 2, "inside"), self.sample(300, 3, "bystander"), self.sample(495, 2, "after"))
        self.assertEqual(self.rows("samples", "--while", "held(mutex@waiter)", "--by", "function", fields="function"),
                         [("inside",)])
        self.assertIn(("mutex@waiter", 1), self.rows("samples", "--by", "class", fields="class samples"))
