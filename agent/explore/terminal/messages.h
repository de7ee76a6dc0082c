/*
 * Holds back what any thread or library writes to standard error while the screen is ours, so that
 * it can be shown there, and printed afterwards.
 */
#pragma once

#include "base/buffer.h"

/* Until they are held, the log is printed at once, with its progress, and kept to be shown too. */
void messages_watch(void);
void messages_hold(void);

/* Prints them, and lets standard error through again. */
void messages_release(void);

/* All so far, a line each. It is valid until the next call. */
struct span messages_text(void);
