/* The names of a JVM's threads. Linux keeps only 15 bytes of them, and JDK 8 gives it none. */
#pragma once

#include "symbolize/runtimes/hotspot/jvm.h"
#include "symbolize/target/tasks.h"

struct jvm_threads;

/* NULL if the tables lack something. */
struct jvm_threads *jvm_threads_new(struct vm_tables *tables, const struct jvm *jvm);

/* Appends the name in UTF-8. False if the thread runs no Java, or its name is in doubt. */
bool jvm_threads_name(struct jvm_threads *threads, const struct jvm *jvm, pid_t inner_tid,
		      struct task_name kernel_name, struct buffer *ret);
