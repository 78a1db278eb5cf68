#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "base/span.h"

static const struct time_unit {
	const char *name;
	uint64_t ns;
} time_units[] = {
	{ "ns", 1 },
	{ "us", NS_PER_US },
	{ "ms", NS_PER_MS },
	{ "s", NS_PER_S },
	/* Units that are only parsed: the micro sign, the Greek mu, minutes. */
	{ "\xc2\xb5s", NS_PER_US },
	{ "\xce\xbcs", NS_PER_US },
	{ "min", 60 * NS_PER_S },
};

struct formatted format_ns(uint64_t ns)
{
	const struct time_unit *unit = time_units;
	struct formatted out;

	/* From 999.5 on, rounding would print a fourth digit, so the next unit is used. */
	while (unit->ns < NS_PER_S && (double)ns / (double)unit->ns >= 999.5)
		unit++;

	double amount = (double)ns / (double)unit->ns;
	int decimals = unit->ns == 1 ? 0 : (amount < 9.995) + (amount < 99.95);
	snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, amount, unit->name);
	return out;
}

struct formatted format_count(uint64_t count)
{
	struct formatted out = { "" };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *next = out.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return out;
}

struct formatted format_timestamp(uint64_t ns)
{
	struct formatted out;

	snprintf(out.text, sizeof(out.text), "%" PRIu64 ".%09" PRIu64, ns / NS_PER_S,
		 ns % NS_PER_S);
	return out;
}

const char *scan_whole(const char *text, uint64_t *number)
{
	const char *start = text;

	for (*number = 0; is_decimal(*text); text++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *text - '0', number))
			return NULL;
	return text == start ? NULL : text;
}

const char *scan_decimal(const char *text, uint64_t scale, uint64_t *out)
{
	uint64_t amount = 0;

	if (text[0] != '.' || !is_decimal(text[1]))
		text = scan_whole(text, &amount);
	if (!text || __builtin_mul_overflow(amount, scale, &amount))
		return NULL;
	if (text[0] == '.' && is_decimal(text[1])) {
		for (text++; is_decimal(*text); text++) {
			scale /= 10;
			if (__builtin_add_overflow(amount, scale * (uint64_t)(*text - '0'),
						   &amount))
				return NULL;
		}
	}
	*out = amount;
	return text;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
	if (strcmp(text, "0") == 0) {
		*ns = 0;
		return NULL;
	}
	for (size_t i = 0; i < COUNT_OF(time_units); i++) {
		const char *rest = scan_decimal(text, time_units[i].ns, ns);

		if (rest && strcasecmp(rest + strspn(rest, " \t"), time_units[i].name) == 0)
			return NULL;
	}
	return error_new("'%s' is not a duration: write a number and ns, us, ms or s", text);
}

struct error *parse_count(const char *text, uint64_t limit, uint64_t *count)
{
	const char *rest = scan_whole(text, count);

	if (!rest || *rest || *count > limit)
		return error_new("'%s' is not a whole number from 0 to %" PRIu64, text, limit);
	return NULL;
}
