#include "analyzer/abilities.h"

#include "analyzer/recipes.h"

const struct ability_info ability_infos[] = {
	{ CAN_LOCKS, NULL, "lock events", "Record with: " RECORD_WAITS },
	{ CAN_TIME, "times", "a clock in nanoseconds",
	  "Record with the trace clock 'local', 'global' or 'mono' (trace-cmd record -C mono)." },
	{ CAN_WAITS, "waits", "waits", "On Linux 5.19 or later, record with: " RECORD_WAITS },
	{ CAN_ALL_HOLDS, "holds", "every acquisition and hold",
	  "On a kernel with CONFIG_LOCK_STAT, record with: " RECORD_HOLDS },
	{ CAN_HOLDS, NULL, "hold times",
	  "On a kernel with CONFIG_LOCK_STAT, record with: " RECORD_HOLDS },
	{ CAN_HOLDERS, "holders", "the holders of awaited locks",
	  "On Linux 7.2 or later, record with: " RECORD_HOLDERS "\n"
	  "On a kernel with CONFIG_LOCK_STAT: " RECORD_HOLDS },
	{ CAN_STACKS, "stacks", "stacks",
	  "Add -g to perf record, or -T to trace-cmd record: " RECORD_WAITS },
	{ CAN_HOLDER_STACKS, NULL, "the stacks of holders",
	  "Add -g to perf record, or -T to trace-cmd record: " RECORD_HOLDERS "\n"
	  "Without stacks, --by holder-thread still names the threads." },
	{ CAN_TYPES, "types", "lock types",
	  "lockdep's events show the type only on their stacks: " RECORD_HOLDS },
	{ CAN_LINES, NULL, "debug information",
	  "Name the kernel's with --vmlinux FILE and --modules DIR, or a program's with --symfs "
	  "DIR." },
	{ CAN_PIDS, "processes", "process ids",
	  "A trace.dat has thread ids only (--tid, --comm, -t). Record with: " RECORD_WAITS },
	{ CAN_CPUS, "cpus", "CPU numbers", "Add --sample-cpu or -a to perf record: " RECORD_WAITS },
	{ CAN_CGROUPS, "cgroups", "cgroups", "Record with: " RECORD_WAITS " --all-cgroups" },
	{ CAN_SPIN, NULL, "the split into spinning and sleeping", "Record with: " RECORD_WAITS },
	{ CAN_OFF_CPU, "off_cpu", "context switches", "Add to perf record -a: " SCHEDULER_EVENTS },
	{ CAN_RUNNABLE, "wakeups", "wake-ups", "Add to perf record -a: " SCHEDULER_EVENTS },
	{ CAN_INTERRUPTS, NULL, "interrupt entries and exits",
	  "Add to perf record -a: " INTERRUPT_EVENTS },
	{ CAN_INSTANCES, NULL, "single locks", "A summary keeps classes only: use the recording." },
	{ CAN_SAMPLES, NULL, "a table of samples", "Only `lockscope samples` counts them." },
	{ 0 },
};

const char *ability_remedy(const struct ability_info *info, uint32_t present)
{
	const uint32_t need_probes = CAN_ALL_HOLDS | CAN_HOLDS | CAN_SPIN;
	const uint32_t need_perf =
		CAN_WAITS | CAN_HOLDERS | CAN_STACKS | CAN_HOLDER_STACKS | CAN_PIDS;

	if (!(present & CAN_USER_LOCKS))
		return info->remedy;
	if (info->ability & need_probes)
		return "Record probes on the lock functions beside the futex events: see "
		       "'lockscope recipe user'.";
	if (info->ability & need_perf)
		return "Record with: " RECORD_FUTEX " -- COMMAND";
	if (info->ability == CAN_CGROUPS)
		return "Add --all-cgroups to perf record.";
	return info->ability == CAN_CPUS ? "Add --sample-cpu to perf record." : info->remedy;
}

struct error *abilities_require(uint32_t present, uint32_t wanted, const char *path,
				const char *asker)
{
	for (const struct ability_info *info = ability_infos; info->what; info++)
		if (wanted & ~present & info->ability)
			return error_hint(error_new("%s: %s needs %s, which this file lacks", path,
						    asker, info->what),
					  "%s", ability_remedy(info, present));
	return NULL;
}
