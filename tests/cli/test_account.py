"""The account behind every verdict: an all-clear must be earned, and doubt must not be noise."""

import dataclasses
import random
import re

from tests import builder as b
from tests.cli.scenario import CONTENTION, A, B, flat, take
from tests.cli.test_dumps import JOURNAL, MUTEX, UNLINK, hung
from tests.cli.test_summary import sealed
from tests.cli.test_trust import GATE, MS, S, Gated
from tests.formats.test_scope import FOLLOWED, STARTED, exits, recording
from tests.formats.texts import LOCK_STAT

WORD = 0x601000
FUTEX = ["syscalls:sys_enter_futex", "syscalls:sys_exit_futex"]


def futex_wait(start, stop, **where):
    return [b.futex_enter(start, WORD, pid=1, **where), b.futex_exit(stop, pid=1, **where)]


class Accounted(Gated):
    def verdict(self, *args):
        result = self.json("explain", *args)
        return result["locks_matter"], " ".join(result["verdict"])

    def both(self):
        """The recording, and its summary, which must be judged alike."""
        self.lockscope("save", "perf.data", "--output", "saved")
        return "perf.data", "saved"


class Invariant(Accounted):
    """Every interval that was seen is in a table or in the account."""

    def sources(self):
        def probed(system, lock):
            def use(asked, got, released, tid):
                return [b.probe_enter(asked, "take", lock, system, pid=1, tid=tid),
                        b.probe_return(got, "take", 0, system, pid=1, tid=tid),
                        b.probe_enter(released, "give", lock, system, pid=1, tid=tid)]

            return lambda start, stop, tid: use(start - 2, start - 1, stop - 1, 5) + use(start, stop, stop, tid)

        asleep = self.kernel.stack("__schedule", "schedule_preempt_disabled", "__mutex_lock", "f")
        return {
            "contention": self.wait,
            "lockdep": lambda start, stop, **where: take(start, stop, stop, **where),
            "futex": futex_wait,
            "uprobe": probed("probe_app", WORD),
            "kprobe": probed("probe", A),
            "mmap-lock": lambda start, stop, **where: [b.mmap_lock_start(start, A, **where),
                                                       b.mmap_lock_returned(stop, A, **where)],
            "sched": lambda start, stop, tid: [b.sched_switch(start, 0, 2, tid=tid, stack=asleep),
                                               b.sched_switch(stop, tid, 0, tid=0, stack=asleep[:1])],
        }

    def test_each_wait_of_each_source_is_counted_once(self):
        rng = random.Random(1)
        spans = [(n * 10 * MS, n * 10 * MS + rng.randint(MS, 5 * MS)) for n in range(1, 31)]
        for source, wait in self.sources().items():
            with self.subTest(source):
                self.record(*[wait(*span, tid=10 + n) for n, span in enumerate(spans)],
                            b.sample(spans[7][0] + 10, "page-faults"), b.lost(spans[7][0] + 20, 1),
                            b.sample(spans[7][0] + 20, "page-faults"),
                            [event for event in wait(400 * MS, S, tid=9) if event.time < S - 1],
                            self.ticks(450 * MS, [0]))
                whole = sum(stop - start for start, stop in spans) + 50 * MS
                probe = ("--probe", "take,give") if source.endswith("probe") else ()
                self.lockscope("save", "perf.data", *probe, "--output", "saved")
                for given in ("perf.data", *probe), ("saved",):
                    result = self.json(*given)
                    total, quality = result["total"], result["quality"]
                    self.assertEqual((result["source"], total["contended"], total["open_waits"]), (source, 29, 1))
                    self.assertEqual(total["wait_total_ns"] + total["open_max_ns"] + quality["discarded_wait_ns"], whole)
                    lenient = (*given, "--max-lost", "50%", "--max-discarded", "50%")
                    self.check(f"total wait_total < {whole}ns", *lenient, code=3)
                    self.check(f"total wait_total <= {whole}ns", *lenient, code=0)

    def test_each_spinning_sample_is_counted_once(self):
        spin = self.kernel.stack("queued_spin_lock_slowpath", "_raw_spin_lock", "f")
        self.record([b.sample(n * MS, period=MS, stack=spin if n % 3 else self.kernel.stack("work"))
                     for n in range(1, 31)])
        for name in self.both():
            self.check("total spin_total < 20ms", name, code=1)
            self.check("total spin_total <= 20ms", name, code=0)

    def test_sums_and_stacks_lose_nothing(self):
        stacks = [(UNLINK, 25), ([*MUTEX, "pipe_write"], 3), (JOURNAL, 90)]
        folded = "".join(f"app;{';'.join(names[::-1])};finish_task_switch {weight}\n" for names, weight in stacks)
        dump = "".join(hung("app", 5 + n, names) for n, (names, _) in enumerate(stacks[:2]))
        for text, measure, whole, causes in [(LOCK_STAT, "contended", 13, []), (folded, "samples", 28, ["weights"]),
                                             (dump, "contended", 2, ["snapshot"])]:
            with self.subTest(measure):
                result = self.json("report", self.write("text", text))
                self.assertEqual((sum(row[measure] for row in result["rows"]), result["total"][measure]), (whole, whole))
                self.assertEqual([aside["cause"] for aside in result["quality"]["set_aside"]], causes)
                self.check(f"total {measure} < {whole}", "text", code=1)
                self.check(f"total {measure} <= {whole}", "text", code=3 if text is dump else 0)


class Sources(Accounted):
    def setUp(self):
        super().setUp()
        self.hot = self.kernel.variable("hot_lock")
        self.record(self.wait(1, MS, self.hot), futex_wait(1, 2 * S, tid=2))

    def test_another_source_is_set_aside_unless_one_was_chosen(self):
        for name in self.both():
            self.assertRegex(self.check("total wait_total < 10ms", name, code=3).stderr, "futex.*2.00 s.*--source")
            self.check("name=* wait_max < 10ms", name, code=3)
            self.check("total wait_total < 10ms", name, "--source", "contention", code=0)
            self.check("total wait_total < 10ms", name, "-L", "hot_lock", code=0)
            self.check("total wait_total < 1us", name, code=1)
            for rule in "total wait_total < 3s", "name=hot_lock wait_total < 10ms", "type=spinlock wait_max < 1us", \
                        "name=cured wait_total < 10ms", "total spin_total < 10ms":
                self.check(rule, name, code=0)

    def test_explain_has_one_verdict(self):
        self.assertEqual(self.verdict(), (True, "Locks matter here: tasks waited 2.00 s in all, on average 1.0 at a time."))
        self.assertIsNone(self.verdict(self.both()[1])[0])

    def test_only_a_change_in_another_source_stops_a_comparison(self):
        self.record(self.wait(1, MS, self.hot), futex_wait(1, 10, tid=2), self.ticks(2 * S), name="good")
        self.lockscope("diff", "perf.data", "perf.data", *GATE)
        self.lockscope("diff", "good", "perf.data", *GATE, code=3)
        self.lockscope("diff", "good", "perf.data", *GATE, "--source", "contention")

    def test_an_older_summary_does_not_know_the_other_source(self):
        body = (self.folder / self.both()[1]).read_text().rpartition("end crc32")[0]
        self.write("old", sealed(re.sub("aside .*\n", "", body).replace("summary 3", "summary 2")))
        self.check("total wait_total < 10ms", "old", code=3)
        self.check("total wait_total < 10ms", "old", "--source", "contention", code=0)
        self.check("name=hot_lock wait_total < 10ms", "old", code=0)
        self.record(self.wait(1, MS), *[futex_wait(1, S, tid=2 + n) for n in range(9)], cpus=2)
        body = (self.folder / self.both()[1]).read_text().rpartition("end crc32")[0]
        self.write("old", sealed(re.sub("aside .*\n", "", body).replace("summary 3", "summary 2")))
        self.check("total wait_total < 5s", "old", code=3)
        self.check("total wait_max < 5s", "old", code=0)

    def test_what_the_programs_source_cannot_see_stops_a_gate_on_the_kernels(self):
        self.write("perf.data", b.perf_data([FOLLOWED, b.mmap(0, "[vdso]", 0xF7F00000, 4096), *self.wait(5, MS), *self.ticks(S)[2:]],
                                            enabled=[*CONTENTION, *FUTEX]))
        for name in self.both():
            self.assertIsNone(self.verdict(name)[0])
            self.assertIn("32-bit", self.check("total wait_total < 1s", name, code=3).stderr)
            self.check("total wait_total < 1s", name, "--source", "contention", code=0)

    def test_events_that_never_fired_are_in_the_scope(self):
        for events in self.wait(1, MS), futex_wait(1, MS):
            self.record(events, self.ticks(S), enabled=[*CONTENTION, *FUTEX])
            self.assertRegex(self.verdict()[1], "^Locks do not matter")


class Spinning(Accounted):
    """Tracepoints, context switches and a profile of one command, as `recipe why` records them."""

    def spin(self, samples, in_program=True, waited=10_000, switches=True):
        self.write("perf-1.map", "1000 100 pthread_spin_lock\n2000 100 enqueue\n")
        working = {"user_stack": [0x2010]}
        spinning = {"user_stack": [0x1010, 0x2010]} if in_program else {
            "stack": self.kernel.stack("native_queued_spin_lock_slowpath", "_raw_spin_lock", "f")}
        self.record(b.mmap(0, "//anon", 0x1000, 0x2000), self.wait(1, 1 + waited),
                    [b.sched_switch(S, 9, 0, tid=8)] if switches else [],
                    [b.sample(n * 10 * MS, period=2 * MS, pid=1, tid=1, **(spinning if n <= samples else working))
                     for n in range(1, 51)])
        return "perf.data", "--symfs", "."

    def test_spinning_that_only_the_profile_shows_stops_a_gate(self):
        for in_program in True, False:
            recording = self.spin(40, in_program)
            self.lockscope("save", *recording, "--output", "saved")
            for given in recording, ("saved",):
                for measure in "wait_total", "wait_max", "spin_total":
                    self.assertIn("profile", self.check(f"total {measure} < 10ms", *given, code=3).stderr)
                self.check("total wait_total < 100ms", *given, code=0)
                self.check("total wait_total < 10ms", *given, "--source", "contention", code=0)

    def test_stray_samples_and_traced_spinning_are_no_doubt(self):
        self.check("total wait_total < 1ms", *self.spin(3), code=0)
        self.check("total wait_total < 90ms", *self.spin(40, False, waited=80 * MS), code=0)
        self.check("total wait_total < 90ms", *self.spin(40, True, waited=80 * MS), code=3)

    def test_the_verdict_and_the_finding_give_one_share(self):
        self.assertIn("80% of the CPU time in use", self.verdict(*self.spin(40))[1])
        self.write("perf.data", recording([FOLLOWED, STARTED, b.begin(5 * MS, A, b.MUTEX_SPIN), b.end(205 * MS, A),
                                           exits(S)], "app"))
        in_verdict, in_finding = re.findall(r"(\S+) of all CPU", " ".join(self.lockscope("explain").stdout.split()))
        self.assertEqual(in_verdict, in_finding)

    def test_explain_advises_a_recording_that_adds_something(self):
        for switches, samples, goal in (True, 40, "user"), (False, 40, "user"), (True, 0, "holds"), (False, 0, "why"):
            said = self.lockscope("explain", *self.spin(samples, waited=0 if samples else S, switches=switches)).stdout
            self.assertRegex(" ".join(said.split()), f"Why: unknown; [^']*'lockscope recipe {goal}'")
            self.assertNotRegex(said, "--source.*--source")


class Rules(Accounted):
    def test_a_rule_that_matches_nothing_passes_only_if_its_lock_could_be_seen(self):
        self.record(self.wait(1, 5 * MS, self.kernel.variable("config_mutex"), "reload"))
        for name in self.both():
            for subject, code in [("name=confg_mutex", 3), ("class=Config_Mutex", 3), ("caller=relaod", 3),
                                  ("type=mutx", 3), ("type=folio", 3), ("type=monitor", 3), ("type=MUTEX", 1),
                                  ("type=Spinlock", 0), ("name=cured", 0), ("name=mmap_lock", 0)]:
                with self.subTest(subject):
                    self.check(f"{subject} wait_total < 1ms", name, code=code)
            self.assertIn("did you mean 'config_mutex'", self.check("name=confg_mutex wait_max < 1s", name, code=3).stderr)
            self.check("total wait_total < 1ms", name, "-Y", "folio", code=3)

    def test_a_name_that_one_input_has_is_no_typo(self):
        self.record(take(1, 50, 60, name="lock_1"), name="old")
        self.record(take(1, 50, 60, name="lock_2"))
        self.check("name=lock_1 wait_max < 1ms", "old", "perf.data", code=0)

    def test_a_kernel_lock_is_out_of_the_scope_of_a_program(self):
        self.record(futex_wait(1, 10))
        self.check("name=mmap_lock wait_total < 1ms", code=3)
        self.check("type=rwsem wait_total < 1ms", code=3)

    def test_a_long_wait_without_a_hold_behind_it_leaves_holds_unknown(self):
        lock = self.kernel.variable("hot_lock")
        seen = flat([self.wait(n * MS, n * MS + 10, lock, tid=1) + self.wait(n * MS + 5, n * MS + MS // 2, lock, tid=2) +
                     [b.contended_release(n * MS + MS // 2 - 10, lock, tid=1)] for n in range(1, 400)])
        self.record(seen)
        self.check("name=hot_lock hold_max < 1ms", code=0)
        self.record(seen, self.wait(500 * MS, 600 * MS, lock, tid=2), b.contended_release(599 * MS, lock, tid=3),
                    self.wait(1, 2000, self.kernel.variable("other_lock"), tid=4))
        for name in self.both():
            self.assertIn("holds whose start", self.check("name=hot_lock hold_max < 1ms", name, code=3).stderr)
            self.check("name=hot_lock hold_max < 200ms", name, code=0)
            self.check("total hold_total < 200ms", name, code=0)
            self.check("name=other_lock hold_max < 1ms", name, code=0)
            self.assertIn(("other_lock", None), self.rows(name, "--by", "name", fields="name hold_max_ns"))

    def test_what_a_cut_file_shows_can_still_fail(self):
        whole = (self.folder / self.record(*[self.wait(n * MS, n * MS + 1000) for n in range(1, 100)])).read_bytes()
        self.write("perf.data", whole[:len(whole) // 2])
        self.check("total wait_total < 10us", "--formats-from", self.write("whole", whole), code=1)
        self.check("total wait_total < 1s", "--formats-from", "whole", code=3)

    def test_no_budget_is_written_that_its_runs_do_not_pass(self):
        self.record(self.wait(1, MS), b.lost(2 * MS, 5))
        self.assertIn("were lost", self.lockscope("check", "--init", "perf.data", code=2).stderr)
        lenient = "perf.data", "--max-lost", "90%"
        self.check(self.lockscope("check", "--init", *lenient).stdout, *lenient, code=0)


class Noise(Accounted):
    def test_what_cannot_change_the_answer_is_no_warning(self):
        self.record(b.mmap(0, "/nowhere/app", 0x400000, 0x8000), b.lost(S, 1),
                    *[self.wait(n * MS, n * MS + 900_000, user_stack=[0x401000]) for n in range(1, 200)])
        self.assertEqual(self.check("name=* wait_max < 1s", code=0).stderr, "")
        self.assertEqual(self.lockscope("explain").stderr, "")
        self.assertIn("1 lost event", self.lockscope("report").stdout)
        self.assertIn("no symbols for app", self.lockscope("report", "--by", "stack").stderr)


class Mattering(Accounted):
    def test_the_scope_is_in_the_sentence_and_there_is_no_warning(self):
        self.record(self.wait(1, MS), self.ticks(S))
        self.assertRegex(self.verdict()[1], r"^Kernel locks do not matter in this recording: .*0.1% of the time.*recipe user")
        self.assertNotRegex(self.lockscope("explain").stdout, "Warning|!")
        self.record(futex_wait(1, MS), self.wait(1, MS, tid=2), self.ticks(S))
        self.assertRegex(self.verdict()[1], "^Locks do not matter")

    def test_an_open_verdict_makes_no_culprit_of_a_minor_lock(self):
        self.record(self.wait(1, MS), self.ticks(S), command=["perf", "record", "-C", "0"])
        self.assertIsNone(self.verdict()[0])
        self.assertNotIn("\n1. ", self.lockscope("explain").stdout)
        self.assertIn("Minor waits: ", self.lockscope("explain").stdout)

    def test_waiting_is_measured_against_the_whole_run_of_a_command(self):
        for end, matters in (S, False), (20 * MS, True):
            self.write("perf.data", recording([FOLLOWED, STARTED, *self.wait(5 * MS, 15 * MS), exits(end)], "app"))
            for name in self.both():
                self.assertIs(self.verdict(name)[0], matters)

    def test_spinning_matters_by_its_share_of_the_cpus_in_use(self):
        for tasks, matters in (2, True), (64, False):
            self.record(*[self.wait(1 + n, n + 20 * MS // tasks, flags=b.SPINLOCK, tid=1 + n, cpu=n) for n in range(tasks)],
                        self.ticks(100 * MS), cpus=64)
            for name in self.both():
                self.assertIs(self.verdict(name)[0], matters)

    def test_the_cost_of_events_does_not_make_locks_matter(self):
        self.record(*[self.wait(n * 10_000, n * 10_000 + 3100, flags=b.SPINLOCK) for n in range(1, 1000)])
        for name in self.both():
            self.assertAlmostEqual(self.quality(name, fields="recorder_pct")[0], 100 * 3000 / 3100, 3)
            matters, sentence = self.verdict(name)
            self.assertEqual((matters, "recorder's own" in sentence), (None, True))

    def test_perfs_own_lock_does_not_either(self):
        mutex = self.kernel.variable("event_mutex")
        events = [*self.wait(1, MS, tid=2), *self.ticks(S),
                  *b.wait(1, 200 * MS, mutex, stack=self.called_by("perf_trace_init", "perf_tp_event_init"))]
        self.record(events)
        self.write("perf.data", b.perf_data([FOLLOWED, *sorted(events, key=lambda event: event.time)]))
        for name in self.both():
            matters, sentence = self.verdict(name)
            self.assertEqual((matters, "event_mutex" in sentence), (None, True))
            self.assertEqual(self.rows("explain", name, fields="name"), [("mutex@f",)])


class Damage(Accounted):
    """Whatever befalls a recording that breaks a budget, the gate never passes."""

    RULES = ["total wait_total < 200ms", "name=hot_lock wait_total < 200ms",
             "class=hot_* wait_max < 100ms", "type=mutex wait_max < 100ms"]

    def workload(self, rng, long_ns):
        """Many short waits, and a single long one, whose waiter wakes on another CPU."""
        hot, start = self.kernel.variable("hot_lock"), rng.randrange(100 * MS, S)
        events = [b.begin(start, hot, tid=9, cpu=1, stack=self.called_by("slow")), b.end(start + long_ns, hot, tid=9, cpu=2)]
        for n in range(800):
            events += self.wait(n * 2 * MS + 1, n * 2 * MS + 20_000, B, "quick", b.SPINLOCK, tid=1 + n % 4, cpu=n % 4)
        return sorted(events, key=lambda event: event.time)

    def as_text(self, events):
        lines = [f"# entries-in-buffer/entries-written: {len(events)}/{len(events)}   #P:4"]
        for event in events:
            lock = self.kernel.variable("hot_lock") if event.where.tid == 9 else B
            detail = "ret=0" if event.name.endswith("end") else f"flags={'SPIN' if lock == B else 'MUTEX'}"
            lines.append(f"  app-{event.where.tid} [{event.where.cpu:03}] ..... {100 + event.time / S:.6f}: "
                         f"{event.name[5:]}: {lock:016x} ({detail})")
        return "\n".join(["# tracer: nop", *lines, ""])

    def damaged(self, rng, events):
        """Writes perf.data with each kind of damage in turn, and yields its name."""
        first, last = (events.index(event) for event in events if event.where.tid == 9)
        whole = (self.folder / self.record(events, cpus=4)).read_bytes()
        self.write("perf.data", whole[:rng.randrange(len(whole) * 9 // 10)])
        yield "cut"
        kept = sorted(rng.sample(range(4), rng.randint(1, 3)))
        self.record([event for event in events if event.where.cpu in kept], cpus=4, opened_cpus=kept)
        yield f"CPUs {kept}"
        for lost in events[first], events[last], rng.choice(events[first:last]):
            self.record([event for event in events if event is not lost], b.lost(lost.time + 1, 1, lost.where.cpu), cpus=4)
            yield f"lost {lost.name} of {lost.where.tid}"
        self.record(events[:first], events[last + 1:],
                    [b.lost(events[last].time, (last - first) // 4, cpu) for cpu in range(4)], cpus=4)
        yield "lost a stretch"
        edge = rng.randrange(first + 1, (first + last) // 2)
        self.record(events[edge:], cpus=4)
        yield "begun during the wait"
        self.record([dataclasses.replace(event, where=dataclasses.replace(event.where, stack=())) for event in events], cpus=4)
        (self.folder / "perf.data.kallsyms").unlink()
        yield "no stacks, no symbols"
        self.record(events, futex_wait(1, MS, tid=7), cpus=4)
        yield "another source"
        text = self.as_text(events)
        self.write("perf.data", text)
        yield "text"
        self.write("perf.data", text[:rng.randrange(100, text.index("app-9 "))])
        yield "cut text"

    def test_a_failing_gate_never_passes(self):
        budget = self.write("rules", "\n".join(self.RULES))
        by_caller = self.write("by-caller", "caller=slow wait_max < 100ms")
        for seed in range(3):
            rng = random.Random(seed)
            self.record(self.workload(rng, MS), name="good", cpus=4)
            self.lockscope("check", "--budget", budget, "good")
            for damage in self.damaged(rng, self.workload(rng, 500 * MS)):
                with self.subTest(seed=seed, damage=damage):
                    self.lockscope("diff", "good", "perf.data", *GATE, code=(1, 2, 3))
                    if self.lockscope("save", "perf.data", "--output", "saved", code=(0, 2)).returncode:
                        continue
                    for name in "perf.data", "saved":
                        self.assertNotIn(("pass",), self.rows("check", "--budget", budget, name, code=(1, 3), fields="verdict"))
                        self.lockscope("check", "--budget", by_caller, name, code=(1, 2, 3))
                        self.assertIsNot(self.verdict(name)[0], False)

    def test_pieces_fail_when_joined_and_never_pass_apart(self):
        budget = self.write("rules", "\n".join(self.RULES))
        for seed in range(3):
            rng = random.Random(seed)
            events = [STARTED, *self.workload(rng, 500 * MS)[1:], exits(2 * S)]
            pieces = [self.write(f"piece{n}", recording([FOLLOWED, *(e for e in events if e.time // (401 * MS) == n)],
                                                        "--switch-output=1M app", cpus=4)) for n in range(5)]
            self.lockscope("check", "--budget", budget, "--kallsyms", self.write("names", self.kernel.kallsyms()),
                           *rng.sample(pieces, 5), code=1)
            for count in range(1, 5):
                some = rng.sample(pieces, count)
                with self.subTest(seed=seed, pieces=some):
                    self.assertNotIn(("pass",), self.rows("check", "--budget", budget, "--kallsyms", "names", *some,
                                                          code=(1, 3), fields="verdict"))
