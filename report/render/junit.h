/* JUnit XML for `diff` and `check`, which CI systems show as a list of tests. */
#pragma once

#include <stdio.h>

#include "analyzer/gate/verdict.h"
#include "report/render/redact.h"

/* The strings may hold any bytes. */
struct junit_case {
	const char *group, *name;
	enum verdict verdict; /* unknown becomes an error, so that it cannot look passed */
	const char *message;
};

typedef VEC(struct junit_case) junit_cases;

extern const char junit_signature[];

/* Cases of the same name are numbered, since GitLab would drop all but one. */
void junit_print(FILE *stream, struct redactor *redactor, const char *suite,
		 const junit_cases *cases, const struct strlist *warnings);
