"""Frames, lines and locks of programs that the tests compile, and where their files are found."""

import ctypes.util
import http.server
import os
import platform
import threading
import time
import unittest

from tests import builder as b
from tests.cli.elf_support import ElfCase

BASE, LIBC, PAGE = 0x555500000000, 0x7E0000000000, 4096
PATH = "/opt/app/bin/app"

PROGRAM = """
#include <mutex>
volatile int work;
namespace cache {
struct Shard { long hits; std::mutex mutex; };
Shard shards[4];
static inline void count(int n)
{
    for (int i = 0; i < n; i++)
        work += i;
}
static inline void count_twice(int n) { count(n); work = 3; count(work); }
}
extern "C" __attribute__((noinline)) void busy(int n)
{
    cache::count_twice(n);
    if (work)
        cache::count(7 * n);
}
namespace cache {
__attribute__((noinline)) void insert(int n)
{
    std::lock_guard<std::mutex> guard(shards[n].mutex); /* guarded */
    work++;
}
}
int main(int count, char **) { busy(count); cache::insert(count); }
"""
INSERT = "_ZN5cache6insertEi"


class ProgramCase(ElfCase):
    SOURCES = {"app.cc": PROGRAM}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.app = cls.build("app", "c++", "app.cc", "-fPIE", "-pie")

    def maps(self, path=PATH, identity=None):
        offset, address, size = self.app.code_segment()
        slack = address % PAGE
        return [b.mmap(0, path, BASE + address - slack, -(-(size + slack) // PAGE) * PAGE,
                       offset - slack, **identity or {"build_id": self.app.id_bytes}),
                b.mmap(0, "/nowhere/libc.so.6", LIBC, 0x10000, 0x2000)]

    def stack(self, address=None):
        """The C library, called from an address of the program: by default, to lock a mutex."""
        return [LIBC + 0x100,
                BASE + (address or self.app.return_into(INSERT, "__gthread_mutex_lock"))]

    def record(self, addresses=(None,), path=PATH, identity=None, **options):
        """A wait in the kernel on behalf of each of the program's addresses."""
        events = self.maps(path, identity)
        for start, address in enumerate(addresses, 1):
            events += b.wait(2 * start, 2 * start + 1, 0x1000, user_stack=self.stack(address))
        self.write("run.data", b.perf_data(events, **options))

    def frames(self, *options, **more):
        """For each stack, the program's frames, innermost first, as lists of words."""
        return [[frame.split() for frame in row["frames"][1:]]
                for row in self.json("run.data", "--by", "stack", "-v", *options, **more)["rows"]]

    def caller(self, *options, **more):
        return self.frames(*options, **more)[0][-1][0].partition("+")[0]

    def line(self, *options, **more):
        return self.frames(*options, **more)[0][-1][-1]


class Names(ProgramCase):
    def setUp(self):
        super().setUp()
        self.write(f"root{PATH}", self.app.bytes)

    def test_lines_are_those_of_addr2line(self):
        expected = self.app.lines("busy")
        chains = set()
        for address in {str(lines): address for address, lines in expected.items()}.values():
            self.record([address + 1])
            (frames,) = self.frames("--symfs", "root")
            self.assertEqual([words[-1] for words in frames],
                             [place for _, place in expected[address]])
            chains.add(" ".join(words[0].partition("+")[0] for words in frames))
        self.assertLessEqual({"busy", "count busy", "count count_twice busy"}, chains)

    def test_a_stripped_gap_borrows_no_name(self):
        self.write(f"root{PATH}", self.app.changed("--strip-debug", "--strip-symbol", INSERT))
        address = self.app.symbols[INSERT].start + 4
        offset, start, _ = self.app.code_segment()
        self.record([address])
        self.assertEqual(self.frames("--symfs", "root"), [[[f"app+{address - start + offset:#x}"]]])


class UserLocks(ProgramCase):
    def row(self, lock, fields):
        events = [*self.maps(), b.futex_enter(1, lock, user_stack=self.stack()), b.futex_exit(2)]
        (row,) = self.rows(self.write("run.data", b.perf_data(events)), "--symfs", self.built,
                           "--by", "lock,caller,line", fields=fields)
        return row

    def test_the_caller_and_its_line_lie_outside_the_runtime(self):
        self.assertEqual(self.row(BASE + 0x200000, "caller line origin"),
                         ("cache::insert", self.place_of("guarded"), "dynamic"))

    def test_any_word_of_a_global_lock_has_its_name(self):
        shards = self.app.symbols["_ZN5cache6shardsE"]
        third = BASE + shards.start + len(shards) // 2 + 8
        for word in third, third + 4:
            self.assertEqual(self.row(word, "lock class origin"),
                             ("cache::shards[2].mutex", "cache::shards", "static"))


class Finding(ProgramCase):
    def test_separate_debug_files(self):
        self.record()
        debug = self.app.changed("--only-keep-debug")
        link = self.folder / self.write("app.dbg", debug)
        stripped = self.app.changed("--strip-all", f"--add-gnu-debuglink={link}")
        by_id = f"usr/lib/debug/.build-id/{self.app.id[:2]}/{self.app.id[2:]}.debug"
        for root, files in enumerate([{PATH: stripped, by_id: debug}, {by_id: debug},
                                      {PATH: stripped, "opt/app/bin/.debug/app.dbg": debug},
                                      {"app": stripped, "app.dbg": debug}]):
            for path, content in files.items():
                self.write(f"{root}/{path}", content)
            with self.subTest(list(files)):
                self.assertEqual(self.caller("--symfs", root), "cache::insert")
                self.assertEqual(self.line("--symfs", root), self.place_of("guarded"))

    def test_perfs_cache(self):
        self.record()
        self.write(f".debug/.build-id/{self.app.id[:2]}/{self.app.id[2:]}/elf", self.app.bytes)
        self.assertEqual(self.caller(), "cache::insert")

    def test_another_build_is_not_used(self):
        self.record(identity={"build_id": b"\xab" * 20})
        run = self.lockscope("run.data", "--by", "stack", "--symfs", self.built)
        self.assertIn("app+0x", run.stdout)
        self.assertRegex(run.stderr, f"{self.app.id}.*{'ab' * 20}")
        self.assertEqual(run.stderr.count("no symbols for app, libc.so.6"), 1)

    def test_a_file_of_this_host_needs_proof(self):
        path, inode = str(self.app.path), self.app.path.stat().st_ino
        here = {"hostname": platform.node(), "release": platform.release()}
        for identity, host, age, used in [({"build_id": self.app.id_bytes}, {}, 60, True),
                                          ({"build_id": b"\xab" * 20}, here, -60, False),
                                          ({"inode": inode}, here, -60, True),
                                          ({"inode": inode}, here, 3600, False),
                                          ({"inode": inode + 1}, here, -60, False),
                                          ({"inode": inode}, {}, -60, False)]:
            self.record(path=path, identity=identity, **host)
            os.utime(self.folder / "run.data", (time.time() - age,) * 2)
            self.assertEqual(self.caller() == "cache::insert", used, (identity, host, age))

    def test_a_recorded_path_that_is_a_fifo_is_left_alone(self):
        os.mkfifo(self.folder / "app")
        self.record(path=str(self.folder / "app"))
        self.assertEqual(self.caller("--symfs", "/"), "app")


class Server(http.server.HTTPServer):
    """Serves `files` on the loopback, and counts connections."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.server.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.files, self.connections = files, 0

    def verify_request(self, *_):
        self.connections += 1
        return True


@unittest.skipUnless(ctypes.util.find_library("debuginfod"), "needs libdebuginfod")
class Debuginfod(ProgramCase):
    def setUp(self):
        super().setUp()
        folder = f"/buildid/{self.app.id}"
        self.server = Server({f"{folder}/executable": self.app.changed("--strip-all"),
                              f"{folder}/debuginfo": self.app.changed("--only-keep-debug")})
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        self.addCleanup(self.server.server_close)
        self.addCleanup(self.server.shutdown)
        self.env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{self.server.server_port}"}
        self.record()

    def test_the_flag_fetches_files(self):
        self.assertEqual(self.line("--debuginfod", env=self.env), self.place_of("guarded"))
        self.assertGreater(self.server.connections, 0)

    def test_the_environment_alone_does_not(self):
        self.write(f"root{PATH}", self.app.changed("--strip-all"))
        self.assertEqual(self.caller("--symfs", "root", env=self.env), "app")
        self.assertEqual(self.server.connections, 0)

    def test_the_flag_alone_is_explained(self):
        run = self.lockscope("run.data", "--by", "stack", "--debuginfod")
        self.assertIn("DEBUGINFOD_URLS names no server", run.stderr)
