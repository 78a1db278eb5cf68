#include "report/render/junit.h"

#include "report/render/unicode.h"

static void add_xml(text_buffer *out, struct redactor *redactor, const char *text)
{
	text_buffer visible = { 0 };

	add_visible(&visible, redact(redactor, text), "");
	for (const char *next = text_of(&visible); *next;) {
		struct character character = character_at(next);

		if (character.code < 128 && strchr("<>&\"'", *next))
			text_printf(out, "&#%u;", character.code);
		else
			text_add_bytes(out, next, character.size);
		next += character.size;
	}
	vec_free(&visible);
}

static void add_name(text_buffer *out, struct redactor *redactor, const struct junit_case *test,
		     struct interner *taken)
{
	size_t start = out->count;

	for (unsigned turn = 1;; turn++) {
		uint32_t count = interner_count(taken);

		out->count = start;
		text_add(out, " classname=\"");
		add_xml(out, redactor, test->group);
		text_add(out, "\" name=\"");
		add_xml(out, redactor, test->name);
		if (turn > 1)
			text_printf(out, " (%u)", turn);
		text_add(out, "\"");
		if (intern(taken, out->items + start, out->count - start)->id > count)
			return;
	}
}

static void add_case(text_buffer *out, struct redactor *redactor, const struct junit_case *test,
		     struct interner *taken)
{
	static const char *const elements[] = { [VERDICT_PASS] = "system-out",
						[VERDICT_UNKNOWN] = "error",
						[VERDICT_FAIL] = "failure" };

	text_add(out, "    <testcase");
	add_name(out, redactor, test, taken);
	text_printf(out, ">\n      <%s", elements[test->verdict]);
	if (test->verdict != VERDICT_PASS) {
		text_add(out, " message=\"");
		add_xml(out, redactor, test->message);
		text_add(out, "\"");
	}
	text_add(out, ">");
	add_xml(out, redactor, test->message);
	text_printf(out, "</%s>\n    </testcase>\n", elements[test->verdict]);
}

static void add_opening(text_buffer *out, const char *element, const char *suite,
			const junit_cases *cases)
{
	size_t counts[VERDICT_FAIL + 1] = { 0 };

	vec_each(test, cases)
		counts[test->verdict]++;
	text_printf(out,
		    "%s name=\"lockscope %s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
		    element, suite, cases->count, counts[VERDICT_FAIL], counts[VERDICT_UNKNOWN]);
}

const char junit_signature[] = "^<\\?xml [^\n]*\n<testsuites name=\"lockscope ";

void junit_print(FILE *stream, struct redactor *redactor, const char *suite,
		 const junit_cases *cases, const struct strlist *warnings)
{
	struct interner *taken = interner_create();
	text_buffer out = { 0 };

	text_add(&out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	add_opening(&out, "<testsuites", suite, cases);
	add_opening(&out, "  <testsuite", suite, cases);
	vec_each(test, cases)
		add_case(&out, redactor, test, taken);
	text_add(&out, "    <system-err>");
	vec_each(line, &warnings->lines) {
		add_xml(&out, redactor, *line);
		text_add(&out, "\n");
	}
	text_add(&out, "</system-err>\n  </testsuite>\n</testsuites>\n");
	fputs(text_of(&out), stream);
	vec_free(&out);
	interner_destroy(taken);
}
