#include "analyzer/gate/verdict.h"

#include <math.h>
#include <stdio.h>

#include "base/str.h"

static const char *const symbols[] = { "<", "<=", ">", ">=" };

const char *relation_scan(const char *text, enum relation *relation)
{
	for (size_t i = COUNT_OF(symbols); i--;) {
		if (text_starts_with(text, symbols[i])) {
			*relation = (enum relation)i;
			return text + strlen(symbols[i]);
		}
	}
	return NULL;
}

const char *relation_symbol(enum relation relation)
{
	return symbols[relation];
}

bool relation_holds(double value, enum relation relation, double limit)
{
	if (value == limit)
		return relation == RELATION_AT_MOST || relation == RELATION_AT_LEAST;
	return (value < limit) == (relation == RELATION_UNDER || relation == RELATION_AT_MOST);
}

/* Commas must stand between thousands, as in reports: "1,5" may be meant as 1.5. */
static const char *scan_number(const char *text, double *number)
{
	size_t length = strspn(text, DIGITS);
	AUTO_VEC text_buffer plain = { 0 };

	text_add_bytes(&plain, text, length);
	for (text += length; length && *text == ',' && strspn(text + 1, DIGITS) == 3; text += 4)
		text_add_bytes(&plain, text + 1, 3);
	length = *text == '.' ? strspn(text + 1, DIGITS) : 0;
	if (length) {
		text_add_bytes(&plain, text, length + 1);
		text += length + 1;
	}
	*number = strtod(text_of(&plain), NULL);
	return plain.count && *number < 0x1p64 ? text : NULL;
}

struct error *limit_parse(const char *text, enum measure_kind kind, double *amount)
{
	if (kind == MEASURE_TIME) {
		uint64_t ns;

		TRY(parse_duration(text, &ns));
		*amount = (double)ns;
		return NULL;
	}

	const char *rest = scan_number(text, amount);
	if (rest &&
	    (!*rest || (kind == MEASURE_PERCENT && strcmp(rest + strspn(rest, " \t"), "%") == 0)))
		return NULL;
	return error_new("'%s' is not %s", text,
			 kind == MEASURE_COUNT ? "a count, such as 5000"
					       : "a percentage, such as 2%");
}

struct formatted limit_format(double amount, enum measure_kind kind)
{
	uint64_t whole = amount < 0x1p64 ? (uint64_t)round(amount) : UINT64_MAX;
	bool is_round = amount >= 100 || amount == (double)whole;
	struct formatted out;

	if (kind == MEASURE_TIME && is_round)
		return format_ns(whole);
	if (kind == MEASURE_COUNT && is_round)
		return format_count(whole);
	snprintf(out.text, sizeof(out.text), "%.3g%s", amount,
		 kind == MEASURE_TIME	   ? " ns"
		 : kind == MEASURE_PERCENT ? "%"
					   : "");
	return out;
}

const char *verdict_name(enum verdict verdict)
{
	static const char *const names[] = { "pass", "unknown", "fail" };

	return names[verdict];
}

static bool always_holds(UNUSED const struct claim *claim, UNUSED struct loads added)
{
	return true;
}

bool input_quality_suffices(const struct result *result, const struct quality_limits *limits,
			    struct strlist *reasons)
{
	CLEANUP(account_free) struct account account = { 0 };

	metadata_account(&result->metadata, limits, &account);

	const struct answer answer =
		account_judge(&account, &(struct claim){ ABOUT_MEASURE, .holds = always_holds });
	if (answer.why)
		strlist_add(reasons, "%s: %s", result->path,
			    aside_text(answer.why, &account.arena));
	return !answer.why;
}

bool table_has_measure(const char *path, const struct rowset *rowset, const struct measure *measure,
		       struct strlist *reasons)
{
	struct error *error = capabilities_require(rowset->coverage.capabilities,
						   measure->capabilities, path, measure->name);

	if (error && key_list_traits(&rowset->keys) & KEY_OF_HOLDER &&
	    !(measure->capabilities & HAS_WAITS))
		strlist_add(reasons, "%s: a table of holders has only waits, and so no %s", path,
			    measure->name);
	else if (error)
		strlist_add(reasons, "%s", error->message);
	error_free(error);
	return measure_is_known(measure, rowset->coverage.capabilities);
}

void gate_plan_evidence(struct plan *plan)
{
	const size_t first = plan->tables.count;

	evidence_plan(plan);
	/* The scheduler's measures would bring warnings of their own. */
	plan->tables.items[first + EVIDENCE_LOCKS].measures.count = 0;
}
