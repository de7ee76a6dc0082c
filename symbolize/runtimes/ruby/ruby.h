/* CRuby 3.1 to 4.0. */
#pragma once

#include "symbolize/runtimes/interpreter.h"

extern const struct interpreter_support ruby_support;
