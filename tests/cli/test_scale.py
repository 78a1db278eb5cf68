"""Shapes that would make a careless analysis quadratic, and the limit on what is open at once.

Work is counted in instructions, by valgrind, so a busy machine changes nothing.
"""

import collections
import os
import pathlib
import re
import subprocess
import unittest

from tests import builder as b
from tests.cli.html_support import Page
from tests.cli.scenario import A, LOCKDEP, Scenario, take
from tests.cli.support import PROGRAM, ROOT

N = 1000
# Four times the input is 4 times the work if the cost is linear, under 5 with a sort, and 16 if it
# is quadratic.
MAX_GROWTH = 6
MAX_OPEN_INTERVALS = 1 << 21
BIG_SERVER = os.environ.get("BIG_SERVER", ROOT / "build/default/tests/bench/big_server")
SANITIZED = re.search(rb"__[atm]san_init", pathlib.Path(PROGRAM).read_bytes())


@unittest.skipIf(SANITIZED, "valgrind cannot run a program that is built with sanitizers")
class Growth(Scenario):
    def instructions(self, *command):
        run = subprocess.run(
            ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=counts",
             *command], cwd=self.folder, env={"HOME": str(self.folder), "PATH": os.environ["PATH"]},
            capture_output=True, text=True, timeout=300, check=False)
        self.assertEqual(run.returncode, 0, run.stderr)
        return int(re.search(r"^summary: (\d+)", (self.folder / "counts").read_text(), re.M)[1])

    def growth(self, command_for):
        """The work for 4N items over that for N, both less the work of starting up."""
        start_up, small, large = (self.instructions(*command_for(count)) for count in (1, N, 4 * N))
        return (large - start_up) / (small - start_up)

    def assert_linear(self, events_for, *args):
        """Leaves the recording of 4N items in the folder."""
        # valgrind gives up on the DWARF of compilers that are newer than itself.
        subprocess.run(["strip", "-g", "-o", self.folder / "stripped", PROGRAM], check=True)
        self.assertLess(self.growth(lambda count: ["./stripped", *args, "--jobs", "1",
                                                   self.record(*events_for(count))]), MAX_GROWTH)

    def test_quadratic_work_is_caught(self):
        self.assertGreater(self.growth(lambda count: [
            "awk", f"BEGIN {{ for (i = 0; i < {count} / 10; i++) for (j = 0; j < i; j++) n++ }}"]),
            MAX_GROWTH)

    def test_many_locks_held_at_once_by_one_thread_and_released_oldest_first(self):
        self.assert_linear(lambda count: [
            [b.acquire(n + 1, A + 8 * n, "many", b.TRYLOCK), b.release(count + n + 1, A + 8 * n, "many")]
            for n in range(count)], "report")
        self.assertEqual(self.total(fields="holds hold_max_ns hold_min_ns"), (4 * N, 4 * N, 4 * N))

    def test_many_begins_without_ends(self):
        self.assert_linear(lambda count: [b.begin(n + 1, A + 8 * n, b.RT_MUTEX) for n in range(count)],
                           "report", "-c")
        self.assertEqual(self.quality("-c", fields="open_waits"), (4 * N,))

    def test_many_threads_queue_for_one_lock(self):
        self.assert_linear(lambda count: [b.wait(n + 1, count + n + 1, A, tid=n + 1)
                                          for n in range(count)], "report", "-t")
        self.assertEqual(self.total(fields="contended waiters_max"), (4 * N, 4 * N))

    def test_many_processes_without_names(self):
        self.assert_linear(lambda count: [b.wait(2 * n + 1, 2 * n + 2, A, tid=n + 1, pid=n + 1)
                                          for n in range(count)], "report", "--by", "process")
        self.assertEqual(self.rows("--by", "process", "-E", 0, fields="comm"), [(None,)] * 4 * N)

    def test_one_writer_waits_for_many_readers(self):
        self.assert_linear(lambda count: [
            *(take(n + 1, n + 1, 2 * count + n, flags=b.READ, tid=n + 2) for n in range(count)),
            take(count + 1, 3 * count, 3 * count + 1)], "report")
        self.assertEqual(self.total(fields="holds wait_total_ns"), (4 * N + 1, 8 * N - 1))

    def test_readers_that_come_and_go_while_a_writer_starves(self):
        def events(count):
            return [*(take(n + 1, n + 1, 100 * (count + n), flags=b.READ, tid=n + 2) for n in range(count)),
                    *(take(100 * (count + n) + 50, 100 * (count + n) + 50, 100 * (2 * count + n),
                           flags=b.READ, tid=n + 2) for n in range(count)),
                    take(count + 1, 300 * count, 300 * count + 1, tid=1)]

        for command in ["blame", "--by", "holder-thread"], ["blame", "--chains"]:
            with self.subTest(command):
                self.assert_linear(events, *command)
        for flags in ["--by", "holder-thread"], ["--chains"]:
            rows = self.rows("blame", *flags, "-E", 0, fields="wait_total_ns")
            self.assertEqual(sum(ns for (ns,) in rows), 299 * 4 * N - 1)

    def test_readers_that_queue_behind_a_writer_as_they_leave(self):
        def events(count):
            return [*(take(n + 1, n + 1, 100 * (count + n), flags=b.READ, tid=n + 2) for n in range(count)),
                    take(count + 1, 200 * count, 200 * count + 1, tid=1),
                    *(take(100 * (count + n) + 50, 200 * count + n + 1, 300 * count + n, flags=b.READ,
                           tid=n + 2) for n in range(count))]

        for command in (["blame", "--by", "holder-thread"], ["blame", "--chains"],
                        ["export", "--format", "chrome", "--of", "holder"]):
            with self.subTest(command):
                self.assert_linear(events, *command)

    def test_each_waiter_of_a_long_queue_waits_for_all_before_it(self):
        def events(count):
            return [take(n + 1, count + n if n else 1, count + n + 1, tid=n + 1,
                         stack=self.called_by("taker")) for n in range(count)]

        for command in ["explain"], ["blame", "--chains"], ["report", "--format", "html"]:
            with self.subTest(command):
                self.assert_linear(events, *command)
        self.assertEqual(self.rows("blame", "--chains", fields="root wait_total_ns"),
                         [("taker", (4 * N - 1) ** 2)])

    def test_each_waiter_of_a_long_queue_has_a_name_of_its_own(self):
        """One holder amid them is slow, and keeps its name."""
        def events(count, name):
            got = [1, *(count + 2 * n + 2 * count * (n > count // 2) for n in range(1, count + 1))]
            return [*(b.comm(0, "slow" if n == count // 2 else name(n), tid=n + 1) for n in range(count)),
                    *(take(n + 1, got[n], got[n + 1], tid=n + 1, stack=self.called_by("taker")) for n in range(count))]

        self.assert_linear(lambda count: events(count, "{:x}-job".format), "report", "--format", "html")
        self.assert_linear(lambda count: events(count, "job{}".format), "explain")
        # Of 5 parts, the first holder causes 1, and the slow one and all the others 2 each, less a 64th.
        self.assertRegex(self.lockscope("explain").stdout, r"Holding: +job\* (59|60)%, slow 40%; in taker")

    def test_a_latecomer_to_a_long_queue_is_named_for_many_short_holds(self):
        """100 names take turns for 5 ns each. From the second round on, 50 threads of one name take 10."""
        queue, events, now = collections.deque(), [], 10
        for turn in range(-100, 6000):
            joining = [200 + turn] if turn < 0 else [queue[0], *([turn + 200] if 100 <= turn < 150 else [])]
            if turn >= 0:
                events.append(b.end(now, A, tid=queue.popleft()))
                now += 10 if joining[0] >= 300 else 5
            queue += joining
            events += [b.begin(now, A, b.SPINLOCK, tid=tid, stack=self.called_by("taker", primitive="_raw_spin_lock"))
                       for tid in joining]
            now += 1
        self.record(*(b.comm(0, "hog" if tid >= 300 else f"{tid:x}-job", tid=tid) for tid in range(100, 350)), events)
        # A round of 1,150 ns has 500 of their holds.
        self.assertRegex(self.lockscope("explain").stdout, r"Holding: +hog 4\d%")

    def test_each_wait_has_a_lock_a_caller_and_a_thread_name_of_its_own(self):
        def events(count):
            return [*(b.comm(1, f"job{n}", tid=n + 1) for n in range(count)),
                    *(take(10 * n + 2, 10 * n + 5, 10 * n + 6, A + 64 * n, name=f"lock{n % 7}", tid=n + 1,
                           stack=self.called_by(f"taker{n}")) for n in range(count))]

        for command in ["explain"], ["report", "--format", "html"]:
            with self.subTest(command):
                self.assert_linear(events, *command)


class Limits(Scenario):
    @unittest.skipIf(SANITIZED, "a sanitizer reserves more address space than the limit")
    def test_running_out_of_memory_names_the_input_and_what_grew(self):
        subprocess.run([BIG_SERVER, "contention", "big.data", "400000"], cwd=self.folder, check=True,
                       stdout=subprocess.DEVNULL)
        run = subprocess.run(["prlimit", f"--data={150 << 20}", PROGRAM, "big.data", "--by", "lock,stack", "-E", "0",
                              "--jobs", "1"], cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        self.assertRegex(run.stderr, r"^lockscope: big.data: out of memory, after [1-9][\d,]+ locks, .* rows\n$")

    def test_order_admits_that_endless_nesting_is_too_much(self):
        self.record([b.acquire(n + 1, A + 8 * n, "many") for n in range(5000)],
                    enabled=[LOCKDEP[0], LOCKDEP[3]])
        self.assertIn("cycles may be missing", self.lockscope("order").stderr)

    def test_too_many_open_intervals_are_refused(self):
        time, numbers = 0x1122334455667788, range(1, MAX_OPEN_INTERVALS + 2)
        self.write("perf.data", b.perf_copies([b.acquire(time, A, "many", b.TRYLOCK)],
                                              {time: numbers, A: numbers}, enabled=LOCKDEP))
        self.assertRegex(self.error("report"),
                         f"more than {MAX_OPEN_INTERVALS} waits and holds open at once")


class RankedFirst(Scenario):
    """Above 20,000 rows of details, only the costliest locks get theirs, in a pass of their own."""

    SMALL_WAITS = 42_000

    def crowded(self, with_lockdep, more=()):
        """One lock is held for long, in the midst of short waits by many thread names for other locks."""
        def use(asked, got, lock, caller, tid):
            if with_lockdep:
                return take(asked, got, got + 1, lock, name=caller, tid=tid, stack=self.called_by(caller))
            return b.wait(asked, got, lock, b.SPINLOCK, tid=tid, stack=self.called_by(caller, primitive="_raw_spin_lock"))

        self.record(*(b.comm(1, f"job{n}", tid=n) for n in range(1, 400)),
                    *(use(10 * n + 10, 10 * n + 11 + n % 211 // 30, A + 64 * (1 + n % 211), f"small{n % 211}", 3 + n % 397)
                      for n in range(self.SMALL_WAITS)),
                    use(100, 10**8, A, "costly", 1), use(200, 3 * 10**8, A, "costly", 2), *more)

    def test_the_findings_equal_those_of_one_pass_over_all_locks(self):
        for with_lockdep in False, True:
            with self.subTest(with_lockdep=with_lockdep):
                self.crowded(with_lockdep)
                few, every = (self.json("explain", "-E", count) for count in (6, 0))
                self.assertEqual(few["rows"], every["rows"][:6])
                self.assertEqual((few["quality"], few["verdict"]), (every["quality"], every["verdict"]))
                self.assertEqual([group["comm"] for group in few["rows"][0]["waiters"]], ["job2", "job1"])
                self.assertEqual([group["comm"] for group in few["rows"][0]["holders"]], ["job1"])

    def test_a_wait_that_only_another_lock_shows_to_be_over_gets_no_details(self):
        """The decoders drop the other locks' events, but not those that bear on a shown lock."""
        self.crowded(with_lockdep=False, more=[
            b.comm(1, "lost", tid=500), b.begin(300, A, b.SPINLOCK, tid=500, stack=self.called_by("costly")),
            b.wait(400, 401, A - 64, b.SPINLOCK, tid=500, stack=self.called_by("other"))])
        self.assertEqual([group["comm"] for group in self.json("explain")["rows"][0]["waiters"]], ["job2", "job1"])

    def test_a_lock_without_details_in_one_of_two_inputs_has_that_part_unknown(self):
        """small0 has the shortest waits of the crowded input, 200 of 1 ns, and leads in the other."""
        self.record(b.comm(1, "late", tid=1), name="other.data",
                    *b.wait(10, 10**9 + 10, A + 64, b.SPINLOCK, tid=1,
                            stack=self.called_by("small0", primitive="_raw_spin_lock")))
        self.crowded(with_lockdep=False)
        small, costly = self.json("explain", "perf.data", "other.data")["rows"][:2]
        self.assertEqual([(group["comm"], group["share_pct"]) for group in small["waiters"]],
                         [("late", 99.99998), (None, 0.00002)])
        self.assertEqual([group["comm"] for group in costly["waiters"]], ["job2", "job1"])

    def test_the_page_gets_its_histories_with_the_details(self):
        self.crowded(with_lockdep=False)
        row = Page(self.lockscope("--format", "html").stdout).rows[0]
        waits = [3 * 10**8 - 200, 10**8 - 100]
        self.assertEqual((sum(row["waiting"]), [wait["ns"] for wait in row["worst"]]), (sum(waits), waits))


class LargePage(Scenario):
    def first_row(self, quiet_locks):
        quiet = [take(n, n + 1, n + 1, A + 64 * n, name=f"quiet{n}", tid=3)
                 for n in range(1000, 1000 + 2 * quiet_locks, 2)]
        self.record(take(100, 100, 500, tid=1), take(200, 510, 20_000, tid=2), *quiet)
        return Page(self.lockscope("--format", "html").stdout).rows[0]

    def test_a_table_that_grew_too_large_is_made_again_for_the_detailed_rows(self):
        """The page gives up its table of histories at 5,000 rows."""
        row = self.first_row(6000)
        self.assertEqual((sum(row["waiting"]), [wait["ns"] for wait in row["worst"]]), (310, [310]))
        self.assertEqual(row, self.first_row(1))
