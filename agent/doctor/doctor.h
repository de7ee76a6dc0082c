/* What will and won't work here, and the remedy. Both reports go to standard output. */
#pragma once

#include <sys/types.h>

#include "symbolize/naming.h"

/* False if no engine can sample. */
bool doctor_report_host(void);

/* Each module's sources of unwind rules and of names. */
struct error *doctor_report_process(pid_t pid, const struct naming_options *naming);
