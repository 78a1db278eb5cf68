/* Finds the events that a perf.data lacks: how many, and on which CPUs between which times. */
#include "base/units.h"
#include "formats/perf/perf.h"

static uint16_t cpu_of_slot(size_t slot)
{
	return (uint16_t)(slot - 1);
}

static struct lost_counts *losses_on(struct losses *losses, size_t slot)
{
	vec_extend(&losses->lost, slot + 1);
	return &losses->lost.items[slot];
}

/* A loss lies between the CPU's last sample and the record that reports it. */
static void add_gap_before(const struct losses *losses, struct perf *perf,
			   const struct sideband *loss, uint64_t last_on_cpu)
{
	uint64_t to = loss->time ? loss->time : UINT64_MAX;
	uint64_t from =
		last_on_cpu ? last_on_cpu : last_time_on(&losses->times, slot_of_cpu(loss->cpu));

	vec_push(&perf->recording->info.gaps, { from <= to ? from : 0, to, loss->cpu });
}

static void read_lost_samples(struct losses *losses, struct perf *perf, struct record record,
			      uint64_t last_on_cpu)
{
	struct recording_info *info = &perf->recording->info;
	struct sideband loss = record_sideband(&perf->attrs, record);
	uint64_t count = cursor_u64(&loss.body);

	if (record.misc & MISC_LOST_BY_FILTER || !count)
		return;
	if (loss.time) {
		info->lost_events = add_u64(info->lost_events, count);
		add_gap_before(losses, perf, &loss, last_on_cpu);
		return;
	}

	/* In the totals that the recorder writes at its exit, the trailer has only the id. */
	struct lost_counts *lost = losses_on(
		losses, map_get_number(&losses->cpu_of_id, loss.id, slot_of_cpu(CPU_UNKNOWN)));
	lost->totalled = add_u64(lost->totalled, count);
}

/* A throttled counter only samples less often; a throttled tracepoint misses events. */
static void read_throttle(struct losses *losses, struct perf *perf, struct record record)
{
	struct sideband sideband = record_sideband(&perf->attrs, record);
	uint64_t time = cursor_u64(&sideband.body);
	const struct attr *attr = attrs_find(&perf->attrs, cursor_u64(&sideband.body));
	uint64_t stream = cursor_u64(&sideband.body);
	size_t open = map_get_number(&losses->open_throttles, stream, SIZE_MAX);

	if (!attr || attr->type != ATTR_TRACEPOINT) {
		losses->counter_throttles += record.type == RECORD_THROTTLE;
	} else if (record.type == RECORD_THROTTLE && open == SIZE_MAX) {
		map_put_number(&losses->open_throttles, stream, losses->throttles.count);
		vec_push(&losses->throttles, { time, UINT64_MAX, sideband.cpu });
	} else if (record.type == RECORD_UNTHROTTLE && open != SIZE_MAX) {
		losses->throttles.items[open].to = time;
		map_remove(&losses->open_throttles, stream, 0);
	}
}

void losses_read_record(struct losses *losses, struct perf *perf, struct record record,
			uint64_t last_on_cpu)
{
	if (record.type == RECORD_LOST) {
		struct sideband loss = record_sideband(&perf->attrs, record);
		struct lost_counts *lost = losses_on(losses, slot_of_cpu(loss.cpu));

		/* An event's id comes first, but the loss covers all events in the ring. */
		cursor_u64(&loss.body);
		lost->announced = add_u64(lost->announced, max_u64(cursor_u64(&loss.body), 1));
		add_gap_before(losses, perf, &loss, last_on_cpu);
	} else if (record.type == RECORD_LOST_SAMPLES) {
		read_lost_samples(losses, perf, record, last_on_cpu);
	} else if (record.type == RECORD_THROTTLE || record.type == RECORD_UNTHROTTLE) {
		read_throttle(losses, perf, record);
	}
}

void losses_add_times(struct losses *losses, const struct sample_times *slice)
{
	vec_extend(&losses->times.cpus, slice->cpus.count);
	for (size_t slot = 0; slot < slice->cpus.count; slot++) {
		struct cpu_times *all = &losses->times.cpus.items[slot],
				 more = slice->cpus.items[slot];

		if (more.last)
			*all = (struct cpu_times){ all->last ? min_u64(all->earliest, more.earliest)
							     : more.earliest,
						   max_u64(all->latest, more.latest), more.last };
	}
	for (uint64_t back = min_u64(slice->rounds, 2); back--;) {
		losses->times.round_times[1] = losses->times.round_times[0];
		losses->times.round_times[0] =
			max_u64(losses->times.latest, slice->round_times[back]);
	}
	losses->times.latest = max_u64(losses->times.latest, slice->latest);
	losses->times.latest_record = max_u64(losses->times.latest_record, slice->latest_record);
}

/* A ring that stayed full wrote no LOST record for its last loss; the final totals show it. */
static void count_lost(const struct losses *losses, struct recording_info *info)
{
	uint64_t announced = 0, totalled = 0;

	for (size_t slot = 0; slot < losses->lost.count; slot++) {
		struct lost_counts lost = losses->lost.items[slot];

		announced = add_u64(announced, lost.announced);
		totalled = add_u64(totalled, lost.totalled);
		if (lost.totalled > lost.announced && cpu_of_slot(slot) != CPU_UNKNOWN)
			vec_push(&info->gaps, { last_time_on(&losses->times, slot), UINT64_MAX,
						cpu_of_slot(slot) });
	}
	info->lost_events = add_u64(info->lost_events, max_u64(announced, totalled));
	info->lost_events = add_u64(info->lost_events, losses->throttles.count);
	vec_each(throttle, &losses->throttles)
		vec_push(&info->gaps, *throttle);
	if (losses->counter_throttles)
		strlist_add(&info->warnings,
			    "the kernel throttled sampling %s time%s, "
			    "so busy periods have too few samples",
			    format_count(losses->counter_throttles).text,
			    plural(losses->counter_throttles));
}

/* The totals in the last file of a --switch-output run cover the whole run, not that file. */
static void forget_totals(struct losses *losses, struct recording_info *info)
{
	uint64_t elsewhere = 0;

	vec_each(lost, &losses->lost) {
		elsewhere = add_u64(elsewhere,
				    lost->totalled - min_u64(lost->totalled, lost->announced));
		lost->totalled = 0;
	}
	if (elsewhere)
		strlist_add(&info->warnings,
			    "this is the last piece of a --switch-output run that lost %s event%s "
			    "in earlier pieces or at its very end",
			    format_count(elsewhere).text, plural(elsewhere));
}

/* Adds gaps where CPUs begin late (--overwrite) or end early (a truncated file). */
static void add_edge_gaps(const struct losses *losses, struct perf *perf)
{
	struct recording_info *info = &perf->recording->info;
	bool overwritten = any_attr_has_flag(&perf->attrs, FLAG_WRITE_BACKWARD), cut_short = false;

	vec_each(part, &perf->parts)
		cut_short |= (*part)->cut_short;
	for (size_t slot = 0; slot < losses->times.cpus.count; slot++) {
		struct cpu_times cpu = losses->times.cpus.items[slot];
		/* A round drains all rings, so events before the second-last round are all here. */
		uint64_t complete_until = max_u64(cpu.last, losses->times.round_times[1]);

		if (cpu.last && overwritten && cpu.earliest > info->first_time)
			vec_push(&info->gaps, { 0, cpu.earliest, cpu_of_slot(slot) });
		if (cpu.last && cut_short && complete_until < info->last_time)
			vec_push(&info->gaps, { complete_until, UINT64_MAX, cpu_of_slot(slot) });
	}
	if (overwritten) {
		recording_add_variant(perf->recording, "overwritten buffers");
		strlist_add(&info->warnings,
			    "recorded with --overwrite: each CPU kept only its latest "
			    "events, so the CPUs begin at different times");
	}
}

void losses_finish(struct losses *losses, struct perf *perf)
{
	struct recording_info *info = &perf->recording->info;
	unsigned seen = 0;

	info->first_time = info->last_time = losses->times.latest;
	info->end_time = max_u64(info->last_time, losses->times.latest_record);
	for (size_t slot = 0; slot < losses->times.cpus.count; slot++) {
		if (losses->times.cpus.items[slot].last) {
			info->first_time =
				min_u64(info->first_time, losses->times.cpus.items[slot].earliest);
			seen += cpu_of_slot(slot) != CPU_UNKNOWN;
		}
		if (cpu_of_slot(slot) != CPU_UNKNOWN)
			vec_push(&info->cpu_last_times, losses->times.cpus.items[slot].latest);
	}
	info->cpus = (unsigned)max_u64(info->cpus, seen);
	/* --switch-output may have put earlier events of this run into other files. */
	if (perf_switches_output(&perf->run) && !perf->pieces.count &&
	    perf->run_start < info->first_time)
		forget_totals(losses, info);
	count_lost(losses, info);
	add_edge_gaps(losses, perf);
}

void losses_free(struct losses *losses)
{
	vec_free(&losses->times.cpus);
	vec_free(&losses->lost);
	vec_free(&losses->throttles);
	map_free(&losses->open_throttles);
	map_free(&losses->cpu_of_id);
}
