"""What a page holds, without a browser. tests/viewers opens pages in one."""

import html

from tests import builder as b
from tests.cli.html_support import Page, lanes
from tests.cli.scenario import A, B, CONTENTION, LOCKDEP, Scenario, take
from tests.cli.support import TESTDATA
from tests.formats.texts import LOCK_STAT

KNOWN = TESTDATA / "known.data"
THREE_VIEWS = TESTDATA / "sources" / "three-views.data"
HOSTILE = '</script><img src=x>"\'&amp;{{style}}<!--\\'


def leaves(node):
    return sum(map(leaves, node[3])) if node[3] else node[1]


def main_holder(wait):
    timeline = wait["timeline"]
    return (*(timeline["holder"][key] for key in ("tid", "caller", "known_as")),
            timeline["holder_ns"], timeline["unexplained_ns"])


class Pages(Scenario):
    def page(self, *args, **options):
        return Page(self.lockscope(*args, "--format", "html", **options).stdout)

    def record_two_holders(self):
        return self.record(take(100, 100, 500, stack=self.called_by("first"), tid=1),
                           take(200, 510, 800, stack=self.called_by("second"), tid=2),
                           take(300, 830, 900, stack=self.called_by("third"), tid=3),
                           take(1000, 1000, 1299, B, stack=self.called_by("first"), tid=1))


class Recordings(Pages):
    def test_a_row_has_its_callers_holders_and_instances(self):
        self.record_two_holders()
        row = self.page().rows[0]
        self.assertEqual(row["callers"]["parts"], [["third", None, 1, 530, 1, 70],
                                                   ["second", None, 1, 310, 1, 290],
                                                   ["first", None, 0, 0, 1, 400]])
        self.assertEqual([(part[0], part[2], part[3]) for part in row["holders"]["parts"]],
                         [("first", 2, 500), ("second", 1, 290), (None, 2, 50)])
        self.assertEqual(row["instances"]["parts"], [["a", "#1 addr1", 2, 840, 3, 760]])
        self.assertEqual((row["wait"]["from"], row["wait"]["counts"]), (256, [1, 1]))
        self.assertEqual((row["hold"]["from"], row["hold"]["counts"]), (64, [1, 0, 2]))

    def test_waiting_is_spread_over_time(self):
        self.record_two_holders()
        page = self.page()
        self.assertEqual(page.charts["span"], {"start": 0, "step": 10})
        self.assertEqual(page.rows[0]["waiting"], [0] * 10 + [10] * 10 + [20] * 21 + [10] * 32 + [0] * 47)

    def test_a_timeline_has_those_who_waited_and_held_whatever_the_filters(self):
        self.record_two_holders()
        page = self.page("--tid", 3)
        wait, = page.charts["worst"]
        self.assertEqual((wait["start"], wait["ns"]), (200, 530))
        self.assertEqual(main_holder(wait), (2, "second", "measured", 290, 40))
        self.assertEqual(lanes(wait), {3: [(1, 730, 70)], 2: [(0, 111, 299), (1, 410, 290)], 1: [(1, 111, 289)]})
        self.assertIn("<code>--tid 3</code>", page.text)

    def test_a_reader_has_the_writer_that_it_queued_behind(self):
        self.record(take(0, 0, 500, flags=b.READ, tid=1), take(100, 510, 600, tid=2),
                    take(200, 610, 700, flags=b.READ, tid=3), take(300, 710, 800, tid=4))
        timeline = self.page("--tid", 3).charts["worst"][0]["timeline"]
        self.assertEqual((timeline["writer_ahead"]["tid"], timeline["writer_ahead_ns"]), (2, 310))

    def test_contended_release_fills_in_the_holders(self):
        self.record(b.wait(100, 520, A, tid=2), b.contended_release(500, A, tid=1),
                    enabled=[*CONTENTION, "lock:contended_release"])
        page = self.page()
        self.assertEqual(lanes(page.charts["worst"][0]), {2: [], 1: [(3, 0, 400)]})
        self.assertEqual(page.rows[0]["holders"]["parts"][0][1:4], ["tid 1", 1, 400])

    def test_a_wait_that_never_ended_is_among_the_worst_but_in_no_total(self):
        self.record(b.begin(100, A), b.wait(500, 900, A, tid=2))
        charts = self.page().charts
        self.assertEqual([(wait["ns"], wait["open"]) for wait in charts["worst"]], [(800, True), (400, False)])
        self.assertEqual(charts["flames"]["wait"][1], 400)

    def test_the_charts_agree_with_the_tables(self):
        for command, keys in ("report", "name"), ("contention", "caller,type,name"), ("blame", "name,holder"):
            with self.subTest(command):
                page, report = self.page(command, KNOWN), self.json(command, KNOWN, "--by", keys)
                self.assertEqual(len(page.table) - 1, len(report["rows"]))
                for row, expected in zip(page.rows, report["rows"]):
                    self.assertEqual(sum(row["wait"]["counts"]), expected["contended"])
                    for facet in (row[name] for name in ("callers", "holders", "instances", "threads")):
                        if not facet["more"]:
                            self.assertEqual(sum(part[3] for part in facet["parts"]), expected["wait_total_ns"])
        waited, held = self.total(KNOWN, fields="wait_total_ns hold_total_ns")
        self.assertEqual([leaves(node) for node in page.charts["flames"].values()], [waited, held, waited])
        self.assertEqual(sum(page.charts["waiting"]), waited)
        self.assertEqual([(wait["ns"], wait["waiter"]["tid"]) for wait in page.charts["worst"]],
                         self.rows("intervals", KNOWN, "-E", 10, fields="duration_ns tid"))

    def test_standard_input_and_any_number_of_jobs_give_the_same_charts(self):
        piped = self.page("-", "--kallsyms", f"{KNOWN}.kallsyms", "--jobs", 4, stdin=KNOWN.read_bytes())
        plain = self.page(KNOWN, "--jobs", 1)
        self.assertEqual((piped.charts, piped.rows), (plain.charts, plain.rows))

    def test_what_the_source_cannot_fill_says_what_to_record(self):
        self.record(b.acquire(100, A, "a"), b.contended(100, A, "a"), b.acquired(200, A, "a"),
                    enabled=LOCKDEP[:3])
        charts = self.page().charts
        self.assertEqual(set(charts["absent"]), {"hold", "callers", "holders"})
        for part in *charts["absent"].values(), charts["flames"]["hold"], charts["flames"]["holder"]:
            self.assertIn("perf record", part["remedy"][0])
        self.assertIsNone(charts["summary"]["hold_total_ns"])

    def test_several_recordings_add_up(self):
        name = self.record_two_holders()
        page = self.page(name, name)
        self.assertEqual(page.rows[0]["wait"]["counts"], [2, 2])
        self.assertEqual(page.rows[0]["callers"]["parts"][0], ["third", None, 2, 1060, 2, 140])
        self.assertIn("one recording", page.charts["absent"]["recording"]["missing"])

    def test_a_summary_has_the_callers_holders_and_threads_of_its_recording(self):
        self.lockscope("save", KNOWN, "--output", "summary")
        whole, summed = self.page(KNOWN).rows[0], self.page("summary").rows[0]
        self.assertEqual(summed, {part: whole[part] for part in ("wait", "hold", "callers", "holders", "threads")})

    def test_a_sum_has_no_callers_unless_every_input_has(self):
        name = self.record_two_holders()
        self.record(take(100, 200, 300), name="bare")
        for names in (name, "bare", name), ("bare", name):
            page = self.page(*names)
            self.assertEqual(set(page.rows[0]), {"wait", "hold", "threads"})
            self.assertIn("stacks", page.charts["absent"]["callers"]["missing"])

    def test_a_large_recording_makes_a_small_page_and_says_what_is_left_out(self):
        events = []
        for n in range(2500):
            stack = self.called_by(f"f{n}_" + "x" * 100, f"g{n % 50}")
            events += take(n * 10, 30000 + n * 10, 30005 + n * 10, A + n % 2100 * 8, name=f"{n % 2100:0300}",
                           stack=stack, tid=n + 1)
            events += take(60000 + n, 70000 + n * 100, 70050 + n * 100, B - 1, name="hot", tid=n + 1)
        self.record(events)
        page = self.page("-E", 0)
        self.assertLess(len(page.text.encode()), 5_000_000)
        self.assertRegex(page.text, r"[\d,]+ more rows left out")
        self.assertEqual(leaves(page.charts["flames"]["wait"]), page.charts["summary"]["wait_total_ns"])
        timeline = page.charts["worst"][0]["timeline"]
        self.assertEqual((len(timeline["lanes"]), timeline["yet_more"]), (12, True))


class Findings(Pages):
    def test_the_page_opens_with_what_explain_says(self):
        self.lockscope("save", KNOWN, "--output", "summary")
        for inputs in (KNOWN,), (THREE_VIEWS,), ("summary",), (KNOWN, KNOWN):
            with self.subTest(inputs):
                page, explained = self.page(*inputs), self.json("explain", *inputs)
                above = html.unescape(page.text[page.text.index("<main>"):page.text.index('<section id="table">')])
                self.assertTrue(explained["rows"])
                self.assertEqual([each["name"] for each in page.charts["findings"]],
                                 [row["name"] for row in explained["rows"]])
                self.assertIn(" ".join(explained["verdict"]), above)
                self.assertEqual(above.count("<h3>"), len(explained["rows"]))


class Holders(Pages):
    def test_the_main_holder_is_the_thread_with_the_most_in_all_its_holds(self):
        self.record(take(0, 0, 30, stack=self.called_by("short"), tid=1),
                    take(30, 30, 70, stack=self.called_by("longer"), tid=1),
                    take(70, 70, 120, stack=self.called_by("longest"), tid=2), take(0, 1000, 1001, tid=3))
        self.assertEqual(main_holder(self.page().charts["worst"][0]), (1, "longer", "measured", 70, 880))

    def test_an_inferred_holder_is_marked_wherever_it_shows(self):
        self.record(b.wait(10, 100, A, b.SPINLOCK, tid=1, stack=self.called_by("first")),
                    b.wait(50, 400, A, b.SPINLOCK, tid=2, cpu=1, stack=self.called_by("first")))
        page = self.page()
        wait = page.charts["worst"][0]
        self.assertEqual(main_holder(wait), (1, "first", "inferred", 300, 50))
        self.assertEqual(lanes(wait)[1][-1], (3, 90, 300))
        self.assertEqual(page.rows[0]["holders"]["parts"][0], ["first", None, 1, 300, None, None, "inferred"])
        self.assertEqual(page.charts["flames"]["holder"][4:], [300, 0])

    def test_idle_tasks_are_told_apart_by_their_cpus(self):
        self.record(b.wait(10, 100, A, b.SPINLOCK, tid=0, cpu=3), b.wait(50, 400, A, b.SPINLOCK, tid=0, cpu=1))
        timeline = self.page().charts["worst"][0]["timeline"]
        self.assertEqual(([lane["cpu"] for lane in timeline["lanes"]], timeline["holder"]["cpu"]), ([1, 3], 3))

    def test_a_releaser_is_marked_wherever_it_shows(self):
        self.record(b.wait(10, 1000, A, b.PCPU_READ, tid=1), b.contended_release(950, A, tid=7))
        page = self.page()
        self.assertEqual(lanes(page.charts["worst"][0])[7], [(4, 0, 940)])
        self.assertEqual(page.rows[0]["holders"]["parts"][0][-1], "releaser")
        self.assertEqual(page.charts["flames"]["holder"][4:], [0, 940])

    def test_a_lock_without_traced_releases_has_unknown_holds(self):
        self.record(b.wait(100, 900, B, b.SPINLOCK, tid=3), b.wait(10, 50, A, tid=1),
                    b.wait(20, 520, A, tid=2), b.contended_release(500, A, tid=1))
        spinlock, mutex = self.page("--by", "type").rows[:2]
        self.assertIn("unknown", spinlock["hold"]["missing"])
        self.assertIsNone(spinlock["threads"]["parts"][0][5])
        self.assertIn("counts", mutex["hold"])

    def test_a_timeline_far_into_a_recording_has_what_began_and_was_named_long_before(self):
        """The pass for the timelines skips most of this file."""
        ms = 1_000_000
        noise = [event for n in range(12000) for event in take(n * ms, n * ms, n * ms + 10, B, tid=9)]
        self.record(noise, take(5 * ms, 5 * ms, 6 * ms, tid=1), b.comm(3000 * ms + 500, "renamed", tid=1),
                    b.acquire(8000 * ms, A, "a", tid=1, stack=self.called_by("slow")),
                    b.acquired(8900 * ms, A, "a", tid=1), b.release(9000 * ms, A, "a", tid=1),
                    take(8999 * ms, 9000 * ms + 7, 9050 * ms, tid=2))
        for jobs in 1, 3:
            wait, = self.page("--jobs", jobs).charts["worst"]
            self.assertEqual(main_holder(wait), (1, "slow", "measured", ms, 7))
            self.assertEqual(wait["timeline"]["lanes"][1]["comm"], "renamed")
            self.assertEqual([activity for activity, _, _ in lanes(wait)[2]], [1])

    def test_a_wait_whose_end_the_timelines_skip_makes_nobody_a_holder(self):
        """Were tid 2 still taken to wait, tid 3 would seem to keep the lock until tid 4 gets it."""
        early = [b.wait(start, start + 1000, A, b.SPINLOCK, tid=1) for start in range(2000, 20_000, 2000)]
        self.record(*early, b.wait(21_100, 21_600, A, b.SPINLOCK, tid=2),
                    b.wait(999_500, 999_600, A, b.SPINLOCK, tid=3), b.wait(10**6, 10**6 + 1001, A, b.SPINLOCK, tid=4))
        timeline = self.page().charts["worst"][0]["timeline"]
        self.assertEqual((timeline["holder"], timeline["unexplained_ns"]), (None, 1001))

    def test_a_holder_that_outlasts_many_waiters_who_give_up_is_in_their_timelines(self):
        giving_up = [[b.begin(start, A, tid=6 + n % 2), b.end(start + 100_000 + n, A, -4, tid=6 + n % 2)]
                     for n, start in enumerate(range(1000, 6_000_000, 60_000))]
        self.record(b.begin(100, A, tid=5), b.contended_release(5000, A, tid=4), b.end(6000, A, tid=5), *giving_up)
        timeline = self.page().charts["worst"][0]["timeline"]
        self.assertEqual((timeline["holder"]["tid"], timeline["holder_ns"]), (5, 100_099))


class Sources(Pages):
    def test_a_profile_has_its_spinning_by_thread_by_stack_and_over_time(self):
        page = self.page(THREE_VIEWS, "--source", "profile")
        spun, samples = self.total(THREE_VIEWS, "--source", "profile", fields="spin_total_ns samples")
        self.assertGreater(samples, 0)
        self.assertEqual((sum(page.charts["waiting"]), page.charts["flames"]["wait"][1]), (spun, spun))
        self.assertEqual([sum(part[at] for row in page.rows for part in row["threads"]["parts"]) for at in (2, 3)],
                         [samples, spun])

    def test_the_waker_of_a_sleep_is_in_its_timeline(self):
        waits = [wait for wait in self.page(THREE_VIEWS, "--source", "sched").charts["worst"]
                 if wait["timeline"]["holder"]]
        self.assertTrue(waits)
        for wait in waits:
            tid, _, known_as, held, _ = main_holder(wait)
            self.assertIn(known_as, ("inferred", "one-of-several"))
            self.assertEqual(sum(start + length - max(start, wait["start"])
                                 for activity, start, length in lanes(wait)[tid] if activity in (3, 5)), held)

    def test_folded_stacks_get_no_advice_on_trace_clocks(self):
        self.write("folded", "app;do_syscall_64;_raw_spin_lock;native_queued_spin_lock_slowpath 7\n" * 3)
        self.assertIn("only stacks", self.page("folded").charts["absent"]["recording"]["missing"])

    def test_a_row_of_a_profile_has_the_margin_of_its_finding(self):
        page = self.page(THREE_VIEWS, "--source", "profile", "--by", "name")
        margins = [float(row[page.table[0].index("give or take")].rstrip("%")) for row in page.table[1:]]
        self.assertIn(f"(give or take {margins[0]:.0f}%)", page.text)
        self.assertEqual((margins, margins[-1]), (sorted(margins), 196))

    def test_a_lock_stat_has_its_call_sites_and_no_histograms(self):
        page = self.page(self.write("lock_stat", LOCK_STAT))
        self.assertEqual({part: [(each[0], each[2], each[3]) for each in chart["parts"]]
                          for part, chart in page.rows[0].items()},
                         {"callers": [("vm_mmap_pgoff", 5, None), ("fault", 3, None), (None, 2, None)],
                          "holders": [("do_munmap", 10, None)]})

    def test_what_another_source_of_the_file_has_is_not_called_unrecorded(self):
        absent = self.page(THREE_VIEWS, "--source", "profile").charts["absent"]
        self.assertEqual(absent["wait"], {
            "missing": "This needs waits, which the profile events do not give.",
            "remedy": ["The file's contention events do: make a page with --source contention."]})


class EveryCommand(Pages):
    def test_names_stay_text_and_nothing_is_fetched(self):
        name = self.record(b.comm(0, "<b>\x1b\u202e"), take(100, 300, 400, name=HOSTILE), name="<i>.data")
        for args in ("report",), ("intervals",), ("hist",), ("info", "-m"), ("diff", name):
            with self.subTest(args):
                page = self.page(*args, name)
                self.assertEqual((page.tags.count("script"), page.links), (3, ["data:,"]))
                self.assertIn(HOSTILE, page.table[1])
                self.assertNotRegex(page.text, "<img|<b>|<i>.data|\x1b|\u202e")
        wait = self.page(name).charts["worst"][0]
        self.assertEqual((wait["lock"], wait["waiter"]["comm"]), (HOSTILE, "<b>\\x1b\\u202e"))

    def test_a_plain_page_has_the_rows_of_the_table(self):
        for args in ("order",), ("blame", "--chains", "-E", 0), ("intervals", "-E", 7), ("report", "--by", "time"):
            with self.subTest(args):
                self.assertEqual(len(self.page(*args, KNOWN).table) - 1, len(self.json(*args, KNOWN)["rows"]))


class Verdicts(Pages):
    def test_a_diff_has_the_distributions_of_both_sides(self):
        self.record(take(0, 3_000_000, 3_000_100), name="before")
        self.record(take(0, 9_000_000, 9_000_100), take(1, 9_000_200, 9_000_300, B, tid=2), name="after")
        page = self.page("diff", "before", "after", "-F", "wait_total", "--fail-on", "wait_total>+20%",
                         "--per", "1,1", code=1)
        self.assertEqual(page.data["gate"], "fail")
        self.assertEqual([(row["name"], row["verdict"], *((side["wait"]["from"], side["wait"]["counts"])
                                                          for side in row["sides"])) for row in page.rows],
                         [("b", "new", (0, []), (2**23, [1])), ("a", "worse", (2**21, [1]), (2**23, [1])),
                          ("all rows", "worse", (2**21, [1]), (2**23, [2]))])
        self.assertEqual([row[0] for row in page.table[1:]], ["b", "a", "(total)"])
        self.assertRegex(page.text, r'(?s)<section id="findings">.*<h3>[^<]*\bb\b.*<section id="table">')

    def test_a_check_marks_the_budget_and_lays_later_inputs_over_the_first(self):
        self.record(take(0, 3_000_000, 3_000_100), name="old")
        self.record(take(0, 9_000_000, 9_000_100), name="new")
        self.write("budget", "class=a wait_max < 5ms\ntotal hold_total < 1s\n")
        page = self.page("check", "--budget", "budget", "old", "new", code=1)
        self.assertEqual([(row["sides"][-1]["label"], row["verdict"]) for row in page.rows],
                         [(row[0], row[-1]) for row in page.table[1:]])
        self.assertEqual([(side["label"], side["wait"]["max"]) for side in page.rows[0]["sides"]],
                         [("old", 3_000_000), ("new", 9_000_000)])
        self.assertEqual([row.get("limit_ns") for row in page.rows], [5_000_000, 5_000_000, None, None])
