/* Telling what a file is from its first bytes. */
#pragma once

#include "formats/input/source.h"

enum content {
	CONTENT_PERF,
	CONTENT_TRACEDAT,
	CONTENT_SUMMARY,
	CONTENT_GZIP,
	CONTENT_ZSTD,
};

/* Anything else is an error that says what the file is, and what to run instead. */
MUST_CHECK struct error *sniff(const struct byte_source *source, enum content *content);
