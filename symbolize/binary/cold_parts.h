/* The parts that a compiler split off a large function, found without symbols. */
#pragma once

#include "symbolize/binary/binary.h"

/* Fills up to `most` entries of `ret`. Only parts that are jumped into many times are found. */
void find_cold_parts(struct binary *binary, struct binary_symbol function,
		     struct binary_symbol *ret, size_t most);
