"""How the samples of a CPU profile are weighed and ranked."""

from tests.cli.support import Case

SPIN = "native_queued_spin_lock_slowpath _raw_spin_lock "


def sample(columns, stack):
    return f"{columns}: \n" + "".join(f"\tffffffff81001000 {name}+0x20 ([kernel.kallsyms])\n"
                                      for name in stack.split()) + "\n"


def cycles(tid, us, period, stack):
    return sample(f"app {tid} 100.{us:06}: {period:10} cycles", stack)


class Profiles(Case):
    def test_early_and_late_cycles_are_worth_the_same(self):
        """CPUs run at 2 GHz, and threads start with tiny periods that suggest 6 GHz."""
        starts = [cycles(tid, us, 6000, "start") for us in (1, 2) for tid in range(1000, 1050)]
        spins = [cycles(2000, 1000 * ms, 2_000_000, SPIN + ("early" if ms <= 5 else "late"))
                 for ms in range(1, 11)]
        self.assertEqual(self.rows("report", self.write("t.txt", "".join(starts + spins)),
                                   "--by", "caller", fields="caller spin_total_ns"),
                         [("early", 5_000_000), ("late", 5_000_000)])

    def test_samples_are_ranked_and_shared_by_period(self):
        text = "".join(cycles(2000, us, 10, "start") for us in range(5)) + cycles(2000, 9, 150, "work")
        path = self.write("t.txt", text)
        self.assertEqual(self.rows("samples", path, fields="function samples share_pct"),
                         [("work", 1, 75), ("start", 5, 25)])
        self.assertEqual(self.rows("samples", path, "-k", "samples", fields="function")[0], ("start",))

    def test_a_profile_without_times_has_counts_and_no_times(self):
        for comm, columns in [("app", "2001"), ("dd", " 2001 [003]"), ("pool 3", " 2001"),
                              ("app", "60/2001     250000")]:
            text = 3 * sample(f"{comm} {columns} cpu-clock", SPIN + "update")
            self.assertEqual(self.rows("report", self.write("t.txt", text), "--by", "caller,thread",
                                       fields="caller comm tid samples spin_total_ns"),
                             [("update", comm, 2001, 3, None)])

    def test_explain_counts_a_wait_lock_with_its_lock(self):
        writer = "rwsem_down_write_slowpath down_write_killable vm_mmap_pgoff"
        stacks = (4 * [SPIN + "wp_page_copy"] + 2 * ["osq_lock rwsem_optimistic_spin " + writer] +
                  3 * ["native_queued_spin_lock_slowpath _raw_spin_lock_irq " + writer])
        path = self.write("t.txt", "# os release : 6.1.0\n" + "".join(
            sample(f"app 2000 [000] 100.{ms:03}000:    1000000 cpu-clock", stack)
            for ms, stack in enumerate(stacks)))
        self.assertIn(("mm_struct.mmap_lock.wait_lock", 3),
                      self.rows("report", path, "--by", "name", fields="name samples"))
        self.assertEqual(self.rows("explain", path, fields="name type"),
                         [("mm_struct.mmap_lock", "rwsem"), ("page.ptl", "spinlock")])

    def test_a_kernel_lock_on_a_cut_stack_is_not_taken_for_a_programs(self):
        path = self.write("t.txt", "# os release : 6.1.0\n" + "".join(
            sample(f"app 2000 [000] 100.{ms:03}000:    1000000 cpu-clock", SPIN + "wp_page_copy") for ms in range(9)))
        self.assertRegex(self.lockscope("explain", path).stdout, r"Why: +unknown; 'lockscope recipe why'")
