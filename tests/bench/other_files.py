"""Generates the inputs that are no perf.data. Each function returns the true totals."""

import pathlib
import random
import zlib
from typing import Any

from tests import builder

FIRST_LOCK, CPUS, THREADS, CLASSES = 0xFFFF888100000040, 4, 32, 60
Truth = dict[str, Any]


def truth(events: int, waits: int, wait_ns: int) -> Truth:
    return {"events": events, "total": {"contended": waits, "wait_total_ns": wait_ns}}


def write_ftrace_text(path: pathlib.Path, events: int) -> Truth:
    """As tracefs prints contention events, without stacks."""
    rng, now_us, wait_us = random.Random(0), 10**9, 0
    with path.open("w") as file:
        file.write("# tracer: nop\n#\n")
        for _ in range(events // 2):
            thread, lock, length = rng.randrange(THREADS), rng.randrange(600), rng.randint(1, 50)
            for time, event, rest in (now_us, "begin", "flags=SPIN"), (now_us + length, "end", "ret=0"):
                file.write(f"{'worker':>16}-{2000 + thread:<7} [{thread % CPUS:03}] ..... {time // 10**6:5}."
                           f"{time % 10**6:06}: contention_{event}: {FIRST_LOCK + 320 * lock:x} ({rest})\n")
            now_us += length + 1
            wait_us += length
    return truth(events // 2 * 2, events // 2, wait_us * 1000)


def script_event(time_us: int, tid: int, event: str, *functions: str) -> str:
    """As perf script prints an event and its kernel stack. Each thread has a name of its own."""
    frames = "".join(f"\tffffffff81{zlib.crc32(name.encode()) >> 8:06x} {name}+0x10 ([kernel.kallsyms])\n"
                     for name in functions)
    return f"job{tid} {tid} [{tid % CPUS:03}] {time_us // 10**6}.{time_us % 10**6:06}: {event}\n{frames}\n"


def write_queue(path: pathlib.Path, waits: int) -> Truth:
    """A thousand threads take turns at one spinlock, so each wait is blamed on all the others."""
    threads = 1000
    with path.open("w") as file:
        for turn in range(waits + threads):
            now_us, tid = 10**9 + 2 * turn, 2000 + turn % threads
            if turn >= threads:
                file.write(script_event(now_us, tid, f"lock:contention_end: {FIRST_LOCK:#x} (ret=0)"))
            if turn < waits:
                file.write(script_event(now_us + 1, tid, f"lock:contention_begin: {FIRST_LOCK:#x} (flags=SPIN)",
                                        "_raw_spin_lock", f"update_object_{tid % 8}"))
    return truth(2 * waits, waits, waits * (2 * threads - 1) * 1000)


def write_hang(path: pathlib.Path, victims: int) -> Truth:
    """Threads pile up on one inode's lock for good, beside as many that idle."""
    def sleep(time_us: int, tid: int, state: str, *functions: str) -> str:
        return script_event(time_us, tid, f"sched:sched_switch: prev_comm=job{tid} prev_pid={tid} prev_prio=120 "
                            f"prev_state={state} ==> next_comm=swapper next_pid=0 next_prio=120",
                            "__schedule", "schedule", *functions, "do_syscall_64")

    stack = "rwsem_down_write_slowpath", "down_write", "chmod_common"
    with path.open("w") as file:
        file.writelines(sleep(10**9 + n, 10**6 + n, "S", "ep_poll") for n in range(victims))
        for n in range(victims):
            now_us = 10**9 + victims + 2 * n
            file.write(script_event(now_us, 2000 + n, f"lock:contention_begin: {FIRST_LOCK:#x} (flags=WRITE)", *stack))
            file.write(sleep(now_us + 1, 2000 + n, "D", *stack))
        for tid in range(100, 100 + CPUS):
            now_us = 10**9 + 10**7 + 2 * tid
            file.write(script_event(now_us, tid, f"lock:contention_begin: {FIRST_LOCK + 64:#x} (flags=SPIN)"))
            file.write(script_event(now_us + 1, tid, f"lock:contention_end: {FIRST_LOCK + 64:#x} (ret=0)"))
    return truth(3 * victims + 2 * CPUS, CPUS, 1000 * CPUS)


def write_lock_stat(path: pathlib.Path, classes: int) -> Truth:
    """Each class has the four waiting and four holding call sites that the kernel keeps."""
    rule = "-" * 220
    with path.open("w") as file:
        file.write(f"lock_stat version 0.4\n{rule}\nclass name con-bounces contentions waittime-min "
                   "waittime-max waittime-total waittime-avg acq-bounces acquisitions holdtime-min "
                   f"holdtime-max holdtime-total holdtime-avg\n{rule}\n\n")
        for number in range(classes):
            name = f"&object_{number}->lock"
            figures = 4, 4, "1.00", "9.00", "20.00", "5.00", 8, 10, "1.00", "2.00", "15.00", "1.50"
            file.write(f"{name:>40}:" + "".join(f"{figure:>15}" for figure in figures) + "\n")
            for role in "update", "hold":
                file.write(f"{'-' * len(name):>40}\n")
                for site in range(4):
                    file.write(f"{name:>40} {1:14}          [<{4 * number + site:016x}>] "
                               f"{role}_object_{number}+0x{16 * site:x}/0x80\n")
            file.write(f"\n{'.' * 220}\n\n")
    return truth(classes, 4 * classes, 20_000 * classes)


def write_trace_dat(path: pathlib.Path, events: int) -> Truth:
    """lockdep's events, with a wait in every fiftieth use of a lock."""
    rng, uses = random.Random(0), events // 3
    written: list[builder.Event] = []
    for use in range(uses):
        now, lock, thread = 10**12 + 1000 * use, rng.randrange(CLASSES), rng.randrange(THREADS)
        steps = [builder.acquire, *([] if use % 50 else [builder.contended]), builder.acquired, builder.release]
        written += [step(now + 100 * turn, FIRST_LOCK + 320 * lock, f"&object_{lock}->lock",  # type: ignore[operator]
                         tid=2000 + thread, cpu=thread % CPUS) for turn, step in enumerate(steps)]
    path.write_bytes(builder.trace_dat(written))
    waits = len(range(0, uses, 50))
    return truth(len(written), waits, 100 * waits)
