/* Where HotSpot's interpreter is, and where in it a method's frame is still being built. */
#pragma once

#include "symbolize/runtimes/hotspot/jvm.h"

enum interpreter_state { INTERPRETER_IS_UNFINISHED, INTERPRETER_IS_READY, INTERPRETER_IS_UNKNOWN };

/* Fills in that part of `jvm->layout`. */
enum interpreter_state hotspot_describe_interpreter(struct vm_tables *tables, struct jvm *jvm);
