"""`recipe`, and the advice to record more."""

import os
import re
import shutil
import signal
import struct
import subprocess
import tarfile

from tests import builder as b
from tests.cli.support import TESTDATA, Case

GOALS = ("why", "ci", "waits", "holders", "hang", "app", "user", "profile", "sched", "mmap-lock", "probes",
         "tracefs", "holds", "contexts", "lock-stat")


class Recipes(Case):
    def script(self, kernel, *words):
        return self.lockscope("recipe", "--kernel", kernel, "--", *words).stdout

    def steps(self, kernel, *words):
        return re.sub(r"(?m)^#.*\n", "", self.script(kernel, *words))

    def test_each_goal_is_in_the_help_and_a_shell_script(self):
        listed = re.findall(r"(?m)^  ([a-z-]+) .*  +\w", self.lockscope("recipe", "--help").stdout)
        self.assertLessEqual(set(GOALS), set(listed))
        for goal in GOALS:
            for kernel in "5.11", "6.1.0-18-amd64", "7.2":
                script = self.script(kernel, goal)
                self.assertNotIn("${_", script)
                subprocess.run(["sh", "-n"], input=script.encode(), check=True)

    def test_a_source_that_perf_cannot_record_is_no_goal(self):
        for source in "dump", "off-cpu":
            self.assertIn(f"unknown goal '{source}'", self.error("recipe", source))

    def test_nothing_is_asked_of_a_kernel_before_it_came(self):
        came = {"-k mono": ("4.0", "4.1"), "--all-cgroups": ("5.6", "5.7"),
                "--buildid-mmap": ("5.11", "5.12"), "contention_begin": ("5.18", "5.19"),
                "contended_release": ("7.1", "7.2"), "--max-size": ("5.4", "5.5")}
        for word, (before, since) in came.items():
            with self.subTest(word):
                self.assertIn(word, self.steps(since, "holders"))
                for goal in "waits", "holders", "hang", "app", "profile" if since == "4.1" else "tracefs":
                    self.assertNotIn(word, self.steps(before, goal))
        self.assertRegex(self.steps("4.18", "waits"), "sched_switch.*cpu-clock")
        self.assertIn("needs Linux 5.11", self.error("recipe", "mmap-lock", "--kernel", "5.10"))
        self.assertIn("not a version", self.error("recipe", "--kernel", "latest"))

    def test_the_capabilities_follow_from_the_commands(self):
        for goal in "why", "waits", "holders", "profile", "mmap-lock", "holds", "user":
            steps, script = self.steps("7.2", goal), self.script("7.2", goal)
            self.assertEqual(" -m " in steps, "CAP_IPC_LOCK" in script, goal)
            self.assertEqual("/proc/kallsyms" in steps, "CAP_SYSLOG" in script, goal)

    def test_perf_does_not_trace_its_own_locks_with_lockdep(self):
        for goal in "holds", "contexts":
            self.assertEqual(re.findall(r"-e lock:\S+( --exclude-perf)?", self.steps("6.12", goal)),
                             [" --exclude-perf"] * 4)

    def test_only_events_whose_stacks_are_read_have_one(self):
        with_stacks = {"contention_begin", "contended_release", "sched_switch", "sched_waking",
                       "lock_acquire", "mmap_lock_start_locking", "mmap_lock_acquire_returned",
                       "sys_enter_futex*"}
        for goal in GOALS:
            for event, term in re.findall(r"-e '?\w+:([\w*]+)(/call-graph=no/)?", self.steps("7.2", goal)):
                self.assertEqual(not term, event in with_stacks and goal != "contexts", event)

    def test_why_has_what_the_kernel_offers_and_copies_no_stacks_of_a_host(self):
        always = {"sched_switch", "sched_waking", "cpu-clock"}
        for kernel, locks in ("5.10", set()), ("6.1", {"contention_begin", "contention_end"}), (
                "7.2", {"contention_begin", "contention_end", "contended_release"}):
            host, command = self.steps(kernel, "why"), self.steps(kernel, "why", "./app")
            self.assertEqual(set(re.findall(r"-e '?(?:\w+:)?([\w-]+)", host)),
                             always | locks | {"sys_enter_futex", "sys_exit_futex"})
            self.assertEqual(set(re.findall(r'-e "?(?:\w+:)?([$\w-]+)', command)), always | locks | {"$enter", "$leave"})
            self.assertEqual([(word in host, word in command) for word in ("record -a", "dwarf", "--switch-events")],
                             [(True, False), (False, True), (False, True)])
        self.assertIn("its environment", self.script("6.1", "why", "./app"))

    def test_hang_takes_a_process_id(self):
        for words in ["1;reboot"], ["1", "2"], [""]:
            self.assertIn("one process id", self.error("recipe", "hang", *words))

    def test_kernel_probes_take_two_functions(self):
        self.assertIn("--probe down_write,up_write", self.script("5.4", "probes", "down_write", "up_write"))
        for words in ["down_write"], ["a;b", "c"]:
            self.assertIn("two functions", self.error("recipe", "probes", *words))

    def test_a_recipe_that_copies_stacks_says_what_they_hold(self):
        for goal in GOALS:
            self.assertEqual("dwarf" in self.steps("7.2", goal),
                             "its environment" in self.script("7.2", goal), goal)


# While "recording", perf and sleep note the host's state and then run $DURING.
STUBS = {
    "perf": """
        if [ $1 = probe ]; then
            [ "$5" != "$UNKNOWN%return" ] || exit 1
            echo "r:probe_libc/any $3:0x10"
            case $5 in *cond_wait*) echo "r:probe_libc/any $3:0x20" ;; esac
            exit
        fi
        case $1 in
        script) echo "$FILES" | sed 's/.*/ 4010 (&)/'; exit ;;
        buildid-list) [ $3 != perf.data ] || echo "$FILES" | sed "s/^/$(printf %040d 0) /"; exit ;;
        esac
        echo "$@" > $HOST/record
        [ -z "$REFUSE" ] || exit 129
        head -c ${SIZE:-9} /dev/zero > perf.data
        while [ "$1" != -- ]; do shift; done
        shift; "$@" """,
    "sleep": 'cp -r $HOST/sys $HOST/during; eval "$DURING"',
    "mkdir": '[ $1 != locks ] || exec /bin/mkdir $1; /bin/mkdir -p $1/events/lock/contention_begin ${REFUSE:+$1/set_event}',
    "rmdir": 'rm -r $1',
    "ldd": 'echo "libc.so.6 => $HOST/libc.so.6 (0x1)"',
    "uname": "echo ${MACHINE:-aarch64}",
    "dmesg": "echo the log",
    "lockscope": """
        echo "$@" >> $HOST/calls
        [ $1 = save ] || exit ${VERDICT:-0}
        while [ $1 != --output ]; do shift; done
        echo sums > $2 """,
}
THEIR_PROBE = "p:lockscope/pthread_mutex_lock theirs\n"
TRACING = "sys/kernel/tracing/"
SIGNALS = "HUP", "INT", "QUIT", "PIPE", "TERM"
SHELLS = ["sh"], ["bash"]


class OnAHost(Case):
    """Runs the scripts on a folder that stands for /sys and /proc, with stubs for the commands."""

    def setUp(self):
        super().setUp()
        for name, body in STUBS.items():
            self.executable(f"bin/{name}", body)
        self.executable("program", "sleep")
        for name, text in {
                TRACING + "trace": "theirs", TRACING + "set_event": "oom:mark_victim",
                TRACING + "instances/lockscope/tracing_on": "1", TRACING + "kprobe_events": THEIR_PROBE,
                TRACING + "uprobe_events": THEIR_PROBE, "proc/sys/kernel/lock_stat": "0\n",
                "proc/version": "Linux version 6.1.0\n", "proc/uptime": "12.5 3\n",
                "proc/lock_stat": "sums", "proc/kallsyms": "symbols", "dev/shm/other": "",
                "proc/sys/kernel/random/uuid": "0123abcd-0000", "out/other": "",
                "libc.so.6": "pthread_mutex_lock\0pthread_mutex_unlock\0pthread_cond_wait\0",
        }.items():
            self.write(name, text)

    def executable(self, name, body):
        (self.folder / self.write(name, f"#!/bin/sh\n{body}\n")).chmod(0o755)

    def probes(self, path):
        """What the kernel would list after the lines that were written to that file."""
        defined = {}
        for line in (self.folder / path).read_text().splitlines():
            name = line.split()[0].split(":")[1]
            if line.startswith("-"):
                del defined[name]
            else:
                defined[name] = line
        return defined

    def state(self):
        return {path: self.probes(path) if "probe_events" in path.name else path.is_dir() or path.read_text()
                for top in ("sys", "proc") for path in (self.folder / top).rglob("*")}

    def run_recipe(self, goal, *words, kernel="6.1", shell=("sh",), edit=lambda script: script, **env):
        """Checks that the host is left as it was. The stubs find the script's process in $SCRIPT."""
        def as_in_a_terminal():
            os.umask(0o022)
            for name in SIGNALS:
                signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)

        words = words or ([self.folder / "program"] if goal in ("app", "user", "ci") else [])
        script = self.lockscope("recipe", "--kernel", kernel, "--", goal, *words).stdout
        script = re.sub(r"(?<= |=)(/sys/|/proc/|/dev/shm)", rf"{self.folder}\1", script)
        script = script.replace("$t/trace ", "$t/set_event ")
        for name in "kprobe_events", "uprobe_events":
            self.write(TRACING + name, THEIR_PROBE)
        shutil.rmtree(self.folder / "during", ignore_errors=True)
        shutil.rmtree(self.folder / "out/locks", ignore_errors=True)
        before = self.state()
        run = subprocess.run(
            ["sh", "-c", 'ulimit -c 0; SCRIPT=$$ exec "$@"', "sh", *shell], input=edit(script), text=True,
            cwd=self.folder / "out", capture_output=True, start_new_session=True, timeout=120, check=False,
            preexec_fn=as_in_a_terminal,
            env={"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "HOST": str(self.folder),
                 "BUILDS": ".", "RUNS": "1", **env})
        self.assertEqual(self.state(), before, run.stderr)
        self.assertEqual(list(self.folder.rglob("lockscope-*")), [])
        return run

    def members(self, pattern):
        (path,) = self.folder.glob(pattern)
        with tarfile.open(path) as archive:
            return {member.name.removeprefix(f"{self.folder}/"[1:]): archive.extractfile(member).read()
                    for member in archive}

    def test_every_recipe_records_and_writes_only_private_files(self):
        for goal in GOALS:
            with self.subTest(goal):
                run = self.run_recipe(goal)
                self.assertEqual((run.returncode, run.stderr), (0, ""))
                self.assertTrue((self.folder / "during").exists())
        written = [*self.folder.glob("out/*.*"), *self.folder.glob("dev/shm/hang.*/*")]
        self.assertLessEqual({"perf.data.tar.gz", "trace.txt.tar.gz", "lock_stat.txt", "hang.tar.gz"},
                             {path.name for path in written})
        self.assertEqual({path.stat().st_mode & 0o777 for path in written}, {0o600})

    def test_the_host_is_left_as_it_was_whatever_ends_a_recipe(self):
        for goal in GOALS:
            for shell in SHELLS if goal in ("user", "probes", "tracefs", "lock-stat") else SHELLS[:1]:
                for name, target in [(name, "-$SCRIPT") for name in SIGNALS] + [("TERM", "$SCRIPT")]:
                    with self.subTest(goal=goal, shell=shell, signal=name, target=target):
                        run = self.run_recipe(goal, shell=shell, DURING=f"kill -{name} {target}")
                        self.assertTrue((self.folder / "during").exists())
                        self.assertEqual(run.returncode, 0 if name == "INT" and goal != "ci" else 1)

    def test_a_recorder_that_refuses_is_an_error(self):
        for goal in set(GOALS) - {"lock-stat"}:
            with self.subTest(goal):
                run = self.run_recipe(goal, REFUSE="yes")
                self.assertEqual(run.returncode, 1)
                self.assertRegex(run.stderr, "recorded nothing|lacks lock:contention_begin")

    def test_a_probe_that_cannot_be_set_is_an_error(self):
        run = self.run_recipe("user", UNKNOWN="pthread_mutex_unlock")
        self.assertEqual(run.returncode, 1)
        self.assertIn("cannot find pthread_mutex_unlock", run.stderr)
        refusing = 'echo() { case $1 in p:*/mutex_unlock*) return 1 ;; esac; command echo "$@"; }\n'
        run = self.run_recipe("probes", edit=lambda script: refusing + script)
        self.assertIn("refused the probe mutex_unlock", run.stderr)
        self.assertFalse((self.folder / "record").exists())

    def test_a_shell_that_it_is_pasted_into_stays_as_it_was(self):
        show = 'echo "STATE $(umask) $(ulimit -f) $PWD $-"; trap\n'
        for goal in GOALS:
            for refuse in "", "yes":
                with self.subTest(goal=goal, refuse=refuse):
                    run = self.run_recipe(goal, shell=["bash", "--norc", "-i"], REFUSE=refuse, HISTFILE="",
                                          edit=lambda script: show + script + show)
                    before, after = re.findall("STATE .*", run.stdout)
                    self.assertEqual(before, after)
                    self.assertNotIn("finish", run.stdout)
                    self.assertTrue(refuse or (self.folder / "during").exists())

    def test_the_size_is_limited_even_if_perf_does_not_stop(self):
        self.executable("bin/stat", "echo 2048")
        for goal in "waits", "why", "hang":
            run = self.run_recipe(goal, DURING="head -c 20000000 /dev/zero > $HOST/big")
            self.assertEqual((run.returncode, "its file is incomplete" in run.stderr), (1, True))
            self.assertIn("--max-size=2048K", (self.folder / "record").read_text())
            self.assertEqual((self.folder / "big").stat().st_size, 2 * 2048 * 1024)

    def test_the_program_runs_as_it_would_have(self):
        self.executable("program", 'kill $PPID; echo "$(umask) $(ulimit -f) $1"')
        for goal in "app", "user", "why":
            for shell in SHELLS:
                run = self.run_recipe(goal, self.folder / "program", "a 'b", shell=shell)
                self.assertEqual((run.stdout, run.stderr), ("0022 unlimited a 'b\n", ""))

    def test_the_last_recording_is_kept_with_its_symbols(self):
        self.write("out/perf.data", "last")
        self.write("out/perf.data.kallsyms", "its symbols")
        self.run_recipe("waits", REFUSE="yes")
        self.run_recipe("waits")
        self.assertEqual([(self.folder / f"out/perf.data.old{end}").read_text() for end in ("", ".kallsyms")],
                         ["last", "its symbols"])

    def own_probes(self, file):
        lines = self.probes(f"during/kernel/tracing/{file}").values()
        return [line.replace("lockscope_0123abcd/", "").replace(f"{self.folder}/", "")
                for line in lines if "theirs" not in line]

    def test_a_return_probe_has_room_for_a_pile_up(self):
        self.run_recipe("probes", "down_write", "up_write")
        self.assertEqual(self.own_probes("kprobe_events"),
                         ["p:down_write down_write lock=%x0", "r4096:down_write__return down_write",
                          "p:up_write up_write lock=%x0"])

    def test_each_version_of_a_function_is_probed_but_no_return_from_a_cancellation_point(self):
        self.run_recipe("user")
        probes = self.own_probes("uprobe_events")
        self.assertEqual(probes, [
            "p:pthread_mutex_lock libc.so.6:0x10 lock=%x0",
            "r:pthread_mutex_lock__return libc.so.6:0x10 ret=$retval:s32",
            "p:pthread_mutex_unlock libc.so.6:0x10 lock=%x0",
            "p:pthread_cond_wait libc.so.6:0x10 lock=%x1",
            "p:pthread_cond_wait_1 libc.so.6:0x20 lock=%x1"])
        self.assertEqual(re.findall(r"lockscope_0123abcd:(\w+)", (self.folder / "record").read_text()),
                         [probe.split()[0][2:] for probe in probes])

    def test_a_probe_goes_behind_an_instruction_with_a_lock_prefix(self):
        self.executable("program", "sleep")
        self.write("libc.so.6", bytes(16) + b"\xf0\xff\x0f\0pthread_spin_lock\0")
        self.run_recipe("user")
        self.assertEqual([probe.split()[1] for probe in self.own_probes("uprobe_events")], 2 * ["libc.so.6:0x13"])

    def test_a_program_that_probes_cannot_see_gets_only_the_futex_events(self):
        for mark, env in (("RUST_BACKTRACE", {}), ("Go buildinf:", {}), ("libjli.so", {}),
                          ("/lib/ld-musl-x86_64.so.1", {}), ("plain", {"PROBES": "no"})):
            with self.subTest(mark):
                self.executable("program", f"sleep # {mark}")
                self.assertEqual("only the waits" in self.run_recipe("user", **env).stderr, not env)
                self.assertEqual(self.own_probes("uprobe_events"), [])
                self.assertRegex((self.folder / "record").read_text(), "cgroups -e syscalls:sys_enter_futex")

    def test_a_32_bit_program_gets_the_raw_system_calls_or_is_refused(self):
        for goal in "user", "why", "ci":
            for machine, kind, has in (("x86_64", 3, "raw_syscalls:sys_exit/call-graph=no/ --filter id == 240 || id == 422"),
                                       ("x86_64", 62, None), ("aarch64", 40, None),
                                       ("armv7l", 40, "syscalls:sys_exit_futex*")):
                with self.subTest(goal=goal, machine=machine, kind=kind):
                    self.executable("bin/od", f"echo 127 69 76 70 1 1 1 0 0 0 0 0 0 0 0 0; echo 2 0 {kind}")
                    self.write("record", "")
                    run = self.run_recipe(goal, self.folder / "program", MACHINE=machine)
                    self.assertEqual((run.returncode, "skip 32-bit" in run.stderr), (0, False) if has else (1, True))
                    self.assertIn(has or "", (self.folder / "record").read_text())
                    self.assertEqual("dwarf" in (self.folder / "record").read_text(), machine == "armv7l")
                    self.assertEqual(" -e lockscope_" in (self.folder / "record").read_text(),
                                     (goal, machine) == ("user", "armv7l"))

    def test_the_archive_has_the_programs_that_fit_and_no_other_file(self):
        self.executable("bin/stat", "echo 1024")
        for name, content in {"my app (1)": b"\x7fELF", "huge": b"\x7fELF" + bytes(1 << 20), "secret": b"x"}.items():
            self.write(name, content)
        (self.folder / "link").symlink_to("my app (1)")
        files = "\n".join(["[kernel.kallsyms]", *(f"{self.folder}/{name}" for name in (
            "huge", "secret", "link", "gone", "bin", "my app (1)"))])
        for goal in "waits", "user":
            run = self.run_recipe(goal, FILES=files)
            self.assertEqual((run.returncode, run.stderr), (0, f"No room in the archive for {self.folder}/huge.\n"))
            self.assertEqual(set(self.members("out/perf.data.tar.gz")), {"perf.data", "perf.data.kallsyms", "my app (1)"})

    def test_an_archive_that_cannot_be_made_leaves_the_recording(self):
        self.executable("bin/tar", "echo half > $2; exit 2")
        run = self.run_recipe("waits")
        self.assertEqual((run.returncode, sorted(path.name for path in self.folder.glob("out/perf*"))),
                         (1, ["perf.data", "perf.data.kallsyms"]))
        self.assertIn("Copy these", run.stderr)

    def test_packing_has_a_time_limit(self):
        self.executable("bin/tar", "echo half | gzip > $2; exec tail -f /dev/null")
        run = self.run_recipe("why", self.folder / "program",
                              edit=lambda script: script.replace("max_seconds=180", "max_seconds=1"))
        self.assertEqual((run.returncode, sorted(path.name for path in self.folder.glob("out/perf*"))),
                         (1, ["perf.data", "perf.data.kallsyms"]))
        self.assertIn("took over 1 s. Copy these", run.stderr)

    def test_the_archive_goes_to_the_user_of_sudo(self):
        self.executable("bin/chown", 'echo "$@" > $HOST/owner')
        self.run_recipe("waits", SUDO_UID="1000", SUDO_GID="100")
        self.assertEqual((self.folder / "owner").read_text(), "-h 1000:100 perf.data.tar.gz\n")

    def run_ci(self, body="echo 'done: 12 of 13'", **env):
        for build in "old", "new":
            self.executable(f"out/{build}/bench", body)
        self.write("calls", "")
        run = self.run_recipe("ci", "./bench", **{"BUILDS": "old new", "RUNS": "2", **env})
        return run, (self.folder / "calls").read_text().splitlines()

    def test_ci_alternates_the_builds_and_exits_as_the_gate_does(self):
        run, calls = self.run_ci(WORK="done:", VERDICT="3")
        self.assertEqual((run.returncode, run.stdout), (3, ""))
        self.assertEqual(calls, [
            *(f"save perf.data --label {build} --work 12 --output {build}.{n}.locks" for n in (1, 2) for build in ("old", "new")),
            "diff old.1.locks old.2.locks --vs new.1.locks new.2.locks --fail-on wait_total>+20% --format markdown"])
        self.assertEqual({path.name: path.stat().st_mode & 0o777 for path in self.folder.glob("out/locks/*")},
                         {f"{build}.{end}": 0o600 for build in ("old", "new") for end in ("1.locks", "2.locks", "tar.gz")})
        _, calls = self.run_ci(BUILDS="new", BUDGET="limits", LOCKS="kernel")
        self.assertRegex(calls[-1], r"^check --budget limits \S+/new.1.locks \S+/new.2.locks")
        self.assertIn("contention_begin", (self.folder / "record").read_text())

    def test_ci_judges_no_run_that_failed_or_is_incomplete(self):
        self.executable("bin/stat", "echo 1024")
        for options, cause in (({"body": "exit 1"}, "workload failed in old"), ({"SIZE": "1048576"}, "shorten"),
                               ({"WORK": "requests:"}, "no number after"), ({"LOCKS": "both"}, "LOCKS"),
                               ({"BUILDS": "old new old"}, "BUILDS"), ({"RUNS": "0"}, "RUNS")):
            run, calls = self.run_ci(**options)
            self.assertEqual((run.returncode, calls), (1, []))
            self.assertIn(cause, run.stderr)

    def task(self, tid, stack, call="running"):
        for folder in f"tasks/7/task/{tid}", "tasks/7":
            self.write(f"{folder}/status", f"Name:\tapp\nPid:\t{tid}\nUid:\t0\nvoluntary_ctxt_switches:\t1\n")
            self.write(f"{folder}/stack", f"[<0>] {stack}+0x10/0x20\n")
            self.write(f"{folder}/syscall", call + "\n")

    def test_hang_lists_all_tasks_twice_even_if_perf_hangs(self):
        self.task(8, "down_write")
        self.run_recipe("hang", kernel="5.10",
                        edit=lambda script: script.replace("/proc/[", "/tasks/[").replace("60 perf", "1 perf"),
                        DURING=r"sed -i 's/\t1$/\t2/' $HOST/tasks/7/task/8/status; command -p sleep 600")
        members = self.members("dev/shm/hang.*/hang.tar.gz")
        listing = "Tasks at 12.5\nName:\tapp\nPid:\t8\nvoluntary_ctxt_switches:\t{}\n[<0>] down_write+0x10/0x20\n"
        self.assertEqual(members["stacks.txt"].decode(), "Linux version 6.1.0\n" + listing.format(1) + listing.format(2))
        self.assertEqual(members["dmesg.txt"], b"the log\n")

    def test_hang_of_a_process_reads_and_names_the_awaited_words(self):
        for tid, stack, call in (7, "futex_wait", "202 0x1048"), (8, "futex_wait", "202 0x1060"), (9, "pipe_read", "0 0x3"):
            self.task(tid, stack, call + " 0x0" * 7)
        self.write("tasks/7/mem", bytes(0x1048) + struct.pack("=14I", 2, 0, 8, *[0] * 11))
        self.write("tasks/7/maps", f"1000-2000 r--p 00000000 fe:00 5 {self.folder}/app\n")
        (self.folder / "tasks/7/exe").symlink_to(self.folder / self.write("app", bytes(16) + struct.pack("=H", 3)))
        self.executable("bin/nm", "printf '%016x %016x b %s\n' 16 8 other 64 32 pool 256 8 last")
        run = self.run_recipe("hang", "7", edit=lambda script: script.replace("/proc/$pid", "/tasks/$pid"))
        self.assertEqual((run.returncode, run.stderr, (self.folder / "record").exists()), (0, "", False))
        stacks = self.members("dev/shm/hang.*/hang.tar.gz")["stacks.txt"].decode()
        self.assertEqual(re.findall(r"(?m)^(?:Futex|Word):\t(.*)", stacks),
                         ["0x1048 2 0 8 0 0 0 0 0", "pool+0x8 in app", "0x1060 0 0 0 0 0 0 0 0"] * 2)
        self.assertIn("no process 99", self.run_recipe("hang", "99").stderr)

    def test_hang_has_the_names_of_cgroups(self):
        self.run_recipe("hang")
        self.assertIn("--synth=task,cgroup", (self.folder / "record").read_text())


class Advice(Case):
    def commands(self, *args):
        return re.findall(r"perf record -.*-- .*", self.lockscope("info", *args).stdout.split("To record more")[1])

    def test_it_keeps_the_events_of_the_file(self):
        for name in "known-trace.dat", "known.data", "containers/armhf.data":
            events = self.json("info", TESTDATA / name)["events"]
            commands = self.commands(TESTDATA / name)
            self.assertTrue(commands)
            for command in commands:
                for event in events:
                    self.assertRegex(command, f"-e \\w+:{event}[ /]")
                self.assertIn("--max-size", command)

    def test_it_suits_the_kernel(self):
        for release, has, lacks in (("5.10.0", "sched_switch", "contention_begin"),
                                    ("6.1.0", "contention_begin", "contended_release")):
            self.write("run.data", b.perf_data([b.sample(10, "page-faults")], release=release))
            for text in self.lockscope("info", "run.data").stdout, self.error("run.data"):
                self.assertIn(has, text)
                self.assertNotIn(lacks, text)

    def test_a_timer_gets_no_stack_beside_lock_acquire(self):
        self.write("run.data", b.perf_data([b.sample(10, "cpu-clock")], release="6.1.0"))
        self.assertRegex(self.error("run.data", "--source", "lockdep"),
                         "-e cpu-clock/freq=499,call-graph=no/ -e lock:lock_acquire --exclude-perf")

    def test_a_backported_tracepoint_counts(self):
        self.write("run.data", b.perf_data(b.wait(10, 20, 0x1000), release="5.14.0-427.el9"))
        self.assertNotIn("Before Linux 5.19", self.lockscope("info", "run.data").stdout)

    def test_a_refusal_and_info_say_what_the_file_can_answer(self):
        self.write("run.data", b.perf_data(b.wait(10, 20, 0x1000)))
        self.assertIn("It has: waits", self.error("run.data", "--by", "cgroup"))
        self.assertIn("With --source contention it answers: waits",
                      self.lockscope("info", "run.data").stdout)
