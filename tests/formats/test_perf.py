"""What the reader of perf.data makes of each kind of record."""

import struct

from tests import builder as b
from tests.formats import readers
from tests.formats.readers import LOCK, NEVER, USER_FRAMES, counts, pick, waits

PAIR = {"contention_begin": 1, "contention_end": 1}


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def with_attr(data, offset, value):
    """Replaces a 64-bit field, at an offset from the first attr."""
    at = struct.unpack_from("<Q", data, 24)[0] + offset
    return data[:at] + words(value) + data[at + 8:]


class Records(readers.Case):
    def test_fields_of_lock_events(self):
        names = ["", "a", "7-bytes", "&rq->__lock", "x" * 31, "x" * 30 + "y", "z" * 200] * 2
        events = [b.acquire(10 + n, LOCK, name, b.READ, tid=7, pid=5, cpu=3)
                  for n, name in enumerate(names)] + [b.end(99, LOCK, -4, tid=7, pid=5, cpu=3)]
        for options in [{}, {"big_endian": True}, {"long_size": 4}]:
            self.assertEqual(
                self.events(b.perf_data(events, **options), "name value address tid pid cpu"),
                [(name, 2, LOCK, 7, 5, 3) for name in names] + [("", -4, LOCK, 7, 5, 3)])

    def test_contexts(self):
        flags = [b.TASK, 0x80, b.SOFTIRQ, b.HARDIRQ | b.SOFTIRQ, b.NMI | b.HARDIRQ]
        events = [b.begin(1 + n, LOCK, context=flag) for n, flag in enumerate(flags)]
        self.assertEqual(self.events(b.perf_data([*events, b.sample(9)]), "context"),
                         [(0,), (0,), (1,), (2,), (3,), (4,)])

    def test_scheduler_events(self):
        events = [b.sched_switch(1, 8, state=0), b.sched_switch(2, 8, state=0x100),
                  b.sched_switch(3, 8, state=2), b.sched_waking(4, 9)]
        self.assertEqual(self.events(b.perf_data(events), "value other_tid"),
                         [(1, 8), (1, 8), (0, 8), (0, 9)])

    def test_scheduler_events_name_tasks(self):
        events = [b.comm(0, "kthreadd", tid=2), b.fork(1, 70, 2),
                  b.sched_switch(5, 70, tid=0, comm="swapper/7", next_comm="kworker/7:4"),
                  *b.wait(10, 20, LOCK, tid=70)]
        report = self.json("report", self.path_of(b.perf_data(events)), "--by", "comm")
        self.assertEqual([row["comm"] for row in report["rows"]], ["kworker/7:4"])

    def test_a_name_comes_again_only_when_it_changes(self):
        events = [b.sched_waking(time, 9, name) for time, name in enumerate("aabba", 1)]
        found = self.events(b.perf_data(events), "time name")
        self.assertEqual([each for each in found if each[1]], [(1, "a"), (3, "b"), (5, "a")])

    def test_an_exec_is_marked(self):
        events = [b.comm(1, "sh"), b.comm(2, "ls", is_exec=True), *waits(1)]
        self.assertEqual(self.events(b.perf_data(events), "name value")[:2], [("sh", 0), ("ls", 1)])

    def test_user_frames_come_only_when_asked_for(self):
        data = b.perf_data([b.begin(1, LOCK, stack=[11, 12], user_stack=[21]),
                            b.end(2, LOCK, stack=[11])])
        self.assertEqual(self.events(data, "stack"), [([11, 12],), ([11],)])
        self.assertEqual(self.events(data, "stack", user=True),
                         [([11, 12, USER_FRAMES, 21],), ([11],)])

    def test_a_bare_sample_has_its_ip_and_period(self):
        data = b.perf_data([b.sample(1, period=50, stack=[11]), b.sample(2, user_stack=[21]),
                            b.begin(3, LOCK, stack=[12])], stacks=False)
        self.assertEqual(self.events(data, "stack address", user=True),
                         [([11], 50), ([USER_FRAMES, 21], 1), ([], LOCK)])

    def test_late_and_untimed_records_are_put_in_order(self):
        events = [b.begin(500, LOCK), *[b.finished_round()] * 3, b.end(100, LOCK),
                  b.fork(300, 8, 7), b.comm(0, "early", tid=7), b.comm(NEVER, "too", tid=9)]
        self.assertEqual(self.events(b.perf_data(events), "time type"), [
            (0, "comm"), (0, "comm"), (100, "contention_end"), (300, "fork"),
            (500, "contention_begin")])

    def test_unknown_records_and_aux_data_are_skipped(self):
        looks_like_a_sample = struct.pack("<IHH", 9, 0, 8) * 5000
        events = [b.begin(1, LOCK), b.raw_record(60, bytes(24), time=5), b.raw_record(200, b"odd"),
                  b.raw_record(71, words(40000, 0, 0, 0, 0), attachment=looks_like_a_sample),
                  b.end(9, LOCK)]
        result = self.read(b.perf_data(events))
        self.assertEqual((counts(result), result["bad"], len(result["events"])), (PAIR, 0, 2))

    def test_samples_that_contradict_their_layout_are_counted(self):
        fixed = words(1, 0, 1 << 32 | 1, 5, 0, 1)
        bodies = [b"", words(77) + fixed[8:] + bytes(40), fixed + words(900) + bytes(32),
                  fixed + words(0, 5000, 0), fixed + words(0, 4, 0)]
        events = [*waits(1, stack=[1]), *(b.raw_record(9, body) for body in bodies)]
        result = self.read(b.perf_data(events))
        self.assertEqual((counts(result), result["bad"]), (PAIR, 5))
        self.assertEqual(result["warnings"], ["skipped 5 damaged records"])

    def test_fields_around_the_payload(self):
        read, branches, user_registers, user_stack, weight, cgroup = (
            1 << bit for bit in (4, 11, 12, 13, 14, 21))
        sample = words(1, 0, 3 << 32 | 3, 5, 0, 1,  # id, ip, tid, time, cpu, period
                       2, 0, 0, 0, 0, 0,  # a group of two counters with ids, and a time
                       1, 1, 2, 3,  # one branch
                       0, 8, 0, 8, 7,  # no registers, eight bytes of stack, a weight
                       42)
        data = b.perf_data([b.cgroup(42, "/web"), b.raw_record(9, sample)])
        data = with_attr(data, 24, 0x10187 | read | branches | user_registers | user_stack
                         | weight | cgroup)
        self.assertEqual(self.events(with_attr(data, 32, 0b1101), "tid cgroup"), [(3, "/web")])

    def test_what_was_where_in_memory(self):
        events = [b.mmap(0, "/lib/ext4.ko", 0x5000, 16, pid=None, build_id=b"1234"),
                  b.ksymbol(10, "bpf_a", 0x900, 16), b.ksymbol(30, "bpf_b", 0x900, 16),
                  b.ksymbol(20, "bpf_a", 0x900, 16, removed=True),
                  b.mmap(30, "/bin/b", 0x1000, 16, pid=8), b.comm(20, "b", tid=8, is_exec=True),
                  b.fork(10, 8, 7), b.fork(11, 9, 7, pid=7), b.mmap(0, "/bin/a", 0x1000, 16, pid=7),
                  *waits(1)]
        data = b.perf_data(events, text=0xFFFFFFFF90000000, build_id=bytes(20), wall_offset=77)
        result = self.read(data, user=True)
        self.assertEqual(result["modules"], [["/lib/ext4.ko", 0x5000, 4]])
        self.assertEqual(result["generated"], [["bpf_a", 10, 20], ["bpf_b", 30, NEVER]])
        self.assertEqual(result["changes"], [[0, 0, 7, "/bin/a"], [10, 1, 8, ""], [20, 2, 8, ""],
                                             [30, 0, 8, "/bin/b"]])
        self.assertEqual((result["anchor"], result["build_id_size"], result["wall_offset"]),
                         (0xFFFFFFFF90000000, 20, 77))
        self.assertEqual(self.read(data)["changes"], [])
        self.assertEqual(len(self.read(b.perf_data([*events[:-2], b.sample(40)]))["changes"]), 4)

    def test_a_path_with_two_build_ids_gets_neither(self):
        def listed(path, build_id):
            return b.raw_record(67, bytes(4) + build_id.ljust(24, b"\0") + path.ljust(8, b"\0"))

        events = [b.mmap(0, "/a.ko", 0x5000, 16, pid=None), b.mmap(0, "/b.ko", 0x6000, 16, pid=None),
                  listed(b"/a.ko", b"same"), listed(b"/a.ko", b"same"),
                  listed(b"/b.ko", b"old"), listed(b"/b.ko", b"new"), *waits(1)]
        self.assertEqual(self.read(b.perf_data(events))["modules"],
                         [["/a.ko", 0x5000, 20], ["/b.ko", 0x6000, 0]])

    def test_names_follow_the_hosts_tids_out_of_a_container(self):
        data = b.perf_data([b.comm(0, "inside", tid=7), *waits(2, tid=0x7777, pid=7)])
        data = data.replace(struct.pack("<II", 7, 0x7777), struct.pack("<II", 7, 7))
        self.assertEqual(self.events(data, "type tid")[:2],
                         [("comm", 0x7777), ("contention_begin", 0x7777)])

    def test_the_tid_of_a_dying_task_is_no_sign_of_a_container(self):
        data = b.perf_data([b.comm(0, "a", tid=5), *waits(2, tid=5), b.begin(1, LOCK, tid=0x7777)])
        data = data.replace(struct.pack("<II", 0x7777, 0x7777), bytes(8))
        self.assertEqual(self.events(data, "type tid pid")[:2],
                         [("comm", 5, 5), ("contention_begin", 0x7777, -1)])

    def test_lock_events_with_and_without_stacks(self):
        bare_end = words(2, 0, 1 << 32 | 1, 9, 0, 1) + struct.pack(
            "<IHBBIQi", 20, 101, 0, 0, 1, LOCK, -4)
        data = b.perf_data([b.begin(5, LOCK, stack=[11]), b.raw_record(9, bare_end)],
                           enabled=["lock:contention_end"])
        self.assertEqual(self.events(with_attr(data, 144 + 24, 0x10587), "time value stack"),
                         [(5, b.MUTEX, [11]), (9, -4, [])])

    def test_a_folder_may_hold_the_kernels_symbols(self):
        result = self.read({"data": b.perf_data(waits(1)), "kcore_dir/kallsyms": "1 T _text\n"})
        self.assertEqual((counts(result), result["kallsyms_size"]), (PAIR, 10))

    def test_a_tracepoint_that_was_enabled_twice_warns(self):
        data = b.perf_data([b.begin(1, LOCK), b.end(2, LOCK)])
        result = self.read(with_attr(data, 144 + 8, 100))
        self.assertEqual(counts(result), {"contention_begin": 2})
        self.assertIn("enabled more than once", result["warnings"][0])

    def test_a_tracepoint_of_a_source_needs_its_description(self):
        for name in b"lock:contention_end", b"mmap_lock:mmap_lock_released", b"sched:sched_waking":
            names = struct.pack("<IIII32s", 1, 0, 0, 32, name)
            data = b.perf_data([b.sched_waking(1, 2)], features={12: names})
            self.write("unprivileged", with_attr(data, 8, 47))
            self.assertIn("/sys/kernel/tracing", self.refusal("unprivileged"))

    def test_a_tracepoint_without_a_description_is_counted(self):
        result = self.read(with_attr(b.perf_data([b.sched_waking(1, 2)]), 8, 47))
        self.assertEqual(counts(result), {"event-2-0x2f": 1})
        self.assertIn("--formats-from", result["warnings"][0])

    def test_a_stream_may_describe_its_events_late(self):
        data = b.perf_data(waits(1), pipe=True)
        first_attr = 16 + struct.unpack_from("<H", data, 22)[0]
        data = data[:first_attr] + struct.pack("<IHH", 68, 0, 8) + data[first_attr:]
        self.assertEqual(self.events(data, "type address"),
                         [("contention_begin", LOCK), ("contention_end", LOCK)])

    def test_text_after_a_stream_is_no_damage(self):
        for compressed in (0, 2):
            result = self.read(b.perf_data(waits(1), pipe=True, compressed=compressed)
                               + b"[ perf record: Woken up 1 times to write data ]\n")
            self.assertEqual((counts(result), result["truncated"]), (PAIR, 0))

    def test_slices_that_guess_wrong_are_redone(self):
        decoy = struct.pack("<IHH", 68, 0, 8) * 8000
        events = [event for n in range(200) for event in
                  [*waits(1, 1000 + 100 * n), b.raw_record(99, decoy)]]
        events[300:300] = [b.lost(11000, 3), b.raw_record(
            71, words(5 << 20, 0, 0, 0, 0), attachment=bytes(5 << 20))]
        data = b.perf_data(events)
        result = self.read(data, jobs=4)
        self.assertEqual(counts(result), {"contention_begin": 200, "contention_end": 200})
        self.assertEqual(result["gaps"], [[0, 10910, 11000]])
        self.assertEqual(result, self.read(data, jobs=1))


class Losses(readers.Case):
    def test_a_gap_runs_from_the_last_event_of_its_cpu(self):
        result = self.read(b.perf_data([b.begin(100, LOCK, cpu=1), b.begin(200, LOCK),
                                        b.lost(300, 5, cpu=1), b.lost(400, 2, cpu=2)]))
        self.assertEqual((result["lost"], result["gaps"]), (7, [[1, 100, 300], [2, 0, 400]]))

    def totals(self, count, misc=0):
        index = b.raw_record(69, words(1, 1, 0, 0, NEVER))
        total = b.raw_record(13, words(count, 0, 0, 0, 1), misc)
        result = self.read(b.perf_data([index, b.begin(100, LOCK), b.lost(200, 5),
                                        b.end(300, LOCK), total]))
        return result["lost"], result["gaps"]

    def test_the_recorders_totals_are_not_counted_twice(self):
        self.assertEqual(self.totals(5), (5, [[0, 100, 200]]))

    def test_a_loss_that_was_never_announced_lasts_to_the_end(self):
        self.assertEqual(self.totals(8), (8, [[0, 100, 200], [0, 300, NEVER]]))

    def test_filtering_is_no_loss(self):
        self.assertEqual(self.totals(8, misc=1 << 15)[0], 5)

    def test_a_throttled_tracepoint_has_a_gap(self):
        result = self.read(b.perf_data([*waits(1), b.raw_record(5, words(2000, 1, 1), time=2000),
                                        b.raw_record(6, words(3000, 1, 1), time=3000)]))
        self.assertEqual((result["lost"], result["gaps"]), (1, [[0, 2000, 3000]]))

    def test_a_throttled_counter_only_warns(self):
        result = self.read(b.perf_data([b.sample(1), b.raw_record(5, words(2, 1, 1), time=2)]))
        self.assertEqual((result["lost"], result["gaps"]), (0, []))
        self.assertIn("throttled sampling 1 time,", result["warnings"][0])

    def test_overwritten_buffers_begin_at_different_times(self):
        events = waits(400, cpu=0)[::-1] + waits(400, 5001, cpu=1)[::-1]
        result = self.read(b.perf_data(events, overwrite=True))
        self.assertEqual(result["gaps"], [[1, 0, 5001]])
        self.assertEqual(pick(result, "time"), sorted((event.time,) for event in events))

    def test_a_cut_leaves_a_gap_after_the_last_whole_round(self):
        events = [b.begin(100, LOCK, cpu=1), b.begin(200, LOCK), b.finished_round(),
                  b.begin(300, LOCK), b.finished_round(), b.begin(400, LOCK), b.begin(500, LOCK)]
        result = self.read(b.perf_data(events, pipe=True)[:-1])
        self.assertEqual((result["truncated"], result["gaps"]), (1, [[1, 200, NEVER]]))
        self.assertEqual(counts(result), {"contention_begin": 4})


class Damage(readers.Case):
    def test_events_before_a_damaged_record_count(self):
        data = b.perf_data([*waits(1), b.raw_record(0x7777, b""), *waits(1, 5000)])
        data = data.replace(struct.pack("<IHH", 0x7777, 0, 8), bytes(8))
        result = self.read(data)
        self.assertEqual((counts(result), result["truncated"]), (PAIR, 1))
        self.assertRegex(result["warnings"][0], "offset 0x[0-9a-f]+ is damaged")

    def test_damaged_compressed_data(self):
        data = b.perf_data([*waits(1), b.raw_record(0x7777, b""), *waits(1, 5000)], compressed=1)
        result = self.read(data.replace(struct.pack("<IHH", 0x7777, 0, 8), bytes(8)))
        self.assertEqual((counts(result), result["truncated"]), (PAIR, 1))
        result = self.read(data.replace(b"\x28\xb5\x2f\xfd", b"junk"))
        self.assertEqual((counts(result), result["truncated"]), ({}, 1))

    def test_a_folder_that_lacks_a_file(self):
        files = b.perf_folder(waits(1) + waits(1, cpu=1))
        del files["data.0"]
        result = self.read(files)
        self.assertEqual((counts(result), result["warnings"]),
                         (PAIR, ["the folder lacks the file data.0"]))

    def test_the_header_of_a_folder_stands_for_it(self):
        self.path_of(b.perf_folder(waits(1)))
        self.assertEqual(counts(self.read("folder/data")), PAIR)
        self.assertIn("whole folder", self.refusal(b.perf_folder(waits(1))["data"]))

    def test_headers_that_make_no_sense(self):
        data = b.perf_data(waits(1))
        for at, value, cause in [(8, 40, "no perf.data header has 40 bytes"),
                                 (16, 0, "lists no recorded events"),
                                 (16, 24, "take only 8 bytes"),
                                 (32, 1 << 60, "ends before its list"),
                                 (120 + 136, 1 << 60, "ids lie outside the file")]:
            self.assertRegex(self.refusal(data[:at] + words(value) + data[at + 8:]),
                             f"recording: offset 0x[0-9a-f]+: .*{cause}")
        self.assertIn("cannot be told apart", self.refusal(with_attr(data, 24, 0x587)))
        self.assertIn("perf record -R", self.refusal(with_attr(data, 24, 0x10187)))
        self.assertIn("no usable field 'lock_addr'",
                      self.refusal(data.replace(b"lock_addr", b"lock_abcd")))


class BorrowedFormats(readers.Case):
    def setUp(self):
        super().setUp()
        self.write("killed", b.perf_data(waits(3), killed=True))

    def assert_readable_with(self, lender):
        report = self.json("report", "killed", "--formats-from", lender)
        self.assertEqual((report["total"]["wait_total_ns"], report["quality"]["truncated"]),
                         (30, True))
        return " ".join(report["quality"]["warnings"])

    def test_without_them(self):
        self.assertRegex(self.refusal("killed"), "(?s)killed: offset 0x.*--formats-from")

    def test_from_a_recording(self):
        for lender in [b.perf_data(waits(1)), b.trace_dat(waits(1))]:
            self.assertNotIn("another boot", self.assert_readable_with(self.path_of(lender)))

    def test_from_another_boot(self):
        lender = self.path_of(b.perf_data(waits(1), text=0xFFFFFFFF90000000))
        self.assertIn("another boot", self.assert_readable_with(lender))

    def test_from_tracefs(self):
        for each in b.tracing.formats_of(b.tracing.Host(False, 8), waits(1), []).values():
            self.write(f"[copy]/events/lock/{each.name}/format", each.text())
        for folder in ["[copy]", "[copy]/events", "[copy]/events/lock"]:
            self.assert_readable_with(folder)

    def test_from_the_wrong_place(self):
        (self.folder / "empty").mkdir()
        self.write("other", b.perf_data([b.begin(1, LOCK)]))
        self.write("samples", b.perf_data([b.sample(1)]))
        for lender, cause in [("empty", "holds no"), ("other", "does not describe tracepoint 101"),
                              ("samples", "no descriptions"), ("absent", "No such file")]:
            self.assertIn(cause, self.refusal("killed", "--formats-from", lender))
