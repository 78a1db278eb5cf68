"""Waits and holds from probes on lock functions, in made-up recordings."""

from tests import builder as b
from tests.cli.test_user_futex import EAGAIN, ETIMEDOUT, OTHER, WAKE, WORD, FutexCase, call

EBUSY = 16


def probed(start, stop, function, lock=WORD, ret=0, tid=1):
    return [b.probe_enter(start, function, lock, tid=tid, pid=1),
            b.probe_return(stop, function, ret, tid=tid, pid=1)]


def unlock(time, function="pthread_mutex_unlock", lock=WORD, tid=1):
    return [b.probe_enter(time, function, lock, tid=tid, pid=1)]


def held(start, got, stop, lock=WORD, tid=1, take="pthread_mutex_lock",
         give="pthread_mutex_unlock"):
    return probed(start, got, take, lock, tid=tid) + unlock(stop, give, lock, tid)


def rw(mode, start, got, stop, tid):
    return held(start, got, stop, WORD, tid, f"pthread_rwlock_{mode}lock", "pthread_rwlock_unlock")


class ProbeCase(FutexCase):
    def totals(self, *args, fields="acquired hold_total_ns contended wait_total_ns"):
        return self.rows("report", "run", "--by", "lock", *args, fields=fields)

    def holders(self):
        return dict(self.rows("blame", "run", "--by", "holder-thread",
                              fields="holder_tid wait_total_ns"))


class Pthreads(ProbeCase):
    def test_a_call_is_a_wait_if_another_thread_held_the_lock(self):
        for container in (b.perf_data, b.trace_dat):
            for host in ({}, {"big_endian": True}, {"long_size": 4}):
                with self.subTest(container=container.__name__, **host):
                    self.record(held(100, 110, 500), held(200, 520, 600, tid=2),
                                container=container, **host)
                    self.assertEqual(self.totals(), [(2, 390 + 80, 1, 320)])
                    self.assertEqual(self.holders(), {1: 300, None: 20})
        self.assertEqual(self.totals(fields="spin_total_ns"), [(None,)])

    def test_a_futex_wait_splits_it_into_spinning_and_sleeping(self):
        self.record(held(100, 110, 500), held(200, 520, 600, tid=2),
                    call(210, 220, ret=-EAGAIN, tid=2), call(250, 510, tid=2))
        self.assertEqual(self.totals(fields="spin_total_ns sleep_total_ns"), [(60, 260)])

    def test_a_futex_wait_shows_a_holder_that_came_later(self):
        self.record(held(100, 520, 600, tid=2), held(105, 110, 500), call(250, 510, tid=2),
                    held(150, 620, 700, tid=3))
        self.assertEqual(self.totals(fields="contended wait_total_ns"), [(2, 420 + 470)])
        self.assertEqual(self.holders(), {1: 350 + 350, 2: 80, None: 70 + 40})

    def test_a_futex_that_never_slept_makes_no_wait(self):
        self.record(held(100, 200, 300), call(120, 130, ret=-EAGAIN))
        self.assertEqual(self.totals(), [(1, 100, 0, 0)])

    def test_readers_wait_only_for_writers(self):
        self.record(rw("rd", 100, 110, 500, 1), rw("rd", 200, 210, 400, 2),
                    rw("wr", 300, 510, 600, 3), rw("timedrd", 550, 610, 620, 2))
        self.assertEqual(self.table(), [("rwlock:W", 1, 210), ("rwlock:R", 1, 60)])
        self.assertEqual(self.holders(), {1: 150, 2: 50, 3: 50, None: 20})

    def test_try_and_timed_variants(self):
        self.record(held(100, 110, 900), probed(200, 210, "pthread_mutex_trylock", ret=EBUSY, tid=2),
                    probed(300, 500, "pthread_mutex_timedlock", ret=ETIMEDOUT, tid=2),
                    held(950, 960, 1000, tid=2, take="pthread_mutex_trylock"))
        self.assertEqual(self.totals(fields="acquired hold_total_ns contended failed wait_total_ns"),
                         [(2, 830, 1, 1, 200)])

    def test_a_spinlock(self):
        spin = {"take": "pthread_spin_lock", "give": "pthread_spin_unlock"}
        self.record(held(100, 110, 500, **spin), held(200, 510, 600, tid=2, **spin))
        self.assertEqual(self.table(), [("spinlock", 1, 310)])

    def test_a_spinlock_that_jumps_back_to_its_probe_waits_once(self):
        spin = {"take": "pthread_spin_lock", "give": "pthread_spin_unlock"}
        self.record(held(100, 110, 500, **spin), held(200, 520, 600, tid=2, **spin),
                    probed(300, 521, "pthread_spin_lock", tid=2), probed(510, 522, "pthread_spin_lock", tid=2))
        self.assertEqual(self.totals(), [(2, 390 + 80, 1, 320)])
        self.assertEqual(self.quality()["unmatched"], 0)

    def test_a_condition_wait_ends_a_hold_and_starts_another(self):
        self.record(held(100, 110, 1000), probed(200, 900, "pthread_cond_wait"),
                    call(210, 700, OTHER), held(600, 610, 800, tid=2), call(720, 850))
        self.assertEqual(self.totals(), [(3, 90 + 190 + 100, 1, 180)])
        self.assertEqual(self.table("-Y", "condvar"), [("condvar", 1, 520)])
        self.assertEqual(self.quality()["idle_waits"], 1)

    def test_a_condition_wait_that_timed_out_has_the_mutex(self):
        self.record(held(100, 110, 1000), probed(200, 900, "pthread_cond_timedwait", ret=ETIMEDOUT))
        self.assertEqual(self.totals(), [(2, 190, 0, 0)])

    def test_a_call_that_serves_another_counts_once(self):
        self.record(held(100, 150, 300), probed(110, 140, "pthread_mutex_trylock"),
                    probed(200, 250, "pthread_cond_wait"), probed(210, 240, "pthread_cond_wait_1"))
        self.assertEqual(self.totals(), [(2, 100, 0, 0)])
        self.assertEqual(self.quality()["unmatched"], 0)

    def test_a_recursive_mutex_blames_its_outer_hold(self):
        self.record(held(100, 110, 500), held(200, 210, 300), held(150, 510, 600, tid=2))
        self.assertEqual(self.totals(fields="acquired contended"), [(3, 1)])
        self.assertEqual(self.holders(), {1: 350, None: 10})

    def test_a_missing_unlock_or_return_spoils_nothing_later(self):
        self.record(probed(100, 110, "pthread_mutex_lock"), held(200, 210, 300, tid=2),
                    probed(400, 0, "pthread_mutex_lock", tid=2)[:1], held(500, 510, 600, tid=2))
        self.assertEqual(self.totals(fields="holds hold_total_ns"), [(2, 180)])
        self.assertEqual(self.quality()["unmatched"], 2)

    def test_a_return_after_a_loss_may_be_of_another_lock(self):
        self.record(probed(100, 300, "pthread_mutex_lock"), [b.lost(200, 2)],
                    unlock(400, lock=OTHER), held(500, 510, 600, tid=2))
        self.assertEqual(self.totals(fields="holds contended"), [(1, 0)])

    def test_a_thread_id_that_is_used_again(self):
        self.record(held(100, 110, 900), probed(200, 0, "pthread_mutex_lock", tid=2)[:1],
                    [b.fork(300, 2, 1, pid=1)], held(950, 960, 1000, tid=2))
        self.assertEqual(self.totals(fields="holds contended open_waits"), [(2, 0, 0)])

    def test_a_deadlock(self):
        take = "pthread_mutex_lock"
        self.record(held(10, 20, 30), probed(100, 110, take), probed(120, 130, take, OTHER, tid=2),
                    probed(200, 0, take, OTHER)[:1], probed(300, 0, take, tid=2)[:1])
        self.assertEqual(self.quality()["open_waits"], 2)
        self.assertEqual([len(edges) for edges, in self.rows("order", "run", fields="edges")], [2])

    def test_while_held(self):
        self.record(held(100, 110, 500), held(200, 210, 300, OTHER), held(600, 610, 650, OTHER))
        self.assertEqual(self.totals("--while", f"held({WORD:#x})", fields="hold_total_ns"), [(90,)])

    def test_the_caller_comes_from_the_return_probe(self):
        maps = [b.mmap(0, "/lib/libc.so.6", 0x7000000, 0x1000), b.mmap(0, "/bin/app", 0x400000, 0x1000)]
        returned = {"unsigned long __probe_func": 0x7000010, "unsigned long __probe_ret_ip": 0x400020}
        self.record(maps, unlock(300), [
            b.probe_enter(100, "pthread_mutex_lock", WORD, user_stack=[0x7000010, 0x400090]),
            b.tracepoint(110, "probe_libc:pthread_mutex_lock__return", returned,
                         user_stack=[0x400020, 0x400090])])
        self.assertEqual(self.rows("report", "run", "--by", "stack", fields="stack"),
                         [(["app+0x20", "app+0x90"],)])


class ConditionWaitsWithoutReturnProbes(ProbeCase):
    def wait(self, time, function="pthread_cond_wait", tid=1):
        return probed(time, 0, function, tid=tid)[:1]

    def test_the_result_is_that_with_a_return_probe(self):
        self.record(held(100, 110, 1000), self.wait(200), call(210, 700, OTHER),
                    held(600, 610, 800, tid=2), call(720, 850))
        self.assertEqual(self.totals(), [(3, 90 + 190 + 150, 1, 130)])
        self.assertEqual(self.table("-Y", "condvar"), [("condvar", 1, 520)])
        quality = self.quality()
        self.assertEqual((quality["unmatched"], quality["partial"]), (0, []))
        self.assertNotIn("probe", self.warnings())

    def test_no_hold_spans_a_sleep_or_the_hold_of_another(self):
        self.record(held(100, 110, 5000), self.wait(200), call(210, 700, OTHER), call(710, 2000, OTHER + 4),
                    self.wait(2050, "pthread_cond_timedwait"), call(2060, 4000, OTHER, ret=-ETIMEDOUT),
                    held(3900, 3910, 4900, tid=2))
        self.assertEqual(self.totals(), [(4, 90 + 50 + 990 + 100, 0, 0)])

    def test_a_signal_that_comes_before_the_sleep(self):
        self.record(held(100, 110, 1000), self.wait(200), held(210, 220, 300, tid=2), call(5000, 5010, op=WAKE))
        self.assertEqual(self.totals(), [(3, 90 + 80 + 700, 0, 0)])

    def test_the_hold_after_it_is_blamed(self):
        self.record(held(100, 110, 1000), self.wait(200), call(210, 700, OTHER),
                    held(800, 1000, 1100, tid=2), call(810, 1000, tid=2))
        self.assertEqual(self.holders(), {1: 200})

    def test_a_sleep_on_another_word_lies_in_the_next_hold(self):
        self.record(held(100, 110, 1000), self.wait(200), call(210, 700, OTHER), call(750, 950, OTHER + 64))
        self.assertEqual(self.totals(fields="hold_total_ns contended"), [(None, 1), (90 + 300, 0)])

    def test_an_old_version_around_the_new_one_counts_once(self):
        self.record(held(100, 110, 1000), self.wait(200), self.wait(205, "pthread_cond_wait_1"),
                    call(210, 700, OTHER))
        self.assertEqual(self.totals(), [(2, 90 + 300, 0, 0)])

    def test_at_the_end_a_sleeper_holds_nothing_and_is_no_hang(self):
        self.record(probed(100, 110, "pthread_mutex_lock"), self.wait(200), call(210, 0, OTHER)[:1],
                    held(300, 310, 400, tid=2), call(500, 600, OTHER + 64, tid=2))
        quality = self.quality()
        self.assertEqual((quality["open_waits"], quality["open_holds"], quality["idle_waits"]), (0, 0, 1))

    def test_without_futex_calls_its_end_is_unknown(self):
        self.record(held(100, 110, 1000), self.wait(200))
        self.assertEqual(self.totals(fields="hold_max_ns"), [(90,)])
        self.assertEqual(self.quality()["partial"], ["missing_probes"])


class Incomplete(ProbeCase):
    def assert_partial(self, reason, warning):
        self.assertEqual(self.quality()["partial"], [reason])
        self.assertIn(warning, self.warnings())
        self.assertIsNone(self.json("explain", "run")["locks_matter"])
        self.lockscope("check", "--budget", self.write("budget", "total wait_total < 1s\n"), "run", code=3)

    def test_a_lock_function_without_its_probes(self):
        unused = "probe_libc:pthread_mutex_trylock"
        for others in (rw("wr", 100, 110, 200, 1), []):
            self.record(others, call(300, 400, op=WAKE), enabled=[unused])
            self.assert_partial("missing_probes", "pthread_mutex_lock has no entry probe")

    def test_unlocks_without_locks(self):
        self.record(rw("wr", 100, 110, 200, 1), *(unlock(300 + n, "pthread_rwlock_unlock") for n in range(3)))
        self.assert_partial("missing_probes", "pthread_rwlock_rdlock has no entry probe")

    def test_locks_without_unlocks(self):
        self.record(rw("wr", 100, 110, 200, 1), probed(300, 310, "pthread_mutex_lock", OTHER))
        self.assert_partial("missing_probes", "pthread_mutex_unlock has no entry probe")

    def test_entries_without_a_return_probe(self):
        self.record(rw("wr", 100, 110, 200, 1), unlock(300, "pthread_mutex_lock", OTHER), unlock(400, lock=OTHER))
        self.assert_partial("missing_probes", "pthread_mutex_lock has no return probe")

    def test_missed_returns(self):
        self.record(held(10, 20, 30), *(held(n, n, n + 5)[::2] for n in range(100, 300, 10)))
        self.assert_partial("missed_returns", "20 of 21 calls")

    def test_waiters_at_the_end_missed_nothing(self):
        self.record(held(10, 20, 30), probed(40, 50, "pthread_mutex_lock"),
                    *(unlock(100 + n, "pthread_mutex_lock", tid=n) for n in range(2, 40)))
        self.assertEqual(self.quality()["partial"], [])

    def test_a_trampoline_is_no_caller_and_nor_is_the_frame_behind_it(self):
        maps = [b.mmap(0, "/lib/libc.so.6", 0x7000000, 0x1000), b.mmap(0, "/bin/app", 0x400000, 0x1000)]
        for address in (0x7FFFFFFFE000, 0x7FFFFFFFDFFF, 0xFFFFFFFFF000, 0xBFFFF000, 0x3FFFFFFF000):
            self.record(maps, call(100, 400, user_stack=[0x7000010, address, 0x400090]))
            self.assertEqual(self.rows("report", "run", "--by", "caller", fields="caller"), [(None,)])


class Recognition(ProbeCase):
    def test_the_names_that_perf_and_glibc_give(self):
        for name in ("pthread_mutex_lock_1", "__GI___pthread_mutex_lock", "__pthread_mutex_timedlock64"):
            self.record(held(100, 110, 200, take=name))
            self.assertEqual(self.totals(fields="hold_total_ns"), [(90,)], name)
        self.record(held(100, 110, 200, take="pthread_mutex_lock_stats"), held(300, 310, 350))
        self.assertEqual(self.totals(fields="hold_total_ns"), [(40,)])

    def test_unnamed_arguments(self):
        fields = {"unsigned long __probe_ip": 0, "u64 arg1": OTHER, "u64 arg2": WORD}
        self.record(held(100, 110, 500), [b.tracepoint(200, "probe_libc:pthread_cond_wait", fields),
                                          b.probe_return(400, "pthread_cond_wait")])
        self.assertEqual(self.totals(), [(2, 190, 0, 0)])

    def test_a_probe_without_an_address_or_a_return(self):
        self.record([b.tracepoint(100, "probe_libc:pthread_mutex_lock", {"unsigned long __probe_ip": 0})])
        self.assertIn("does not fetch the lock's address", self.error("run"))
        self.record(held(100, 110, 200), unlock(300, "pthread_spin_lock", OTHER))
        self.assertIn("pthread_spin_lock has no return probe", self.warnings())


class OwnLocks(ProbeCase):
    def test_a_pair_of_functions(self):
        self.record(held(100, 110, 500, take="grab", give="drop"),
                    held(200, 520, 600, tid=2, take="grab", give="drop"))
        self.assertIn("no lock events", self.error("run"))
        self.assertEqual(self.table("--probe", "grab,drop"), [("custom:W", 1, 320)])
        self.assertEqual(self.table("--probe", "grab,drop,shared"), [("custom:R", 0, 0)])

    def test_try_functions_and_their_results(self):
        self.record(probed(100, 110, "attempt", ret=0), probed(200, 210, "attempt", ret=1),
                    unlock(300, "drop"))
        self.assertEqual(self.totals("--probe", "attempt,drop,try", fields="hold_max_ns"), [(90,)])
        self.assertEqual(self.totals("--probe", "attempt,drop,try,ok=0", fields="hold_max_ns"), [(190,)])

    def test_the_argument_can_be_named(self):
        fields = {"unsigned long __probe_ip": 0, "u64 thread": OTHER, "u64 latch": WORD}
        self.record([b.tracepoint(100, "app:grab", fields), b.probe_return(110, "grab"),
                     b.tracepoint(200, "app:drop", fields)])
        self.assertEqual(self.totals("--probe", "grab,drop,arg=latch", fields="address"), [(hex(WORD),)])
        self.assertIn("no field 'self'", self.error("run", "--probe", "grab,drop,arg=self"))
        self.assertIn("grab", self.error("run", "--probe", "grap,drop"))

    def test_a_wrapper_around_a_mutex_counts_once(self):
        self.record(held(100, 130, 300, take="grab", give="drop"), held(110, 120, 310))
        self.assertEqual(self.totals("--probe", "grab,drop"), [(1, 170, 0, 0)])
        self.assertEqual(self.quality("--probe", "grab,drop")["unmatched"], 0)

    def test_bad_specs(self):
        for spec, complaint in (("grab", "two functions"), ("a,a", "two functions"),
                                ("a,b,fast", "'fast' is not"), ("a,b,ok=x", "not a number"),
                                ("a,arg=x", "must follow")):
            self.assertIn(complaint, self.error("--probe", spec))
