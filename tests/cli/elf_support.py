"""Builds small ELF files for the tests of symbols, and asks binutils what is in them."""

import pathlib
import re
import subprocess
import tempfile

from tests.cli.support import Case


def tool(*command, folder=None):
    return subprocess.run(list(map(str, command)), cwd=folder, check=True, capture_output=True,
                          text=True).stdout


class Elf:
    def __init__(self, path):
        self.path = path
        self.bytes = path.read_bytes()
        self.id = re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))[1]
        self.id_bytes = bytes.fromhex(self.id)
        self.symbols = {}
        for line in tool("nm", "-S", "--defined-only", path).splitlines():
            address, *size, _, name = line.split()
            start = int(address, 16)
            self.symbols[name] = range(start, start + int(size[0] if size else "0", 16))

    def code_segment(self):
        """Its offset in the file, its address and its size."""
        found = re.search(r"LOAD +(\w+) (\w+) \w+ \w+ (\w+) R E", tool("readelf", "-lW", self.path))
        return [int(number, 16) for number in found.groups()]

    def lines(self, function):
        """What addr2line says of each address in a function: (function, place), innermost first."""
        text = tool("addr2line", "-aifC", "-e", self.path, *map(hex, self.symbols[function]))
        found = {}
        for block in re.split(r"^(?=0x)", text, flags=re.M)[1:]:
            address, *rest = re.sub(r" \(discriminator \d+\)", "", block).splitlines()
            found[int(address, 16)] = list(zip(rest[::2], rest[1::2]))
        return found

    def return_into(self, function, inlined):
        """An address in a function that follows code of one inlined into it."""
        return 1 + next(address for address, lines in self.lines(function).items()
                        if inlined in lines[0][0])

    def changed(self, *options):
        """The bytes of the file after objcopy."""
        copy = self.path.with_name("copy")
        tool("objcopy", *options, self.path, copy)
        return copy.read_bytes()


class ElfCase(Case):
    """A subclass builds its files once, from SOURCES."""

    SOURCES = {}

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.built = pathlib.Path(folder.name)
        for name, text in cls.SOURCES.items():
            (cls.built / name).write_text(text)

    @classmethod
    def build(cls, name, compiler, *arguments):
        tool(compiler, "-g", "-O2", "-Wl,--build-id", *arguments, "-o", name, folder=cls.built)
        return Elf(cls.built / name)

    def place_of(self, mark):
        """The "path:line" of the one source line with a comment such as /* mark */."""
        (place,) = [f"{self.built.resolve() / name}:{number}" for name, text in self.SOURCES.items()
                    for number, line in enumerate(text.splitlines(), 1) if f"/* {mark} */" in line]
        return place
