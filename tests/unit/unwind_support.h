/* What the tests of unwinding share. */
#pragma once

#include "base/buffer.h"
#include "symbolize/unwind/table.h"

/* What a shell command, which must succeed, prints when given `input`. */
struct buffer shell_output(const char *command, const char *input);

/* Opens the file at the path that a shell command prints. NULL if there is none. */
struct binary *open_binary_found_by(const char *command);

struct binary *open_binary_in_memory(struct span image);

/* Rows are in order and differ from their neighbours, and every rule exists. */
void assert_table_is_sound(const struct unwind_table *table);
