/* Text files, however an editor saved them. */
#pragma once

#include "base/text.h"

/*
 * Appends the text as UTF-8 without byte order marks, with "\n" ending its lines and plain spaces
 * for those that do not break. It may be UTF-16. False if it holds a NUL.
 */
bool plain_text_decode(const char *bytes, size_t size, text_buffer *out);
