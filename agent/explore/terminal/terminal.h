/* Takes the terminal over, and gives it back as it was, however the program ends or is stopped. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Fails if there is no terminal, or no ncursesw. For use before the work of reading starts. */
struct error *terminal_check(void);

struct error *terminal_open(void);
void terminal_close(void);

/* Becomes readable when there is input. */
int terminal_input_fd(void);

/* To be called after SIGWINCH. */
void terminal_follow_size(void);

/* Sets its modes again and draws all anew, as after a stop, in which a shell may have had it. */
void terminal_reclaim(void);

int terminal_columns(void);
int terminal_rows(void);

/* Shows what was drawn. */
void terminal_flush(void);
