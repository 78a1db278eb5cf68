"""Waits from the futex system calls, in made-up recordings."""

from tests import builder as b
from tests.cli.support import Case

WORD, OTHER = 0x601000, 0x602000
PRIVATE, REALTIME = b.FUTEX_PRIVATE, 256
WAKE = b.FUTEX_WAKE | PRIVATE
TIMED = b.FUTEX_WAIT_BITSET | PRIVATE | REALTIME
JOIN = b.FUTEX_WAIT_BITSET | REALTIME
ALL = 2**31 - 1
EINTR, EAGAIN, ENOSYS, ETIMEDOUT = 4, 11, 38, 110
IDLE = ("-Y", "condvar,barrier,join")


def call(start, stop, word=WORD, op=b.FUTEX_WAIT | PRIVATE, value=2, ret=0, name="futex", **where):
    where.setdefault("pid", 1)
    return [b.futex_enter(start, word, op, value, name, **where),
            b.futex_exit(stop, ret, name, **where)]


def newer_call(start, stop, name, fields, **where):
    return [b.tracepoint(start, f"syscalls:sys_enter_{name}", fields, pid=1, **where),
            b.futex_exit(stop, 0, name, pid=1, **where)]


class FutexCase(Case):
    def record(self, *parts, container=b.perf_data, **options):
        events = sorted((event for part in parts for event in part), key=lambda event: event.time)
        self.write("run", container(events, **options))

    def table(self, *args, fields="type contended wait_total_ns"):
        return self.rows("report", "run", "--by", "lock,type", *args, fields=fields)

    def quality(self, *args):
        return self.json("report", "run", *args)["quality"]

    def warnings(self):
        return " ".join(self.quality()["warnings"])


class Waits(FutexCase):
    def test_every_container_byte_order_and_word_size_agrees(self):
        for container in (b.perf_data, b.trace_dat):
            for host in ({}, {"big_endian": True}, {"long_size": 4},
                         {"long_size": 4, "big_endian": True}):
                with self.subTest(container=container.__name__, **host):
                    self.record(call(100, 400), call(500, 550, ret=-EAGAIN),
                                call(600, 700, ret=-ETIMEDOUT, name="futex_time32"),
                                call(800, 810, op=WAKE), container=container, **host)
                    self.assertEqual(self.table(fields="address contended failed wait_total_ns"),
                                     [(hex(WORD), 2, 1, 400)])

    def test_priority_inheritance(self):
        self.record(call(100, 200, op=6 | PRIVATE), call(300, 500, op=13 | PRIVATE),
                    call(600, 700, op=13, ret=-ENOSYS), call(800, 900, op=8))
        self.assertEqual(self.table(), [("pi-mutex", 2, 300)])

    def test_the_newer_system_calls(self):
        word = {"void * uaddr": WORD, "unsigned long flags": 2 | PRIVATE}
        self.record(newer_call(100, 400, "futex_wait", {**word, "unsigned long val": 2}),
                    newer_call(300, 310, "futex_wake", {**word, "unsigned long nr": 1}, tid=2),
                    newer_call(500, 600, "futex_waitv", {"void * waiters": OTHER}))
        self.assertEqual(self.table(), [("futex", 1, 300), ("futex-set", 1, 100)])
        self.assertIn((2, 200), self.rows("blame", "run", "--by", "holder-thread",
                                          fields="holder_tid wait_total_ns"))

    def test_holds_are_unknown_and_the_error_says_what_to_record(self):
        self.record(call(100, 200, ret=-EINTR))
        self.assertEqual(self.table(fields="failed holds acquired spin_total_ns"),
                         [(1, None, None, None)])
        self.assertIn("recipe user", self.error("order", "run"))

    def test_ends_that_are_missing(self):
        self.record(call(50, 60)[1:], call(100, 0)[:1], call(200, 300), call(400, 0)[:1],
                    call(900, 1000, op=WAKE, word=OTHER, ret=1, tid=2))
        self.assertEqual(self.table(fields="contended wait_total_ns open_max_ns"), [(1, 100, 600)])
        self.assertEqual(self.quality()["unmatched"], 2)

    def test_a_wait_that_spans_a_loss_is_discarded(self):
        self.record(call(100, 400), [b.lost(300, 5)], call(500, 600))
        self.assertEqual(self.table(), [("mutex", 1, 100)])
        self.assertEqual(self.quality()["discarded"], 1)

    def test_the_waker_is_the_holder_since_its_own_wait(self):
        self.record(call(100, 320, tid=2), call(150, 720, tid=3),
                    call(300, 305, op=WAKE, value=1, tid=1), call(700, 705, op=WAKE, value=1, tid=2))
        self.assertEqual(
            self.rows("blame", "run", "--by", "holder-thread", fields="holder_tid wait_total_ns"),
            [(2, 380), (1, 200 + 150), (None, 20 + 20 + 20)])


class Identity(FutexCase):
    def two_processes(self, second_word, *maps):
        self.record(maps, call(100, 300, op=b.FUTEX_WAIT),
                    call(400, 500, second_word, b.FUTEX_WAIT, tid=2, pid=2))
        return self.table(fields="contended wait_total_ns")

    @staticmethod
    def memory(start, pid, offset=0, inode=7, shared=True):
        return b.mmap(0, "/dev/shm/db", start, 0x2000, offset, pid, inode=inode, shared=shared,
                      executable=False)

    def test_an_address_in_two_processes_is_two_locks(self):
        self.assertEqual(self.two_processes(WORD, self.memory(WORD, 1, shared=False),
                                            self.memory(WORD, 2, shared=False)),
                         [(1, 200), (1, 100)])
        self.assertNotIn("shared", self.warnings())

    def test_a_shared_mapping_is_one_lock_at_any_address(self):
        self.assertEqual(self.two_processes(0x901000, self.memory(WORD, 1, offset=0x1000),
                                            self.memory(0x900000, 2)), [(2, 300)])

    def test_another_file_is_another_lock(self):
        self.assertEqual(len(self.two_processes(WORD, self.memory(WORD, 1),
                                                self.memory(WORD, 2, inode=8))), 2)

    def test_a_child_inherits_a_shared_mapping(self):
        self.assertEqual(self.two_processes(WORD, self.memory(WORD, 1), b.fork(350, 2, 1)),
                         [(2, 300)])

    def test_without_data_maps_it_says_what_to_record(self):
        self.assertEqual(len(self.two_processes(WORD)), 2)
        self.assertIn("add -d", self.warnings())

    def test_an_exec_makes_new_locks(self):
        self.record(call(100, 300), [b.comm(350, "next", is_exec=True)], call(400, 500))
        self.assertEqual(len(self.table()), 2)

    def test_a_trace_dat_cannot_tell_processes_apart(self):
        self.record(call(100, 300), call(400, 500, tid=2, pid=2), container=b.trace_dat)
        self.assertEqual(self.table(fields="contended origin"), [(2, None)])
        self.assertIn("no process ids", self.warnings())


class Idleness(FutexCase):
    def check(self, shown, idle):
        self.assertEqual(self.table(fields="type contended"), shown)
        self.assertEqual(self.table(*IDLE, fields="type contended"), idle)
        self.assertEqual(self.quality()["idle_waits"], sum(count for _, count in idle))
        self.assertEqual(self.quality(*IDLE)["idle_waits"], 0)

    def test_a_join(self):
        self.record(call(100, 900, op=JOIN, value=4711))
        self.check([], [("join", 1)])
        self.assertIn("1 idle wait of 800 ns", self.lockscope("run").stdout)

    def test_a_word_that_a_thread_wakes_is_no_join(self):
        self.record(call(100, 900, op=JOIN), call(800, 810, op=b.FUTEX_WAKE, ret=1, tid=2))
        self.check([("futex", 1)], [])
        self.assertIn("for a lock or idle", self.warnings())

    def test_a_condition_variable_counts_where_a_rwlock_does_not(self):
        self.record(*(call(100 * n + 100, 100 * n + 150, op=TIMED, value=n) for n in range(4)),
                    call(600, 700, OTHER, TIMED, 2), call(800, 900, OTHER, TIMED, 3))
        self.check([("futex", 2)], [("condvar", 4)])

    def test_a_barrier_in_its_second_round_too(self):
        self.record(call(100, 200, value=0), call(150, 160, op=WAKE, value=ALL, ret=1, tid=2),
                    call(300, 400, value=2), call(350, 360, op=WAKE, value=ALL, ret=1, tid=2))
        self.check([], [("barrier", 2)])

    def test_an_idle_wait_at_the_end_is_no_hang(self):
        self.record(call(100, 0, op=TIMED, value=0)[:1], call(200, 300, OTHER, tid=2))
        self.assertEqual(self.quality()["open_waits"], 0)
        self.assertEqual(self.quality(*IDLE)["open_waits"], 1)

    def test_probes_tell_a_condition_variable_from_its_mutex(self):
        self.record([b.probe_enter(50, "pthread_cond_wait", OTHER)], call(100, 200, value=7),
                    call(300, 350, OTHER), [b.probe_return(400, "pthread_cond_wait")])
        self.assertEqual(self.table("--source", "futex", "-Y", "condvar,mutex"),
                         [("condvar", 1, 100), ("mutex", 1, 50)])


class Stacks(FutexCase):
    def test_a_walk_that_went_astray_names_no_caller(self):
        maps = [b.mmap(0, "/lib/libc.so.6", 0x7000000, 0x1000),
                b.mmap(0, "/bin/app", 0x400000, 0x1000),
                b.mmap(0, "[heap]", 0x900000, 0x1000, executable=False)]
        self.record(maps, call(100, 400, user_stack=[0x7000010, 0x400020]),
                    call(500, 600, user_stack=[0x7000010, 0x900020]))
        self.assertEqual(self.rows("report", "run", "--by", "caller", fields="caller"),
                         [("app+0x20",), (None,)])
        self.assertIn("lack frame pointers", self.warnings())


class BesideTheKernel(FutexCase):
    def test_the_default_table_tells_where_the_program_waits_far_more(self):
        for kernel_ms, words, is_told in (1, [], True), (40, [], False), (1, ["--source", "contention"], False):
            self.record(call(1, 50_000_001, tid=1), b.wait(1, 1 + kernel_ms * 1_000_000, 0xFFFF888000001000, tid=2))
            text = " ".join(self.lockscope("run", *words).stdout.split())
            self.assertIn("contention events", text)
            self.assertEqual("(50.0 ms) than for the kernel's below: lockscope report run --source futex" in text, is_told)

    def test_contention_tells_it_too_and_explain_names_both_sources(self):
        self.record(call(1, 50_000_001, tid=1), b.wait(1, 1_000_001, 0xFFFF888000001000, tid=2))
        self.assertIn("lockscope contention run --source futex", " ".join(self.lockscope("contention", "run").stdout.split()))
        self.assertIn("contention events, with futex events\n", self.lockscope("explain", "run").stdout)
        self.assertIn(", futex events\n", self.lockscope("explain", "run", "--source", "futex").stdout)
