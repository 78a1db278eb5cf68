/* --while: a recursive-descent parser for the condition, and its evaluator. */
#include "analyzer/filter/filter.h"

#include "base/str.h"

#define SPACES " \t\r\n"

static const struct word {
	const char *name;
	enum term_kind kind;
	unsigned arguments;
	uint32_t contexts;
} words[] = {
	{ "held", TERM_HELD, 1, 0 },
	{ "waiting", TERM_WAITING, 1, 0 },
	{ "in", TERM_IN, 1, 0 },
	{ "between", TERM_BETWEEN, 2, 0 },
	{ "task", TERM_CONTEXT, 0, 1 << CONTEXT_TASK },
	{ "softirq", TERM_CONTEXT, 0, 1 << CONTEXT_SOFTIRQ },
	{ "hardirq", TERM_CONTEXT, 0, 1 << CONTEXT_HARDIRQ },
	{ "nmi", TERM_CONTEXT, 0, 1 << CONTEXT_NMI },
	{ "irq", TERM_CONTEXT, 0, 1 << CONTEXT_SOFTIRQ | 1 << CONTEXT_HARDIRQ | 1 << CONTEXT_NMI },
};

struct while_parser {
	const char *text, *at;
	unsigned depth;
	struct while_expr *condition;
};

/* Adds a hint with the condition, and a caret under the parser's position. */
static struct error *point_at(const struct while_parser *parser, struct error *error)
{
	AUTO_FREE char *line = mem_strdup(parser->text);
	int column = 0;

	for (char *c = line; *c; c++)
		if (strchr(SPACES, *c))
			*c = ' ';
	for (const char *c = parser->text; c < parser->at; c++)
		column += (*c & 0xc0) != 0x80;
	return error_hint(error, "%s\n%*s^", line, column, "");
}

static bool accept(struct while_parser *parser, const char *token)
{
	parser->at += strspn(parser->at, SPACES);
	if (!text_starts_with(parser->at, token))
		return false;
	parser->at += strlen(token);
	return true;
}

static struct error *expect(struct while_parser *parser, const char *token)
{
	return accept(parser, token) ? NULL : point_at(parser, error_new("expected '%s'", token));
}

static struct error *add_term(struct while_parser *parser, struct term term)
{
	if (parser->condition->terms.count == MAX_TERMS)
		return point_at(parser, error_new("more than %d terms", MAX_TERMS));
	vec_push(&parser->condition->terms, term);
	return NULL;
}

static size_t last_term(const struct while_parser *parser)
{
	return parser->condition->terms.count - 1;
}

/* An unquoted name can contain parentheses, as "(wq_completion)events" does. */
static size_t bare_name_length(const char *name)
{
	size_t length = 0, depth = 0;

	for (; name[length]; length++) {
		if (!depth &&
		    (strchr("),", name[length]) || text_starts_with(name + length, "&&") ||
		     text_starts_with(name + length, "||")))
			break;
		depth += name[length] == '(';
		depth -= name[length] == ')';
	}
	while (length && strchr(SPACES, name[length - 1]))
		length--;
	return length;
}

static struct error *parse_name(struct while_parser *parser, const char **name)
{
	bool quoted = accept(parser, "\"") || accept(parser, "'");
	const char *end = quoted ? strchr(parser->at, parser->at[-1])
				 : parser->at + bare_name_length(parser->at);

	if (!end) {
		parser->at--;
		return point_at(parser, error_new("this quote is never closed"));
	}
	if (end == parser->at)
		return point_at(parser, error_new("expected a name"));
	*name = arena_copy(&parser->condition->arena, parser->at, (size_t)(end - parser->at));
	parser->at = end + quoted;
	return NULL;
}

/* Parses a condition such as "softirq" or "between(A, B)". */
static struct error *parse_word(struct while_parser *parser)
{
	size_t length = strcspn(parser->at, SPACES "()!&|,");
	const char *text = arena_copy(&parser->condition->arena, parser->at, length);
	struct suggestion near = { .typed = text };
	const struct word *word = words, *const end = words + COUNT_OF(words);

	if (!length)
		return point_at(parser, error_new("expected a condition, such as held(LOCK)"));
	for (; word < end && strcmp(word->name, text) != 0; word++)
		suggestion_offer(&near, word->name);
	if (word == end)
		return point_at(parser,
				suggestion_error(&near, "condition", "lockscope help filters"));
	parser->at += length;

	struct term term = { .kind = word->kind, .contexts = word->contexts };
	for (unsigned i = 0; i < word->arguments; i++) {
		TRY(expect(parser, i ? "," : "("));
		TRY(parse_name(parser, &term.names[i]));
	}
	if (word->arguments)
		TRY(expect(parser, ")"));
	return add_term(parser, term);
}

static struct error *parse_chain(struct while_parser *parser, enum term_kind kind);

static struct error *parse_operand(struct while_parser *parser)
{
	if (++parser->depth > MAX_TERMS)
		return point_at(parser, error_new("nested more than %d deep", MAX_TERMS));
	if (accept(parser, "!")) {
		TRY(parse_operand(parser));
		TRY(add_term(parser, (struct term){ .kind = TERM_NOT, .left = last_term(parser) }));
	} else if (accept(parser, "(")) {
		TRY(parse_chain(parser, TERM_OR));
		TRY(expect(parser, ")"));
	} else {
		TRY(parse_word(parser));
	}
	parser->depth--;
	return NULL;
}

/* Parses "A || B || ..." or "A && B && ...". The operands of || are chains of &&. */
static struct error *parse_chain(struct while_parser *parser, enum term_kind kind)
{
	TRY(kind == TERM_OR ? parse_chain(parser, TERM_AND) : parse_operand(parser));
	while (accept(parser, kind == TERM_OR ? "||" : "&&")) {
		struct term term = { .kind = kind, .left = last_term(parser) };

		TRY(kind == TERM_OR ? parse_chain(parser, TERM_AND) : parse_operand(parser));
		term.right = last_term(parser);
		TRY(add_term(parser, term));
	}
	return NULL;
}

struct error *while_parse(const char *text, struct while_expr **out)
{
	struct while_parser parser = { .text = text,
				       .at = text,
				       .condition = NEW(struct while_expr) };
	struct error *error = parse_chain(&parser, TERM_OR);

	if (!error && *parser.at)
		error = point_at(&parser, error_new("expected '&&', '||' or the end"));
	if (error)
		while_free(parser.condition);
	else
		*out = parser.condition;
	return error;
}

void while_free(struct while_expr *condition)
{
	if (!condition)
		return;
	vec_free(&condition->terms);
	arena_free(&condition->arena);
	free(condition);
}

#define INTERRUPT_KINDS                                                                            \
	(BIT(EVENT_HARDIRQ_ENTRY) | BIT(EVENT_HARDIRQ_EXIT) | BIT(EVENT_SOFTIRQ_ENTRY) |           \
	 BIT(EVENT_SOFTIRQ_EXIT))

/* The tasks that a CPU's interrupts began on. On PREEMPT_RT a softirq can be preempted. */
struct interrupts {
	const struct task *in_hardirq, *in_softirq;
};

/* The between() terms that an event type opens and closes. */
struct between_masks {
	uint64_t opens, closes;
};

struct while_eval {
	struct trace *trace;
	struct matcher *matcher;
	const struct while_expr *expr;
	uint64_t event_kinds;
	VEC(uint64_t) between;	       /* by task id: the open between() terms */
	struct interrupts *cpus;       /* by cpu_slot() */
	struct between_masks *by_type; /* by event type */
	uint64_t held_terms, waiting_terms, in_terms;
	uint64_t matched_terms; /* terms whose pattern matched at least once */
	MAP(uint64_t) matches;	/* cached masks of terms, by lock and class, or by stack */
	struct arena arena;
};

static uint64_t *between_of(struct while_eval *eval, const struct task *task)
{
	vec_extend(&eval->between, (size_t)task->id + 1);
	return &eval->between.items[task->id];
}

void while_feed(struct while_eval *eval, const struct event *event)
{
	struct tasks *tasks = &eval->trace->tasks;

	if (event->kind == EVENT_FORK) {
		if (event->tid)
			*between_of(eval, tasks_get(tasks, event->tid, event->cpu)) = 0;
		return;
	}

	const struct task *task = tasks_current(tasks, event);
	if (INTERRUPT_KINDS & BIT(event->kind)) {
		struct interrupts *cpu = &eval->cpus[cpu_slot(event->cpu)];

		/* An exit can be missing, but no other interrupt event occurs inside a hardirq. */
		cpu->in_hardirq = event->kind == EVENT_HARDIRQ_ENTRY ? task : NULL;
		if (event->kind == EVENT_SOFTIRQ_ENTRY || event->kind == EVENT_SOFTIRQ_EXIT)
			cpu->in_softirq = event->kind == EVENT_SOFTIRQ_ENTRY ? task : NULL;
	}

	const struct between_masks *masks = &eval->by_type[event->type];
	uint64_t *between = between_of(eval, task);
	/* An event that both opens and closes a term toggles it. */
	*between = (*between & ~masks->closes) | (~*between & masks->opens);
}

enum context while_context_of(const struct while_eval *eval, const struct event *event)
{
	const struct interrupts *cpu = &eval->cpus[cpu_slot(event->cpu)];

	if (event->context != CONTEXT_UNKNOWN)
		return event->context;
	/* A timer sample is taken in a hardirq, but belongs to the context that was interrupted. */
	if (cpu->in_hardirq && cpu->in_hardirq->tid == event->tid &&
	    !eval->trace->info->types.items[event->type].timer_driven)
		return CONTEXT_HARDIRQ;
	return cpu->in_softirq && cpu->in_softirq->tid == event->tid ? CONTEXT_SOFTIRQ
								     : CONTEXT_TASK;
}

/* The terms that match the interval's lock or, if `interval` is NULL, a function on the stack. */
static uint64_t matching_terms(struct while_eval *eval, const struct interval *interval,
			       const struct stack *stack)
{
	uint64_t key = interval ? (uintptr_t)interval->lock : (uintptr_t)stack;
	uint32_t class = interval ? locks_class(&eval->trace->locks, interval) : 0;
	uint64_t asked = interval ? eval->held_terms | eval->waiting_terms : eval->in_terms;
	uint64_t *matches = map_get(&eval->matches, key, class);

	if (matches)
		return *matches;
	matches = ARENA_NEW(&eval->arena, uint64_t);
	for (size_t i = 0; i < eval->expr->terms.count; i++) {
		const char *name = eval->expr->terms.items[i].names[0];

		if (asked & BIT(i) && (interval ? lock_matches(eval->trace, name, interval)
						: stack_has_function(stack, name)))
			*matches |= BIT(i);
	}
	eval->matched_terms |= *matches;
	map_put(&eval->matches, key, class, matches);
	return *matches;
}

static uint64_t held_and_waiting_terms(struct while_eval *eval, const struct interval *own)
{
	const struct interval *open = matcher_newest_open(&own->who);
	const struct interval *held[MAX_WALK_DEPTH];
	size_t count = eval->held_terms
			       ? matcher_list_holds(eval->matcher, &own->who, own->start, held)
			       : 0;
	uint64_t true_terms = 0;

	while (count--)
		if (held[count] != own)
			true_terms |= matching_terms(eval, held[count], NULL) & eval->held_terms;
	for (unsigned depth = 0; open && depth < MAX_WALK_DEPTH;
	     open = matcher_older_open(open), depth++) {
		uint64_t terms = matching_terms(eval, open, NULL);

		if (terms && open != own && matcher_is_awaited(eval->matcher, open, own->start))
			true_terms |= terms & eval->waiting_terms;
	}
	return true_terms;
}

/* `true_terms` already covers all earlier terms, and held(), waiting(), in() and between(). */
static bool is_true(const struct term *term, uint64_t true_terms, const struct task_ref *who)
{
	switch (term->kind) {
	case TERM_AND:
		return true_terms & BIT(term->left) && true_terms & BIT(term->right);
	case TERM_OR:
		return true_terms & (BIT(term->left) | BIT(term->right));
	case TERM_NOT:
		return !(true_terms & BIT(term->left));
	case TERM_CONTEXT:
		return term->contexts & BIT(who->context);
	default:
		return false;
	}
}

bool while_is_true(struct while_eval *eval, const struct interval *interval)
{
	const struct while_expr *condition = eval->expr;
	const struct task_ref *who = &interval->who;
	uint64_t true_terms = *between_of(eval, who->task);

	if (eval->held_terms | eval->waiting_terms)
		true_terms |= held_and_waiting_terms(eval, interval);
	if (eval->in_terms && who->stack)
		true_terms |= matching_terms(eval, NULL, who->stack);

	uint64_t last = 0;
	for (size_t i = 0; i < condition->terms.count; i++) {
		last = BIT(i);
		true_terms |= is_true(&condition->terms.items[i], true_terms, who) ? last : 0;
	}
	return true_terms & last;
}

bool event_type_matches(const char *pattern, const struct event_type *type)
{
	AUTO_FREE char *full = mem_printf("%s:%s", type->system ? type->system : "", type->name);

	return (text_matches(pattern, type->name) || text_matches(pattern, full)) &&
	       (type->count || type->enabled);
}

struct error *event_type_missing(const struct recording_info *info, const char *pattern)
{
	struct suggestion near = { .typed = pattern };

	vec_each(type, &info->types)
		if (type->count)
			suggestion_offer(&near, type->name);
	return error_hint(
		error_wrap(suggestion_error(&near, "event", "lockscope info"), "%s", info->path),
		"To record it, add to perf record: -e %s", pattern);
}

static struct error *prepare_between(struct while_eval *eval, const char *pattern, uint64_t bit,
				     bool opens)
{
	const struct recording_info *info = eval->trace->info;
	bool found = false;

	for (size_t i = 0; i < info->types.count; i++) {
		if (!event_type_matches(pattern, &info->types.items[i]))
			continue;
		*(opens ? &eval->by_type[i].opens : &eval->by_type[i].closes) |= bit;
		eval->event_kinds |= BIT(info->types.items[i].kind);
		found = true;
	}
	return found ? NULL : event_type_missing(info, pattern);
}

/* Waits alone show no holder of a sleeping lock, so held() would wrongly be false throughout. */
static bool sees_releases(const struct trace *trace)
{
	return trace->capabilities & HAS_HOLDERS &&
	       (trace->capabilities & HAS_HOLDS || !trace->source->woken_by_unlock ||
		events_enabled(trace->info, BIT(EVENT_SCHED_WAKING)));
}

static struct error *prepare_term(struct while_eval *eval, uint32_t capabilities,
				  const struct term *term, uint64_t bit)
{
	switch (term->kind) {
	case TERM_HELD:
		eval->held_terms |= bit;
		if (!sees_releases(eval->trace))
			TRY(trace_require(eval->trace, capabilities, HAS_LOCKS | HAS_ALL_HOLDS,
					  "held()"));
		return matcher_find_holds(eval->matcher);
	case TERM_WAITING:
		eval->waiting_terms |= bit;
		return trace_require(eval->trace, capabilities, HAS_LOCKS | HAS_WAITS, "waiting()");
	case TERM_IN:
		eval->in_terms |= bit;
		return trace_require(eval->trace, capabilities, HAS_STACKS, "in()");
	case TERM_BETWEEN:
		TRY(prepare_between(eval, term->names[0], bit, true));
		return prepare_between(eval, term->names[1], bit, false);
	case TERM_CONTEXT:
		return trace_require(eval->trace, capabilities, HAS_INTERRUPTS, "--while");
	default:
		return NULL;
	}
}

void while_warn_if_unmatched(const struct while_eval *eval, const struct filter *filter)
{
	for (size_t i = 0; i < MAX_TERMS; i++) {
		uint64_t unmatched = BIT(i) & ~eval->matched_terms;

		if (unmatched & (eval->held_terms | eval->waiting_terms))
			warn_of_unmatched_lock(filter, "--while",
					       eval->expr->terms.items[i].names[0]);
		if (unmatched & eval->in_terms)
			warn_of_unmatched_function(filter, "--while",
						   eval->expr->terms.items[i].names[0]);
	}
}

struct error *while_create(struct trace *trace, uint32_t capabilities, struct matcher *matcher,
			   const struct while_expr *expr, struct while_eval **out)
{
	struct while_eval *eval = *out = NEW(struct while_eval);

	*eval = (struct while_eval){
		.trace = trace,
		.matcher = matcher,
		.expr = expr,
		.event_kinds = INTERRUPT_KINDS | BIT(EVENT_FORK),
		.cpus = mem_alloc(MAX_CPUS + 1, sizeof(*eval->cpus)),
		.by_type = mem_alloc(trace->info->types.count, sizeof(*eval->by_type)),
	};
	for (size_t i = 0; expr && i < expr->terms.count; i++)
		TRY(prepare_term(eval, capabilities, &expr->terms.items[i], BIT(i)));
	return NULL;
}

void while_destroy(struct while_eval *eval)
{
	if (!eval)
		return;
	free(eval->cpus);
	free(eval->by_type);
	vec_free(&eval->between);
	map_free(&eval->matches);
	arena_free(&eval->arena);
	free(eval);
}

uint64_t while_event_kinds(const struct while_eval *eval)
{
	return eval->event_kinds;
}
