/* The running processes, for someone who is choosing one to capture. */
#pragma once

#include "base/json_writer.h"

/* Watches them for a moment, and writes a JSON array with the busiest first. */
void processes_write(struct json_writer *out);
