/* Names in the kernel, its modules and its BPF programs. */
#pragma once

#include "base/error.h"
#include "symbolize/naming.h"

struct kallsyms;

/* From /proc/kallsyms or a copy. If all addresses are 0, the error says what right is missing. */
struct error *kallsyms_load(const char *path, struct kallsyms **ret);

void kallsyms_free(struct kallsyms *symbols);
DEFINE_AUTO(struct kallsyms, kallsyms_free)

/* For the running kernel: cheaply catches up with modules and BPF programs that came or went. */
void kallsyms_refresh(struct kallsyms *symbols);

bool kallsyms_name_address(struct kallsyms *symbols, uint64_t address, struct named_frame *ret);

/* Such as _text or _stext, by which a recording tells where its kernel was loaded. */
bool kallsyms_find_symbol(const struct kallsyms *symbols, const char *name, uint64_t *ret_address);
