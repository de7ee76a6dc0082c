/* Perl 5.32 to 5.44, threaded or not. */
#pragma once

#include "symbolize/runtimes/interpreter.h"

extern const struct interpreter_support perl_support;
