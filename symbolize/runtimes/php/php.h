/* PHP 7.4 to 8.5, unless it is thread-safe. */
#pragma once

#include "symbolize/runtimes/interpreter.h"

extern const struct interpreter_support php_support;
