/* The formats that we know but do not read, so that a refusal can say what the file is. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* By the first bytes, which are surer than any reader's detection. NULL if they say nothing. */
struct error *unsupported_by_magic(struct span head);

/* By a telling line, for a file that no reader has claimed. NULL if there is none. */
struct error *unsupported_by_content(struct span head);
