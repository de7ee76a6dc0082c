#include "tests/fuzz/fuzz.h"

FUZZ_IMPORT(import_format_speedscope)
