/* systemd's notification protocol. Without NOTIFY_SOCKET, all of this does nothing. */
#pragma once

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

struct notifier {
	int fd;
	struct sockaddr_un address;
	socklen_t address_size;
	uint64_t ping_every_ns; /* 0 without a watchdog */
	uint64_t pinged_ns;
};

/* Takes its variables out of the environment, for our children's sake: call it before threads. */
void notifier_init(struct notifier *notifier);

/* `state` is the like of "READY=1". */
void notifier_send(const struct notifier *notifier, const char *state);

/* Pings the watchdog if that is due. Returns the monotonic time by which to call it again. */
uint64_t notifier_keep_alive(struct notifier *notifier);

void notifier_deinit(struct notifier *notifier);
