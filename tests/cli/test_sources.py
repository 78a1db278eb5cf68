"""The sources for kernels without lock tracepoints, and kernel probes."""

from tests import builder as b
from tests.cli.scenario import CONTENTION, A, B, Scenario
from tests.cli.support import TESTDATA, Case

MS = 1_000_000
SYSCALL = ("__x64_sys_write", "do_syscall_64")
MUTEX_SLEEP = "schedule_preempt_disabled __mutex_lock"
MUTEX_WAKE = "wake_up_q __mutex_unlock_slowpath"


class Stacks(Scenario):
    def frames(self, text):
        return self.kernel.stack(*text.split(), *SYSCALL)


class Profile(Stacks):
    def samples(self, *stacks, name="cpu-clock", period=MS):
        return [b.sample((n + 1) * MS, name, period, stack=self.frames(stack))
                for n, stack in enumerate(stacks)]

    def spins(self, path, *args):
        return sorted(self.rows("report", path, *args, fields="caller type samples spin_total_ns"))

    def test_slow_paths_of_each_kernel_and_architecture(self):
        paths = {
            "native_queued_spin_lock_slowpath _raw_spin_lock_irqsave": "spinlock",
            "native_safe_halt kvm_wait __pv_queued_spin_lock_slowpath _raw_spin_lock": "spinlock",
            "plpar_hcall_norets __spin_yield _raw_spin_lock": "spinlock",
            "smp_yield_cpu arch_spin_lock_wait": "spinlock",
            "queued_spin_lock_slowpath queued_read_lock_slowpath _raw_read_lock": "rwlock:R",
            "__write_lock_failed _raw_write_lock_irq": "rwlock:W",
            "splpar_rw_yield _raw_read_lock": "rwlock:R",
            "osq_lock __mutex_lock.constprop.0 mutex_lock": "mutex",
            "mspin_lock __mutex_lock_slowpath mutex_lock": "mutex",
            "mutex_spin_on_owner mutex_optimistic_spin __mutex_lock_slowpath": "mutex",
            "osq_lock rwsem_down_write_failed call_rwsem_down_write_failed down_write": "rwsem:W",
            "rwsem_spin_on_owner rwsem_optimistic_spin rwsem_down_read_slowpath": "rwsem:R",
            "queued_spin_lock_slowpath _raw_spin_lock_irq rwsem_down_write_slowpath": "spinlock",
            "rtlock_slowlock_locked rt_spin_lock": "rt-mutex",
        }
        path = self.record(self.samples(*(f"{stack} user{n:02}" for n, stack in enumerate(paths))))
        self.assertEqual(self.spins(path), [(f"user{n:02}", kind, 1, MS)
                                            for n, kind in enumerate(paths.values())])

    def test_the_zero_in_a_ppc64_stack_is_no_caller(self):
        stack = self.frames("queued_spin_lock_slowpath _raw_spin_lock user")
        path = self.record(b.sample(MS, period=MS, stack=[*stack[:2], 0, *stack[2:]]), arch="ppc64le")
        self.assertEqual(self.spins(path), [("user", "spinlock", 1, MS)])

    def test_other_code_is_no_spinning(self):
        path = self.record(self.samples(
            "copy_page user", "native_safe_halt default_idle", "mutex_lock user",
            "_raw_spin_lock user", "finish_task_switch __schedule rwsem_down_write_slowpath user",
            "net_rx_action handle_softirqs queued_spin_lock_slowpath _raw_spin_lock user"))
        report = self.json("report", path)
        self.assertEqual((report["source"], report["estimated"], report["rows"]),
                         ("profile", True, []))
        self.assertIsNone(report["total"]["contended"])
        self.assertIn("No sample lies in a lock's slow path", self.lockscope("report", path).stdout)

    def test_a_ticket_lock_spins_in_the_lock_function(self):
        events = self.samples("_raw_spin_lock user")
        self.assertEqual(self.spins(self.record(events, release="3.10.0-229.el7")),
                         [("user", "spinlock", 1, MS)])
        self.assertEqual(self.spins(self.record(events, release="5.4.0")), [])
        self.kernel.function("native_queued_spin_lock_slowpath")
        self.assertEqual(self.spins(self.record(events, release="3.10.0-1160.el7")), [])

    def test_cycles_become_time_at_the_rate_of_a_busy_cpu(self):
        busy = self.samples(*["work"] * 5, "osq_lock __mutex_lock user", name="cycles",
                            period=3 * MS)
        after_idling = b.sample(500 * MS, "cycles", 6 * MS,
                                stack=self.frames("osq_lock __mutex_lock user"))
        self.assertEqual(self.spins(self.record(busy, after_idling)), [("user", "mutex", 2, 3 * MS)])

    def test_two_clocks_are_not_added(self):
        spin = "osq_lock __mutex_lock user"
        path = self.record(self.samples(spin, spin), self.samples(spin, name="task-clock"),
                           self.samples(spin, spin, spin, name="page-faults"))
        self.assertEqual(self.spins(path), [("user", "mutex", 2, 2 * MS)])

    def test_a_spin_in_an_interrupt_has_that_context(self):
        path = self.record(self.samples(
            "queued_spin_lock_slowpath enqueue net_rx_action handle_softirqs irq_exit_rcu"))
        self.assertEqual(self.rows("report", path, "--by", "context", fields="context"),
                         [("softirq",)])

    def test_a_timer_is_blind_while_interrupts_are_off(self):
        path = self.record(self.samples(*["_raw_spin_unlock_irqrestore user"] * 20))
        self.assertIn("20 samples lie where _raw_spin_unlock_irqrestore",
                      self.lockscope("report", path).stderr)
        self.assertEqual(self.lockscope("samples", path).stderr, "")

    def test_without_symbols_no_gate_passes(self):
        path = self.write("bare.data", b.perf_data(self.samples("osq_lock __mutex_lock user")))
        self.assertEqual(self.quality("report", path, fields="partial"), (["no_symbols"],))
        self.lockscope("check", path, "--budget", self.write("budget", "total spin_total < 1s"),
                       code=3)

    def test_samples_by_caller_skips_the_slow_path(self):
        path = self.record(self.samples("osq_lock rwsem_optimistic_spin down_write user", "work"))
        self.assertEqual(sorted(self.rows("samples", path, "--by", "caller",
                                          fields="caller samples")), [("user", 1), ("work", 1)])

    def test_lock_events_that_never_fired_go_first(self):
        path = self.record(self.samples("osq_lock __mutex_lock user"), enabled=CONTENTION)
        self.assertEqual(self.json("report", path)["source"], "contention")
        self.assertEqual(self.spins(path, "--source", "profile"), [("user", "mutex", 1, MS)])


class Sched(Stacks):
    def sleep(self, start, stop, stack, tid=1, state=2):
        return [b.sched_switch(start, 0, state, tid=tid, cpu=tid,
                               stack=self.frames("__schedule " + stack)),
                b.sched_switch(stop, tid, 0, tid=0, cpu=tid,
                               stack=self.kernel.stack("__schedule", "schedule_idle"))]

    def wake(self, time, woken, stack, **where):
        return b.sched_waking(time, woken, stack=self.frames("try_to_wake_up " + stack), **where)

    def test_each_kind_of_lock(self):
        paths = {
            MUTEX_SLEEP: "mutex",
            "rwsem_down_read_slowpath down_read": "rwsem:R",
            "rwsem_down_write_failed call_rwsem_down_write_failed down_write": "rwsem:W",
            "schedule_timeout __down_common __down down": "semaphore",
            "percpu_rwsem_wait __percpu_down_read": "pcpu-sem:R",
            "rwsem_down_write_slowpath down_write percpu_down_write": "pcpu-sem:W",
            "rt_mutex_schedule rt_mutex_slowlock_block rt_mutex_lock": "rt-mutex",
            "io_schedule folio_wait_bit_common __folio_lock": "folio",
            "io_schedule sleep_on_page __wait_on_bit_lock __lock_page": "folio",
            "io_schedule bit_wait_io __wait_on_bit_lock out_of_line_wait_on_bit_lock "
            "__lock_buffer": "buffer",
            "__lock_sock lock_sock_nested": "socket",
            "locks_lock_inode_wait": "flock",
            "fcntl_setlk": "flock",
        }
        events = [self.sleep(1000 * n + 1000, 1000 * n + 1400, f"schedule {stack} user{n:02}")
                  for n, stack in enumerate(paths)]
        expected = [(f"user{n:02}", kind, 400) for n, kind in enumerate(paths.values())]
        trace = b.trace_dat([event for pair in events for event in pair],
                            kallsyms=self.kernel.kallsyms())
        for path in (self.record(*events), self.write("trace.dat", trace)):
            self.assertEqual(sorted(self.rows("report", path, fields="caller type wait_total_ns")),
                             expected)

    def test_other_sleeps_are_no_waits(self):
        stacks = ["schedule schedule_timeout wait_for_completion user", "schedule pipe_read",
                  "__cond_resched mutex_lock user", "preempt_schedule __mutex_lock user",
                  "schedule rt_mutex_slowlock_block rt_mutex_wait_proxy_lock futex_lock_pi",
                  "schedule io_schedule bit_wait_io __wait_on_bit user"]
        path = self.record(*(self.sleep(1000 * n + 1000, 1000 * n + 1400, stack)
                             for n, stack in enumerate(stacks)))
        self.assertEqual(self.total("report", path, fields="contended open_waits"), (0, 0))

    def test_a_wake_up_ends_a_hold_that_all_waiters_of_that_name_waited_through(self):
        stack = f"schedule {MUTEX_SLEEP} user"
        path = self.record(self.sleep(1000, 2000, stack), self.sleep(1000, 5000, stack, tid=2),
                           self.wake(1900, 1, MUTEX_WAKE + " first", tid=7),
                           self.wake(4700, 2, MUTEX_WAKE + " second", tid=8))
        self.assertEqual(self.rows("blame", path, "--by", "holder", fields="holder wait_total_ns"),
                         [("second", 2700), ("first", 1800), (None, 500)])

    def test_processes_share_the_queue_of_a_files_lock_but_not_of_their_mmap_lock(self):
        for caller, charged in ("unlink_file_vma", 1800), ("vm_mmap_pgoff", 900):
            stack = f"schedule rwsem_down_write_slowpath down_write {caller}"
            path = self.record(self.sleep(1000, 2000, stack), self.sleep(1000, 5000, stack, tid=2),
                               self.wake(1900, 1, "wake_up_q rwsem_wake up_write first", tid=7))
            holders = dict(self.rows("blame", path, "--by", "holder", fields="holder wait_total_ns"))
            self.assertEqual(holders["first"], charged, caller)

    def test_a_waker_that_unlocks_nothing_is_no_holder(self):
        wakers = [("wake_up_state complete_signal", b.TASK),
                  ("wake_up_q rwsem_down_read_slowpath other", b.TASK),
                  ("wake_page_function folio_wake_bit end_io", b.HARDIRQ)]
        for stack, context in wakers:
            path = self.record(self.sleep(1000, 2000, f"schedule {MUTEX_SLEEP} user"),
                               self.wake(1900, 1, stack, tid=7, context=context))
            self.assertEqual(self.rows("blame", path, "--by", "holder-thread",
                                       fields="holder_tid wait_total_ns"), [(None, 1000)], stack)

    def test_a_missing_switch_in_makes_no_long_wait(self):
        stack = f"schedule {MUTEX_SLEEP} user"
        path = self.record(self.sleep(1000, 0, stack)[0], self.sleep(9000, 9100, stack))
        self.assertEqual(self.total("report", path, fields="contended wait_total_ns"), (1, 100))
        self.assertEqual(self.quality("report", path, fields="unmatched"), (1,))

    def test_the_tracepoints_report_the_sleeps_that_they_miss(self):
        path = self.record(b.wait(900, 2100, A, cpu=1),
                           self.sleep(1000, 2000, f"schedule {MUTEX_SLEEP} user"),
                           self.sleep(3000, 3700, "schedule __lock_sock lock_sock_nested user"),
                           self.sleep(4000, 9000, "schedule pipe_read"))
        self.assertEqual(self.quality("report", path, fields="untraced_wait_ns"), (700,))

    def test_a_refusal_suits_the_file_and_its_kernel(self):
        path = self.record(self.sleep(1000, 2000, f"schedule {MUTEX_SLEEP} user"), release="5.4.0")
        refusal = self.error("report", path, "--source", "contention")
        self.assertIn("--source sched", refusal)
        self.assertNotIn("lock:contention_begin", refusal)
        path = self.record(b.sched_switch(1000, 2), release="6.1.0")
        self.assertRegex(self.error("report", path), "(?s)if they had stacks.*lock:contention_begin")


class MmapLock(Stacks):
    def use(self, asked, got, released, write=True, mm=A, caller="user", **where):
        stack = self.frames("__mmap_lock_do_trace_start_locking " + caller)
        return [b.mmap_lock_start(asked, mm, write, stack=stack, **where),
                b.mmap_lock_returned(got, mm, write, **where),
                b.mmap_lock_released(released, mm, write, **where)]

    def totals(self, *parts):
        return self.total("report", self.record(*parts),
                          fields="contended wait_total_ns holds hold_total_ns")

    def test_a_call_is_a_wait_only_behind_another_task(self):
        path = self.record(self.use(100, 110, 500, caller="mapper"),
                           self.use(200, 520, 600, False, caller="faulter", tid=2),
                           self.use(200, 220, 300, mm=B, caller="elsewhere", tid=3))
        self.assertEqual(self.rows("report", path, "--by", "name",
                                   fields="name contended wait_total_ns acquired hold_total_ns"),
                         [("mm_struct.mmap_lock", 1, 320, 3, 550)])
        self.assertEqual(self.rows("blame", path, "--by", "holder", fields="holder wait_total_ns"),
                         [("mapper", 300), (None, 20)])

    def test_readers_wait_only_behind_a_writer(self):
        first = self.use(100, 110, 500, False)
        self.assertEqual(self.totals(first, self.use(490, 510, 600, False, tid=2)), (0, 0, 2, 480))
        self.assertEqual(self.totals(first, self.use(200, 510, 600, tid=2),
                                     self.use(300, 610, 700, False, tid=3)), (2, 620, 3, 570))

    def test_the_lock_is_handed_over_once_the_last_reader_has_left(self):
        path = self.record(self.use(100, 110, 400, False), self.use(100, 110, 500, False, tid=2),
                           self.use(200, 530, 600, tid=3))
        self.assertEqual(self.total("report", path, "-F", "handover_total",
                                    fields="handover_total_ns"), (30,))

    def test_a_holder_from_before_the_recording(self):
        self.assertEqual(self.totals(self.use(100, 510, 600), b.mmap_lock_released(500, A, tid=2)),
                         (1, 410, 1, 90))

    def test_a_failed_trylock_is_no_wait(self):
        self.assertEqual(self.totals(self.use(100, 110, 500), b.mmap_lock_start(200, A, False, tid=2),
                                     b.mmap_lock_returned(210, A, False, False, tid=2)),
                         (0, 0, 1, 390))

    def test_without_releases_every_call_counts(self):
        path = self.record(self.use(100, 110, 0)[:2], self.use(200, 500, 0, tid=2)[:2])
        self.assertEqual(self.total("report", path, fields="contended wait_total_ns holds"),
                         (2, 310, None))
        self.assertIn("every call counts", self.lockscope("report", path).stderr)

    def test_a_budget_that_names_the_lock_in_full_is_in_scope(self):
        path = self.record(self.use(100, 110, 500), b.sample(1), b.sample(MS))
        for name in "mmap_lock", "mm_struct.mmap_lock":
            self.write("budget", f"name={name} comm=absent wait_total < 1ms\n")
            self.assertNotIn("out of scope", self.lockscope("check", "--budget", "budget", path).stdout)

    def test_a_downgrade_splits_the_hold(self):
        path = self.record(b.mmap_lock_start(100, A), b.mmap_lock_returned(110, A),
                           b.mmap_lock_returned(200, A, False), b.mmap_lock_released(500, A, False))
        self.assertEqual(self.rows("report", path, "--by", "type", fields="type hold_total_ns"),
                         [("rwsem:R", 300), ("rwsem:W", 90)])


class KernelProbes(Stacks):
    def use(self, asked, got, released, caller, **where):
        lock = self.kernel.variable("table_sem")
        return [b.probe_enter(asked, "down_write", lock, "probe",
                              stack=self.frames("down_write " + caller), **where),
                b.probe_return(got, "down_write", system="probe", **where),
                b.probe_enter(released, "up_write", lock, "probe", **where)]

    def test_holds_have_kernel_names_and_callers(self):
        path = self.record(self.use(100, 110, 500, "first"), self.use(200, 520, 600, "second", tid=2))
        args = ("report", path, "--probe", "down_write,up_write", "--by", "class,caller,type")
        self.assertEqual(self.json(*args)["source"], "kprobe")
        self.assertIn("--probe down_write,UNLOCK", self.error("report", path))
        self.assertEqual(self.rows(*args, fields="class caller type wait_total_ns hold_total_ns"),
                         [("table_sem", "second", "rwsem:W", 320, 80),
                          ("table_sem", "first", "rwsem:W", 0, 390)])

    def test_a_programs_probes_in_the_same_recording_are_another_source(self):
        path = self.record(self.use(100, 110, 500, "writer"),
                           b.probe_enter(600, "pthread_mutex_lock", 0x1000, tid=2),
                           b.probe_return(610, "pthread_mutex_lock", tid=2))
        for source, total in ("kprobe", 390), ("uprobe", None):
            self.assertEqual(self.total("report", path, "--probe", "down_write,up_write", "--source", source,
                                        fields="hold_total_ns"), (total,))

    def test_a_missed_return_makes_no_hold(self):
        asked, _, released = self.use(100, 110, 500, "first")
        path = self.record(asked, released, self.use(600, 610, 700, "first"))
        self.assertEqual(self.total("report", path, "--probe", "down_write,up_write",
                                    fields="contended holds hold_total_ns"), (0, 1, 90))

    def test_many_missed_returns_make_it_partial_but_a_pile_up_does_not(self):
        uses = [self.use(100 + n, 1000 + 20 * n, 1010 + 20 * n, "first", tid=n) for n in range(1, 41)]
        probes = ("--probe", "down_write,up_write")
        gate = ("check", "--budget", self.write("budget", "total wait_total < 1s\n"), *probes)
        path = self.record(*uses[:10], *(use[::2] for use in uses[10:]))
        partial, warnings = self.quality("report", path, *probes, fields="partial warnings")
        self.assertEqual(partial, ["missed_returns"])
        self.assertRegex(" ".join(warnings), "30 of 40 calls .* r4096")
        self.lockscope(*gate, path, code=3)
        self.lockscope(*gate[:3], self.write("summary", self.lockscope("save", path, *probes).stdout), code=3)
        path = self.record(*uses[:10], *(use[:1] for use in uses[10:]))
        self.assertEqual(self.quality("report", path, *probes, fields="partial"), ([],))

    def test_the_trampoline_of_a_return_probe_hides_the_caller(self):
        for name in ("kretprobe_trampoline", "__kretprobe_trampoline", "arch_rethook_trampoline"):
            stack = [*self.kernel.stack("mutex_lock"), self.kernel.function(name), *self.kernel.stack("outer")]
            path = self.record(b.begin(100, A, stack=stack), b.end(200, A))
            self.assertEqual(self.rows("report", path, "--by", "caller", fields="caller"), [(None,)], name)


class ThreeViews(Case):
    """One run of Linux 6.1, with the tracepoints, the scheduler's events and a timer."""

    def by_caller(self, source, measure):
        return dict(self.rows("report", TESTDATA / "sources/three-views.data", "--source", source,
                              "-Y", "rwsem", "--by", "caller", fields="caller " + measure))

    def test_sleeps_make_up_most_of_the_traced_waits(self):
        traced = self.by_caller("contention", "wait_total_ns")
        slept = self.by_caller("sched", "wait_total_ns")
        for caller in ("lock_mm_and_find_vma", "__vm_munmap", "vm_mmap_pgoff"):
            self.assertTrue(0.8 * traced[caller] < slept[caller] < traced[caller], caller)

    def test_the_profile_shows_spinning_that_is_not_traced(self):
        self.assertGreater(self.by_caller("profile", "spin_total_ns")["do_unlinkat"],
                           10 * self.by_caller("contention", "wait_total_ns")["do_unlinkat"])
