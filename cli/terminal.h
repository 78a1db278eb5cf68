/* What the terminal can show, and a line on it that tells how far a long run has come. */
#pragma once

#include <pthread.h>

#include "report/printer.h"

enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

/* Sets `width`, `color` and `unicode`. A file or pipe has no width unless COLUMNS gives one. */
void terminal_describe(FILE *stream, enum color_choice choice, struct print_options *options);

/* Draws only on a terminal, and only once a run has taken half a second. A zeroed one is silent. */
struct progress_line {
	FILE *stream; /* NULL: never draw */
	pthread_mutex_t lock;
	uint64_t next_draw_ns;
	bool is_drawn;
};

void progress_line_start(struct progress_line *line, FILE *stream);
/* The callback of `struct progress`. Several threads may call it at once. */
void progress_line_report(void *line, const char *stage, uint64_t done, uint64_t total);
/* Call it before anything else is written to the terminal. A later report draws the line anew. */
void progress_line_clear(struct progress_line *line);
