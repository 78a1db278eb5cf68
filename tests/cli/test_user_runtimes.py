"""What the table of runtimes and the general rules make of futex waits.

The stacks are made up, from a small program whose functions have the names of each runtime's.
"""

import platform
import unittest

from tests import builder as b
from tests.cli.elf_support import ElfCase
from tests.cli.test_user_futex import ALL, EAGAIN, ETIMEDOUT, OTHER, TIMED, WAKE, WORD, FutexCase, call
from tests.cli.test_user_probes import ProbeCase, held, probed

BASE, JIT, PAGE, MS = 0x555500000000, 0x7F0000000000, 4096, 1_000_000
RUST = "_ZN3std3sys4sync5mutex5futex5Mutex14lock_contended17h0123456789abcdefE"
RUST_V0 = "_RNvMNtNtNtNtCs1_3std3sys4sync5mutex5futexNtB2_5Mutex14lock_contended"
PARK = "_ZN3std6thread4park17h0123456789abcdefE"
SEM_WAIT, BLOCK, LOCK_WHEN = ("AbslInternalPerThreadSemWait", "_ZN4absl5Mutex5BlockEv",
                              "_ZN4absl5Mutex8LockWhenEv")
EVENT, ENTER = "_ZN2os13PlatformEvent4parkEv", "_ZN13ObjectMonitor6EnterIEv"
PARKER, WRAPPER = "_ZN6Parker4parkEv", "_ZN2db4port5Mutex4LockEv"
NAMES = (RUST, RUST_V0, PARK, SEM_WAIT, BLOCK, LOCK_WHEN, EVENT, ENTER, PARKER, WRAPPER,
         "pthread_cond_wait", "sem_wait", "__lll_lock_wait", "__lll_lock_wake", "gomp_wait",
         "runtime.notesleep", "take", "give", "_int_free", "_PyMutex_LockTimed",
         "lock_PyThread_release_lock", "method_vectorcall_VARARGS")
PROGRAM = "".join(f'void f{n}(void) __asm__("{name}"); void f{n}(void) {{ __asm__("nop; nop"); }}\n'
                  for n, name in enumerate(NAMES)) + """
#define APART __attribute__((noinline))
volatile int work, other_work;
char _PyRuntime[256];
APART void rest(void) { work++; }
APART void pthread_mutex_unlock(void) { work--; }
APART void holder(void) { rest(); pthread_mutex_unlock(); }
APART void unlocker(void) { pthread_mutex_unlock(); }
#define CALLS(callee) APART void calls_##callee(void) \\
    { callee(); __asm__ volatile(".type after_" #callee ", %object\\nafter_" #callee ": nop"); }
CALLS(holder)
CALLS(unlocker)
int main(void) { return 0; }
"""


def woke(time, word=WORD, **where):
    return call(time, time + 1, word, WAKE, 1, ret=1, **where)


class RuntimeCase(ElfCase, FutexCase):
    SOURCES = {"app.c": PROGRAM}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.app = cls.build("app", "cc", "app.c", "-fPIE", "-pie", "-w", "-fno-builtin",
                            "-fno-ipa-icf")

    def under(self, *functions):
        return [BASE + self.app.symbols[name].start + 1 for name in functions]

    def run_as(self, name, *parts):
        offset, address, size = self.app.code_segment()
        slack = address % PAGE
        self.write(name, self.app.bytes)
        self.record([b.mmap(0, f"/opt/{name}", BASE + address - slack, size + slack, offset - slack),
                     b.mmap(0, "//anon", JIT, PAGE)], *parts)

    def shown(self, *args, fields="class type contended wait_total_ns"):
        return self.table("--symfs", ".", *args, fields=fields)

    def holders(self, *args):
        return dict(self.rows("blame", "run", "--symfs", ".", *args, fields="holder wait_total_ns"))


class Runtimes(RuntimeCase):
    def test_rust_in_both_manglings(self):
        for name in (RUST, RUST_V0):
            self.run_as("app", call(100, 400, op=137, user_stack=self.under(name, "take")),
                        call(100, 900, OTHER, 137, tid=2, user_stack=self.under(PARK, "take")))
            self.assertEqual(self.shown(), [("mutex@take", "mutex", 1, 300)])

    def test_waiters_on_words_of_their_own_share_a_row_and_a_holder(self):
        waits = self.under(SEM_WAIT, BLOCK, "take")
        self.run_as("app", call(100, 300, value=0, tid=2, user_stack=waits),
                    call(200, 600, OTHER, value=0, tid=3, user_stack=waits),
                    woke(290, user_stack=self.under("give")),
                    woke(590, OTHER, tid=2, user_stack=self.under("take")),
                    call(700, 900, value=0, tid=2,
                         user_stack=self.under(SEM_WAIT, BLOCK, LOCK_WHEN, "take")))
        self.assertEqual(self.shown(), [("mutex@take", "mutex", 2, 600)])
        self.assertEqual(self.holders(), {"give": 190 + 90, "take": 290, None: 30})

    def test_waits_under_malloc_are_one_class_whoever_calls_it(self):
        self.run_as("app", call(100, 200, user_stack=self.under("__lll_lock_wait", "_int_free", "take")),
                    call(300, 500, OTHER, user_stack=self.under("__lll_lock_wait", "_int_free", "give")))
        row = self.json("explain", "run", "--symfs", ".")["rows"][0]
        self.assertEqual((row["name"], row["contended"]), ("malloc-arena", 2))
        self.assertIn("an arena of malloc", row["about"])

    def test_libgomp_goes_by_the_value(self):
        team = self.under("gomp_wait", "take")
        self.run_as("app", call(100, 200, value=2**32 - 1, user_stack=team),
                    call(300, 900, OTHER, value=8, user_stack=team))
        self.assertEqual(self.shown(), [("mutex@take", "mutex", 1, 100)])

    def monitor(self, name="libjvm.so"):
        waits = [*self.under("pthread_cond_wait", EVENT, ENTER), JIT + 0x11]
        self.run_as(name, call(MS, 9 * MS, op=137, value=0, ret=-ETIMEDOUT, user_stack=waits),
                    call(10 * MS, 21 * MS, op=137, value=0, user_stack=waits),
                    woke(20 * MS, tid=2, user_stack=[*self.under(EVENT), JIT + 0x21]))

    def test_the_timed_sleeps_for_a_monitor_are_one_wait(self):
        self.monitor()
        self.assertEqual(self.shown(fields="class contended failed wait_total_ns"),
                         [("monitor", 1, 0, 20 * MS)])
        self.assertIn("perf-PID.map", " ".join(self.quality("--symfs", ".")["warnings"]))

    def test_a_perf_map_names_generated_code_unless_two_claim_it(self):
        self.monitor()
        names = f"{JIT + 16:x} 10 A.enter()\nnonsense\n0x{JIT + 32:x} 0x10 A.leave()\n"
        self.write("perf-1.map", names.encode())
        self.assertEqual(self.shown(fields="class"), [("monitor@A.enter()",)])
        self.assertEqual(self.holders(), {"A.leave()": 19 * MS, None: MS})
        self.write("perf-1.map", f"{names}{JIT:x} 18 B.other()\n".encode())
        self.assertEqual(self.shown(fields="class"), [("monitor",)])

    def test_the_interpreter_and_the_stubs_of_a_jvm_are_no_holders(self):
        self.monitor()
        for stub in ("Interpreter", "call_stub", "StubRoutines (1)", "I2C/C2I adapters"):
            self.write("perf-1.map", f"{JIT + 16:x} 10 A.enter()\n{JIT + 32:x} 10 {stub}\n".encode())
            self.assertNotIn(stub, self.lockscope("explain", "run", "--symfs", ".").stdout)
            self.assertNotIn(stub, self.holders())

    def test_hotspots_names_mean_nothing_in_another_program(self):
        self.monitor("app")
        self.assertEqual(self.shown(), [])

    def test_a_jvm_without_its_symbols_is_not_the_whole_story(self):
        self.monitor()
        self.assertEqual(self.quality()["partial"], ["runtime"])
        self.assertEqual(self.quality("--symfs", ".")["partial"], [])

    def test_a_parked_java_thread_may_wait_for_a_lock(self):
        self.write("perf-1.map", f"{JIT:x} 10 Interpreter\n{JIT + 32:x} 10 A.take()\n{JIT + 16:x} 10 "
                   "void java.util.concurrent.locks.ReentrantLock.lock()\n".encode())
        parks = [*self.under("pthread_cond_wait", PARKER), JIT + 1]
        self.run_as("libjvm.so", call(100, 400, op=TIMED, value=0, user_stack=parks),
                    call(500, 600, op=TIMED, value=0, user_stack=[*parks, JIT + 17, JIT + 33]))
        self.assertEqual(self.shown(), [("mutex@A.take()", "mutex", 1, 100)])
        budget = self.write("budget", "total wait_total < 200ns\n")
        run = self.lockscope("check", "run", "--symfs", ".", "--budget", budget, code=3)
        self.assertIn("parked Java threads", run.stdout)

    def test_all_words_of_the_gil_are_one_lock(self):
        gil = BASE + self.app.symbols["_PyRuntime"].start
        self.run_as("python3.11", call(100, 400, gil + 40, 137, 0), call(500, 600, gil + 48),
                    call(700, 900, op=TIMED, value=0, user_stack=self.under("pthread_cond_wait")))
        self.assertEqual(self.shown(fields="lock type wait_total_ns"), [("GIL", "gil", 400)])

    def test_in_text_the_callers_of_a_stripped_take_gil_show_the_gil(self):
        libc, python = "/usr/lib/libc.so.6", "/usr/bin/python3.11"

        def wait(tid, ms, word, *callers):
            frames = [("__futex_abstimed_wait_common", libc), ("pthread_cond_timedwait", libc), *callers,
                      ("start_thread", libc)]
            return (f"python3 {tid} [000] {tid}.000000: syscalls:sys_enter_futex: uaddr: {word:#010x}, "
                    "op: 0x00000089, val: 0x00000000, utime: 0x00000000\n"
                    + "".join(f"\t{0x1000 * tid + n:x} {name} ({file})\n" for n, (name, file) in enumerate(frames))
                    + f"\npython3 {tid} [000] {tid}.{ms:03}000: syscalls:sys_exit_futex: 0x0\n\n")

        self.write("run", wait(1, 3, 0xA000, ("[unknown]", python), ("PyEval_RestoreThread", python))
                   + wait(2, 4, 0xA004, ("[unknown]", python), ("_PyEval_EvalFrameDefault", python))
                   + wait(3, 50, 0xB000, ("[unknown]", "/opt/pool.so"), ("_PyEval_EvalFrameDefault", python)))
        self.assertEqual(self.shown(fields="lock type wait_total_ns"), [("GIL", "gil", 7_000_000)])

    def test_a_runtime_ends_with_an_exec_and_passes_to_a_forked_child(self):
        python = [b.mmap(0, "/lib/libpython3.11.so.1.0", JIT, PAGE)]
        execs = [b.comm(500, "app", is_exec=True)]
        for parts, partial in (([execs, call(600, 900, op=TIMED, value=0)], []),
                               ([call(100, 400, op=TIMED, value=0), execs], ["runtime"]),
                               ([[b.fork(50, 2, 1)], call(100, 400, op=TIMED, value=0, tid=2, pid=2)], ["runtime"])):
            self.record(python, *parts)
            self.assertEqual(self.quality()["partial"], partial)

    def test_go_is_not_the_whole_story(self):
        self.run_as("app", call(100, 400, value=0, user_stack=self.under("runtime.notesleep")))
        quality = self.quality("--symfs", ".")
        self.assertEqual(quality["partial"], ["runtime"])
        self.assertIn("pprof", self.lockscope("explain", "run", "--symfs", ".").stdout)

    def test_go_is_known_without_stacks(self):
        self.run_as("app", call(100, 400))
        self.assertEqual(self.quality("--symfs", ".")["partial"], [])
        self.write("app", self.app.changed("--rename-section", ".comment=.go.buildinfo"))
        self.assertEqual(self.quality("--symfs", ".")["partial"], ["runtime"])

    def test_the_user_marks_wrappers_and_idle_functions(self):
        self.run_as("app", call(100, 400, user_stack=self.under("__lll_lock_wait", WRAPPER, "take")))
        self.assertEqual(self.shown(fields="class"), [("mutex@db::port::Mutex::Lock",)])
        self.assertEqual(self.shown("--wrapper", "port::Mutex::*", fields="class"), [("mutex@take",)])
        self.assertEqual(self.shown("--idle", "ta?e"), [])
        self.assertEqual(self.shown("--idle", "take", "-Y", "condvar", fields="contended"), [(1,)])

    def test_a_semaphore_is_a_lock_if_its_waiters_post_it(self):
        wait = call(100, 400, op=TIMED, value=0, user_stack=self.under("sem_wait", "take"))
        self.run_as("app", wait, woke(390, tid=2))
        self.assertEqual(self.shown(), [])
        self.run_as("app", wait, woke(390, tid=2), woke(900))
        self.assertEqual(self.shown(), [("semaphore@take", "semaphore", 1, 300)])

    @unittest.skipUnless(platform.machine() in ("x86_64", "aarch64"), "it reads machine code")
    def test_a_holder_that_ends_with_its_unlock_is_found_but_no_mere_wrapper(self):
        for callee, holder in (("holder", "holder"), ("unlocker", "calls_unlocker")):
            stack = [*self.under("__lll_lock_wake"), BASE + self.app.symbols[f"after_{callee}"].start]
            self.run_as("app", call(100, 400, tid=2), woke(390, user_stack=stack))
            self.assertEqual(self.holders(), {holder: 290, None: 10})

    @unittest.skipUnless(platform.machine() == "x86_64", "elsewhere a libc keeps its frames")
    def test_a_waiter_that_frame_pointers_skip_is_found_or_else_warned_of(self):
        decodable = BASE + self.app.symbols["after_holder"].start
        for outer, caller in ((decodable, "holder"), (*self.under("take"), "take")):
            self.run_as("app", call(MS, 200 * MS, user_stack=[*self.under("__lll_lock_wait"), outer]))
            self.assertEqual(self.shown(fields="class"), [(f"mutex@{caller}",)])
            warnings = " ".join(self.quality("--symfs", ".")["warnings"])
            self.assertEqual("lack frame pointers" in warnings, caller == "take")


class GeneralRules(ProbeCase):
    def test_a_word_is_a_lock_if_its_wakers_wait_on_it_even_later(self):
        self.record(call(100, 400, value=7), woke(390, tid=2))
        self.assertEqual(self.table(), [])
        self.record(call(100, 400, value=7), woke(390, tid=2), call(800, 900, value=7, tid=2))
        self.assertEqual(self.table(), [("futex", 2, 400)])
        self.assertEqual(self.table("--tid", "1"), [("futex", 1, 300)])
        self.assertNotIn("lock or idle", self.warnings())

    def test_a_word_that_nobody_wakes_is_a_sleep_or_may_be_a_hang(self):
        self.record(call(100, 400, value=7, ret=-ETIMEDOUT), call(150, 0, OTHER, value=7, tid=2)[:1])
        self.assertEqual(self.table(fields="address open_waits"), [(hex(OTHER), 1)])

    def test_the_two_words_of_a_condition_variable_are_one_row(self):
        self.record(call(100, 200, WORD, TIMED, 0), call(300, 500, WORD + 4, TIMED, 0))
        self.assertEqual(self.table("-Y", "condvar"), [("condvar", 2, 300)])

    def pool(self, idle_until, ret=0):
        self.record(call(90, idle_until, OTHER, TIMED, 0, ret=ret), call(100, 1100, tid=2),
                    woke(1090))
        return self.table()

    def test_a_wait_behind_an_idle_holder_is_idle(self):
        self.assertEqual(self.pool(1000), [])
        self.assertEqual(self.pool(999), [("mutex", 1, 1000)])
        self.assertEqual(self.pool(1080, -ETIMEDOUT), [("mutex", 1, 1000)])

    def test_a_pool_that_is_idle_at_the_end_is_no_hang(self):
        self.record(call(90, 1080, OTHER, TIMED, 0), call(100, 1100, tid=2), woke(1090),
                    call(1110, 0, OTHER, TIMED, 0, tid=2)[:1], call(1120, 0)[:1],
                    call(8000, 9000, OTHER + 64, tid=3))
        self.assertEqual(self.quality()["open_waits"], 0)

    def test_a_probed_wait_behind_an_idle_holder_is_idle(self):
        self.record(held(50, 60, 1090), call(90, 1080, OTHER, TIMED, 0), held(100, 1100, 1200, tid=2))
        self.assertEqual(self.totals(fields="acquired contended"), [(2, 0)])

    def test_futex_waits_outside_probed_calls_are_in_the_same_report(self):
        self.record(held(100, 110, 500), held(200, 520, 600, tid=2), call(250, 510, tid=2),
                    call(700, 900, OTHER, tid=2), woke(890, OTHER))
        self.assertEqual(self.totals(fields="contended wait_total_ns"), [(1, 320), (1, 200)])
        self.assertEqual(self.holders(), {1: 300 + 190, None: 30})

    def test_futile_calls(self):
        self.record(call(100, 130, ret=-EAGAIN), call(200, 300), woke(290, tid=2),
                    call(400, 450, op=WAKE), call(500, 600, OTHER, TIMED, 0, ret=-EAGAIN),
                    call(700, 800, OTHER, WAKE, ALL))
        self.assertEqual(self.table(fields="contended futile futile_total_ns"), [(1, 2, 80)])

    def test_a_futile_call_inside_a_probed_one(self):
        self.record(probed(100, 200, "pthread_mutex_lock"), call(120, 130, ret=-EAGAIN))
        self.assertEqual(self.totals(fields="contended futile_total_ns"), [(0, 10)])

    def test_without_exits_waits_are_only_counted(self):
        self.record(call(100, 0)[:1], call(200, 0)[:1], call(300, 0, OTHER, TIMED, 0)[:1])
        self.assertEqual(self.table(fields="contended wait_total_ns"), [(2, None)])
        self.assertEqual([self.quality()[key] for key in ("open_waits", "unmatched")], [0, 0])

    def test_a_static_release_may_follow_the_next_owners_acquisition(self):
        self.record([b.static_probe(time, f"mutex_{name}", WORD, tid=tid, pid=1) for time, name, tid in (
            (100, "entry", 1), (110, "acquired", 1), (200, "entry", 2), (500, "acquired", 2),
            (510, "release", 1), (600, "release", 2))])
        self.assertEqual(self.totals(), [(2, 390 + 100, 1, 300)])
        self.assertEqual(self.holders(), {1: 300})
        self.assertEqual(self.quality()["unmatched"], 0)
