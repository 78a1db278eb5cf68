"""Writes made-up recordings, so that a test can state its events and their right answer together.

    from tests import builder as b

    kernel = b.Kernel()
    lock = kernel.variable("table_lock")
    events = [
        b.comm(0, "worker", tid=7),
        b.begin(1000, lock, b.MUTEX, tid=7, stack=kernel.stack("mutex_lock", "update")),
        b.end(3000, lock, tid=7),
    ]
    b.perf_data(events), b.trace_dat(events, kallsyms=kernel.kallsyms()), kernel.kallsyms()

Times are nanoseconds. Events take the keywords of `Where`. A perf.data keeps the order of the
list, so a test can make records late; a trace.dat sorts them.
"""

from .events import *
from .kernel import Kernel as Kernel
from .perf import perf_copies as perf_copies
from .perf import perf_data as perf_data
from .perf import perf_folder as perf_folder
from .tracedat import trace_dat as trace_dat
from .zstd import zstd_frame as zstd_frame
