/* Converts the times in the pages to those that `trace-cmd report` prints. */
#include "formats/tracedat/tracedat.h"

enum { SHIFT_INTERPOLATES = 1 };

/* The option stores one array for each member of the samples. */
static void take_samples(struct cursor *bytes, clock_samples *samples)
{
	uint32_t count = cursor_u32(bytes);

	if (count > cursor_left(bytes) / 24) {
		bytes->overrun = true;
		return;
	}
	vec_extend(samples, count);
	vec_each(sample, samples)
		sample->time = cursor_u64(bytes);
	vec_each(sample, samples)
		sample->offset = (int64_t)cursor_u64(bytes);
	vec_each(sample, samples)
		sample->scaling = cursor_u64(bytes);
}

bool time_conversion_read_shift(struct time_conversion *conversion, struct cursor bytes)
{
	time_conversion_free(conversion);
	cursor_u64(&bytes); /* the id of the host's trace */
	conversion->interpolates = cursor_u32(&bytes) & SHIFT_INTERPOLATES;
	for (uint32_t left = cursor_u32(&bytes); left && !bytes.overrun; left--) {
		vec_extend(&conversion->guest_cpus, conversion->guest_cpus.count + 1);
		take_samples(&bytes, vec_last(&conversion->guest_cpus));
		bytes.overrun |= conversion->guest_cpus.count > MAX_CPUS;
	}

	bool has_fractions = cursor_left(&bytes);
	vec_each(samples, &conversion->guest_cpus) {
		vec_each(sample, samples)
			sample->fraction_bits = has_fractions ? cursor_u64(&bytes) % 64 : 0;
		vec_sort(samples, compare_keys);
	}
	if (bytes.overrun)
		time_conversion_free(conversion);
	conversion->is_needed = true;
	return !bytes.overrun;
}

/* The product has 128 bits, which not every compiler has a type for. `shift` is below 64. */
static uint64_t multiply_and_shift(uint64_t a, uint64_t b, uint64_t shift)
{
	uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
	uint64_t first = a_high * b_low + (a_low * b_low >> 32);
	uint64_t second = a_low * b_high + (uint32_t)first;
	uint64_t high = a_high * b_high + (first >> 32) + (second >> 32);

	return a * b >> shift | high << 1 << (63 - shift);
}

/* Saturates at 0 and UINT64_MAX. */
static uint64_t add_offset(uint64_t time, int64_t offset)
{
	return offset >= 0 ? add_u64(time, (uint64_t)offset)
			   : time - min_u64(time, 0 - (uint64_t)offset);
}

/* How far the offset has moved from one sample towards the next. */
static int64_t drift_since(const struct clock_sample *sample, uint64_t time)
{
	const double limit = (double)(INT64_MAX / 2);
	double elapsed = (double)(int64_t)(time - sample->time);
	double change = (double)(int64_t)((uint64_t)sample[1].offset - (uint64_t)sample->offset);

	if (sample[1].time == sample->time)
		return 0;

	double drift = elapsed * change / (double)(sample[1].time - sample->time) + 0.5;
	return (int64_t)(drift > limit ? limit : drift < -limit ? -limit : drift);
}

static uint64_t host_time(const clock_samples *samples, bool interpolates, uint64_t time)
{
	if (samples->count < 2)
		return samples->count ? add_offset(time, samples->items[0].offset) : time;

	/* Use the two samples around the time; outside their range, the nearest two. */
	size_t next = (size_t)min_u64(max_u64(COUNT_UP_TO(samples, time), 1), samples->count - 1);
	const struct clock_sample *sample = &samples->items[next - 1];
	uint64_t moved = add_offset(
		multiply_and_shift(time, sample->scaling, sample->fraction_bits), sample->offset);
	return interpolates ? add_offset(moved, drift_since(sample, time)) : moved;
}

uint64_t time_convert(const struct time_conversion *conversion, uint16_t cpu, uint64_t time)
{
	if (cpu < conversion->guest_cpus.count)
		time = host_time(&conversion->guest_cpus.items[cpu], conversion->interpolates,
				 time);
	if (conversion->multiplier)
		time = multiply_and_shift(time, conversion->multiplier, conversion->shift);
	return add_offset(time, conversion->offset);
}

void time_conversion_free(struct time_conversion *conversion)
{
	vec_each(samples, &conversion->guest_cpus)
		vec_free(samples);
	vec_free(&conversion->guest_cpus);
}
