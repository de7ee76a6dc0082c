#include "base/signals.h"

#include <stddef.h>
#include <sys/signalfd.h>

int signals_catch(const int signals[])
{
	sigset_t set;

	sigemptyset(&set);
	for (; *signals; signals++)
		sigaddset(&set, *signals);
	sigprocmask(SIG_BLOCK, &set, NULL);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

int signals_catch_ending(void)
{
	struct sigaction hang_up = {0};

	/* A blocked signal is delivered even if it is ignored. */
	sigaction(SIGHUP, NULL, &hang_up);
	return signals_catch(
		(int[]){SIGINT, SIGTERM, hang_up.sa_handler == SIG_IGN ? 0 : SIGHUP, 0});
}
