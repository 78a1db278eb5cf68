"""explain, the commands that reports suggest, and the last lines of diff."""

import csv
import io
import shlex

from tests import builder as b
from tests.cli.scenario import CONTENTION, A, B, C, D, Scenario, take
from tests.cli.support import TESTDATA, Case

MS, S = 1_000_000, 1_000_000_000
DEMO = TESTDATA / "demo" / "hung.data.zst"
LOCK_STAT = """lock_stat version 0.4
----
class name con-bounces contentions waittime-min waittime-max waittime-total waittime-avg \
acq-bounces acquisitions holdtime-min holdtime-max holdtime-total holdtime-avg
----

    hot: 4 4 1.00 9.00 20.00 5.00 8 10 1.00 2.00 15.00 1.50
    ---
    hot 4 [<0000000012345678>] reader+0x10/0x40
    ---
    hot 4 [<0000000012345679>] writer+0x10/0x40
"""


def words(run):
    return " ".join(run.stdout.split())


class Explain(Scenario):
    def spin(self, start, stop, lock, *functions, **where):
        stack = self.called_by(*functions, primitive="_raw_spin_lock")
        return b.wait(start, stop, lock, b.SPINLOCK, stack=stack, **where)

    def first(self, *args):
        return self.json("explain", *args)["rows"][0]

    def test_a_nameless_lock_of_two_callers_is_not_passed_over_for_a_quiet_one(self):
        self.record(self.spin(1, 500 * MS, A, "one"), self.spin(500 * MS, 800 * MS, A, "other"),
                    self.spin(800 * MS, 900 * MS, A, "other"), self.spin(900 * MS, 901 * MS, B, "one"))
        self.assertNotIn("busiest", self.lockscope("explain").stdout)
        self.record(self.spin(1, 600 * MS, A, "one"), self.spin(600 * MS, 800 * MS, B, "one"))
        self.assertIn("75% of that on the busiest of 2 instances", words(self.lockscope("explain")))

    def test_a_holder_without_a_name_or_a_stack_goes_by_its_thread_id(self):
        path = self.record(b.wait(1, 500 * MS, A, stack=self.called_by("f")),
                           b.contended_release(499 * MS, A, tid=7))
        self.assertEqual(self.first(path)["holders"][0]["comm"], "[tid 7]")

    def until(self, time):
        return self.spin(time - 10, time, D, "tick", tid=99)


class Verdicts(Explain):
    def test_little_waiting_does_not_matter_but_may_hide_a_hang(self):
        path = self.record(self.spin(1000, 2000, A, "f"), self.until(10 * S))
        self.assertIs(self.json("explain", path)["locks_matter"], False)
        text = words(self.lockscope("explain", path))
        self.assertIn("Kernel locks do not matter", text)
        self.assertIn("recipe hang", text)
        self.assertNotIn("Cost:", text)
        self.assertIn("Cost:", words(self.lockscope("explain", path, "-E", "1")))

    def test_a_recording_without_ends_is_not_judged(self):
        path = self.record(b.begin(1000, A, stack=self.called_by("f")), enabled=CONTENTION[:1])
        report = self.json("explain", path)
        self.assertIsNone(report["locks_matter"])
        self.assertIsNone(report["rows"][0]["wait_total_ns"])
        self.assertIn("is partial", words(self.lockscope("explain", path)))

    def test_a_selection_is_not_taken_for_the_whole_recording(self):
        path = self.record(self.spin(1, 9 * S, A, "big"), self.spin(1, MS, B, "small", tid=2))
        self.assertIn("The selected waits do not matter", words(self.lockscope("explain", path, "-S", "small")))

    def test_a_wait_on_a_cpu_that_fell_silent_forbids_an_all_clear(self):
        path = self.record(b.begin(S, A, stack=self.called_by("f"), cpu=1), self.until(9 * S))
        report = self.json("explain", path)
        self.assertIsNone(report["locks_matter"])
        self.assertIn("may be a hang: the end of a wait for mutex@f", report["verdict"][0])

    def test_csv_has_its_keys_without_any_row(self):
        path = self.record(b.sample(1000), enabled=CONTENTION)
        rows = list(csv.reader(io.StringIO(self.lockscope("explain", path, "-x", ",").stdout)))
        self.assertEqual([row[:2] for row in rows], [["kind", "name"]])

    def test_small_locks_are_only_listed(self):
        path = self.record(self.spin(1, S, A, "big"), self.spin(1, MS, B, "small", tid=2))
        self.assertEqual(self.rows("explain", path, fields="name advice"), [("spinlock@big", None)])
        self.assertIn("Other locks: spinlock@small", words(self.lockscope("explain", path)))


class Findings(Explain):
    def test_callers_are_behind_the_helpers_that_all_stacks_share(self):
        helpers = ("xfs_buf_lock", "xfs_buf_find_lock", "xfs_buf_get_map", "xfs_buf_read_map")
        path = self.record(self.spin(0, 3 * S, A, *helpers, "read_agf", "alloc"),
                           self.spin(0, S, A, *helpers, "read_agi", "create", tid=2))
        self.assertEqual([(w["caller"], w["share_pct"]) for w in self.first(path)["waiters"]],
                         [("read_agf", 75), ("read_agi", 25)])

    def test_the_caller_is_the_frame_behind_the_wrapper(self):
        path = self.record(self.spin(0, S, A, "buf_lock", "get_buf", "read_agf", "__x64_sys_read"))
        self.assertEqual(self.first(path)["waiters"][0]["caller"], "get_buf")

    def test_a_caller_that_is_no_wrapper_stays(self):
        path = self.record(self.spin(0, S, A, "get_block", "x"),
                           self.spin(0, S, A, "get_block", "y", tid=2))
        self.assertEqual([w["caller"] for w in self.first(path)["waiters"]], ["get_block"])

    def test_a_burst_of_spinning_on_one_instance(self):
        path = self.record(self.spin(0, 10, D, "tick"), self.until(10 * S),
                           *(self.spin(4 * S, 5 * S, A, "f", tid=n, cpu=n) for n in range(1, 6)))
        self.assertEqual(self.first(path)["patterns"], ["spinning", "burst", "one-instance"])
        self.assertIn("a burst: 100% from 4.00 s to 5.00 s", words(self.lockscope("explain", path)))

    def test_two_waits_are_no_burst(self):
        path = self.record(self.spin(0, S, A, "f"), self.spin(0, S, A, "f", tid=2), self.until(10 * S))
        self.assertNotIn("burst", self.first(path)["patterns"])

    def test_the_head_has_the_time_of_day_if_the_recording_has_a_wall_clock(self):
        wait = self.spin(5 * S, 6 * S, A, "f")
        dated = self.record(wait, name="dated", wall_offset=1_798_196_400 * S)
        self.assertIn("from 2026-12-25 11:00:05 UTC", words(self.lockscope("explain", dated)))
        self.assertNotIn("UTC", words(self.lockscope("explain", self.record(wait))))
        self.assertNotIn("UTC", words(self.lockscope("explain", dated, dated)))

    def test_text_tells_only_the_first_lock_in_full(self):
        path = self.record(*(self.spin(0, n * S, lock, f"f{n}", tid=n, cpu=n)
                             for n, lock in ((1, A), (2, B), (3, C))))
        text = words(self.lockscope("explain", path))
        self.assertEqual((text.count("Cost:"), text.count("Waiting:")), (1, 3))
        self.assertIn("2. spinlock@f2: 33% of the waiting, 2.00 s in 1 wait", text)
        self.assertIn("-E 3 explains all in full", text)
        for flags in (["-E", "3"], ["--format", "markdown"]):
            self.assertEqual(self.lockscope("explain", path, *flags).stdout.count("Cost:"), 3)

    def test_a_page_of_several_files_has_their_further_sources(self):
        page = self.kernel.stack("__schedule", "schedule", "io_schedule", "folio_wait_bit_common",
                                 "__folio_lock", "filemap_fault")
        path = self.record(self.spin(1, S, A, "f"), b.sched_switch(10, 0, tid=2, cpu=1, stack=page),
                           b.sched_switch(S + 10, 2, tid=0, cpu=1))
        self.assertIn("folio.PG_locked (folio)", self.lockscope("report", path, path, "--format", "html").stdout)

    def test_steady_sleeping_on_two_instances_has_no_pattern(self):
        stack = self.called_by("f")
        path = self.record(b.wait(0, 5 * S, A, stack=stack), b.wait(5 * S, 10 * S, B, stack=stack))
        self.assertEqual(self.first(path)["patterns"], [])

    def test_readers_behind_a_long_write(self):
        path = self.record(take(0, 0, S, name="&mm->mmap_lock"), b.comm(0, "writer"),
                           take(10, S, S + 10, name="&mm->mmap_lock", flags=b.READ, tid=2))
        row = self.first(path)
        self.assertEqual(row["patterns"], ["long-holds", "readers-behind-writer", "one-instance"])
        self.assertEqual([(h["comm"], h["known_as"]) for h in row["holders"]], [("writer", "measured")])
        self.assertIn("memory map", row["about"])

    def test_advice_suits_the_kernel(self):
        events = take(0, S, S + 10, name="&zone->lock#2")
        self.assertIn("high_fraction", self.first(self.record(events, release="6.1.0"))["advice"])
        self.assertNotIn("high_fraction", self.first(self.record(events, release="5.10.0"))["advice"])

    def test_a_further_source_adds_its_own_locks_even_from_a_pipe(self):
        page = self.kernel.stack("__schedule", "schedule", "io_schedule", "folio_wait_bit_common",
                                 "__folio_lock", "filemap_fault")
        mutex = self.kernel.stack("__schedule", "schedule", "__mutex_lock", "f")
        path = self.record(b.wait(1, 2 * S + 2, A, stack=self.called_by("f")),
                           b.sched_switch(2, 0, stack=mutex), b.sched_switch(2 * S, 1, tid=0),
                           b.sched_switch(10, 0, tid=2, cpu=1, stack=page),
                           b.sched_switch(S + 10, 2, tid=0, cpu=1))
        self.assertEqual(self.rows("explain", "-", "--kallsyms", path + ".kallsyms",
                                   stdin=(self.folder / path).read_bytes(), fields="source type"),
                         [("contention", "mutex"), ("sched", "folio")])

    def test_recordings_and_summaries_add_up(self):
        path = self.record(self.spin(0, S, A, "f"))
        self.lockscope("save", path, "--output", "saved")
        for inputs in ([path, "saved"], ["saved", path], [path, path]):
            row = self.first(*inputs)
            self.assertEqual((row["wait_total_ns"], row["waiters"][0]["caller"]), (2 * S, "f"))

    def test_markdown_keeps_a_name_from_the_recording_as_text(self):
        path = self.record(b.comm(0, "<b>*x*"), self.spin(1, S, A, "f"))
        text = self.lockscope("explain", path, "--format", "markdown").stdout
        self.assertIn("- **Waiting:** &lt;b\\>\\*x\\* 100%", text)


class Guide(Explain):
    SPIN = ("native_queued_spin_lock_slowpath", "_raw_spin_lock")
    MUTEX = ("osq_lock", "__mutex_lock", "mutex_lock")
    RWSEM = ("osq_lock", "rwsem_down_write_slowpath", "down_write")
    STOCK = {  # a function, what it calls, and words of the entry
        "vm_mmap_pgoff": (RWSEM, "memory map"),
        "hrtick": (SPIN, "run queue"),
        "shrink_active_list": (SPIN, "page lists"),
        "rmqueue_bulk": (SPIN, "memory zone"),
        "move_huge_pmd": (SPIN, "page table"),
        "chmod_common": (RWSEM, "attribute changes"),
        "d_alloc": (SPIN, "dentry cache"),
        "futex_wake": (SPIN, "futex waiters"),
        "alloc_fd": (SPIN, "file descriptors"),
        "ep_show_fdinfo": (MUTEX, "epoll"),
        "lock_sock_nested": (SPIN, "one socket"),
        "net_tx_action": (SPIN, "queueing discipline"),
        "rtnl_lock": (MUTEX, "network configuration"),
        "cgroup_kn_lock_live": (MUTEX, "changes to cgroups"),
        "jbd2_journal_destroy_checkpoint": (SPIN, "ext4 journal"),
        "xlog_valid_lsn": (SPIN, "xfs log"),
    }
    LOCKDEP = {
        "&mm->mmap_lock/1": "memory map", "&rq->__lock": "run queue", "ptlock_ptr(ptdesc)#2": "page table",
        "&sb->s_type->i_mutex_key#3": "attribute changes", "&lockref->lock": "dentry cache",
        "&inode->i_sb->s_type->i_mutex_dir_key": "attribute changes", "&fhb->lock": "futex waiters",
        "&futex_queues[i].lock": "futex waiters", "&f->f_pos_lock": "offset", "slock-AF_INET": "one socket",
        "&sch->root_lock_key#7": "queueing discipline", "ss_rstat_lock(ss)": "statistics",
        "dev->qdisc_tx_busylock ?: &qdisc_tx_busylock": "queueing discipline",
    }

    def about(self, function, primitives, release):
        """From a profile, where no address has to suit the name."""
        sample = b.sample(MS, period=MS, stack=self.kernel.stack(*primitives, function))
        return self.first(self.record(sample, release=release))["about"]

    def test_the_names_on_stock_kernels_reach_their_entries(self):
        for release in ("5.10.0", "6.1.0", "6.12.0", "7.2.0"):
            for function, (primitives, expected) in self.STOCK.items():
                with self.subTest(release=release, function=function):
                    self.assertIn(expected, self.about(function, primitives, release) or "")

    def test_the_names_of_lockdep_reach_their_entries(self):
        path = self.record(*(take(n * S, (n + 1) * S - 2, (n + 1) * S - 1, A + 64 * n, name=name)
                             for n, name in enumerate(self.LOCKDEP)))
        found = dict(self.rows("explain", path, "-E", "99", fields="name about"))
        for name, expected in self.LOCKDEP.items():
            self.assertIn(expected, found[name] or "", name)

    def test_another_queue_of_packets_is_no_qdisc(self):
        self.assertIsNone(self.about("skb_queue_tail", self.SPIN, "6.12.0"))


class Freezes(Explain):
    def freeze(self, time, tid, function="freeze_super"):
        stack = self.kernel.stack("__schedule", "schedule", "rcu_sync_enter", "percpu_down_write", function)
        return [b.sched_switch(time, 0, 2, tid=tid, stack=stack), b.sched_switch(time + MS, tid, tid=0)]

    def stall(self, start, stop):
        stack = self.called_by("mnt_want_write", primitive="__percpu_down_read")
        if stop is None:
            return b.begin(start, A, b.PCPU_READ, stack=stack)
        return b.wait(start, stop, A, b.PCPU_READ, stack=stack)

    def suspects(self, *parts):
        path = self.record(*parts, self.until(9 * S), release="6.12.0")
        return [(task["tid"], task["takes_in"]) for task in self.first(path)["suspects"]]

    def test_the_writer_is_the_last_to_take_a_lock_of_that_name_before_the_wait(self):
        for stop in (5 * S, None):
            self.assertEqual(
                self.suspects(self.freeze(MS, 4), self.freeze(10 * MS, 5), self.stall(S, stop),
                              self.freeze(20 * MS, 6, "cgroup_attach_lock"), self.freeze(2 * S, 7)),
                [(5, "freeze_super")])
            self.assertRegex(words(self.lockscope("explain", "perf.data")), r"Writer: [^:]*tid 5\)")

    def test_a_write_that_was_over_is_not_blamed_for_later_waits(self):
        self.suspects(self.freeze(MS, 5), self.stall(S, 2 * S), self.stall(3 * S, 6 * S))
        self.assertIn("25% of the waiting followed", words(self.lockscope("explain", "perf.data")))

    def test_without_a_sleeping_writer_nobody_is_named(self):
        self.assertEqual(self.suspects(self.stall(S, 5 * S), self.freeze(2 * S, 7)), [])


class Hangs(Explain):
    def test_a_deadlock_is_followed_round(self):
        # The first hold begins before any release shows that releases are being recorded.
        path = self.record(take(0, 0, None, A), take(1, 1, 2, C, tid=3), take(5, 5, None, B, tid=2),
                           take(10, None, None, B), take(20, None, None, A, tid=2),
                           take(3 * S, 3 * S, 3 * S + 1, C, tid=3))
        row = self.first(path)
        self.assertEqual((row["kind"], row["name"]), ("hang", "b"))
        self.assertEqual([(t["tid"], t["role"], t["waits_for"]) for t in row["chain"]],
                         [(2, "holder", "a"), (1, "inferred-holder", "b")])
        self.assertIn("a deadlock", words(self.lockscope("explain", path)))

    def test_suspects_slept_first_and_under_a_function_that_takes_the_lock(self):
        def sleep(time, tid, *functions):
            stack = self.kernel.stack("__schedule", "schedule", *functions, "vfs_write")
            return b.sched_switch(time, 0, 2, tid=tid, stack=stack)

        writing = ("iomap_dio_rw", "ext4_file_write_iter")
        path = self.record(
            sleep(10, 2, *writing), b.sched_switch(2 * S, 2, tid=0), sleep(2 * S + 1, 2, *writing),
            sleep(10, 3, "pipe_write"), sleep(2 * S, 4, *writing),
            sleep(10, 5, *writing), b.sched_switch(2 * S, 5, tid=0),
            b.begin(S, A, b.RWSEM_WRITE, stack=self.called_by("chmod_common", primitive="down_write")),
            self.until(5 * S), release="6.12.0")
        row = self.first(path)
        self.assertEqual((row["name"], [t["tid"] for t in row["suspects"]]), ("inode.i_rwsem", [2]))


class Real(Case):
    def test_the_demo_names_the_victims_and_the_suspect(self):
        row = self.json("explain", DEMO)["rows"][0]
        self.assertEqual((row["kind"], row["name"]), ("hang", "inode.i_rwsem"))
        self.assertEqual(sorted(task["tid"] for task in row["victims"]), [490, 491, 546])
        self.assertEqual([(t["comm"], t["cgroup"]) for t in row["suspects"]], [("dd", "/w/batch")])

    def test_a_summary_knows_the_hang_but_not_its_suspects(self):
        self.lockscope("save", DEMO, "--output", "saved")
        self.assertEqual(self.rows("explain", "saved", fields="kind open_waits suspects")[0],
                         ("hang", 3, None))

    def test_among_several_files_the_one_that_hangs_is_named(self):
        other = TESTDATA / "sources" / "three-views.data"
        self.assertIn(f"In: {DEMO}", words(self.lockscope("explain", other, DEMO)))
        more = shlex.split(self.json("explain", other, DEMO)["rows"][0]["next"][0])
        self.assertEqual(more[1:3], ["intervals", str(DEMO)])
        self.lockscope("save", other, DEMO, "--output", "saved")
        self.assertRegex(words(self.lockscope("explain", "saved")), r"chmod \(tid 546\) .*hung.data.zst ended")

    def test_a_hung_lock_is_the_first_row_for_people_unless_they_sort(self):
        def first(*flags):
            return self.lockscope("report", DEMO, "-q", *flags).stdout.split()[0]

        self.assertEqual((first(), first("-k", "wait_total")), ("inode.i_rwsem", "rq.__lock"))

    def test_a_report_leads_to_the_hang(self):
        commands = self.lockscope("report", DEMO).stdout.split("Try next:\n")[1].splitlines()
        self.assertIn("lockscope explain", commands[0])
        self.assertIn("chmod", self.lockscope(*shlex.split(commands[1])[1:]).stdout)

    def test_suggested_commands_run(self):
        for path in (DEMO, TESTDATA / "known.data", self.write("lock_stat", LOCK_STAT)):
            commands = [line for row in self.json("explain", path)["rows"] for line in row["next"]]
            self.assertTrue(commands)
            for command in commands:
                self.lockscope(*shlex.split(command)[1:])

    def test_a_cycle_is_told_once_and_without_guesses_about_its_holders(self):
        text = words(self.lockscope("explain", TESTDATA / "dumps" / "ring.txt"))
        self.assertEqual((text.count("Chain:"), text.count("Try:")), (1, 0))

    def test_the_text_fits_a_screen_and_names_the_findings_that_do_not(self):
        for name in "known.data", "dumps/ring.txt", "dumps/ring-sysrq-t.txt.gz", "dumps/ring-stacks.txt.gz":
            with self.subTest(name):
                path = self.write("in", (TESTDATA / name).read_bytes())
                text = self.lockscope("explain", path).stdout
                self.assertLessEqual(len(text.splitlines()), 24)
                for lock, in self.rows("explain", path, fields="name"):
                    self.assertIn(lock, text)
        self.assertIn("rtnl_mutex (hung)", text)

    def test_a_narrow_terminal_gets_the_same_findings(self):
        wide, narrow = (words(self.lockscope("explain", TESTDATA / "known.data", env={"COLUMNS": columns}))
                        for columns in ("200", "60"))
        self.assertEqual(wide, narrow)

    def test_the_other_sources_take_one_line(self):
        self.assertRegex(self.lockscope(TESTDATA / "sources" / "three-views.data").stdout,
                         r"\nAlso recorded: events for --source sched or profile\.\n(?!Also)")

    def test_the_holders_of_an_rwsem_without_releases_are_sought_among_the_wakers(self):
        path = TESTDATA / "sources" / "three-views.data"
        more = self.json("explain", path)["rows"][0]["next"][0]
        self.assertIn(more, self.lockscope("report", path).stdout)
        self.assertIn("vm_mmap_pgoff", self.lockscope(*shlex.split(more)[1:]).stdout.split("holder", 1)[1])

    def test_a_suggested_command_names_its_source_once(self):
        row = self.json("explain", TESTDATA / "sources" / "three-views.data", "--source", "sched")["rows"][0]
        self.assertEqual({command.count("--source") for command in row["next"]}, {1})

    def test_a_lock_stat_has_call_sites(self):
        row = self.json("explain", self.write("lock_stat", LOCK_STAT))["rows"][0]
        self.assertEqual(row["source"], "lock-stat")
        self.assertEqual((row["waiters"][0]["caller"], row["holders"][0]["caller"]), ("reader", "writer"))


class WorstRegression(Explain):
    def run_of(self, name, count, hold):
        events = [b.comm(0, "owner"), b.comm(0, "client", tid=2)]
        for start in range(S, (count + 1) * S, S):
            events += take(start, start, start + hold)
            events += take(start + 1, start + hold, start + hold + 1, tid=2)
        return self.record(events, name=name)

    def test_more_waits_are_told_from_longer_holds(self):
        before = self.run_of("before", 2, 10 * MS)
        more = words(self.lockscope("diff", before, self.run_of("more", 6, 10 * MS)))
        self.assertIn("more waits, from 2 to 6", more)
        self.assertNotIn("longer", more)
        longer = words(self.lockscope("diff", before, self.run_of("longer", 2, 30 * MS)))
        self.assertIn("longer holds, on average from 5.00 ms to 15.0 ms", longer)
        self.assertIn("Holding: of what was added, owner 100%", longer)
        self.assertNotIn("more waits", longer)

    def test_more_waits_that_cost_no_more_time_are_none(self):
        run = self.lockscope("diff", self.run_of("a", 2, 100 * MS), self.run_of("b", 20, 10 * MS))
        self.assertRegex(run.stdout, r"contended .* worse")
        self.assertNotIn("worst regression", run.stdout)

    def test_an_improvement_has_none(self):
        run = self.lockscope("diff", self.run_of("a", 6, 10 * MS), self.run_of("b", 2, 10 * MS))
        self.assertNotIn("worst regression", run.stdout)
