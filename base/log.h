/*
 * What we say on standard error. Each call is one line, safe from any thread, with anything that
 * a terminal would obey escaped.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* -q: no notes and no progress. Warnings and errors still show. */
void log_set_quiet(bool quiet);

/* Appends each line to `buffer` too, until it is called with NULL. */
void log_copy_to(struct buffer *buffer);

/* "flameagent: TEXT". Frees `err`. */
void log_error(struct error *err);

/* "flameagent: warning: TEXT" */
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same for a failure that we carry on after. Frees `err`; NULL says nothing. */
void log_warning_for(struct error *err);

/* "flameagent: TEXT" */
void log_note(const char *format, ...) PRINTF_LIKE(1, 2);

/* Whether progress would show: standard error is a terminal of which we are the foreground. */
bool log_shows_progress(void);

/* Replaces the progress line. Any other message erases it first. */
void log_progress(const char *format, ...) PRINTF_LIKE(1, 2);

/* A progress line with a bar: "[=====     ]  50% LABEL". */
void log_progress_bar(const char *label, uint64_t done, uint64_t total);

void log_progress_end(void);
