/*
 * Keeps slow clients from holding connections. libmicrohttpd's own timeout starts again with every
 * byte, so a client that drips would never meet it. Here each connection has a deadline instead,
 * and a thread shuts down the sockets that pass theirs.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Each has a thread. With the workers and the captures, they must fit the unit's TasksMax. */
enum { MAX_CONNECTIONS = 160 };

struct clients;
struct client;

struct error *clients_new(uint64_t timeout_ns, struct clients **ret);

/* All must have left. */
void clients_free(struct clients *clients);

/* A new connection, waiting for its request. When room is short, the longest such wait ends. */
struct client *clients_join(struct clients *clients, int socket);

/* Call it before the socket is closed. */
void client_leave(struct client *client);

/* The head of a request must arrive within the timeout. */
void client_await_request(struct client *client);

/* The head has come; a body must follow with no long pause, and at a least rate. */
void client_await_body(struct client *client);
void client_received(struct client *client, uint64_t size);

/* The time is ours: no deadline runs. */
void client_hold(struct client *client);

/* A reply of `size` bytes must be taken at the least rate. */
void client_await_reading(struct client *client, uint64_t size);
