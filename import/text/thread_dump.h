/* What the readers of thread dumps share. Each thread of each dump is one sample. */
#pragma once

#include "import/text/text_reader.h"

/* The frames of the thread being read are in text.leaf_first. */
struct thread_dump {
	struct text_reader text;
	labels_id labels; /* of that thread */
	bool is_truncated;
};

void thread_dump_label(struct thread_dump *dump, const char *key, struct span value);

/* Adds "[unknown]" for a frame that cannot be read, and counts its line as skipped. */
void thread_dump_skip_frame(struct thread_dump *dump, uint64_t line_number);

/* Marks a frame of the thread, counted from its leaf, as inlined into the next. */
void thread_dump_mark_inlined(struct thread_dump *dump, size_t index);

/* Whether the outermost frame so far is one at which threads start, such as main or clone. */
bool thread_dump_reaches_start(const struct thread_dump *dump);

/* For a file that ends amid a thread: warns and marks the stack, unless it reaches its start. */
void thread_dump_cut_short(struct thread_dump *dump);

/* Ends the thread. Its value is 0 if it has no frames. */
struct sample thread_dump_take(struct thread_dump *dump);

/* Ends the thread, and adds it to the profile. */
void thread_dump_add(struct thread_dump *dump);

/* Takes "#12  " off a frame of gdb or eu-stack. */
bool take_frame_number(struct span *line, uint64_t *ret);

/* Takes a first word such as 0x7f00 off `text`. */
bool take_address(struct span *text, uint64_t *ret);

/* Takes ":12" off the end of `text`. */
bool take_line_number(struct span *text, uint32_t *ret);
