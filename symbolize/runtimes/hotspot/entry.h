/* How the interpreter's codelets for entering methods build a frame. Each architecture has a file.
 */
#pragma once

#include "symbolize/runtimes/hotspot/jvm.h"

/* How far below bp an interpreted frame keeps its bytecode pointer. */
uint16_t hotspot_saved_bcp(unsigned release);

/*
 * Gives offsets from the codelet's start, or all zeros if the walk needs to know nothing of it.
 * False if we do not follow it.
 */
bool hotspot_read_entry(struct span code, struct hotspot_layout *layout, struct hotspot_entry *ret);
