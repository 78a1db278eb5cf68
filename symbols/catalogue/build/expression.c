/* Evaluates a C expression to the lock that it names, from the types of the variables in scope. */
#include "symbols/catalogue/build/build.h"

#include <limits.h>

/* Aliases that neither the types nor an expansion of macros reveal. */
static const struct {
	const char *pattern, *name;
} lock_aliases[] = {
	/* The locks of page tables are passed around as pointers. */
	{ "ptl", "page.ptl" },
	{ "*[._]ptl", "page.ptl" },
	{ "p[tm][ed]_lockptr", "page.ptl" },
	{ "ptep_lockptr", "page.ptl" },
	{ "huge_pte_lockptr", "page.ptl" },
	{ "dentry.d_lockref", "dentry.d_lock" },
	{ "futex_q.lock_ptr", "futex_hash_bucket.lock" },
	{ "lock_ptr", "futex_hash_bucket.lock" },
	{ "Scsi_Host.host_lock", "Scsi_Host.host_lock" },
	{ "root_lock", "sk_buff_head.lock" },
	/* The run queue lock's name before Linux 5.14. */
	{ "rq.lock", "rq.__lock" },
};

/* Macros that are too intricate to expand, by what they return: an argument, or its container. */
/* clang-format off */
static const char *const identity_macros[] = {
	"READ_ONCE", "rcu_dereference*", "rcu_access_pointer", "srcu_dereference*",
	"smp_load_acquire", "rtnl_dereference", "data_race", "unrcu_pointer", NULL,
};

static const char *const per_cpu_macros[] = {
	"per_cpu", "per_cpu_ptr", "this_cpu_ptr", "raw_cpu_ptr", "get_cpu_ptr", "get_cpu_var",
	"this_cpu_read", "__this_cpu_read", NULL,
};

static const char *const container_macros[] = {
	"container_of", "container_of_const", "list_entry", "list_first_entry", "list_last_entry",
	"hlist_entry", "rb_entry", NULL,
};
/* clang-format on */

/* The lock behind a pointer, a function or a member that has another name; or NULL. */
static const char *hidden_name(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(lock_aliases); i++)
		if (text_matches(lock_aliases[i].pattern, name))
			return lock_aliases[i].name;
	return NULL;
}

/*
 * For a macro that declares a guard, how many arguments precede the constructor's; 0 if those
 * follow in brackets of their own. -1 for any other name.
 */
static int hidden_guard(const char *macro)
{
	if (text_equal(macro, "guard") || text_equal(macro, "CLASS") ||
	    text_equal(macro, "ACQUIRE"))
		return 0;
	if (text_equal(macro, "scoped_guard"))
		return 1;
	return text_equal(macro, "scoped_cond_guard") ? 2 : -1;
}

/* Macros and assignments can refer to themselves, and each may have several definitions. */
enum { MAX_STEPS = 400, MAX_MACRO_DEPTH = 5, MAX_BLOCK_DEPTH = 16 };

struct evaluation {
	const struct scope *scope;
	struct c_tree *tree;
	unsigned *steps; /* taken so far */
};

static const struct operand unknown;

static struct operand evaluate(const struct evaluation *in, struct tokens tokens);
static struct operand select_member(const struct evaluation *in, struct operand owner,
				    struct tokens name);
static struct operand apply_suffixes(const struct evaluation *in, struct operand operand,
				     struct tokens rest);

static bool is_known(const struct operand *operand)
{
	if (!operand->type.is_lock)
		return operand->type.die.addr;
	return operand->parameter || (operand->lock.name && !operand->is_alias);
}

static struct operand pointer_to(struct bare_type type)
{
	return (struct operand){ .type = type, .lock.storage = STORAGE_POINTED_TO };
}

static struct operand lock_named(const char *name)
{
	return (struct operand){
		.type.is_lock = true,
		.lock = { .name = name, .storage = STORAGE_POINTED_TO },
	};
}

static Dwarf_Die variable_in(Dwarf_Die block, const char *name, int depth)
{
	die_each_child(child, block) {
		const int tag = die_tag(child);
		Dwarf_Die found = { 0 };

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			found = text_equal(die_name(child), name) ? child : found;
		else if (tag == DW_TAG_lexical_block && depth)
			found = variable_in(child, name, depth - 1);
		if (found.addr)
			return found;
	}
	return (Dwarf_Die){ 0 };
}

/* A variable that was optimised away may be left only in the function's abstract instance. */
static Dwarf_Die find_local(const struct scope *scope, const char *name)
{
	for (size_t i = scope->block_count; i--;) {
		Dwarf_Die found = variable_in(scope->blocks[i], name, 0);

		if (!found.addr)
			found = variable_in(die_origin(scope->blocks[i]), name,
					    i ? 0 : MAX_BLOCK_DEPTH);
		if (found.addr)
			return found;
	}
	return (Dwarf_Die){ 0 };
}

static unsigned parameter_number(Dwarf_Die function, const char *name)
{
	unsigned number = 0;

	die_each_child(child, die_origin(function)) {
		if (die_tag(child) != DW_TAG_formal_parameter)
			continue;
		number++;
		if (text_equal(die_name(child), name))
			return number;
	}
	return 0;
}

unsigned only_lock_parameter(Dwarf_Die function)
{
	unsigned number = 0, found = 0;

	die_each_child(child, die_origin(function)) {
		if (die_tag(child) != DW_TAG_formal_parameter)
			continue;
		number++;
		if (type_of(child).is_lock && found)
			return 0;
		if (type_of(child).is_lock)
			found = number;
	}
	return found;
}

/* The lock on which all expressions after a marker agree: "return", or a variable and "=". */
static struct operand common_value(const struct evaluation *in, struct tokens text,
				   const char *first, const char *second)
{
	struct operand common = unknown;

	for (size_t i = 0; i < text.count; i++) {
		struct tokens rest = tokens_after(text, i + 1);

		if (!text_equal(text.items[i], first) || (second && !tokens_start(rest, second)) ||
		    (i && (text_equal(text.items[i - 1], "->") || text.items[i - 1][0] == '.')))
			continue;
		rest = tokens_argument(tokens_until(tokens_after(rest, second != NULL), ";"), 0);
		if (tokens_start(rest, "NULL"))
			continue;

		struct operand value = evaluate(in, rest);

		if (!is_known(&value) ||
		    (is_known(&common) && (!text_equal(common.lock.name, value.lock.name) ||
					   common.parameter != value.parameter)))
			return unknown;
		common = value;
	}
	return common;
}

static struct operand static_variable(Dwarf_Die variable, const char *name)
{
	struct bare_type type = type_of(variable);

	return (struct operand){
		.type = type,
		.lock = { .name = name,
			  .storage = type.was_pointer ? STORAGE_POINTED_TO : STORAGE_STATIC },
		.is_alias = type.was_pointer,
	};
}

static struct operand local_variable(const struct evaluation *in, Dwarf_Die variable,
				     const char *name)
{
	const struct scope *scope = in->scope;
	struct operand operand = pointer_to(type_of(variable));

	if (!operand.type.is_lock)
		return operand;
	if (!operand.type.was_pointer)
		return static_variable(variable, name);
	if (hidden_name(name))
		return lock_named(hidden_name(name));
	operand.parameter = parameter_number(scope->blocks[0], name);
	if (operand.parameter)
		return operand;
	return common_value(
		in, c_lines(in->tree, unit_declaration(scope->unit, variable), scope->place.line),
		name, "=");
}

static struct operand variable(const struct evaluation *in, const char *name)
{
	Dwarf_Die found = find_local(in->scope, name);

	if (found.addr)
		return local_variable(in, found, name);
	found = unit_find(in->scope->unit, name, DW_TAG_variable);
	return found.addr ? static_variable(found, name) : unknown;
}

/* The type that a cast or an argument such as "struct inode" names. */
static struct bare_type type_named(const struct evaluation *in, struct tokens tokens)
{
	static const char *const qualifiers[] = { "const", "volatile", "__force", NULL };
	struct unit *unit = in->scope->unit;

	while (tokens.count && text_matches_any(qualifiers, tokens.items[0]))
		tokens = tokens_after(tokens, 1);
	if (tokens_start(tokens, "typeof") || tokens_start(tokens, "__typeof__")) {
		tokens = tokens_after(tokens, 1);
		return evaluate(in, tokens_take_group(&tokens)).type;
	}
	if (tokens_start(tokens, "struct") && tokens.count > 1)
		return type_strip(unit_find(unit, tokens.items[1], DW_TAG_structure_type));
	/* A variable can have a typedef's name, but an expression does not end in a star. */
	if (!tokens.count || !(text_ends_with(tokens.items[0], "_t") ||
			       text_equal(tokens.items[tokens.count - 1], "*")))
		return unknown.type;
	return type_strip(unit_find(unit, tokens.items[0], DW_TAG_typedef));
}

/* The lock that a function returns a pointer to. */
static struct operand returned_lock(const struct evaluation *in, Dwarf_Die function,
				    struct tokens arguments)
{
	struct unit *unit = in->scope->unit;
	const struct c_place start = unit_declaration(unit, function);
	const struct scope body = { unit, &function, 1, { start.file, INT_MAX, 0 } };

	if (dwarf_hasattr(&function, DW_AT_declaration))
		return unknown;

	struct operand result = common_value(&(struct evaluation){ &body, in->tree, in->steps },
					     c_lines(in->tree, start, INT_MAX), "return", NULL);

	return result.parameter ? evaluate(in, tokens_argument(arguments, result.parameter - 1))
				: result;
}

/* Known only if all branches agree, as when they differ in `const` alone. */
static struct operand generic_result(const struct evaluation *in, struct tokens arguments)
{
	struct operand common = unknown;
	struct tokens branch;

	for (size_t i = 1; (branch = tokens_argument(arguments, i)).count; i++) {
		const struct operand value =
			evaluate(in, tokens_after(branch, tokens_until(branch, ":").count + 1));

		if (i > 1 && (value.type.die.addr != common.type.die.addr ||
			      !text_equal(value.lock.name, common.lock.name)))
			return unknown;
		common = value;
	}
	return common;
}

static struct operand call(const struct evaluation *in, const char *name, struct tokens arguments)
{
	const struct tokens first = tokens_argument(arguments, 0),
			    second = tokens_argument(arguments, 1);

	if (hidden_name(name))
		return lock_named(hidden_name(name));
	if (text_matches_any(identity_macros, name))
		return evaluate(in, first);
	if (text_matches_any(container_macros, name))
		return pointer_to(type_named(in, second));
	if (text_equal(name, "_Generic"))
		return generic_result(in, arguments);
	if (text_equal(name, "ACCESS_PRIVATE"))
		return select_member(in, evaluate(in, first), second);
	if (text_matches_any(per_cpu_macros, name)) {
		struct operand copy = evaluate(in, first);

		copy.lock.storage = STORAGE_POINTED_TO;
		copy.is_alias = false;
		return copy;
	}

	Dwarf_Die function = die_origin(unit_find(in->scope->unit, name, DW_TAG_subprogram));
	struct bare_type type = type_of(function);

	return type.is_lock ? returned_lock(in, function, arguments) : pointer_to(type);
}

/* Takes a variable, a call or a macro off the tokens. */
static struct operand named_operand(const struct evaluation *in, struct tokens *tokens)
{
	const char *name = tokens->items[0];
	struct tokens rest = tokens_after(*tokens, 1), expansion;
	struct operand operand = tokens_start(rest, "(") ? call(in, name, tokens_take_group(&rest))
							 : variable(in, name);

	for (const struct macro *macro = NULL;
	     !is_known(&operand) && (macro = c_next_macro(in->tree, name, macro));) {
		struct tokens after = *tokens;

		if (c_expand(in->tree, macro, &after, &expansion))
			operand = evaluate(in, expansion);
	}
	*tokens = rest;
	return operand;
}

static void set_layout(struct catalogue_lock *lock, Dwarf_Die owner, uint64_t offset)
{
	lock->offset = (uint32_t)offset;
	lock->size = (uint32_t)die_number(owner, DW_AT_byte_size);
	lock->alignment = (uint32_t)max_u64(die_number(owner, DW_AT_alignment), 1);
}

/* A member is named after the struct that declares it; one without a tag goes by its own path. */
static struct operand declared_member(const struct evaluation *in, const struct operand *owner,
				      Dwarf_Die member, uint64_t offset)
{
	const bool by_path = !owner->type.has_tag && owner->lock.name && !owner->is_alias;
	const char *prefix = by_path ? owner->lock.name : owner->type.name;
	struct operand operand = pointer_to(type_of(member));

	if (prefix)
		operand.lock.name =
			arena_printf(&in->tree->scratch, "%s.%s", prefix, die_name(member));
	if (prefix && operand.type.is_lock && hidden_name(operand.lock.name))
		return lock_named(hidden_name(operand.lock.name));
	operand.is_alias = operand.type.was_pointer;
	if (!operand.type.was_pointer)
		operand.lock.storage = owner->lock.storage;
	if (!operand.type.was_pointer && !operand.type.was_array && !by_path)
		set_layout(&operand.lock, owner->type.die, offset);
	return operand;
}

/* A member of a lock, such as a spinlock_t's `rlock`, is that lock, except its inner spinlock. */
static struct operand inside_lock(const struct evaluation *in, struct operand lock,
				  struct tokens member)
{
	if (!tokens_start(member, "wait_lock"))
		return lock;
	if (!lock.lock.name || lock.is_alias)
		return unknown;
	return lock_named(arena_printf(&in->tree->scratch, "%s.wait_lock", lock.lock.name));
}

static struct operand select_member(const struct evaluation *in, struct operand owner,
				    struct tokens name)
{
	uint64_t offset = 0;
	struct tokens path;

	if (owner.type.is_lock)
		return inside_lock(in, owner, name);
	if (!name.count || !owner.type.die.addr || ++*in->steps > MAX_STEPS)
		return unknown;

	Dwarf_Die member = type_member(owner.type.die, name.items[0], &offset);

	if (member.addr)
		return declared_member(in, &owner, member, offset);

	const struct macro *macro = c_next_macro(in->tree, name.items[0], NULL);

	if (!macro || !c_expand(in->tree, macro, &name, &path))
		return unknown;
	return apply_suffixes(in, select_member(in, owner, path), tokens_after(path, 1));
}

static struct operand apply_suffixes(const struct evaluation *in, struct operand operand,
				     struct tokens rest)
{
	for (;;) {
		if (tokens_start(rest, "[")) {
			tokens_take_group(&rest);
			operand.is_alias = false;
		} else if (tokens_start(rest, ".") || tokens_start(rest, "->")) {
			operand = select_member(in, operand, tokens_after(rest, 1));
			rest = tokens_after(rest, 2);
		} else {
			operand.is_alias &= !tokens_start(rest, "+");
			return operand;
		}
	}
}

static struct operand bracketed(const struct evaluation *in, struct tokens tokens)
{
	const struct tokens inside = tokens_take_group(&tokens);
	const struct bare_type cast = type_named(in, inside);

	if (!cast.die.addr)
		return apply_suffixes(in, evaluate(in, inside), tokens);
	return cast.is_lock ? evaluate(in, tokens) : pointer_to(cast);
}

static struct operand evaluate(const struct evaluation *in, struct tokens tokens)
{
	while (tokens_argument(tokens, 1).count)
		tokens = tokens_after(tokens, tokens_argument(tokens, 0).count + 1);
	while (tokens_start(tokens, "&") || tokens_start(tokens, "*"))
		tokens = tokens_after(tokens, 1);
	if (!tokens.count || ++*in->steps > MAX_STEPS ||
	    tokens_until(tokens, "?").count < tokens.count)
		return unknown;
	if (tokens_start(tokens, "("))
		return bracketed(in, tokens);
	if (!token_is_name(tokens.items[0]))
		return unknown;

	struct operand operand = named_operand(in, &tokens);

	return apply_suffixes(in, operand, tokens);
}

/* The arguments of a guard's constructor, if the tokens start with the macro that declares it. */
static bool guard_arguments(struct tokens tokens, struct tokens *arguments)
{
	const int skipped = hidden_guard(tokens.items[0]);
	struct tokens rest = tokens_after(tokens, 1);

	if (skipped < 0)
		return false;
	*arguments = tokens_take_group(&rest);
	if (!skipped)
		*arguments = tokens_take_group(&rest);
	for (int i = 0; i < skipped; i++)
		*arguments = tokens_after(*arguments, tokens_until(*arguments, ",").count + 1);
	return true;
}

static bool written_call(struct tokens text, const char *callee, struct tokens *arguments)
{
	const bool is_guard = text_matches("class_*structor", callee);

	for (; text.count; text = tokens_after(text, 1)) {
		struct tokens rest = tokens_after(text, 1);

		if (!tokens_start(rest, "("))
			continue;
		if (is_guard && guard_arguments(text, arguments))
			return true;
		if (tokens_start(text, callee)) {
			*arguments = tokens_take_group(&rest);
			return true;
		}
	}
	return false;
}

/* Finds the call in the text, or in what its macros expand to. */
static bool find_call(const struct evaluation *in, struct tokens text, const char *callee,
		      int depth, struct tokens *arguments)
{
	if (written_call(text, callee, arguments))
		return true;
	for (; depth && text.count > 1; text = tokens_after(text, 1)) {
		if (text.items[1][0] != '(')
			continue;
		for (const struct macro *macro = NULL;
		     (macro = c_next_macro(in->tree, text.items[0], macro));) {
			struct tokens rest = text, expansion;

			if (++*in->steps > MAX_STEPS)
				return false;
			if (c_expand(in->tree, macro, &rest, &expansion) &&
			    find_call(in, expansion, callee, depth - 1, arguments))
				return true;
		}
	}
	return false;
}

struct operand lock_passed_to(const struct scope *scope, const char *callee, unsigned argument)
{
	unsigned steps = 0;
	const struct evaluation in = { scope, scope->unit->tree, &steps };
	const struct c_place line = { scope->place.file, scope->place.line, 0 };
	struct tokens arguments;

	if (!find_call(&in, c_statement(in.tree, scope->place), callee, MAX_MACRO_DEPTH,
		       &arguments) &&
	    !find_call(&in, c_statement(in.tree, line), callee, MAX_MACRO_DEPTH, &arguments))
		return unknown;
	steps = 0;

	struct operand operand = evaluate(&in, tokens_argument(arguments, argument));

	return operand.type.is_lock && is_known(&operand) ? operand : unknown;
}
