/* The socket that the web server listens on. */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct endpoint {
	char host[NI_MAXHOST]; /* a name or an address, without brackets */
	uint16_t port;	       /* 0 lets the kernel choose */
};

/* HOST:PORT or [IPV6]:PORT. With the host left out, it is loopback. */
struct error *endpoint_parse(const char *text, struct endpoint *ret);

struct listener {
	int fd;			  /* the caller's to close */
	struct endpoint endpoint; /* with the port that was chosen */
	bool is_loopback;
};

struct error *listener_open(const char *address, struct listener *ret);

/* "http://HOST:PORT/", which the caller frees. */
char *listener_url(const struct listener *listener);
