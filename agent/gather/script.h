/* The program that a host's sh reads: the settings as quoted assignments, then remote.sh. */
#pragma once

#include "agent/gather/settings.h"
#include "base/buffer.h"

void script_write(const struct gather_settings *settings, struct buffer *out);
