/* Fixed-width types, for the headers that the kernel side and userspace share. */
#pragma once

#ifdef __bpf__
#include "vmlinux/x86_64.h"
#else
#include <linux/types.h>
#include <stdbool.h>
#endif
