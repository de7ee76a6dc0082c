/* Walks and names a HotSpot JVM from outside, by the tables that it exports for debuggers. */
#pragma once

#include "symbolize/runtimes/support.h"

extern const struct runtime_support hotspot_support;
