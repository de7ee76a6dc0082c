#include "agent/daemon/notify.h"

#include "base/clock.h"
#include "base/quantity.h"

enum { PINGS_PER_TIMEOUT = 4 };

static uint64_t watchdog_timeout_ns(void)
{
	uint64_t timeout_us, pid;

	if (!parse_decimal(span_of(getenv("WATCHDOG_USEC")), &timeout_us) ||
	    timeout_us > INT64_MAX / NS_PER_US)
		return 0;
	if (parse_decimal(span_of(getenv("WATCHDOG_PID")), &pid) && pid != (uint64_t)getpid())
		return 0;
	return timeout_us * NS_PER_US;
}

void notifier_init(struct notifier *notifier)
{
	struct span path = span_of(getenv("NOTIFY_SOCKET"));

	*notifier = (struct notifier){.fd = -1, .address.sun_family = AF_UNIX};
	if (path.size && path.size < sizeof(notifier->address.sun_path)) {
		memcpy(notifier->address.sun_path, path.data, path.size);
		if (path.data[0] == '@')
			notifier->address.sun_path[0] = '\0';
		notifier->address_size =
			(socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.size);
		notifier->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
		notifier->ping_every_ns = watchdog_timeout_ns() / PINGS_PER_TIMEOUT;
	}
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_USEC");
	unsetenv("WATCHDOG_PID");
}

void notifier_send(const struct notifier *notifier, const char *state)
{
	if (notifier->fd >= 0)
		sendto(notifier->fd, state, strlen(state), MSG_NOSIGNAL,
		       (const struct sockaddr *)&notifier->address, notifier->address_size);
}

uint64_t notifier_keep_alive(struct notifier *notifier)
{
	if (!notifier->ping_every_ns)
		return UINT64_MAX;
	if (monotonic_ns() >= notifier->pinged_ns + notifier->ping_every_ns) {
		notifier_send(notifier, "WATCHDOG=1");
		notifier->pinged_ns = monotonic_ns();
	}
	return notifier->pinged_ns + notifier->ping_every_ns;
}

void notifier_deinit(struct notifier *notifier)
{
	close_on_exit(&notifier->fd);
}
