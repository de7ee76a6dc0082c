/* Makes stacks and labels of a JFR chunk's constants, each once. */
#pragma once

#include "import/java/jfr_chunk.h"
#include "import/text/text_reader.h"

struct jfr_stacks {
	struct text_reader text;
	struct jfr_chunk chunk;
	struct buffer class, method, descriptor, name;
};

void jfr_stacks_deinit(struct jfr_stacks *stacks);

/*
 * The stack of an event; "[unknown]" if it has none. False if the chunk lacks the stack or one of
 * its methods, which is then "[unknown]" too.
 */
bool jfr_event_stack(struct jfr_stacks *stacks, const struct jfr_record *event, stack_id *ret);

/* Its thread, and the class that it allocated or waited on. */
labels_id jfr_event_labels(struct jfr_stacks *stacks, const struct jfr_record *event);
