/* What can be told of the runtime that a command will run, before it does. */
#pragma once

#include <stdbool.h>

struct node_facts {
	bool is_read_directly;
	bool takes_interpreter_flag; /* before V8 10, it aborts if that meets --jitless */
};

struct jvm_facts {
	bool is_read_directly;
	bool writes_maps;
};

/* `program` is a path, or is looked for as exec would. All false if it cannot be found. */
struct node_facts node_facts_of(const char *program);
struct jvm_facts jvm_facts_of(const char *program);

/* Of the Erlang that `program` belongs to, or else of the one on PATH. */
bool erlang_writes_maps(const char *program);

bool program_is_on_path(const char *program);
