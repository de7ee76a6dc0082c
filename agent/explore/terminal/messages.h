/*
 * Holds back what any thread or library writes to standard error while the screen is ours, so that
 * it can be shown there, and printed afterwards.
 */
#pragma once

#include "base/buffer.h"

void messages_hold(void);

/* Prints them, and lets standard error through again. */
void messages_release(void);

/* All so far, a line each. It is valid until the next call. */
struct span messages_text(void);
