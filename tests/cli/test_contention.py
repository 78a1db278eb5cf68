"""From contention_begin, contention_end and contended_release to waits and holds."""

from tests import builder as b
from tests.cli.scenario import A, B, CONTENTION, Scenario, take

WAITS = "contended wait_total_ns"


class Waits(Scenario):
    def test_every_type_has_its_name(self):
        names = {0: "semaphore", 1: "spinlock", 2: "rwsem:R", 3: "rwlock:R", 4: "rwsem:W",
                 5: "rwlock:W", 8: "rt-mutex", 10: "rwlock-rt:R", 12: "rwlock-rt:W",
                 18: "pcpu-sem:R", 20: "pcpu-sem:W", 32: "mutex", 64: None}
        self.record(*[b.wait(1000 * n + 1, 1000 * n + 2 + n, A, n) for n in names])
        self.assertEqual(dict(self.rows("--by", "type", fields="type wait_total_ns")),
                         {name: n + 1 for n, name in names.items()})
        self.assertEqual(self.total("-Y", "rwsem", fields=WAITS), (2, 8))
        self.assertEqual(self.total("-Y", "rwlock:W,mutex", fields=WAITS), (2, 39))

    def test_holds_are_unknown_not_zero(self):
        self.record(b.wait(100, 200, A))
        self.assertEqual(self.rows(fields="acquired holds hold_total_ns"), [(None, None, None)])

    def test_a_mutexs_phases_are_one_wait(self):
        self.record(b.begin(100, A, b.MUTEX_SPIN), b.begin(130, A, b.MUTEX),
                    b.begin(600, A, b.MUTEX_SPIN), b.end(620, A), cpus=2)
        self.assertEqual(self.rows(fields=WAITS + " spin_total_ns sleep_total_ns"),
                         [(1, 520, 50, 470)])
        self.assertAlmostEqual(self.total(fields="spin_pct")[0], 100 * 50 / (2 * 520), places=2)

    def test_an_error_makes_it_failed(self):
        self.record(b.begin(100, A), b.end(600, A, ret=-4))
        self.assertEqual(self.rows(fields=WAITS + " failed"), [(1, 500, 1)])

    def test_a_repeated_begin_restarts_the_wait(self):
        for flags in (b.RWSEM_WRITE, b.MUTEX, b.SPINLOCK):
            self.record(b.begin(100, A, flags), b.wait(900, 1000, A, flags))
            self.assertEqual(self.total(fields=WAITS), (1, 100))
            self.assertEqual(self.quality(fields="unmatched open_waits"), (1, 0))

    def test_a_wait_that_cannot_nest_shows_a_lost_end(self):
        self.record(b.begin(100, A, b.RWSEM_WRITE), b.wait(900, 1000, B, b.MUTEX), b.end(2000, A))
        self.assertEqual(self.total(fields=WAITS), (1, 100))

    def test_the_spinlock_at_the_start_of_a_lock_counts_for_nothing(self):
        for flags in (b.RT_MUTEX, b.SEMAPHORE):
            self.record(b.wait(100, 1000, A, flags), b.wait(300, 400, A, b.SPINLOCK))
            self.assertEqual(self.rows(fields=WAITS), [(1, 900)])

    def test_a_nested_wait_counts_only_where_locks_are_told_apart(self):
        self.record(b.wait(100, 600, A, b.RWLOCK_WRITE), b.wait(200, 500, A + 4, b.SPINLOCK))
        self.assertEqual(self.rows("-l", fields=WAITS), [(1, 500), (1, 300)])
        self.assertEqual(self.rows("--by", "thread,type", fields=WAITS), [(1, 500), (1, 300)])
        self.assertEqual(self.rows("-t", fields=WAITS), [(1, 500)])
        self.assertEqual(self.total("-l", fields=WAITS), (1, 500))

    def test_a_row_of_nested_waits_has_no_share_of_a_total_without_them(self):
        self.record(b.wait(100, 900, A, b.MUTEX), b.wait(200, 800, B, b.SPINLOCK), b.wait(950, 960, B, b.SPINLOCK))
        self.assertIn("%", self.lockscope("--by", "lock").stdout)
        self.assertNotIn("%", self.lockscope("--by", "lock", "-Y", "spinlock").stdout)

    def test_an_interrupts_wait_is_not_nested_and_has_no_cgroup(self):
        self.record(b.cgroup(5, "/web"), b.wait(100, 900, A, b.SPINLOCK, cgroup=5),
                    b.wait(200, 300, B, b.SPINLOCK, cgroup=5, context=b.SOFTIRQ))
        self.assertEqual(self.rows("-t", fields=WAITS), [(2, 900)])
        self.assertEqual(self.rows("--lock-cgroup", fields="cgroup wait_total_ns"),
                         [("/web", 800), (None, 100)])

    def test_each_cpu_has_its_own_idle_task(self):
        self.record(b.wait(100, 600, A, b.SPINLOCK, tid=0, cpu=0),
                    b.wait(200, 1000, A, b.SPINLOCK, tid=0, cpu=1))
        self.assertEqual(self.rows("-t", fields="comm " + WAITS), [("swapper", 2, 1300)])

    def test_an_open_wait_is_in_no_total_and_is_named_above_the_table(self):
        self.record(b.comm(0, "stuck", tid=2), b.begin(100, B, tid=2),
                    b.wait(5_000_000, 5_000_100, A))
        self.assertEqual(self.total(fields=WAITS + " open_waits open_max_ns"),
                         (1, 100, 1, 5_000_000))
        text = self.lockscope().stdout
        self.assertLess(text.index("stuck (tid 2) had waited 5.00 ms"), text.index("address"))

    def test_enabled_events_that_never_fired_give_zero(self):
        self.record(enabled=CONTENTION)
        self.assertEqual(self.total(fields=WAITS), (0, 0))
        self.assertIn("Nothing waited", self.lockscope().stdout)


class Losses(Scenario):
    def test_a_sleeper_may_have_ended_on_any_cpu_but_a_spinner_only_on_its_own(self):
        self.record(b.wait(10, 20, A, tid=3, cpu=1), b.lost(500, 7, cpu=1),
                    b.wait(100, 900, A, b.MUTEX, tid=1), b.wait(100, 800, B, b.SPINLOCK, tid=2))
        self.assertEqual(self.total(fields=WAITS), (2, 710))
        self.assertEqual(self.quality(fields="lost_events discarded discarded_wait_ns"), (7, 1, 800))


class Sources(Scenario):
    def test_lockdep_goes_first_and_the_two_are_never_added(self):
        self.record(take(100, 100, 900), b.wait(100, 110, B))
        report = self.json()
        self.assertEqual((report["source"], report["other_sources"], report["total"]["contended"]),
                         ("lockdep", ["contention"], 0))
        run = self.lockscope("--source", "contention", "-q", "-F", "contended", "--by", "type")
        self.assertEqual(run.stdout.split(), ["mutex", "1"])
        self.assertIn("every mutex_lock()", run.stderr)


class ContendedHolds(Scenario):
    def test_from_an_end_to_a_release_is_a_hold_if_someone_waited_throughout(self):
        self.record(b.wait(100, 200, A, tid=1), b.contended_release(700, A, tid=1),
                    b.wait(150, 750, A, tid=2))
        self.assertEqual(self.rows(fields="holds hold_total_ns acquired"), [(1, 500, None)])
        self.assertTrue(self.json()["holds_partial"])

    def test_not_if_nobody_waited_for_a_while(self):
        self.record(b.wait(100, 200, A, tid=1), b.contended_release(700, A, tid=1),
                    b.wait(600, 750, A, tid=2))
        self.assertEqual(self.rows(fields="holds"), [(0,)])

    def test_not_if_another_released_meanwhile(self):
        self.record(b.wait(100, 200, A, tid=1), b.contended_release(400, A, tid=3),
                    b.contended_release(700, A, tid=1), b.wait(150, 750, A, tid=2))
        self.assertEqual(self.rows(fields="holds"), [(0,)])


class LoneEnds(Scenario):
    def test_every_command_bounds_a_lone_end_from_its_tasks_last_wait(self):
        """Events were lost on another CPU from 100 to 900, but tid 1 still waited until 500."""
        self.record(b.wait(50, 100, B, b.SPINLOCK, tid=3, cpu=1), b.lost(900, 5, cpu=1),
                    b.wait(200, 500, A, b.SPINLOCK, tid=1), b.wait(300, 600, A, b.SPINLOCK, tid=2, cpu=2),
                    b.end(1000, A, tid=1))
        for command in "report", "blame", "explain":
            aside = self.json(command)["quality"]["set_aside"]
            self.assertEqual([entry["wait_ns"] for entry in aside if entry["cause"] == "unmatched"], [500], command)
