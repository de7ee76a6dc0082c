/* V8, as node has it. */
#pragma once

#include "symbolize/runtimes/support.h"

extern const struct runtime_support v8_support;
