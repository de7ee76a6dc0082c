/* Signals as something to poll. Call these before any thread is started. */
#pragma once

#include <signal.h>

/* Blocks the signals, which end with 0, and returns a descriptor that delivers them. */
int signals_catch(const int signals[]);

/* The same for those that ask us to finish: SIGINT, SIGTERM, and unless under nohup, SIGHUP. */
int signals_catch_ending(void);
