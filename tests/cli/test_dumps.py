"""Task dumps, folded stacks, and the texts that are only recognised.

testdata/dumps is from a guest with Linux 7.2:
- chain: `spooler` writes a file and sleeps in a userfault; `cleaner` unlinks it, holding its
  directory; `submit:1` and `submit:2` create files there; `fix perms` waits killably for the file.
- ring: in a module, `net config` takes a directory's i_rwsem and then rtnl_mutex, and `backup` the
  reverse. `ip` and `touch` queue behind them, and `flasher` waits for a completion.
- lockup: `burner` keeps an inode's i_lock for 8 s, and `ln` spins on it.
"""

import io
import re
import tarfile
import textwrap

from tests.cli.support import TESTDATA, Case

DUMPS = TESTDATA / "dumps"
CHAIN = (DUMPS / "chain.txt").read_text()
RWSEM = ["__schedule", "schedule", "rwsem_down_write_slowpath", "down_write"]
MUTEX = ["__schedule", "schedule", "schedule_preempt_disabled", "__mutex_lock.constprop.0"]
UNLINK = [*RWSEM, "vfs_unlink", "do_unlinkat", "__x64_sys_unlink"]
JOURNAL = ["__schedule", "schedule", "jbd2_log_wait_commit", "ext4_sync_file", "__x64_sys_fsync"]


def frames(names, form=" {}+0x10/0x80\n"):
    return "".join(form.format(name) for name in names)


def task(comm, tid, names, state="D"):
    return (f"task:{comm:15} state:{state} stack:0     pid:{tid}   ppid:1      flags:0x00000000\n"
            f"Call Trace:\n <TASK>\n{frames(names)} </TASK>\n")


def hung(comm, tid, names, seconds=120):
    return (f"INFO: task {comm}:{tid} blocked for more than {seconds} seconds.\n"
            f"      Not tainted 6.1.0-18-amd64 #1\n{task(comm, tid, names)}")


def at(seconds, text, tag=""):
    return "".join(f"[{seconds:5}.000000]{tag} {line}\n" for line in text.splitlines())


def listed(comm, tid, names, state="D", switches=1, more=""):
    return (f"Name:\t{comm}\nState:\t{state} (x)\nPid:\t{tid}\nvoluntary_ctxt_switches:\t{switches}\n"
            + more + frames(names, "[<0>] {}+0x10/0x80\n"))


def comms(tasks):
    return [each["comm"] for each in tasks]


class DumpCase(Case):
    def explain(self, text):
        return self.json("explain", self.write("log.txt", text))

    def stuck(self, text):
        return {row["name"]: comms(row["victims"]) for row in self.explain(text)["rows"]}


class RealDumps(DumpCase):
    def test_owner_lines_give_the_chain_and_its_root(self):
        result = self.json("explain", DUMPS / "chain.txt")
        (row,) = result["rows"]
        self.assertEqual((row["kind"], row["name"]), ("hang", "inode.i_rwsem"))
        self.assertEqual([(each["tid"], each["stuck_ns"]) for each in row["victims"]],
                         [(tid, 8_000_000_000) for tid in (132, 133, 134)])
        self.assertEqual([(each["comm"], each["role"], each["sleeps_for"]) for each in row["chain"]],
                         [("cleaner", "inferred-holder", None),
                          ("spooler", "inferred-holder", "a userfaultfd handler")])
        self.assertIn("root is probably spooler", result["verdict"][1])
        self.assertEqual(result["recordings"][0]["kernel"], "7.2.13+deb14-amd64")
        self.assertIsNone(row["wait_total_ns"])
        self.assertEqual(result["quality"]["warnings"], [])

    def test_report_counts_each_task_once(self):
        self.assertEqual(self.rows("report", DUMPS / "chain.txt", "--by", "caller",
                                   fields="caller contended"),
                         [("path_openat", 2), ("vfs_unlink", 1)])

    def test_a_ring_of_owners_is_a_deadlock(self):
        result = self.json("explain", DUMPS / "ring.txt")
        self.assertRegex(result["verdict"][1], "deadlock: (net config|backup) .* and (net config|backup)")
        rows = {row["name"]: row for row in result["rows"]}
        self.assertEqual(comms(rows["rtnl_mutex"]["chain"])[:2], ["backup", "net config"])
        self.assertEqual([(each["comm"], each["sleeps_for"]) for each in result["other_stuck"]],
                         [("flasher", "a completion")])

    def test_a_soft_lockup_has_a_spinner_and_a_suspect(self):
        (row,) = self.json("explain", DUMPS / "lockup.txt")["rows"]
        self.assertEqual((row["type"], comms(row["victims"])), ("spinlock", ["ln"]))
        self.assertIn("inode.i_lock", row["candidates"])
        self.assertEqual([(each["comm"], each["role"]) for each in row["suspects"]],
                         [("burner", "suspect")])

    def test_proc_stacks_give_suspects_and_no_times(self):
        (row,) = self.json("explain", DUMPS / "chain-stacks.txt.gz")["rows"]
        self.assertEqual(comms(row["victims"]), ["fix perms", "cleaner", "submit:1", "submit:2"])
        self.assertEqual({each["stuck_ns"] for each in row["victims"]}, {None})
        self.assertEqual([(each["comm"], each["role"]) for each in row["suspects"]],
                         [("spooler", "suspect"), ("cleaner", "suspect")])

    def test_idle_tasks_are_neither_stuck_nor_suspects(self):
        for name in ("ring-sysrq-t.txt.gz", "ring-stacks.txt.gz"):
            result = self.json("explain", DUMPS / name)
            stuck = [each for row in result["rows"] for each in row["victims"]] + result["other_stuck"]
            self.assertEqual(sorted(comms(stuck)), ["backup", "flasher", "ip", "net config", "touch"])
            self.assertEqual([each for row in result["rows"] for each in row["suspects"]], [])

    def test_every_prefix_gives_the_same_result(self):
        def each(form):
            return re.sub(r"(?m)^\[ *(\d+)\.(\d+)\] ", form, CHAIN)

        journal = each(r"Jun 08 10:49:26 web1 kernel: [\1.\2] ")
        forms = {
            "none": each(""),
            "level and caller": each(r"<3>[\1.\2][   T41] "),
            "dmesg -T": each("[Tue Mar  3 10:00:00 2026] "),
            "dmesg -x": each(r"kern  :err   : [\1.\2] "),
            "netconsole": each(r"3,2903,\1\2,-;"),
            "iso": each("2026-03-03T10:00:00+0000 web1 kernel: "),
            "bare": each("kernel: "),
            "numbered": "".join(f"{n}:{line}" for n, line in enumerate(each("").splitlines(True), 1)),
            "mail": "It hangs:\n\n" + textwrap.indent(CHAIN, "> "),
            "other programs": journal.replace("\n", "\nJun 08 10:49:26 web1 cron[7]: task: done\n"),
            "late": "Jun 08 10:00:00 web1 cron[7]: started\n" * 40_000 + journal,
            "mailer": "\n".join(textwrap.fill(line, 72, break_on_hyphens=False)
                                for line in journal.splitlines()),
            "terminal": re.sub(r"(.{80})(?=.)", r"\1\n", journal),
            "windows": CHAIN.replace("\n", "\r\n").encode("utf-16"),
        }
        expected = self.explain(CHAIN)["rows"]
        for name, text in forms.items():
            with self.subTest(name):
                self.assertEqual(self.explain(text)["rows"], expected)


class Logs(DumpCase):
    def test_old_kernels(self):
        old = frames(["schedule_preempt_disabled", "__mutex_lock_slowpath", "mutex_lock", "rtnl_lock"],
                     " [<ffffffff8160aa29>] {}+0x29/0x70\n")
        head = "my app          D ffff88021fc12ec0     0  4711      1 0x00000080\n ffff880 ffff881\n"
        for trace in (old, old.replace("] ", "] ? ")):
            result = self.explain(f"{head}Call Trace:\n{trace}")
            (victim,) = result["rows"][0]["victims"]
            self.assertEqual((victim["comm"], victim["tid"], victim["waits_for"]),
                             ("my app", 4711, "rtnl_mutex"))
            self.assertEqual("guess" in str(result["quality"]["warnings"]), "?" in trace)

    def test_the_commonest_locks_of_old_kernels_have_names(self):
        text = hung("sh", 5, [*MUTEX, "do_last"]) + hung("java", 6, [*RWSEM, "SyS_mprotect"])
        for release in ("3.10.0-693.el7.x86_64", "unknown"):
            self.assertEqual(self.stuck(text.replace("6.1.0-18-amd64", release)),
                             {"inode.i_mutex": ["sh"], "mm_struct.mmap_lock": ["java"]})

    def test_a_release_tells_which_inode_lock_a_listing_waits_for(self):
        for release, name in ("4.4.0", "inode.i_mutex"), ("4.9.0", "inode.i_rwsem"):
            text = f"Linux version {release} (builder)\n" + listed("rm", 5, ["do_unlinkat"])
            self.assertEqual(self.stuck(text), {name: ["rm"]})

    def test_hard_lockups(self):
        cpu = "CPU: 1 PID: 9 Comm: my app Not tainted 5.10.0 #1\n"
        callers = frames(["_raw_spin_lock", "inode_sb_list_add"])
        spinning = cpu + "RIP: 0010:native_queued_spin_lock_slowpath+0x1/0x2\nCall Trace:\n" + callers
        panicking = (cpu + "Call Trace:\n <NMI>\n" + frames(["dump_stack", "panic", "end_repeat_nmi"])
                     + " <<EOE>> " + frames(["native_queued_spin_lock_slowpath"]) + callers)
        for text in ("NMI watchdog: Watchdog detected hard LOCKUP on cpu 1\nModules linked in: xfs\n" + spinning,
                     "watchdog: CPU1: Watchdog detected hard LOCKUP on cpu 1\n" + spinning,
                     "watchdog: CPU0: Watchdog detected hard LOCKUP on cpu 1\n"
                     "Sending NMI from CPU 0 to CPUs 1:\nNMI backtrace for cpu 1\n" + spinning,
                     "Kernel panic - not syncing: Hard LOCKUP\n" + panicking):
            with self.subTest(text):
                self.assertEqual(self.stuck(at(9, text)), {"super_block.s_inode_list_lock": ["my app"]})
        self.assertEqual(self.stuck(at(9, "NMI backtrace for cpu 1\n" + spinning)), {})

    def test_a_stack_without_a_head_has_no_tid(self):
        log = self.write("log.txt", "Call Trace:\n" + frames(UNLINK))
        self.assertEqual(self.rows("report", log, "--by", "thread", fields="tid contended"), [(None, 1)])

    def test_what_needs_times_asks_for_a_recording(self):
        for text in self.error("hist", DUMPS / "chain.txt"), self.lockscope("info", DUMPS / "chain.txt").stdout:
            self.assertEqual(text.count("recipe why"), 1)
            self.assertNotRegex(text, "trace clock|perf record")

    def test_arm64_and_decoded_frames(self):
        head = "task:rm state:D stack:0 pid:5\nCall trace:\n"
        for form in (" {}+0x1/0x2 (T)\n", " {} (fs/namei.c:12)\n",
                     " inode_lock include/linux/fs.h:1 [inline]\n {}+0x1/0x2 fs/namei.c:12\n"):
            self.assertEqual(self.stuck(head + frames(["__switch_to", *UNLINK], form)),
                             {"inode.i_rwsem": ["rm"]})

    def test_32_bit_arm_has_no_heading_before_its_frames(self):
        head = "rm              D11968     5      2 0x00000000\n"
        for form in ("[<807762c0>] (f [mod]) from [<80776938>] ({}+0x50/0xa8)\n", " f from {}+0x50/0xa8\n"):
            self.assertEqual(self.stuck(at(9, head + frames(UNLINK[1:], form))), {"inode.i_rwsem": ["rm"]})

    def test_a_stall_shows_the_interrupted_code(self):
        text = ("rcu: INFO: rcu_sched self-detected stall on CPU\nNMI backtrace for cpu 1\n"
                "CPU: 1 PID: 9 Comm: my app Not tainted 5.10.0 #1\nCall Trace:\n <IRQ>\n"
                + frames(["dump_stack", "rcu_dump_cpu_stacks", "asm_sysvec_apic_timer_interrupt"])
                + "RIP: 0010:native_queued_spin_lock_slowpath+0x1/0x2\n"
                + frames(["_raw_spin_lock", "inode_sb_list_add"]))
        self.assertEqual(self.stuck(text), {"super_block.s_inode_list_lock": ["my app"]})

    def test_a_warning_is_no_stuck_task(self):
        warning = ("WARNING: CPU: 0 PID: 3 at x.c:1\nCPU: 0 PID: 3 Comm: x Not tainted 6.1.0 #1\n"
                   "RIP: 0010:__mutex_lock+0x1/0x2\nCall Trace:\n" + frames(["rtnl_lock"]))
        self.assertIn("without a hung task", self.error("explain", self.write("log", at(1, warning))))

    def test_interleaved_callers_stay_apart(self):
        one = at(9, hung("rm", 5, UNLINK), "[   T41]").splitlines(True)
        other = at(9, hung("ip", 6, [*MUTEX, "rtnl_lock", "a", "b"]), "[    C2]").splitlines(True)
        self.assertEqual(self.stuck("".join(a + b for a, b in zip(one, other))),
                         {"inode.i_rwsem": ["rm"], "rtnl_mutex": ["ip"]})

    def test_waits_for_no_lock_are_named(self):
        writeback = ["__schedule", "schedule", "io_schedule", "folio_wait_bit_common",
                     "folio_wait_writeback", "__filemap_fdatawait_range"]
        result = self.explain(hung("db", 5, JOURNAL) + hung("sync", 6, writeback))
        self.assertEqual(result["rows"], [])
        self.assertIsNone(result["locks_matter"])
        self.assertEqual([each["sleeps_for"] for each in result["other_stuck"]],
                         ["a file system's journal", "writeback to a disk"])

    def test_an_outer_function_is_the_cause_only_if_it_sleeps_itself(self):
        for stack, cause in [("io_schedule __wait_on_buffer jbd2_journal_commit_transaction", "disk I/O"),
                             ("jbd2_journal_commit_transaction kjournald2", "a file system's journal"),
                             ("wait_for_completion_state kernel_clone", "its child of vfork"),
                             ("schedule_timeout __alloc_pages copy_process kernel_clone", None),
                             ("io_schedule swap_readpage pipe_write", "I/O"),
                             ("wait_for_completion writecache_flush_work", "a completion")]:
            (stuck,) = self.explain(hung("app", 5, ["__schedule", "schedule", *stack.split()]))["other_stuck"]
            self.assertEqual(stuck["sleeps_for"], cause, stack)

    def test_boots_hosts_and_incidents_stay_apart(self):
        victim = hung("rm", 5, UNLINK)
        holder = task("dd", 6, [*JOURNAL[:3], "chmod_common"], "S")
        together = self.explain(at(900, victim) + at(905, holder))["rows"][0]
        self.assertEqual(comms(together["suspects"]), ["dd"])
        for name, text in {
            "boot": at(900, victim) + at(0, "Linux version 6.1.0") + at(905, holder + victim.replace("5", "7")),
            "silence": at(900, victim) + at(9000, holder + victim.replace("5", "7")),
            "host": textwrap.indent(victim, "Jun  8 10:49:26 a kernel: ")
                    + textwrap.indent(holder + victim.replace("5", "7"), "Jun  8 10:49:26 b kernel: "),
        }.items():
            with self.subTest(name):
                row = self.explain(text)["rows"][0]
                incidents = {each["tid"]: each["incident"] for each in row["victims"]}
                self.assertNotEqual(incidents[5], incidents[7])
                self.assertEqual([each["incident"] for each in row["suspects"]], [incidents[7]])

    def test_a_late_sysrq_joins_its_hang(self):
        (row,) = self.explain(at(900, hung("rm", 5, UNLINK)) + at(9000, task("rm", 5, UNLINK)))["rows"]
        self.assertEqual([each["stuck_ns"] for each in row["victims"]], [120_000_000_000])

    def test_lockdep_names_holders_and_unknown_locks(self):
        def held(comm, *locks):
            return f"{len(locks)} locks held by {comm}:\n" + "".join(
                f" #{n}: ffff8880000000{address} ({name}){{+.+.}}-{{3:3}}, at: take+0x1/0x2\n"
                for n, (address, name) in enumerate(locks))

        (row,) = self.explain(
            hung("a", 5, [*MUTEX, "acme_open"]) + "Showing all locks held in the system:\n"
            + held("a/5", (10, "&acme->lock")) + held("b/6", (10, "&acme->lock"), (20, "x"))
            + held("c/7", (30, "&acme->lock"), (40, "x")))["rows"]
        self.assertEqual(row["name"], "&acme->lock")
        self.assertEqual([(each["comm"], each["role"]) for each in row["suspects"]], [("b", "holder")])

    def test_a_reader_is_only_a_suspect(self):
        owner = "INFO: task rm:5 <writer> blocked on an rw-semaphore likely owned by task ls:6 <reader>\n"
        (row,) = self.explain(hung("rm", 5, UNLINK) + owner)["rows"]
        self.assertEqual([(each["comm"], each["role"]) for each in row["suspects"]], [("ls", "suspect")])


class Listings(DumpCase):
    def test_a_task_that_ran_is_not_stuck(self):
        def both(switches):
            return listed("rm", 5, ["vfs_unlink"]) + listed("busy", 6, ["vfs_unlink"], switches=switches)

        self.assertEqual(self.stuck(both(1) + both(2) + listed("new", 7, ["vfs_unlink"])),
                         {"inode.i_rwsem": ["rm"]})

    def test_a_known_sleep_is_no_lock_wait(self):
        result = self.explain(listed("db", 5, JOURNAL[2:]) + listed("cat", 6, ["pipe_read"], "S"))
        self.assertEqual((result["rows"], comms(result["other_stuck"])), ([], ["db"]))

    def test_headings_of_the_users_own(self):
        stack = frames(["vfs_unlink", "entry_SYSCALL_64_after_hwframe"], "[<0>] {}+0x1/0x2\n")
        for text, tids in [
            (stack * 2, [None, None]),
            (f"# cat /proc/5/stack\n{stack}==> /proc/5/task/6/stack <==\n{stack}", [5, 6]),
            (f"=== 5 (rm) ===\n{stack}\nPID: 6\n{stack}", [5, 6]),
            (textwrap.indent(stack, "/proc/5/stack:") + textwrap.indent(stack, "/proc/6/stack:"), [5, 6]),
        ]:
            self.assertEqual([each["tid"] for each in self.explain(text)["rows"][0]["victims"]], tids)

    def test_a_programs_mutexes_name_their_owners(self):
        def thread(comm, inner, word, values):
            return listed(comm, inner + 100, ["futex_wait"], "S", more=(
                f"NSpid:\t{inner + 100}\t{inner}\nSyscall:\t202 0x10 0x80 0x2\n"
                f"Futex:\t0x10 {values} 0 0 0 0\nWord:\t{word}+0x0 in /srv/app\n"))

        result = self.explain(thread("a", 1, "journal", "2 0 2 1") + thread("b", 2, "accounts", "2 0 1 1")
                              + thread("idle", 3, "cond", "0 0 0 0"))
        self.assertEqual({row["name"]: comms(row["suspects"]) for row in result["rows"]},
                         {"journal": ["b"], "accounts": ["a"]})
        self.assertIn("deadlock", result["verdict"][1])

    def test_a_folder_or_bundle_has_stacks_and_a_recording(self):
        members = {"stacks.txt": listed("ip", 5, ["rtnl_lock"]).encode(),
                   "perf.data": (TESTDATA / "demo" / "hung.data.zst").read_bytes()}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for name, data in members.items():
                archive.add(self.folder / self.write(name, data), f"hang/{name}")
        bundle = self.write("hang.tar.gz", packed.getvalue())
        for path in (bundle, self.folder):
            result = self.json("explain", path)
            self.assertEqual((result["sources"][0], result["sources"][-1]), ("contention", "dump"))
            self.assertIn("rtnl_mutex", [row["name"] for row in result["rows"]])
            self.assertNotIn("only if you name it", str(result["quality"]["warnings"]))


class Folded(Case):
    SPIN = "futex_wake;_raw_spin_lock;native_queued_spin_lock_slowpath"

    def profile(self, name, spinning):
        return self.write(name, f"app;main;entry_SYSCALL_64;{self.SPIN} {spinning}\n"
                                "app;main;std::map<int, int>::find 5800\n"
                                f"app;entry_SYSCALL_64;pipe_write;{';'.join(MUTEX[::-1])} 100\n")

    def test_a_cpu_profile_gives_shares_of_spinning(self):
        path = self.profile("cpu", 4100)
        self.assertEqual(self.rows("report", path, "--by", "name", fields="name samples spin_total_ns"),
                         [("futex_hash_bucket.lock", 4100, None)])
        result = self.json("explain", path)
        self.assertTrue(result["locks_matter"])
        self.assertIn("41% of the CPU time", result["verdict"][0])
        self.assertNotIn("give or take", self.lockscope("report", path).stdout)

    def test_a_programs_spinning_is_counted_or_pointed_out(self):
        path = self.write("cpu", "app;main;put;pthread_spin_lock 30\napp;main;get;my_spin_lock 70\n")
        self.assertEqual(self.rows("report", path, fields="caller samples"), [("put", 30)])
        self.assertIn("my_spin_lock() took 70%", self.json("explain", path)["verdict"][1])

    def test_marks_and_missing_entries(self):
        marked = ";".join(name + "_[k]" for name in self.SPIN.split(";"))
        for stack in (f"app;run_[j];{marked}", f"app;{self.SPIN}", f"app;main;-;{self.SPIN}"):
            self.assertEqual(self.rows("report", self.write("cpu", f"{stack} 7\r\n"), "--by", "name,comm",
                                       fields="name comm samples"),
                             [("futex_hash_bucket.lock", "app", 7)])

    def test_off_cpu_stacks_folded_and_plain(self):
        stacks = [(UNLINK, 2500), ([*MUTEX, "pipe_write"], 300), (JOURNAL, 9000), (UNLINK, 500)]
        folded = "".join(f"app;main;-;{';'.join(names[::-1])};finish_task_switch {weight}\n"
                         for names, weight in stacks)
        plain = "Tracing off-CPU time (us) of all threads by user + kernel stack.\n\n" + "".join(
            frames(["finish_task_switch", *names, "--", "main"], "    {}\n")
            + f"    -                app (7)\n        {weight}\n\n" for names, weight in stacks)
        for text in (folded, plain):
            self.assertEqual(self.rows("report", self.write("off", text), "--by", "name,comm",
                                       fields="name comm samples"),
                             [("inode.i_rwsem", "app", 3000), ("pipe_inode_info.mutex", "app", 300)])

    def test_while_selects_among_off_cpu_stacks(self):
        path = self.write("off", "".join(f"app;main;-;{';'.join(names[::-1])};finish_task_switch {weight}\n"
                                         for names, weight in [(UNLINK, 2500), ([*MUTEX, "pipe_write"], 300)]))
        self.assertEqual(self.rows("report", path, "--while", "in(pipe_write)", fields="caller samples"),
                         [("pipe_write", 300)])

    def test_a_programs_lock_counts_and_its_condition_variable_does_not(self):
        futex = "-;do_futex;futex_wait;schedule;__schedule"
        path = self.write("off", f"app;main;transfer;pthread_mutex_lock;__lll_lock_wait;{futex} 70\n"
                                 f"app;main;next_job;pthread_cond_wait;{futex} 900\n")
        self.assertEqual(self.rows("report", path, fields="caller type samples"),
                         [("transfer", "mutex", 70)])

    def test_diff_compares_shares(self):
        (row,) = self.json("diff", self.profile("a", 4100), "--vs", self.profile("b", 14100))["rows"]
        self.assertEqual((row["before"], row["after"]), (4100, 7050))

    def test_two_weights_are_refused(self):
        self.assertIn("two weights", self.error("report", self.write("d", f"app;{self.SPIN} 1 2\n")))


class Recognised(Case):
    def test_the_error_says_what_to_bring(self):
        for text, advice in [
            ('<?xml version="1.0"?>\n<svg version="1.1">\n', "folded stacks that it was drawn from"),
            (" contended   total wait     max wait     avg wait    type   caller\n", "perf lock record"),
            ('Thread 7 (Thread 0x7f05 (LWP 10013) "spare"):\n#0  futex_wait ()\n', "recipe hang PID"),
            ("Attaching 2 probes...\n@[\n    schedule+1\n]: 3\n", "offcputime -f"),
            ("+   42,10%  app  [kernel]  [k] osq_lock\n", "perf script"),
        ]:
            self.assertIn(advice, self.error("report", self.write("input", text)))
