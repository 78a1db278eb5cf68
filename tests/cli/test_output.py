"""Where the output goes, and what terminals and other people's tools make of it."""

import fcntl
import gzip
import html
import json
import os
import pty
import re
import resource
import signal
import stat
import struct
import subprocess
import termios
import time

from tests.cli.support import PROGRAM, TESTDATA, Case

KNOWN = TESTDATA / "known.data"
NAMELESS = TESTDATA / "containers/cgroups.data.zst"
OLD = "before.data\nLinux 6.1, x86_64, 2 CPUs, 1.00 s, lockdep events\n\n"

TABLES = [["report"], ["report", "--by", "comm", "-F", "wait_p99"], ["contention", "-l", "-v"], ["explain"],
          ["blame"], ["blame", "--chains"], ["info"], ["info", "-m"], ["hist"], ["intervals", "-E", 5, "-v"],
          ["order"], ["diff", KNOWN], ["check", "--budget", "rules"]]


class OutputCase(Case):
    def start(self, *args, env=None, **streams):
        """For a run whose streams the test provides."""
        process = subprocess.Popen([PROGRAM, *map(str, args)], cwd=self.folder,
                                   env={"HOME": str(self.folder), **(env or {})},
                                   **{"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL,
                                      "stderr": subprocess.PIPE, **streams})
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def assert_refused(self, process, cause):
        self.assertIn(cause, process.communicate(timeout=60)[1].decode())
        self.assertEqual(process.returncode, 2)

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())


class StandardOutput(OutputCase):
    def test_a_full_disk_is_an_error(self):
        for form in ("text", "json", "csv", "markdown"):
            with self.subTest(form), open("/dev/full", "wb") as full:
                self.assert_refused(self.start(KNOWN, "--format", form, stdout=full),
                                    "cannot write standard output: No space left")

    def test_the_cause_is_named_however_long_the_output(self):
        for words in (["--help"], ["help", "filters"], ["intervals", KNOWN, "-E", 0],
                      [KNOWN, "--format", "html"], ["save", KNOWN]):
            with self.subTest(words), open("/dev/full", "wb") as full:
                self.assert_refused(self.start(*words, stdout=full), "No space left on device")

    def test_a_closed_pipe_is_silent_and_a_gate_keeps_its_verdict(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        budget = self.write("budget", "total contended < 1\n")
        for words, code in (([KNOWN], 0), ([KNOWN, "--format", "html"], 0), (["--help"], 0),
                            (["check", KNOWN, "--budget", budget], 1)):
            with self.subTest(words):
                process = self.start(*words, stdout=writer)
                self.assertNotRegex(process.communicate(timeout=60)[1].decode(), "write|pipe")
                self.assertEqual(process.returncode, code)


class OutputFile(OutputCase):
    def test_it_gets_what_standard_output_would(self):
        self.assertEqual(self.lockscope(KNOWN, "--output", "out").stdout, "")
        self.assertEqual((self.folder / "out").read_text(), self.lockscope(KNOWN).stdout)
        self.assertEqual(self.names(), ["out"])

    def test_a_new_file_follows_the_umask(self):
        self.assertEqual(self.start(KNOWN, "--output", "out", umask=0o027).wait(), 0)
        self.assertEqual(stat.S_IMODE((self.folder / "out").stat().st_mode), 0o640)

    def test_links_and_modes_stay(self):
        old = self.folder / self.write("reports/old", OLD)
        old.chmod(0o604)
        for target in ("old", "new"):
            link = self.folder / f"reports/to-{target}"
            link.symlink_to(target)
            self.lockscope(KNOWN, "--output", link)
            self.assertTrue(link.is_symlink())
            self.assertIn("known.data", link.resolve().read_text())
        self.assertEqual(stat.S_IMODE(old.stat().st_mode), 0o604)

    def test_an_input_is_never_overwritten(self):
        self.lockscope("save", KNOWN, "--output", "saved")
        saved = self.folder / "saved"
        before = saved.read_bytes()
        (self.folder / "soft").symlink_to("saved")
        os.link(saved, self.folder / "hard")
        for name in ("saved", saved, "soft", "hard"):
            self.assertIn("overwrite the input", self.error("save", "saved", KNOWN, "--output", name))
        with saved.open("rb") as file:
            self.assert_refused(self.start("save", "-", "--output", "saved", stdin=file), "overwrite")
        self.assertEqual(saved.read_bytes(), before)

    def kinds(self):
        self.write("rules", "total contended < 1000\n")
        return {**{form: [KNOWN, "--format", form] for form in ("text", "json", "csv", "markdown", "html")},
                **{form: ["export", KNOWN, "--format", form] for form in ("pprof", "folded", "chrome")},
                "junit": ["check", KNOWN, "--budget", "rules", "--format", "junit"],
                "summary": ["save", KNOWN], "budget": ["check", "--init", KNOWN]}

    def test_only_output_of_the_same_kind_is_replaced(self):
        kinds = self.kinds()
        for kind, words in kinds.items():
            self.lockscope(*words, "--output", self.write(kind, ""))
            self.lockscope(*words, "--output", kind)
        trace = gzip.decompress((TESTDATA / "text/known-trace.txt.gz").read_bytes())
        others = {"run.data": KNOWN.read_bytes()[:99999], "run.gz": gzip.compress(b"PERFILE2"),
                  "program": b"\x7fELF\2\1\1\0", "perf-1.map": "7f00 20 Main::run\n",
                  "kallsyms": "ffffffff81000000 T _text\n", "notes.md": "### Notes\n\nTo do, 5 items\n",
                  "results.csv": "name,passed,failed\na,1,2\n", "page.html": "<!DOCTYPE html>\n<title>x</title>",
                  "package.json": '{\n  "name": "x"\n}\n', "tests.xml": '<?xml ?>\n<testsuites name="x">',
                  "letter": "Dear all,\nit is slow.\n", "lock_stat": (TESTDATA / "known.lock_stat").read_bytes(),
                  "trace.txt": b"".join(trace.splitlines(True)[20:40]),
                  "edited": (self.folder / "budget").read_text() + "total contended < 5\n"}
        for name, content in others.items():
            self.write(name, content)
        (self.folder / "link").symlink_to("run.data")
        kinds["catalogue"] = ["catalogue", "--vmlinux", "program", "--source", "."]
        for name in self.names():
            before = (self.folder / name).read_bytes()
            for kind, words in kinds.items():
                for quiet in [[], ["-q"]] if kind in ("text", "csv", "markdown") and name in others else [[]]:
                    if kind != name:
                        with self.subTest(name=name, kind=kind, quiet=quiet):
                            self.assertIn("not overwritten", self.error(*words, *quiet, "--output", name))
            self.assertEqual((self.folder / name).read_bytes(), before)

    def test_every_command_replaces_its_earlier_output_in_every_format(self):
        self.write("rules", "total contended < 1000\n")
        self.write("tight", "total contended < 1\n")
        for label in "1.0", "the nightly build of last week, on a larger host":
            self.lockscope("save", KNOWN, "--label", label, "--output", label[:3])
        runs = [[*words, KNOWN] for words in TABLES]
        runs += [["diff", "1.0", "the"], ["diff", "the", "1.0", "--fail-on", "wait_total>+5%"],
                 ["trend", "1.0", "the"], ["trend", "1.0", "the", "-F", "contended"],
                 ["check", "--budget", "tight", KNOWN], ["check", "--init", KNOWN], ["save", KNOWN], ["export", KNOWN],
                 ["blame", KNOWN, "-F", "contended"], ["report", KNOWN, "-F", "contended", "-v"],
                 ["samples", TESTDATA / "sources/three-views.data"], ["report", TESTDATA / "known.lock_stat"],
                 ["report", KNOWN, KNOWN], ["report", KNOWN, "-L", "nothing"],
                 ["explain", TESTDATA / "demo/hung.data.zst"]]
        # A catalogue needs a kernel, and has a test of its own; the other two take no --output.
        self.assertEqual({words[0] for words in runs} | {"catalogue", "recipe", "help"},
                         set(re.findall(r"(?m)^  (\w+)  ", self.lockscope("--help").stdout)))
        for words in runs:
            listed = re.search(r"--format FORMAT +(.*)", self.lockscope(words[0], "--help").stdout)
            forms = listed[1].split(", ") if listed and "--init" not in words else ["text"]
            if words[0] == "diff" and "--fail-on" not in words:
                forms.remove("junit")
            variants = [["--format", form] for form in forms]
            if "csv" in forms:
                variants += [["-q"], ["--color=always"], ["-x;", "-q"], ["--format=markdown", "-q"]]
            for flags in variants:
                with self.subTest(words=words, flags=flags):
                    self.write("out", "")
                    for columns in "40", "200":
                        self.lockscope(*words, *flags, "--output", "out", code=(0, 1, 3), env={"COLUMNS": columns})

    def test_a_catalogue_may_be_replaced_by_a_catalogue(self):
        self.write("out", (TESTDATA / "catalogue/version-1.catalogue").read_bytes())
        self.assertIn("missing", self.error("catalogue", "--vmlinux", "missing", "--source", ".", "--output", "out"))

    def test_a_file_that_appears_meanwhile_is_spared(self):
        process = self.start("-", "--output", "out", stdin=subprocess.PIPE, bufsize=0)
        process.stdin.write(KNOWN.read_bytes())
        self.write("out", "mine")
        self.assert_refused(process, "not overwritten")
        self.assertEqual((self.folder / "out").read_text(), "mine")

    def test_one_bad_input_keeps_an_old_summary_or_budget(self):
        for name, words in ("summary", ["save"]), ("budget", ["check", "--init"]):
            self.lockscope(*words, KNOWN, KNOWN, "--output", name)
            before = (self.folder / name).read_bytes()
            self.assertIn("not all inputs", self.error(*words, KNOWN, "missing", "--output", name))
            self.assertEqual((self.folder / name).read_bytes(), before)

    def test_no_gate_passes_on_a_new_summary_that_lacks_an_input(self):
        self.error("save", KNOWN, "missing", "--output", "new")
        self.lockscope("check", "new", "--budget", self.write("rules", "total contended < 1000"), code=3)

    def test_an_impossible_path_is_named(self):
        self.assertIn("no/out: No such file", self.error(KNOWN, "--output", "no/out"))
        self.assertIn("Is a directory", self.error(KNOWN, "--output", "."))

    def assert_untouched(self, *others):
        self.assertEqual((self.folder / "out").read_text(), OLD)
        self.assertEqual(self.names(), sorted(["out", *others]))

    def test_bad_input_keeps_the_old_file(self):
        self.error(self.write("bad", "no recording"), "--output", self.write("out", OLD))
        self.assert_untouched("bad")

    def test_a_failed_write_keeps_the_old_file(self):
        def limit_files():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        self.assert_refused(self.start(KNOWN, "--output", self.write("out", OLD),
                                       preexec_fn=limit_files), "File too large")
        self.assert_untouched()

    def test_a_kill_leaves_nothing_behind(self):
        process = self.start("-", "--output", self.write("out", OLD), stdin=subprocess.PIPE,
                             bufsize=0)
        # More than a pipe holds, so the program is at work once this returns.
        process.stdin.write(KNOWN.read_bytes()[:200000])
        process.kill()
        self.assertEqual(process.wait(), -signal.SIGKILL)
        self.assert_untouched()

    def test_a_fifo_is_written_directly(self):
        os.mkfifo(self.folder / "fifo")
        reader = os.open(self.folder / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.lockscope(KNOWN, "--output", "fifo")
        self.assertIn(b"known.data", os.read(reader, 65536))

    def test_dev_stdout_does_not_replace_a_log(self):
        log = self.folder / self.write("log", "before\n")
        with log.open("ab") as file:
            self.assertEqual(self.start(KNOWN, "--output", "/dev/stdout", stdout=file).wait(), 0)
        self.assertRegex(log.read_text(), r"(?s)^before\n.*known\.data")


class PassedOn(OutputCase):
    PRIVATE = r"0x[0-9a-f]{8}|(?<![+\w])0x[0-9a-f]{4}|\bffff[0-9a-f]{12}|/usr/|secret|testdata"

    def setUp(self):
        super().setUp()
        self.write("rules", "caller=* wait_total < 1ns\n")
        self.secret = self.folder / "top secret"
        self.secret.symlink_to(TESTDATA)

    def output(self, *args):
        self.write("out", "")
        self.lockscope(*args, "--output", "out", code=(0, 1, 2, 3))
        content = (self.folder / "out").read_bytes()
        return (gzip.decompress(content) if "pprof" in args else content).decode(errors="replace")

    def test_no_address_or_folder_is_left(self):
        for name in ("known.data", "containers/cgroups.data.zst", "containers/armhf.data", "containers/s390x.data",
                     "known.lock_stat"):
            path = self.secret / name
            tables = [[path if word == KNOWN else word for word in words] for words in TABLES]
            runs = [[*words, "--format", form] for words in tables for form in ("markdown", "html")]
            runs += [["export", "--format", form] for form in ("pprof", "folded", "chrome")]
            runs += [["check", self.secret / "missing", "--budget", self.folder / "rules", "--format", "junit"]]
            outputs = [self.output(*words, path) for words in runs]
            self.assertGreaterEqual(sum(map(bool, outputs)), 8)
            for words, output in zip(runs, outputs):
                with self.subTest(name=name, words=words):
                    # The ids of Chrome's arrows are counters.
                    text = re.sub(r'"id":"0x\w+"|may hold secrets', "", output)
                    self.assertEqual([text[max(0, found.start() - 40):found.end()]
                                      for found in re.finditer(self.PRIVATE, text)][:3], [])
                    self.assertNotRegex(output, r"lockscope \w+ [^\n\"]*-[LS] \S*addr\d")

    def test_addresses_stay_apart(self):
        words = ("contention", NAMELESS, "-l", "-E", 0, "--format", "markdown")
        real = re.findall(r"0x[0-9a-f]+", self.output(*words, "--reveal"))
        hidden = re.findall(r"addr\d+", self.output(*words))
        self.assertGreater(len(set(real)), 10)
        self.assertEqual(list(map(real.index, real)), list(map(hidden.index, hidden)))

    def test_files_of_one_name_stay_apart(self):
        paths = [self.folder / self.write(f"{side}/perf.data", KNOWN.read_bytes()) for side in ("old", "new")]
        self.assertIn("### old/perf.data vs new/perf.data\n", self.output("diff", *paths, "--format", "markdown"))

    def test_cgroups_stay_whole(self):
        self.assertIn("/w/batch", self.output("explain", TESTDATA / "demo/hung.data.zst", "--format", "markdown"))
        self.lockscope("save", TESTDATA / "demo/hung.data.zst", "--output", "saved")
        self.assertIn("`/w/app`", self.output("saved", "--by", "cgroup", "--format", "markdown"))

    def test_the_command_line_is_shown_on_request(self):
        for form in ("text", "markdown", "html"):
            self.assertNotIn("-m 2048", self.output("info", KNOWN, "--format", form))
            self.assertIn("-m 2048", self.output("info", KNOWN, "--format", form, "--reveal"))

    def test_programs_get_everything(self):
        self.assertIn("-m 2048", self.json("info", KNOWN)["file"]["recorded_with"])
        self.assertEqual(self.json(KNOWN)["recordings"][0]["path"], str(KNOWN))
        self.assertIn(",0xffff", self.output("info", "-m", KNOWN, "--format", "csv"))

    def test_a_summary_keeps_only_file_names(self):
        for folder in self.secret, "top secret":
            summary = self.output("save", f"{folder}/containers/cgroups.data.zst", f"{folder}/missing")
            self.assertIn('path="cgroups.data.zst"', summary)
            self.assertIn('warning text="cgroups.data.zst: ', summary)
            self.assertNotRegex(summary, "secret|containers")

    def test_markdown_notifies_nobody(self):
        names = {b"lab_config_mutex": b"@here|#123", b"lab_hot_spin": b"@all #45", b"spin-short": b"@everyone"}
        content = KNOWN.read_bytes()
        for old, new in names.items():
            content = content.replace(old + b"\0", new.ljust(len(old) + 1, b"\0"))
        for command in "explain", "report", "order":
            page = subprocess.check_output(["cmark-gfm", "-e", "table"], text=True, input=self.output(
                command, self.write("@team.data", content), "--format", "markdown"))
            self.assertIn("@team", page)
            self.assertNotRegex(re.sub(r"(?s)<code>.*?</code>", "", page), r"@\w|#\d")


class HostileNames(OutputCase):
    """Locks of a real recording, renamed in place."""

    RENAMED = {
        b"lab_config_mutex": b'=a,"b"\n\x1b[2J\xff',
        b"lab_hot_spin": b"<b>|`*x*`\\|",
    }

    def setUp(self):
        super().setUp()
        content = KNOWN.read_bytes()
        for old, new in self.RENAMED.items():
            self.assertLessEqual(len(new), len(old))
            content = content.replace(old + b"\0", new.ljust(len(old) + 1, b"\0"))
        self.write("perf.data", content)

    def through(self, form, *tool):
        report = self.lockscope("--format", form, "-E", "0").stdout
        self.assertNotRegex(report, r"[\x00-\x09\x0b-\x1f]")
        self.write("report", report)
        return subprocess.check_output(tool, cwd=self.folder, text=True)

    def test_text(self):
        self.assertIn('\n=a,"b"\\n\\x1b[2J\\xff  ', self.through("text", "cat", "report"))

    def test_jq_reads_the_json(self):
        names = json.loads(self.through("json", "jq", "[.rows[].class]", "report"))
        self.assertIn('=a,"b"\n\x1b[2J\\xff', names)

    def test_sqlite_reads_the_csv(self):
        rows = json.loads(self.through("csv", "sqlite3", "-json", ":memory:",
                                       ".import --csv report locks", "select * from locks"))
        self.assertIn("'=a,\"b\"\n\\x1b[2J\\xff", [row["class"] for row in rows])
        self.assertEqual([(int(row["wait_total_ns"]),) for row in rows],
                         self.rows(fields="wait_total_ns"))

    def test_cmark_reads_the_markdown(self):
        page = self.through("markdown", "cmark-gfm", "--unsafe", "-e", "table", "report")
        cells = [html.unescape(cell) for cell in re.findall(r"<td[^>]*>(.*)</td>", page)]
        self.assertIn("<b>|`*x*`\\|", cells)
        self.assertNotIn("<b>", page)
        self.assertEqual(page.count("<tr>"), 1 + len(self.json()["rows"]))


class Terminal(OutputCase):
    def on_terminal(self, *args, stream="stdout", columns=80, feed=None, **env):
        """What a terminal on one of the streams receives. `feed` writes standard input."""
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        process = self.start(*args, env={"TERM": "xterm", **env}, stdin=subprocess.PIPE,
                             **{stream: device})
        os.close(device)
        with process.stdin:
            if feed:
                feed(process.stdin)
        received = b""
        try:
            while more := os.read(screen, 65536):
                received += more
        except OSError:  # the way a terminal tells that its other end has closed
            pass
        self.assertEqual(process.wait(), 0)
        return received.decode().replace("\r\n", "\n")

    def test_colour_only_where_wanted(self):
        self.assertIn("\x1b[1m", self.on_terminal(KNOWN))
        self.assertIn("\x1b[1m", self.on_terminal(KNOWN, NO_COLOR=""))
        self.assertIn("\x1b[1m", self.lockscope(KNOWN, "--color=always").stdout)
        self.assertNotIn("\x1b", self.on_terminal(KNOWN, NO_COLOR="1"))
        self.assertNotIn("\x1b", self.on_terminal(KNOWN, TERM="dumb"))
        self.assertNotIn("\x1b", self.on_terminal(KNOWN, "--color=never"))
        self.assertNotIn("\x1b", self.on_terminal(KNOWN, "--format", "csv"))
        self.assertNotIn("\x1b", self.lockscope(KNOWN).stdout)

    def test_the_text_fits(self):
        self.write("perf.data", KNOWN.read_bytes())
        for columns in (50, 80, 120):
            text = self.on_terminal(columns=columns, NO_COLOR="1", LANG="C.UTF-8")
            lines = text.partition("Try next:")[0].splitlines()
            self.assertLessEqual(max(map(len, lines)), columns)
            self.assertNotRegex(text, r" \n")
            if columns == 50:
                self.assertIn("No room in this terminal for", text)

    def test_plain_locales_get_ascii(self):
        self.assertTrue(self.on_terminal(KNOWN, columns=50, LC_ALL="C", LANG="C.UTF-8").isascii())

    def test_a_long_run_shows_progress_and_erases_it(self):
        def slowly(pipe):
            content = KNOWN.read_bytes()
            pipe.write(content[:200000])
            time.sleep(0.6)
            pipe.write(content[200000:])

        self.assertRegex(self.on_terminal("-", stream="stderr", feed=slowly),
                         r"\r\x1b\[K\w[^\r\n]*(%| MB)\r\x1b\[K([^\r]*)$")
