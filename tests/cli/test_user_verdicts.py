"""Which of a program's waits are idle, stuck or unseen, who held the lock, and where it spins."""

import re
import struct

from tests import builder as b
from tests.cli.scenario import Scenario
from tests.cli.support import Case
from tests.cli.test_user_futex import ALL, ETIMEDOUT, JOIN, OTHER, TIMED, WAKE, WORD, FutexCase, call
from tests.cli.test_user_probes import held
from tests.cli.test_user_runtimes import BASE, MS, RUST, RuntimeCase, woke

THIRD, FOURTH, RESTART = 0x603000, 0x604000, -512
ONE_PROCESS = [b.raw_record(73, struct.pack("<QQ16s", 1, 1, b"app"))]  # PERF_RECORD_THREAD_MAP


def stuck(time, word, tid):
    return call(time, 0, word, tid=tid)[:1]


class VerdictCase(FutexCase):
    def gate(self, rule, *args):
        return self.lockscope("check", "run", "--budget", self.write("budget", rule + "\n"), *args,
                              code=(0, 1, 3)).returncode


class IdleHolders(VerdictCase):
    """Thread 1 has the lock at WORD and sleeps on the condition at OTHER. Thread 2 waits."""

    QUEUE = [call(200, 100 * MS, OTHER, TIMED, 0), call(100, 101 * MS, tid=2), woke(100 * MS + 50)]
    ANSWER = woke(100 * MS - 10, OTHER, tid=3)

    def test_a_holder_that_a_producer_wakes_is_idle(self):
        self.record(*self.QUEUE, self.ANSWER)
        self.assertEqual(self.table(), [])
        self.assertEqual(self.gate("total wait_total < 1ms"), 0)

    def test_a_holder_that_woke_its_waker_waits_for_an_answer(self):
        direct = [call(50, 160, THIRD, TIMED, 0, tid=3), woke(150, THIRD)]
        relayed = [call(50, 160, FOURTH, TIMED, 0, tid=4), woke(150, FOURTH),
                   call(60, 180, THIRD, TIMED, 0, tid=3), woke(170, THIRD, tid=4)]
        for request in (direct, relayed):
            self.record(*self.QUEUE, *request, self.ANSWER)
            self.assertEqual(self.table(), [("mutex", 1, 101 * MS - 100)])

    def test_a_wake_up_before_the_hold_is_no_request(self):
        self.record(call(10, 30, THIRD, TIMED, 0, tid=3), woke(20, THIRD), call(40, 90),
                    *self.QUEUE, self.ANSWER)
        self.assertEqual(self.table(), [("mutex", 1, 50)])

    def test_a_holder_may_ask_before_the_woken_waiter_is_back(self):
        self.record(call(10, 170, tid=4), woke(20), call(50, 160, THIRD, TIMED, 0, tid=3),
                    woke(150, THIRD), *self.QUEUE, self.ANSWER)
        self.assertEqual(self.table(fields="contended"), [(2,)])

    def test_probes_show_a_request_too(self):
        self.record(held(50, 60, 100 * MS + 50), held(100, 101 * MS, 102 * MS, tid=2),
                    call(50, 160, THIRD, TIMED, 0, tid=3), woke(150, THIRD), self.QUEUE[0], self.ANSWER)
        self.assertEqual(self.table(fields="contended"), [(1,)])

    def test_without_the_waker_the_wait_is_set_aside(self):
        self.record(*self.QUEUE)
        self.assertEqual(self.table(), [])
        self.assertEqual([self.gate(f"total wait_total < {limit}") for limit in ("1ms", "1s")], [3, 0])

    def test_a_holder_that_joins_a_thread_is_not_idle(self):
        self.record(call(200, 100 * MS, OTHER, JOIN, 4711), *self.QUEUE[1:])
        self.assertEqual(self.table(fields="type"), [("mutex",)])


class Holders(FutexCase):
    def test_nobody_is_charged_until_the_woken_waiter_is_back(self):
        self.record(call(100, 700, tid=2), call(100, 1000, tid=3), woke(200), woke(600, tid=4),
                    woke(900, tid=5))
        self.assertEqual(
            sorted(self.rows("blame", "run", "--by", "holder-thread",
                             fields="wait_total_ns holder_tid holder_from"), key=str),
            [(1100, None, None), (200, 1, "inferred"), (200, 5, "inferred")])


class Rwlocks(FutexCase):
    def test_the_value_and_the_wake_up_show_the_mode_without_a_stack(self):
        for value, woken, kind in ((2, ALL, "rwlock:W"), (3, ALL, "rwlock:R"), (2, 1, "futex")):
            self.record(call(100, 400, op=TIMED, value=value),
                        call(390, 391, op=WAKE, value=woken, ret=1, tid=2))
            self.assertEqual(self.table(), [(kind, 1, 300)])
            self.assertEqual(self.rows("blame", "run", "--by", "holder-thread", fields="holder_from")[0],
                             ("one-of-several" if kind == "rwlock:W" else "inferred",))


class Deadlocks(FutexCase):
    def kinds(self):
        return [kind for kind, in self.rows("explain", "run", fields="kind")]

    def test_waits_that_end_with_their_process_are_open(self):
        self.record(call(100, 300 * MS, ret=RESTART), call(200, 300 * MS, OTHER, ret=RESTART, tid=2),
                    woke(9000 * MS, THIRD, tid=9, pid=9))
        self.assertEqual(self.table(fields="contended open_max_ns"),
                         [(0, 300 * MS - 100), (0, 300 * MS - 200)])
        self.assertEqual(self.kinds(), ["hang"])

    def test_a_wait_goes_on_after_a_signal_handler(self):
        self.record(call(100, 400, ret=RESTART), call(500, 900))
        self.assertEqual(self.table(fields="contended failed wait_total_ns"), [(1, 0, 800)])
        self.record(call(100, 400, ret=RESTART), woke(500))
        self.assertEqual(self.table(fields="contended open_waits wait_total_ns"), [(1, 0, 300)])

    def test_an_exit_in_the_middle_of_short_waits_is_no_deadlock(self):
        self.record(call(100, MS, ret=RESTART), call(200, MS, OTHER, ret=RESTART, tid=2))
        self.assertNotIn("hang", self.kinds())

    def test_a_file_that_ends_with_the_last_call_cannot_tell_for_how_long(self):
        self.record(stuck(100, WORD, 1), stuck(200, OTHER, 2), woke(201, THIRD, tid=3), ONE_PROCESS)
        self.assertEqual(self.kinds(), ["hang"])
        text = " ".join(self.lockscope("explain", "run").stdout.split())
        self.assertIn("probably a deadlock", text)
        self.assertIn("cannot tell for how long", text)

    def test_no_deadlock_on_one_lock_or_while_a_user_of_the_locks_is_awake(self):
        both = [stuck(100, WORD, 1), stuck(200, OTHER, 2)]
        for parts in ([stuck(100, WORD, 1), stuck(200, WORD, 2)], [*both, call(10, 50, tid=3)],
                      [*both, woke(300, tid=3)]):
            self.record(*parts, woke(500 * MS, THIRD, tid=4), ONE_PROCESS)
            self.assertNotIn("hang", self.kinds())


class DeadlockSuspects(RuntimeCase):
    def suspects(self, *others):
        """Of the lock that task 1 is stuck on. The others are stuck on a second one, in these functions."""
        first, second = (BASE + self.app.symbols[name].start for name in ("work", "other_work"))
        waits = [(first, "give"), *((second, function) for function in others)]
        self.run_as("app", *(call(100 * tid, 300 * MS, word, ret=RESTART, tid=tid,
                                  user_stack=self.under("__lll_lock_wait", function))
                             for tid, (word, function) in enumerate(waits, 1)),
                    woke(9000 * MS, THIRD, tid=9, pid=9))
        rows = self.json("explain", "run", "--symfs", ".")["rows"]
        self.assertEqual(rows[0]["kind"], "hang")
        return [task["tid"] for task in rows[0]["suspects"]]

    def test_only_a_task_that_is_left_by_exclusion_is_named(self):
        self.assertEqual(self.suspects("take"), [2])
        self.assertEqual(self.suspects("take", "give", "take"), [3])
        self.assertEqual(self.suspects("take", "give"), [])


class Unseen(VerdictCase):
    VDSO = [b.mmap(0, "[vdso]", 0xF7F00000, 4096)]

    def raw(self, number, pid):
        return [b.syscall_enter(100, number, WORD, 128, 2, 0, 0, 0, pid=pid, tid=pid),
                b.syscall_exit(100 + number, number, -ETIMEDOUT, pid=pid, tid=pid)]

    def test_each_program_has_its_own_numbers_for_system_calls(self):
        self.record(self.VDSO, self.raw(240, 1), self.raw(202, 2))
        self.assertEqual(self.table(fields="wait_total_ns"), [(240,), (202,)])
        self.assertEqual(self.gate("total wait_total < 1ms"), 0)
        self.record(self.VDSO, self.raw(202, 1), self.raw(240, 2))
        self.assertEqual(self.table(), [])

    def test_the_futex_tracepoints_skip_32_bit_programs(self):
        self.record(self.VDSO, call(100, 200, pid=2, tid=2), ONE_PROCESS)
        self.assertEqual(self.gate("total wait_total < 1ms"), 3)

    def test_virtual_threads_wait_unseen(self):
        for name, status in (("VirtualThread-u", 3), ("Thread-1", 0)):
            self.record([b.comm(0, name)], call(100, 200))
            self.assertEqual(self.gate("total wait_total < 1ms"), status)


class Symbols(RuntimeCase, VerdictCase):
    def python(self, unlock):
        self.run_as("python3.14",
                    call(MS, 9 * MS, op=TIMED, value=0,
                         user_stack=self.under("sem_wait", "_PyMutex_LockTimed")),
                    woke(8 * MS, tid=2, user_stack=self.under("lock_PyThread_release_lock", unlock)))
        return self.shown(fields="type wait_total_ns"), self.gate("total wait_total < 1ms", "--symfs", ".")

    def test_a_pymutex_is_a_lock_if_a_with_block_releases_it(self):
        self.assertEqual(self.python("method_vectorcall_VARARGS"), ([("mutex", 8 * MS)], 1))
        self.assertEqual(self.python("take"), ([], 3))

    def test_a_rule_that_matches_nothing_needs_a_verified_build(self):
        self.run_as("app", call(MS, 9 * MS, user_stack=self.under("take")))
        self.assertEqual(self.gate("class=big_lock wait_total < 1ms", "--symfs", "."), 3)
        self.assertIn("no build id", " ".join(self.quality("--symfs", ".")["warnings"]))


class SampledFutexCalls(RuntimeCase):
    """One second with a futex wait, and a profile that has samples of 1 ms in a slow path."""

    def explain(self, wait_ms, samples, function, caller="take"):
        stack = self.under(function, caller)
        self.run_as("app", call(MS, (1 + wait_ms) * MS, user_stack=self.under("__lll_lock_wait", "take")),
                    [b.sample((1 + n) * MS, period=MS, user_stack=stack if n < samples else self.under("rest"))
                     for n in range(1000)])
        result = self.json("explain", "run", "--symfs", ".")
        return result["locks_matter"], [row["source"] for row in result["rows"]]

    def test_their_time_is_no_second_lock(self):
        self.assertEqual(self.explain(60, 100, "__lll_lock_wait"), (True, ["futex"]))

    def test_their_time_is_shown_if_the_waits_are_a_small_part_of_it(self):
        self.assertEqual(self.explain(60, 200, "__lll_lock_wait"), (True, ["profile", "futex"]))

    def test_their_time_still_stands_in_the_way_of_an_all_clear(self):
        self.assertIs(self.explain(30, 10, "__lll_lock_wait")[0], False)
        self.assertIsNone(self.explain(30, 50, "__lll_lock_wait")[0])

    def test_a_spin_loop_repeats_only_the_lock_of_its_own_caller(self):
        self.assertEqual(self.explain(60, 100, RUST), (True, ["futex"]))
        self.assertEqual(self.explain(60, 100, RUST, "give"), (True, ["profile", "futex"]))


class SharedSymbols(Scenario):
    def test_files_without_symbols_are_listed_once_for_all_sources(self):
        spinning = self.kernel.stack("native_queued_spin_lock_slowpath", "futex_wake", "__x64_sys_futex")
        self.record(*(b.mmap(0, f"/nowhere/{name}", start, 0x8000)
                      for name, start in (("app", 0x400000), ("waits.so", 0x500000), ("spins.so", 0x700000))),
                    *([b.futex_enter(at, 0x601000, pid=1, user_stack=[0x501000, 0x401000]), b.futex_exit(at + MS, pid=1),
                       b.sample(at + 5, period=MS, pid=1, stack=spinning, user_stack=[0x701000, 0x401000])]
                      for at in range(4 * MS, 200 * MS, 4 * MS)))
        self.assertEqual(re.findall("no symbols for (.*):", self.lockscope("explain").stderr), ["app, spins.so, waits.so"])


class Spinning(Case):
    def profile(self, *stacks):
        """Each stack is a tenth of the samples. Frames that start with k: are the kernel's."""
        def frame(name):
            return (f"\tffffffff81001000 {name[2:]}+0x20 ([kernel.kallsyms])\n" if name.startswith("k:")
                    else f"\t1000 {name}+0x20 (/opt/app)\n")
        stacks = 10 * [*stacks, *(10 - len(stacks)) * ["work main"]]
        return self.write("t.txt", "".join(
            f"app 2000 [000] 100.{ms:03}000:    1000000 cpu-clock: \n{''.join(map(frame, stack.split()))}\n"
            for ms, stack in enumerate(stacks)))

    def spins(self, path, *args):
        return sorted(self.rows("report", path, "--by", "name", *args, fields="name spin_total_ns"))

    def test_slow_paths_are_charged_to_the_programs_caller(self):
        path = self.profile("pthread_spin_lock@@GLIBC_2.34 enqueue main",
                            "je_malloc_mutex_lock_slow malloc parse main",
                            "k:futex_wake k:do_futex pthread_mutex_unlock put main",
                            "k:native_queued_spin_lock_slowpath k:_raw_spin_lock k:futex_wait_setup "
                            "__lll_lock_wait pthread_mutex_lock put main")
        self.assertEqual(self.spins(path), [("malloc-arena", 10 * MS), ("mutex@put", 20 * MS),
                                            ("spinlock@enqueue", 10 * MS)])

    def test_signals_and_interrupts_are_no_spinning(self):
        self.assertEqual(self.spins(self.profile(
            "k:futex_wake k:do_futex pthread_cond_signal post main",
            "k:net_rx_action k:__do_softirq k:irq_exit_rcu pthread_spin_lock enqueue main")), [])

    def test_the_tracing_of_a_futex_call_is_no_spinning(self):
        self.assertEqual(self.spins(self.profile(
            "k:perf_syscall_enter k:do_syscall_64 __lll_lock_wait pthread_mutex_lock put main",
            "k:memcpy k:perf_tp_event k:__schedule k:futex_wait __lll_lock_wait put main",
            "k:do_syscall_64 __lll_lock_wait pthread_mutex_lock put main")), [("mutex@put", 10 * MS)])

    def test_a_hot_function_named_like_a_lock_is_a_doubt_until_it_is_listed(self):
        path = self.profile(*3 * ["TicketLock::acquire push main"])
        self.assertIsNone(self.json("explain", path)["locks_matter"])
        self.assertIn("TicketLock::acquire", self.lockscope("explain", path).stdout)
        self.assertEqual(self.spins(path, "--spin", "acquire"), [("spinlock@push", 30 * MS)])
        self.assertIs(self.json("explain", path, "--spin", "acquire")["locks_matter"], True)

    def test_clocks_and_blocks_are_no_locks(self):
        path = self.profile("clock_gettime main", "readBlock main", "BLOCK_copy main", "sort<Mutex> main")
        self.assertIs(self.json("explain", path)["locks_matter"], False)
