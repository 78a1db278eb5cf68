"""Traces as text: ftrace, `trace-cmd report` and `perf script`."""

import gzip

from tests.cli.support import TESTDATA, Case
from tests.formats.texts import FTRACE, MMAP_LOCK, PERF_SCRIPT, PROFILE, TRACE_CMD, USER

WAITS = "caller type context comm contended wait_total_ns"
BY = ("--by", "caller,type,context,comm")
FTRACE_WAITS = [("writer", "rwsem:W", "task", "other", 1, 500000),
                ("reader", "rwsem:R", "task", "my-app [1] x", 1, 300000),
                ("ring_irq", "spinlock", "hardirq", "my-app [1] x", 1, 7000)]
KALLSYMS = [(0x0, "T _text"), (0x1000, "T update"), (0x2000, "t __mutex_lock"),
            (0x3000, "T _raw_spin_lock"), (0x4000, "T __do_softirq"), (0x5000, "T _etext"),
            (0x1000040, "D table_lock"), (0x1000080, "D next"), (0x1100000, "B _end")]


def kallsyms(base=0xffffffff81000000, symbols=KALLSYMS):
    return "".join(f"{base + offset:08x} {symbol}\n" for offset, symbol in symbols)


def wait(start_us, end_us, cpu=0, tid=7, address="ffff888000001000"):
    return [f"a-{tid} [{cpu:03}] ..... 1.{time:06}: contention_{event}: {address} ({field})\n"
            for time, event, field in [(start_us, "begin", "flags=SPIN"), (end_us, "end", "ret=0")]]


class TextCase(Case):
    def waits(self, content, *args):
        return self.rows("report", self.write("t.txt", content), *BY, *args, fields=WAITS)

    def report(self, content, *args):
        return self.json("report", self.write("t.txt", content), *args)


class Ftrace(TextCase):
    def test_stacks_find_their_events_across_cpus_and_interrupts(self):
        self.assertEqual(self.waits(FTRACE), FTRACE_WAITS)

    def test_without_flags_a_stack_goes_to_the_newest_event_that_lacks_one(self):
        text = FTRACE.replace(" ..... ", " ").replace(" d.h1. ", " ")
        text = "".join(line for line in text.splitlines(True) if "end: 000000000000beef" not in line)
        self.assertEqual(self.rows("intervals", self.write("t.txt", text), "-Y", "rwsem:W",
                                   fields="caller"), [("writer",)])
        self.assertIn("does not mark interrupts", str(self.report(text)["quality"]["warnings"]))

    def test_the_columns_of_tgids_and_the_header(self):
        report = self.report(FTRACE, "--by", "process")
        self.assertEqual([row["pid"] for row in report["rows"]], [60])
        self.assertEqual((report["recordings"][0]["cpus"], report["total"]["failed"]), (4, 1))

    def test_a_site_has_an_offset_only_if_one_was_printed(self):
        self.assertEqual([row["site"] for row in self.report(FTRACE, "--by", "site")["rows"]],
                         ["writer.isra.0", "reader", "ring_irq+0x10"])

    def test_a_clock_in_ticks_gives_no_times(self):
        total = self.report(FTRACE.replace("5.000", "5000"))["total"]
        self.assertEqual((total["contended"], total["wait_total_ns"]), (3, None))

    def test_lockdep_and_switches_from_trace_cmd(self):
        self.assertEqual(
            self.rows("report", self.write("t.txt", TRACE_CMD), "--by", "class,mode,caller,comm",
                      fields="class mode caller comm wait_total_ns hold_total_ns "
                             "runnable_total_ns"),
            [("&mm->mmap_lock", "read", "reader", "my: a-b", 90000, 50000, 40000)])

    def test_an_event_of_two_instances_counts_once(self):
        lines = [f"{name}:{line:>80}" for line in wait(1, 5) for name in ("first_one", "second_one")]
        report = self.report("cpus=1\n" + "".join(lines))
        self.assertEqual((report["total"]["contended"], report["quality"]["unmatched"]), (1, 0))

    def test_a_caller_that_a_return_probe_hides_is_unknown(self):
        begin, end = wait(1, 5)
        stack = ("a-7 [000] ..... 1.000002: <stack trace>\n => queued_spin_lock_slowpath\n"
                 " => [unknown/kretprobe'd]\n => vfs_write\n")
        self.assertEqual([row[0] for row in self.waits(begin + stack + end)], [None])

    def test_the_option_fields_is_named(self):
        text = "a-7 [000] ..... 1.000001: contention_begin: lock_addr=0x1000 (4096) flags=0x1 (1)\n"
        self.assertIn("options/fields", self.error("report", self.write("t.txt", text)))

    def test_futex_calls_and_probes(self):
        for source, waited, held in [("futex", 190000, None), ("uprobe", 210000, 40000)]:
            total = self.report(USER, "--source", source)["total"]
            self.assertEqual((total["wait_total_ns"], total["hold_total_ns"]), (waited, held))

    def test_mmap_lock_in_the_latency_format(self):
        text = MMAP_LOCK[:MMAP_LOCK.index("CPU:1")]
        self.assertEqual(self.rows("report", self.write("t.txt", text), "--by", "mode,comm",
                                   fields="mode comm wait_total_ns hold_total_ns"),
                         [("read", "a pid=1", 40000, 5000), ("write", "sh", 0, 39000)])

    def test_the_same_table_as_the_binary_form(self):
        text, binary = (self.rows("report", TESTDATA / name, "--by", "class,mode,caller,thread",
                                  "-E", 0, fields="class mode caller tid comm acquired contended "
                                                  "wait_total_ns hold_total_ns")
                        for name in ("text/known-trace.txt.gz", "known-trace.dat"))
        self.assertGreater(len(binary), 20)
        self.assertCountEqual(text, binary)


class PerfScript(TextCase):
    WAITS = [("update", "mutex", "task", "web 2 [x]", 1, 300001),
             ("ring_poll", "spinlock", "softirq", "web 2 [x]", 1, 500)]

    def test_stacks_tell_callers_and_contexts(self):
        self.assertEqual(self.waits(PERF_SCRIPT), self.WAITS)

    def test_without_stacks_it_says_how_to_print_them(self):
        bare = "".join(line for line in PERF_SCRIPT.splitlines(True) if not line.startswith("\t"))
        for text, is_told in (bare, True), (PERF_SCRIPT, False):
            self.assertEqual("-F +ip" in str(self.report(text)["quality"]["warnings"]), is_told)

    def test_other_columns(self):
        for old, new in [("60/70 ", "70 "), ("[001]", ""), ("[001]", "[001] K"),
                         (": lock:", ":          1 lock:"), (" ([kernel.kallsyms])", ""),
                         ("update+0x20", "update"),
                         ("update+0x20 ([kernel.kallsyms])\n", "update\n  table.c:12\n")]:
            self.assertEqual(self.waits(PERF_SCRIPT.replace(old, new)), self.WAITS, new)

    def test_frames_of_programs_without_inlined_ones(self):
        self.assertEqual(self.report(PERF_SCRIPT, "--by", "stack")["rows"][0]["stack"],
                         ["update", "Db::put<int>", "0x7fe0cac9cf96"])

    def test_the_header_names_the_host_and_events_that_never_fired(self):
        report = self.report(PERF_SCRIPT[:PERF_SCRIPT.index("web 2")])
        self.assertEqual((report["source"], report["total"]["contended"]), ("contention", 0))
        self.assertEqual([report["recordings"][0][key] for key in ("host", "kernel", "cpus")],
                         ["db1", "6.1.0", 8])

    def test_a_profile_weighs_samples_by_their_periods(self):
        self.assertEqual(self.rows("report", self.write("t.txt", PROFILE),
                                   fields="caller type samples spin_total_ns"),
                         [("update", "spinlock", 3, 3000000)])

    def test_the_cpu_of_the_latency_format_is_no_thread(self):
        def threads(columns):
            text = "".join(f"{columns(tid)} 5.00000{us}: lock:contention_{event}\n" for tid, us, event in [
                (151, 1, "begin: 0xffff8880 (flags=SPIN)"), (152, 2, "begin: 0xffff8880 (flags=SPIN)"),
                (151, 4, "end: 0xffff8880 (ret=0)"), (152, 8, "end: 0xffff8880 (ret=0)")])
            return self.rows("report", self.write("t.txt", text), "--by", "thread",
                             fields="tid comm wait_total_ns")
        for comm, columns in [("app", lambda tid: f"     app {tid:5}   0"),
                              ("app", lambda tid: f"     app    60/{tid:<5}  12"),
                              ("pool 3", lambda tid: f"          pool 3 {tid:5}"),
                              ("pool 3", lambda tid: f"pool 3 {tid}")]:
            self.assertEqual(threads(columns), [(152, comm, 6000), (151, comm, 3000)])

    def test_times_since_the_event_before_are_refused(self):
        def text(times):
            return "".join(f"app 70 [000] 0.{us:06}: lock:contention_end: 0xffff8880 (ret=0)\n"
                           for us in times)
        self.assertIn("--deltatime", self.error("report", self.write("t.txt", text([0, 9, 2, 7, 3]))))
        self.lockscope("info", self.write("t.txt", text([0, 9, 11, 18, 21])))

    def test_two_hosts_in_one_file_are_refused(self):
        text = PERF_SCRIPT + PERF_SCRIPT.replace("db1", "db2")
        self.assertIn("several hosts", self.error("report", self.write("t.txt", text)))

    def test_lines_without_times_are_refused_with_advice(self):
        text = "app 70 lock:contention_begin: 0xffff888000001000 (flags=SPIN)\n"
        self.assertIn("-F +tid,+time", self.error("report", self.write("t.txt", text)))


class Names(TextCase):
    def classes(self, text, *args):
        return [row["class"] for row in self.report(text, "--by", "class", *args)["rows"]]

    def test_a_kallsyms_nearby_is_checked_against_the_frames(self):
        self.write("kallsyms", kallsyms())
        self.assertEqual(self.classes(PERF_SCRIPT)[0], "table_lock")
        self.write("kallsyms", kallsyms(0xffffffff80000000))
        self.assertEqual(self.classes(PERF_SCRIPT)[0], "mutex@update")

    def test_a_named_kallsyms_may_be_of_another_boot_but_not_of_another_build(self):
        moved = self.write("moved", kallsyms(0xffffffff80000000))
        self.assertEqual(self.classes(PERF_SCRIPT, "--kallsyms", moved)[0], "table_lock")
        other = self.write("other", kallsyms().replace("81002000", "81002800"))
        self.assertEqual(self.classes(PERF_SCRIPT, "--kallsyms", other)[0], "mutex@update")

    def test_ftraces_addresses_place_a_kallsyms_though_names_start_with_hex_digits(self):
        begin, end = wait(1, 5, address="ffffffff82000040")
        stack = ("a-7 [000] ..... 1.000002: <stack trace>\n"
                 " => do_update+0x20/0x80 <ffffffff81001020>\n")
        self.write("kallsyms", kallsyms().replace("T update", "T do_update"))
        self.assertEqual(self.classes(begin + stack + end), ["table_lock"])

    def test_a_hashed_pointer_is_never_named(self):
        self.write("t.txt.kallsyms", kallsyms(0xc0000000))
        self.assertEqual(self.classes("".join(wait(1, 5, address="0xc1000040"))), ["table_lock"])
        self.assertNotIn("table_lock", self.classes("".join(wait(1, 5, address="c1000040"))))


class Losses(TextCase):
    def outcome(self, lines):
        report = self.report("".join(lines))
        return report["total"]["contended"], report["quality"]["lost_events"]

    def test_a_wait_across_a_loss_on_its_cpu_is_discarded(self):
        begin, end = wait(10, 20)
        for mark, lost in [("CPU:0 [LOST 9 EVENTS]", 9), ("CPU:0 [9 EVENTS DROPPED]", 9),
                           ("CPU:0 [LOST EVENTS]", 1), ("locks: CPU:0 [EVENTS DROPPED]", 1)]:
            self.assertEqual(self.outcome([begin, mark + "\n", end, *wait(30, 40)]), (1, lost))
        self.assertEqual(self.outcome([begin, "CPU:1 [LOST 9 EVENTS]\n", end]), (1, 9))

    def test_a_loss_ends_with_an_event_in_a_later_chunk(self):
        lines = [*wait(1, 2), "CPU:0 [LOST 9 EVENTS]\n", "#\n" * 300000, *wait(30, 40)]
        self.assertEqual(self.outcome(lines), (2, 9))

    def test_overwritten_events(self):
        header = "# entries-in-buffer/entries-written: 2/12   #P:4\n"
        self.assertEqual(self.outcome([header, *wait(1, 2)]), (1, 10))
        self.assertEqual(self.outcome([*wait(1, 2), "##### CPU 1 buffer started ####\n"]), (1, 1))

    def test_perfs_mark(self):
        mark = "web 60/70 [001] 5.000300000: PERF_RECORD_LOST lost 590\n"
        last = PERF_SCRIPT.rindex("web 2")
        self.assertEqual(self.outcome([PERF_SCRIPT[:last], mark, PERF_SCRIPT[last:]]), (1, 590))


class Saved(TextCase):
    def test_as_people_save_and_paste_it(self):
        windows = FTRACE.replace("\n", "\r\n")
        for content in [windows, windows.encode("utf-8-sig"), windows.encode("utf-16"),
                        b"\xfe\xff" + FTRACE.encode("utf-16-be"), FTRACE.rstrip(),
                        FTRACE.replace("\n", "\n\n"), gzip.compress(FTRACE.encode()),
                        "".join(" ".join(line.split()) + "\n" for line in FTRACE.splitlines())]:
            self.assertEqual(self.waits(content), FTRACE_WAITS)
        self.assertEqual(self.rows("report", "-", *BY, stdin=FTRACE.encode(), fields=WAITS),
                         FTRACE_WAITS)

    def test_a_surrogate_pair_across_two_pieces_of_utf16(self):
        begin, end = (line.replace("a-7", "\U0001f512-7") for line in wait(1, 5))
        filler = ("#" * 1023 + "\n") * 511 + "#" * (1022 - len(begin) - 1) + "\n"
        text = (begin + filler + end).encode("utf-16")
        self.assertEqual(text[1 << 20:][:4], "\U0001f512".encode("utf-16")[2:])
        self.assertEqual([row["comm"] for row in self.report(text, "--by", "comm")["rows"]],
                         ["\U0001f512"])

    def test_unreadable_lines_are_counted(self):
        text = "$ cat trace\n" + FTRACE + "a-1 [000] 6.0: contention_end: (____ptrval____) (ret=0)\n"
        self.assertEqual(self.waits(text), FTRACE_WAITS)
        self.assertIn("skipped 2 lines that could not be read, the first at byte 0",
                      str(self.report(text)["quality"]["warnings"]))

    def test_carriage_returns_alone_are_refused(self):
        self.assertIn("carriage return alone",
                      self.error("report", self.write("t.txt", FTRACE.replace("\n", "\r"))))

    def test_a_cut_line_is_no_event(self):
        report = self.report(FTRACE[:-3])
        self.assertEqual((report["quality"]["truncated"], report["total"]["contended"]), (True, 2))

    def test_an_overlong_line_is_refused(self):
        for size in (70000, 3000000):
            self.assertRegex(self.error("report", self.write("t.txt", FTRACE + "x" * size)),
                             f"t.txt: offset {len(FTRACE):#x}: a line is longer than the limit")

    def test_a_chunk_may_end_anywhere(self):
        for text in (FTRACE, PERF_SCRIPT):
            earlier = text.replace(" 5.000", " 4.000")
            waits = self.waits(earlier + text)
            self.assertEqual({row[4] for row in waits}, {2})
            ends = [at for at, letter in enumerate(text) if letter == "\n"]
            for at in [end + step for end in ends for step in (0, 1, 2)]:
                blank = (256 << 10) - len(earlier) - at
                filler = (" " * 999 + "\n") * (blank // 1000) + "\n" * (blank % 1000)
                self.assertEqual(self.waits(earlier + filler + text), waits, at)

    def test_any_number_of_jobs_gives_the_same_bytes(self):
        text = "".join(FTRACE.replace(" 5.000", f" {second}.000") for second in range(3000))
        outputs = {self.lockscope("report", self.write("t.txt", text), *BY, "--jobs", jobs).stdout
                   for jobs in (1, 5)}
        self.assertEqual(len(outputs), 1)
        self.assertIn("3,000", outputs.pop())
