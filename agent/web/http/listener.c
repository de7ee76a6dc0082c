#include "agent/web/http/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "base/quantity.h"

DEFINE_AUTO(struct addrinfo, freeaddrinfo)

struct error *endpoint_parse(const char *text, struct endpoint *ret)
{
	const char *colon = strrchr(text, ':');
	struct span host = {text, colon ? (size_t)(colon - text) : 0};
	bool has_brackets =
		span_drop_prefix(&host, SPAN("[")) && span_drop_suffix(&host, SPAN("]"));
	uint64_t port;

	if (!parse_decimal(span_of(colon ? colon + 1 : text), &port) || port > UINT16_MAX ||
	    host.size >= sizeof(ret->host) || (!has_brackets && span_contains(host, SPAN(":"))))
		return error_new("'%s' is not HOST:PORT, such as 127.0.0.1:7117 or [::1]:7117",
				 text);
	if (!host.size)
		host = SPAN("127.0.0.1");
	snprintf(ret->host, sizeof(ret->host), "%.*s", SPAN_ARG(host));
	ret->port = (uint16_t)port;
	return NULL;
}

/* Learns the port and the reach of a bound socket. */
static void describe(struct listener *listener)
{
	union {
		struct sockaddr any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = {0};
	socklen_t size = sizeof(address);

	getsockname(listener->fd, &address.any, &size);
	if (address.any.sa_family == AF_INET6) {
		listener->endpoint.port = ntohs(address.v6.sin6_port);
		listener->is_loopback = IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
	} else {
		listener->endpoint.port = ntohs(address.v4.sin_port);
		listener->is_loopback =
			ntohl(address.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	}
}

struct error *listener_open(const char *address, struct listener *ret)
{
	struct error *err = endpoint_parse(address, &ret->endpoint);
	if (err)
		return err;

	AUTO(free) char *port = xasprintf("%u", ret->endpoint.port);
	AUTO(freeaddrinfo) struct addrinfo *found = NULL;
	struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
	int problem = getaddrinfo(ret->endpoint.host, port, &wanted, &found);
	if (problem)
		return error_new("cannot listen on %s: %s", address, gai_strerror(problem));

	AUTO(close)
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_advise(error_system(errno, "cannot listen on %s", address),
				    "choose another address with --listen");
	ret->fd = TAKE_FD(fd);
	describe(ret);
	return NULL;
}

char *listener_url(const struct listener *listener)
{
	const struct endpoint *endpoint = &listener->endpoint;

	return xasprintf(strchr(endpoint->host, ':') ? "http://[%s]:%u/" : "http://%s:%u/",
			 endpoint->host, endpoint->port);
}
