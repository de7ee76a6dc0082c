/* Limits that the tests lower, to make each map and ring overflow and each fallback run. */
#pragma once

#include <stdint.h>

/* `usual`, unless FLAMEAGENT_TEST_LIMITS says otherwise, as in "counts=4,copies=4096". */
uint32_t test_limit(const char *name, uint32_t usual);
