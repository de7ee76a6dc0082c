/* What will and won't work here, and the remedy. Both reports go to standard output. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "symbolize/naming.h"

/* False if no engine can sample. */
bool doctor_report_host(void);

/* What would help. Each module's sources of unwind rules and of names go to `ret_modules`. */
struct error *doctor_report_process(pid_t pid, const struct naming_options *naming,
				    struct buffer *ret_modules);
