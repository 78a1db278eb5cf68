#include "analyzer/summary/summary.h"
#include "cli/batch.h"
#include "cli/command.h"

struct saving {
	struct findings summary;
	struct notes remarks; /* on this merge; storing them would make its order matter */
};

static struct error *plan(UNUSED const struct session *session, UNUSED const void *context,
			  const struct input_traits *input, struct table_spec *spec)
{
	struct table_spec specs[SUMMARY_TABLES];

	if (summary_specs(input->abilities, specs) > SUMMARY_BLAME)
		vec_push(input->more, specs[SUMMARY_BLAME]);
	*spec = specs[SUMMARY_ROWS];
	return NULL;
}

static struct error *add_input(void *context, UNUSED size_t index, struct findings *findings)
{
	struct saving *saving = context;
	const struct rowset *sum = &saving->summary.rowset, *next = &findings->rowset;
	uint32_t basics = CAN_TIME | CAN_WAITS | CAN_HOLDS | CAN_STACKS | CAN_HOLDERS | CAN_CGROUPS;
	bool differs = sum->keys.count && (sum->basis.abilities ^ next->basis.abilities) & basics;

	TRY(summary_merge(&saving->summary, findings));
	if (differs)
		notes_add(&saving->remarks, "the inputs were recorded differently; the summary "
					    "keeps what all can tell");
	return NULL;
}

/* Whoever reads the summary later must learn that it is not the whole recording. */
static void note_filters(const struct options *options, struct overview *overview)
{
	vec_each(given, &options->given)
		if ((*given)->groups & FLAGS_FILTER && strcmp((*given)->name, "source") != 0)
			notes_add(&overview->warnings,
				  "this summary was saved with the filter --%s", (*given)->name);
}

static struct error *save(struct session *session, struct saving *saving)
{
	struct overview *overview = &saving->summary.overview;
	struct notes unread = { 0 };
	text_buffer text = { 0 };
	struct error *error = batch_each(session, plan, saving, add_input, &unread);

	notes_add_all(&overview->warnings, &unread);
	notes_free(&unread);
	TRY(error);
	if (!overview->recordings.count)
		return error_new("none of the %zu inputs could be used",
				 session->options.operands.count);
	notes_add_all(&saving->remarks, &overview->warnings);
	note_filters(&session->options, overview);
	summary_write(&saving->summary, &text);
	session_write_own(session, "summary", &text, &saving->remarks);
	vec_free(&text);
	return NULL;
}

static struct error *run(struct session *session)
{
	struct saving saving = { 0 };
	struct error *error = save(session, &saving);

	findings_free(&saving.summary);
	notes_free(&saving.remarks);
	return error;
}

const struct command save_command = {
	.name = "save",
	.operands = "[FILE...] --output FILE",
	.summary = "keep a small summary, as a baseline or for a fleet",
	.help = "Writes the sums and distributions by class, type, mode, caller, holder, comm,\n"
		"cgroup and context, with names resolved. report, contention, blame, hist, diff\n"
		"and check take a summary like a recording, and save merges summaries exactly.",
	.examples = "lockscope save perf.data --output baseline.locks\n"
		    "lockscope save hosts/*.locks --output fleet.locks",
	.flag_groups = FLAGS_ANALYSIS,
	.unlisted = (const char *const[]){ "field-separator", "quiet", "color", NULL },
	.inputs = MANY_INPUTS,
	.own_formats = (const char *const[]){ "summary", NULL },
	.has_no_table = true,
	.run = run,
};
